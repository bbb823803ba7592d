"""Gathers the licences of all that Weir links: licences.py TARGET FILE."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOTICE = re.compile("licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)
RULE = "=" * 100
OPENING = """\
Weir links the software below. It is based in part on the work of the Independent JPEG Group.

It also links Rust's standard library (MIT OR Apache-2.0, by the Rust Project Developers), and in
some builds LLVM's libunwind and compiler-rt (Apache-2.0 WITH LLVM-exception).
"""


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def linked_packages(target: str) -> list[dict[str, Any]]:
    """Those that are not ours, and not only for tests, macros or build scripts."""
    tree = f"cargo tree --locked --edges normal,no-proc-macro --prefix none --target {target}"
    linked = {tuple(line.split()[:2]) for line in output(*tree.split()).splitlines()}
    metadata = f"cargo metadata --locked --format-version 1 --filter-platform {target}"
    packages = json.loads(output(*metadata.split()))["packages"]
    return [it for it in packages if it["source"] and (it["name"], f"v{it['version']}") in linked]


def section(title: str, files: list[Path]) -> str:
    texts = [file.read_text("utf-8", "replace").strip() for file in files]
    return "\n\n".join([f"{RULE}\n{title}\n{RULE}", *texts]) + "\n"


def licences(target: str) -> str:
    standard = Path(output("rustc", "--print", "sysroot").strip(), "share/doc/rust/licenses")
    names = ["MIT.txt", "Apache-2.0.txt", "LLVM-exception.txt"]
    texts = [standard / name for name in names if (standard / name).exists()]
    sections = [OPENING, section("The licences that are named without their text", texts)]
    for package in linked_packages(target):
        folder = Path(package["manifest_path"]).parent
        found = sorted([*folder.iterdir(), *folder.glob("*/*")])
        files = [
            it for it in found if it.is_file() and NOTICE.match(it.name) and it.suffix != ".rs"
        ]
        authors = ", ".join(package["authors"])
        title = f"{package['name']} {package['version']}: {package['license']}\n{authors}"
        sections.append(section(title.strip(), files))
    return "\n".join(sections)


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(licences(sys.argv[1]), "utf-8")

"""Files under target/ that are slow to make, and are made again only when their sources change."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "target"


def cached(name: str, sources: list[str], make: Callable[[Path], object]) -> Path:
    """Return target/`name`. If it is stale, `make` first writes it to the path that it is given."""
    path = TARGET / name
    digest = _digest(sources)
    if not is_fresh(name, sources):
        print(f"Making target/{name}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            make(draft)
            if path.is_dir():
                shutil.rmtree(path)
            draft.replace(path)
        _stamp(name).write_text(digest)
    return path


def is_fresh(name: str, sources: list[str]) -> bool:
    stamp = _stamp(name)
    return (TARGET / name).exists() and stamp.exists() and stamp.read_text() == _digest(sources)


def _stamp(name: str) -> Path:
    return TARGET / f"{name}.stamp"


def _digest(sources: list[str]) -> str:
    contents = [(ROOT / source).read_bytes() for source in (*sources, "requirements/reference.txt")]
    return hashlib.sha256(b"".join(contents)).hexdigest()


def run_module(module: str, *arguments: str | Path) -> None:
    """Run a module in a process of its own, and show its chatter only if it fails."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{module} failed:\n{result.stderr}")

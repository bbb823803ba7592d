"""Records the facts of TensorFlow's C headers that tests/headers compares ours with.

For each header that include/ has too: the prototypes of its functions and the guards that
including it defines. For the constants and structs that ours define: TensorFlow's values, sizes
and offsets. It needs GCC and the tensorflow package.
"""

import importlib.util
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OURS = ROOT / "include"
HEADERS = sorted(str(path.relative_to(OURS)) for path in OURS.rglob("*.h"))
# The package lacks this header. These are its prototypes in TensorFlow's repository.
LOGGING = "tensorflow/c/logging.h"
LOG_LEVELS = {"TF_Log": "TF_LogLevel", "TF_VLog": "int", "TF_DVLog": "int"}
HEADERS = [header for header in HEADERS if not header.startswith("weir/") and header != LOGGING]
INCLUDE_ALL = "".join(f'#include "{header}"\n' for header in HEADERS)
# TensorFlow's eager headers have a little C++. Each pattern's replacement has the same ABI in C.
C_SPELLINGS = {
    r"^namespace tensorflow \{$(?!\nclass)((?s:.*?))^\}": r"\1",
    r" = (nullptr|TFE_CUSTOM_DEVICE_VERSION);": ";",
    r"TF_Buffer&": "TF_Buffer*",
    r"const void (?=TFE_)": "void ",
    r"^constexpr": "static const",
    r"^struct (TF_\w+);": r"typedef struct \1 \1;",
    r"<cstdint>": "<stdint.h>",
}


def gcc(include: list[Path], source: str, *options: str) -> str:
    command = ["gcc", *(f"-I{folder}" for folder in include), "-x", "c", "-", *options]
    return subprocess.run(
        command, input=source, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def respelled(theirs: Path, scratch: Path) -> list[Path]:
    """An include path on which TensorFlow's headers are plain C."""
    for header in HEADERS:
        text = (theirs / header).read_text()
        for pattern, replacement in C_SPELLINGS.items():
            text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
        (scratch / header).parent.mkdir(parents=True, exist_ok=True)
        (scratch / header).write_text(text)
    return [scratch, theirs]


def functions(theirs: list[Path], scratch: Path) -> Iterator[tuple[str, ...]]:
    listing = scratch / "prototypes"
    gcc(theirs, INCLUDE_ALL, "-fsyntax-only", "-aux-info", str(listing))
    declaration = r"/\* \S*?/(tensorflow/c/\S+):\d+:\w+ \*/ extern (.*?(\w+) \(.*\));"
    for header, prototype, name in re.findall(declaration, listing.read_text()):
        if header in HEADERS:
            prototype = prototype.replace("_Bool", "bool").replace("/* ??? */", "void")
            yield "function", header, name, prototype
    for name, level in LOG_LEVELS.items():
        yield "function", LOGGING, name, f"void {name} ({level}, const char *, ...)"


def guards(theirs: list[Path]) -> Iterator[tuple[str, ...]]:
    def defined(include: list[Path], source: str) -> set[str]:
        return set(re.findall(r"#define (\w+_H_)\s", gcc(include, source, "-E", "-dM")))

    # A guard that only forwards to another path is not reached from ours, and nobody tests it.
    wanted = {guard for guard in defined([OURS], INCLUDE_ALL) if "TSL_PLATFORM" not in guard}
    for header in HEADERS:
        for guard in sorted(defined(theirs, f'#include "{header}"\n') & wanted):
            yield "guard", header, "", guard


def expressions(theirs: list[Path]) -> Iterator[str]:
    """Every constant of each enum that we define, and every member of each struct."""
    ours, text = (gcc(include, INCLUDE_ALL, "-E", "-P") for include in ([OURS], theirs))
    yield from re.findall(r"#define (TF_[A-Z_]+) TSL_", gcc(theirs, INCLUDE_ALL, "-E", "-dM"))
    yield from (
        "TF_TString_SmallCapacity",
        "TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE",
        "TFE_CUSTOM_DEVICE_VERSION",
        "sizeof(TF_TString)",
    )
    for kind, name, body in re.findall(r"(enum|struct) (T(?:FE?|SL)_\w+) \{([^{}]*)\}", text):
        if f"{kind} {name} {{" not in ours:
            continue
        yield f"sizeof({kind} {name})"
        if kind == "enum":
            yield from re.findall(r"(\w+) =", body)
            continue
        for pointer, plain in re.findall(r"\(\*(\w+)\)\([^;]*\);|(\w+)(?:\[.*?\])?;", body):
            yield f"offsetof(struct {name}, {pointer or plain})"
            yield f"sizeof(((struct {name} *)0)->{pointer or plain})"


def values(theirs: list[Path], scratch: Path) -> Iterator[tuple[str, ...]]:
    asked = sorted(set(expressions(theirs)))
    prints = "".join(f'printf("%lld\\n", (long long)({expression}));' for expression in asked)
    program = scratch / "values"
    gcc(theirs, f"#include <stdio.h>\n{INCLUDE_ALL}int main(void) {{{prints}}}", "-o", str(program))
    answers = subprocess.check_output([program], text=True).split()
    for expression, value in zip(asked, answers, strict=True):
        yield "value", "", expression, value


def main() -> None:
    package = importlib.util.find_spec("tensorflow")
    if package is None or package.origin is None:
        raise SystemExit("The tensorflow package is not installed.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        theirs = respelled(Path(package.origin).parent / "include", scratch)
        facts = [*functions(theirs, scratch), *guards(theirs), *values(theirs, scratch)]
    rows = "".join("\t".join(fact) + "\n" for fact in facts)
    (ROOT / "tests/headers/tensorflow.tsv").write_text(rows)


if __name__ == "__main__":
    main()

"""What the tests of installed copies share. They work outside the repository, as users do."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples/languages"
SIX = [ROOT / "examples/digits/model", EXAMPLES / "six.f32"]
CMAKE = Path(sys.executable).with_name("cmake")


def output(*command, cwd=None, **settings):
    """Runs a command that must succeed, with more environment variables."""
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    ran = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, f"{command}\n{ran.stdout[-3000:]}\n{ran.stderr[-3000:]}"
    return ran.stdout


def check_six(*command, **settings):
    assert output(*command, *SIX, cwd="/", **settings) == "6\n"


def build_examples(folder, option, **settings):
    """Builds a copy of the examples with CMake, and gives the folder of the programs."""
    shutil.copytree(EXAMPLES, folder / "source")
    strict = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
    output(CMAKE, "-S", folder / "source", "-B", folder / "build", option, *strict)
    output(CMAKE, "--build", folder / "build", **settings)
    return folder / "build"

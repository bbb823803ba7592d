"""Runs the installed `weir` command."""

import json
import subprocess

from python_tests.binding import MODELS, PREFIX, ROOT

DIGITS = ROOT / "examples/digits/model"
KEYED, LINEAR = MODELS / "keyed", MODELS / "linear"
RUN_FAILED, USAGE, BAD_MODEL, UNSUPPORTED, BAD_INPUT, BAD_OUTPUT = range(1, 7)


def weir(*arguments, code=0, stdin=None):
    command = [PREFIX / "bin/weir", *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True, input=stdin or "")
    assert ran.returncode == code, ran.stderr
    return ran


def report(*arguments, **options):
    return json.loads(weir(*arguments, "--json", **options).stdout)


def values(model, *arguments, **options):
    outputs = report("run", model, *arguments, **options)["outputs"]
    return {key: output["values"] for key, output in outputs.items()}


def refusal(code, *arguments):
    return report(*arguments, code=code)["error"]["message"]

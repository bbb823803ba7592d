"""Exports the models whose FAMILY/MODEL contains an argument, or all, and then checks them."""

import subprocess
import sys
from itertools import groupby

from benches.cache import is_fresh
from python_tests.models import catalog


def main():
    wanted = sys.argv[1:] or [""]
    names = [name for name in catalog.names() if any(part in name for part in wanted)]
    if not names:
        sys.exit("No model has such a name. There are:\n" + "\n".join(catalog.names()))
    stale = [name for name in names if not is_fresh(*catalog.cache_entry(name))]
    # Families set TensorFlow up in ways that exclude each other, so each has its own process.
    for _, family in groupby(stale, lambda name: name.split("/")[0]):
        subprocess.run([sys.executable, "-m", "python_tests.models.record", *family], check=True)
    tests = ["python_tests/models/check.py", "-k", " or ".join(names)]
    sys.exit(subprocess.run([sys.executable, "-m", "pytest", "--tb=short", *tests]).returncode)


main()

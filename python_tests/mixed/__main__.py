"""Runs the tests of clusters with real TensorFlow in each role. The arguments go to pytest."""

import os
import subprocess
import sys

from benches.libraries import tensorflow_prefix
from python_tests.cluster.tasks import WEIR, require_loopback_alone

require_loopback_alone()
REAL = str(tensorflow_prefix() / "lib/libtensorflow.so")
CLIENTS, SUITE = "python_tests/cluster/test_clients.py", "python_tests/cluster"
# The library of the test's own process, those that its peers use in turn, and the tests.
ROUNDS = {
    "TensorFlow alone, which shows that the tests are right": (REAL, [REAL], [SUITE]),
    "TensorFlow as the client": (REAL, [WEIR], [SUITE, f"--ignore={CLIENTS}"]),
    "Weir as the client": (WEIR, [REAL], [SUITE, f"--ignore={CLIENTS}"]),
    "mixed, led by TensorFlow": (WEIR, [REAL, WEIR], [SUITE]),
    "mixed, led by Weir": (WEIR, [WEIR, REAL], [SUITE]),
    "TensorFlow's Python as the client": (WEIR, [WEIR], ["python_tests/mixed"]),
}

failed = []
for name, (library, peers, tests) in ROUNDS.items():
    print(f"\n{name}", flush=True)
    environment = os.environ | {"TENSORFLOW_LIBRARY": library, "PEER_LIBRARIES": ",".join(peers)}
    command = [sys.executable, "-m", "pytest", "--quiet", *tests, *sys.argv[1:]]
    # 5 says that the arguments select no test of this round.
    if subprocess.run(command, env=environment).returncode not in (0, 5):
        failed.append(name)
sys.exit(f"These rounds failed: {failed}" if failed else 0)

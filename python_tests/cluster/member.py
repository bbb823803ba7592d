"""One of the processes of `tasks.together`."""

import faulthandler
import importlib
import os
import sys

from python_tests.binding import call, tf
from python_tests.cluster.client import Client
from python_tests.cluster.tasks import meet

faulthandler.dump_traceback_later(100, exit=True)
module, function, rank, count, encoded = sys.argv[1:]
scenario = getattr(
    importlib.import_module(f"python_tests.cluster.{module.split('.')[-1]}"), function
)
with Client() as client:
    client.server_def = bytes.fromhex(encoded)
    call(tf.TFE_EnableCollectiveOps, client.context, client.server_def, len(client.server_def))
    scenario(client, int(rank), int(count))
    # Nobody leaves while another needs it, and the leader goes last.
    meet()
    if rank == "0":
        meet()
# TensorFlow's own threads may crash a process that unloads it.
os._exit(0)

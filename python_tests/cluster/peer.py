"""A server on any libtensorflow: python peer.py LIBRARY SERVER_DEF_IN_HEX."""

import ctypes
import os
import sys

library, server_def = ctypes.CDLL(sys.argv[1]), bytes.fromhex(sys.argv[2])
library.TF_NewStatus.restype = library.TF_NewServer.restype = ctypes.c_void_p
library.TF_Message.restype = ctypes.c_char_p
status = ctypes.c_void_p(library.TF_NewStatus())
server = library.TF_NewServer(server_def, ctypes.c_size_t(len(server_def)), status)
assert server, library.TF_Message(status)
library.TF_ServerStart(ctypes.c_void_p(server), status)
print("serving", flush=True)
# It ends with the test, however that ends.
sys.stdin.read()
os._exit(0)

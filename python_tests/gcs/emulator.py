"""Serves one empty bucket, at the host and port in the arguments."""

import sys

from gcp_storage_emulator import server

# It takes an empty upload, such as a folder's marker, for one without a body, and then fails.
body_of = server.Request.data.fget
server.Request.data = property(lambda request: body_of(request) or b"")

server.create_server(sys.argv[1], int(sys.argv[2]), in_memory=True, default_bucket="bucket").run()

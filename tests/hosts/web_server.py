"""Answers GET /N on a Unix socket with N numbers in JSON, on a thread for each request."""

import http.server
import json
import os
import signal
import socketserver
import sys


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([str(n) for n in range(int(self.path[1:]))]).encode())

    def log_message(self, *arguments):
        pass


signal.signal(signal.SIGTERM, lambda *arguments: os._exit(0))
listener = socketserver.ThreadingUnixStreamServer(sys.argv[1] + ".new", Handler)
os.rename(sys.argv[1] + ".new", sys.argv[1])  # now that it listens
listener.serve_forever()

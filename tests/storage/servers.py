"""Servers on loopback: an S3 store, and a relay that can put faults in front of it."""

import http.client
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.workers.processes import started

MOTO_PAGE = 100
"""The objects on one page of a listing."""

_MOTO = """
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

server = make_server("127.0.0.1", 0, create_backend_app("s3"), threaded=True)
print(server.port, flush=True)
server.serve_forever()
"""


@contextmanager
def moto_server():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"MOTO_S3_DEFAULT_MAX_KEYS": str(MOTO_PAGE)}
    with started([sys.executable, "-c", _MOTO], environment, **pipes) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


class Relay(ThreadingHTTPServer):
    """`fault(method, path)` gives None to pass a request on, or a status, a code and a message."""

    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.store = urlsplit(endpoint).netloc
        self.fault = lambda method, path: None
        self.requests = []
        self.unknown_headers = ()
        """A request with one of these is answered 501."""


class _Relaying(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        fault = self.server.fault(self.command, self.path)
        if any(name in self.headers for name in self.server.unknown_headers):
            fault = 501, "NotImplemented", "A header implies functionality that is not implemented"
        if fault:
            status, code, message = fault
            body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
            headers = {"Content-Length": str(len(body))}
        else:
            status, headers, body = self._ask_store(body)
        self.send_response_only(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def _ask_store(self, body):
        connection = http.client.HTTPConnection(self.server.store)
        try:
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            body, headers = answer.read(), {k.title(): v for k, v in answer.getheaders()}
        finally:
            connection.close()
        headers.pop("Transfer-Encoding", None)
        return answer.status, {"Content-Length": str(len(body)), **headers}, body

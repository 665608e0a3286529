"""A loopback HTTP server backed by one handler function, and a request forwarder."""

import contextlib
import http.client
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "127.0.0.1"
_HOP_BY_HOP_HEADERS = ("connection", "content-length", "transfer-encoding", "date", "server")


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


class LoopbackServer(ThreadingHTTPServer):
    """`handler(request)` returns (status, headers, body), or None to close the connection."""

    request_queue_size = 128

    def __init__(self, handler):
        super().__init__((HOST, 0), _Handler)
        self.handler = handler
        self.url = f"http://{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def forward_request(request, port):
    """Return the response of the server on `port`, or status 502 if the connection fails."""
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=120)) as connection:
        try:
            connection.request(request.method, request.path, request.body, request.headers)
            response = connection.getresponse()
            return response.status, _filter_headers(response.headers), response.read()
        except OSError, http.client.HTTPException:
            return 502, {}, b""


def _filter_headers(headers):
    return {
        name: value for name, value in headers.items() if name.lower() not in _HOP_BY_HOP_HEADERS
    }


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        request = Request(self.command, self.path, _filter_headers(self.headers), body)
        if (response := self.server.handler(request)) is None:
            return
        status, headers, body = response
        with contextlib.suppress(ConnectionError):  # Tests kill clients in mid-request.
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass

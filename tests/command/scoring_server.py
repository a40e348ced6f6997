"""A small server on this machine that speaks /invocations, and can be made to misbehave."""

import json
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pandas as pd


@dataclass
class Reply:
    """A status of None closes the connection without a word."""

    status: int | None = 200
    body: str = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def frame(self):
        split = json.loads(self.body)["dataframe_split"]
        return pd.DataFrame(split["data"], columns=split["columns"])


class ScoringServer(ThreadingHTTPServer):
    """`answer` is given each request, and returns its predictions or a whole Reply."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.received = []
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.address}/invocations"
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Received(self.path, dict(self.headers), body)
        self.server.received.append(request)
        reply = self.server.answer(request)
        if not isinstance(reply, Reply):
            text = json.dumps({"predictions": reply}, default=lambda values: values.tolist())
            reply = Reply(200, text)
        if reply.status is None:
            return
        self.send_response(reply.status)
        for name, value in ({"Content-Length": len(reply.body.encode())} | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body.encode())

    def log_message(self, *_):
        pass

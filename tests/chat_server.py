"""A chat server on the loopback address, whose answers a test scripts."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        answer = self.server.answer(request["messages"])
        status, body = answer if isinstance(answer, tuple) else (200, _completion(answer))
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body.encode())

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


def _completion(answer):
    content = answer if isinstance(answer, str) else json.dumps(answer)
    return json.dumps({"choices": [{"finish_reason": "stop", "message": {"content": content}}]})


class ChatServer(ThreadingHTTPServer):
    """`answer(messages)` gives the reply's content, or a status and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.answer = [], lambda _: {"changes": []}
        self.llm = {"plugin": "openai", "url": f"http://127.0.0.1:{self.server_port}/v1"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def segments_asked(messages):
    rows = map(json.loads, messages[1]["content"].splitlines())
    return {
        row["segment"]: [x for x, _ in row["hypotheses"].values()]
        for row in rows
        if "segment" in row
    }


def change(segment, hypothesis=1, text=None):
    return {"segment": segment, "hypothesis": hypothesis, "text": text}

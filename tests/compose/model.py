"""A stand-in for a Chat Completions server. It runs in a container, and the test controls it.

POST /script   {TITLE: [{"path", "content"}, ...]}: what a gardener writes at each attempt
POST /pause    true or false: whether gardeners are kept waiting for their answers
GET  /calls    every gardener's call so far
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

script: dict[str, list[dict[str, str]]] = {}
calls: list[dict[str, str]] = []
answering = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send(calls)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/script":
            script.update(body)
            self.send(None)
        elif self.path == "/pause":
            (answering.clear if body else answering.set)()
            self.send(None)
        else:
            message = {"role": "assistant", **self.reply(body)}
            self.send({"choices": [{"message": message, "finish_reason": "stop"}]})

    def reply(self, request: Any) -> dict[str, Any]:
        if "write_file" not in [tool["function"]["name"] for tool in request.get("tools", [])]:
            return {"content": "It does what was asked.\n[REVIEW_PASSED]"}
        if request["messages"][-1]["role"] == "tool":
            return {"content": "Wrote it."}
        texts = [message["content"] for message in request["messages"] if message["role"] == "user"]
        title = next(title for title in script if f"# {title}\n" in texts[0])
        key = self.headers.get("authorization", "").removeprefix("Bearer ")
        sender = self.client_address[0]
        calls.append({"from": sender, "title": title, "prompt": texts[-1], "key": key})
        answering.wait()
        edit = script[title][min(len(texts), len(script[title])) - 1]
        write = {"name": "write_file", "arguments": json.dumps(edit)}
        return {"tool_calls": [{"id": f"call-{len(texts)}", "type": "function", "function": write}]}

    def send(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    answering.set()
    ThreadingHTTPServer(("", 8000), Handler).serve_forever()

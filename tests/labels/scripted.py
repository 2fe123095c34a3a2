"""An OpenAI-compatible server on loopback that does as a test tells it."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd

from citydesk.labels.settings import LabelSettings


def stories(count, start=0):
    """Every third is from abroad, and says so."""
    numbers = range(start, start + count)
    titles = [f"Story {n} from {'abroad' if n % 3 == 0 else 'home'}" for n in numbers]
    return pd.DataFrame({"article_id": [f"s{n}" for n in numbers], "title": titles})


def right_labels(articles):
    return ["nonlocal" if "from abroad" in title else "local" for title in articles["title"]]


def question(request):
    return request["messages"][-1]["content"]


def reply(content, finish_reason="stop", refusal=None, prompt_tokens=100):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 5}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"object": "chat.completion", "choices": [choice], "usage": usage}, {}


def failure(status, message, retry_after="0.001"):
    return status, {"error": {"message": message}}, {"Retry-After": retry_after}


def right_reply(request):
    label = "nonlocal" if "from abroad" in question(request) else "local"
    return reply(json.dumps({"locality": label}))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request["authorization"] = self.headers["Authorization"]
        request["headers"] = str(self.headers)
        with self.server.lock:
            request["number"] = len(self.server.requests)
            self.server.requests.append(request)
        time.sleep(self.server.delay)
        status, body, headers = self.server.script(request) or right_reply(request)
        content = json.dumps(body).encode()
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content), **headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """`script(request)` gives (status, body, headers), or None for the right answer."""

    request_queue_size = 64

    def __init__(self, delay=0.0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.delay, self.requests, self.lock = delay, [], threading.Lock()
        self.script = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def settings(self, steps=("editors", "llm"), **llm):
        llm = {"url": self.url, "model": "scripted", **llm}
        return LabelSettings(home="Springfield", steps=steps, llm=llm)

    def handle_error(self, request, client_address):
        """A client that timed out or was killed has hung up."""

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

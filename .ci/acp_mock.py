"""A scripted model behind OpenAI's Chat Completions API and Google's Gemini API, on loopback."""

import json
import sys
import threading
from http.server import ThreadingHTTPServer

import model_mock
from model_mock import KEY

BRIEFS = ["# Task ", "# Review of task", "# Plan the work for a goal"]


class Model(ThreadingHTTPServer):
    """`script(prompt)` lists a turn's tool calls, as (name, arguments), and then its last message.

    A turn begins with the last message from the user that has one of nexus's briefs in it.
    """

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}"
        # The body of every request.
        self.requests = []
        # While this is set, every request is answered with this status and message.
        self.refusal = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        # An agent that exits drops the connections that it kept open.
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)

    def next_step(self, request, messages, is_result):
        # Agents also ask for titles and summaries, and offer no tools then.
        if not request.get("tools"):
            return "Nothing."
        texts = [json.dumps(message) for message in messages]
        briefs = [at for at, text in enumerate(texts) if messages[at]["role"] == "user" and any(map(text.__contains__, BRIEFS))]
        start = briefs[-1] if briefs else 0
        steps = self.script(texts[start])
        return steps[min(sum(map(is_result, messages[start:])), len(steps) - 1)]

    def openai(self, request):
        step = self.next_step(request, request["messages"], lambda message: message["role"] == "tool")
        if isinstance(step, str):
            delta, reason = {"content": step}, "stop"
        else:
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            call = {"index": 0, "id": f"call_{len(self.requests)}", "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": request["model"]}
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        yield json.dumps({**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]})
        yield json.dumps({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage})
        yield "[DONE]"

    def gemini(self, request):
        step = self.next_step(request, request["contents"], lambda message: any("functionResponse" in it for it in message["parts"]))
        part = {"text": step} if isinstance(step, str) else {"functionCall": {"name": step[0], "args": step[1]}}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
        yield json.dumps({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage})


class Handler(model_mock.Handler):
    def do_GET(self):
        self.reply(404, "text/plain", "")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(body.decode())
        refusal = self.server.refusal
        if KEY not in (self.headers["x-goog-api-key"], self.headers.get("Authorization", "").removeprefix("Bearer ")):
            refusal = 401, "Incorrect API key provided."
        if refusal:
            status, message = refusal
            return self.reply(status, "application/json", json.dumps({"error": {"code": status, "message": message}}))
        if self.path.endswith("/chat/completions"):
            events = self.server.openai(json.loads(body))
        elif ":streamGenerateContent" in self.path:
            events = self.server.gemini(json.loads(body))
        else:
            return self.reply(404, "text/plain", "")
        self.reply(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

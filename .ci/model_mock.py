"""A scripted model behind OpenAI's Responses API and Anthropic's Messages API, on loopback."""

import json
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-key-for-the-mock"


def is_review(request):
    return "# Review of task" in json.dumps(request)


def since_brief(items):
    """A resumed session begins with earlier attempts. This leaves those out."""
    briefs = [at for at, item in enumerate(items) if item.get("role") == "user" and "# Task " in json.dumps(item) and "tool_result" not in json.dumps(item)]
    return items[briefs[-1] if briefs else 0 :]


class Model(ThreadingHTTPServer):
    """Each turn writes `answer(conversation)` to the relative path `file` with the agent's own tool, then says that it is done."""

    def __init__(self, file, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.file, self.answer = file, answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.prompts = []
        # The headers and the body of every request.
        self.requests = []
        # Tool calls, as (name, arguments), that Claude Code is asked for before its work.
        self.errands = []
        # While this is set, the model asks for this shell command instead.
        self.command = None
        # A generator that replaces all of the above. It yields tool calls, and is sent the output of each.
        self.script = None
        # While this is set, every request gets this status, these headers and this error.
        self.refusal = None
        # What a reviewer says. It calls no tool.
        self.review = "VERDICT: PASS"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def content_for(self, conversation):
        self.prompts.append(conversation)
        return self.answer(conversation)

    def last_message(self, request):
        return self.review if is_review(request) else "Done."

    def scripted_call(self, outputs):
        try:
            return self.script.send(outputs[-1] if outputs else None)
        except StopIteration:
            return None

    def codex_call(self, request, outputs):
        if is_review(request):
            return None
        if self.script:
            return self.scripted_call(outputs)
        if outputs:
            return None
        if self.command:
            return "exec_command", {"cmd": self.command}
        content = self.content_for(json.dumps(request["input"]))
        return "exec_command", {"cmd": f"echo {content} >{shlex.quote(self.file)}"}

    def claude_call(self, request, outputs):
        if not request.get("tools") or is_review(request):
            return None
        if self.script:
            return self.scripted_call(outputs)
        step = len(outputs) - len(self.errands)
        if step < 0:
            return self.errands[len(outputs)]
        if step >= 2:
            return None
        if self.command:
            return "Bash", {"command": self.command}
        # Claude Code will not write over a file that it has not read.
        if step == 0:
            return "Read", {"file_path": self.file}
        return "Write", {"file_path": self.file, "content": self.content_for(json.dumps(request["messages"])) + "\n"}

    def openai(self, request):
        outputs = [item["output"] for item in since_brief(request["input"]) if item.get("type") == "function_call_output"]
        if call := self.codex_call(request, outputs):
            tool, arguments = call
            item = {"type": "function_call", "call_id": f"call_{len(request['input'])}", "name": tool, "arguments": json.dumps(arguments)}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": self.last_message(request)}]}
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        yield "response.created", {"response": {"id": "r"}}
        yield "response.output_item.done", {"item": item}
        yield "response.completed", {"response": {"id": "r", "usage": usage}}

    def anthropic(self, request):
        blocks = [block for message in since_brief(request["messages"]) if isinstance(message["content"], list) for block in message["content"]]
        outputs = [str(block["content"]) for block in blocks if block["type"] == "tool_result"]
        results = len(request["messages"])
        if call := self.claude_call(request, outputs):
            tool, arguments = call
            block = {"type": "tool_use", "id": f"toolu_{results}", "name": tool, "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        else:
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": self.last_message(request)}, "end_turn"
        message = {"id": f"msg_{results}", "type": "message", "role": "assistant", "model": request["model"]}
        yield "message_start", {"message": {**message, "content": [], "usage": {"input_tokens": 100, "output_tokens": 0}}}
        yield "content_block_start", {"index": 0, "content_block": block}
        yield "content_block_delta", {"index": 0, "delta": delta}
        yield "content_block_stop", {"index": 0}
        yield "message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
        yield "message_stop", {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        # Codex tries a WebSocket first, and this makes it fall back.
        self.reply(426, "text/plain", "")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.headers, body.decode()))
        api = {"/v1/responses": self.server.openai, "/v1/messages": self.server.anthropic}.get(self.path.split("?")[0])
        if not api:
            return self.reply(404, "text/plain", "")
        if KEY not in (self.headers["x-api-key"], self.headers.get("Authorization", "").removeprefix("Bearer ")):
            error = {"type": "error", "error": {"type": "authentication_error", "message": "invalid x-api-key"}}
            return self.reply(401, "application/json", json.dumps(error))
        if self.server.refusal:
            status, headers, error = self.server.refusal
            return self.reply(status, "application/json", json.dumps({"type": "error", "error": error}), headers)
        events = (f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in api(json.loads(body)))
        self.reply(200, "text/event-stream", "".join(events))

    def reply(self, status, content_type, text, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

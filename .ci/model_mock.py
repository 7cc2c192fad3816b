"""A scripted model behind OpenAI's Responses API and Anthropic's Messages API, on loopback."""

import json
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "dummy-key-for-the-mock"


class Model(ThreadingHTTPServer):
    """Each turn writes `answer(conversation)` to `file` with the agent's own tool, then says that it is done."""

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
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def content_for(self, conversation):
        self.prompts.append(conversation)
        return self.answer(conversation)

    def openai(self, request):
        conversation = json.dumps(request["input"])
        if any(item.get("type") == "function_call_output" for item in request["input"]):
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        else:
            arguments = json.dumps({"cmd": self.command or f"echo {self.content_for(conversation)} >{shlex.quote(str(self.file))}"})
            item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        yield "response.created", {"response": {"id": "r"}}
        yield "response.output_item.done", {"item": item}
        yield "response.completed", {"response": {"id": "r", "usage": usage}}

    def anthropic(self, request):
        conversation = json.dumps(request["messages"])
        results = len(re.findall('"type": "tool_result"', conversation))
        # Claude Code will not write over a file that it has not read.
        if results < len(self.errands) + 2 and request.get("tools"):
            if results < len(self.errands):
                tool, arguments = self.errands[results]
            elif self.command:
                tool, arguments = "Bash", {"command": self.command}
            elif results > len(self.errands):
                tool, arguments = "Write", {"file_path": str(self.file), "content": self.content_for(conversation) + "\n"}
            else:
                tool, arguments = "Read", {"file_path": str(self.file)}
            block = {"type": "tool_use", "id": f"toolu_{results}", "name": tool, "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        else:
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn"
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
        events = (f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in api(json.loads(body)))
        self.reply(200, "text/event-stream", "".join(events))

    def reply(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

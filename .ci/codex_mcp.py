"""`codex exec` as a client of `nexus mcp`, for .ci/agents. Usage: codex_mcp.py NEXUS SCRATCH ADAPTER=PROGRAM..."""

import json
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from goals import User
from model_mock import Model

SETTINGS = """
[analytics]
enabled = false

[features]
plugins = false
apps = false

[mcp_servers.nexus]
command = "nexus"
args = ["mcp"]
env_vars = ["JAVA_HOME"]
required = true
"""
# The user's shell has both variables, and the settings name only one.
CHECK = 'echo "java=$JAVA_HOME go=$GOROOT."; grep -q 42 out/answer.txt'


class McpModel(Model):
    """Its script calls the tools of nexus, which Codex offers in a namespace."""

    def openai(self, request):
        for kind, data in super().openai(request):
            if data.get("item", {}).get("type") == "function_call":
                data["item"]["namespace"] = "mcp__nexus"
            yield kind, data


def finishes_a_task(nexus, scratch, adapter, program):
    model = McpModel(None, None)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    user, root = User(folder, nexus, adapter, program, model), folder / "project"
    user.env |= {"JAVA_HOME": "/jdk", "GOROOT": "/go"}
    with open(folder / "home/.codex/config.toml", "a") as settings:
        settings.write(SETTINGS)
    check = {"id": "env", "command": "sh", "args": ["-c", CHECK], "inheritEnv": True}
    plan = {"id": "r", "tasks": [{"id": "a", "objective": "Answer.", "scope": ["out"], "idempotent": True, "checks": [check]}]}
    (root / "out").mkdir(parents=True)
    (root / "plan.json").write_text(json.dumps(plan))
    user.sh(root, "git init -q; nexus create --plan plan.json")
    said = {}

    def call(tool, arguments):
        """Codex gives the model the time that a call took, and then the reply or its own refusal."""
        output = yield tool, arguments
        said[tool] = output[-1]["text"]
        return json.loads(said[tool]) if said[tool].startswith("{") else None

    def script():
        yield from call("create", {"plan": {**plan, "id": "other"}})
        claimed = yield from call("claim", {"as": "codex"})
        if not claimed:
            return
        yield from call("release", {"task": "a", "attempt": claimed["attemptId"], "reason": "Later."})
        claimed = yield from call("claim", {"as": "codex"})
        (root / "out/answer.txt").write_text("42\n")
        yield from call("check", {})
        yield from call("done", claimed["next"]["arguments"])
        yield from call("logs", {"run": "r", "task": "a"})
        yield from call("status", {})

    model.script = script()
    user.sh(root, "codex exec --sandbox workspace-write Work. </dev/null")
    assert [tool for tool, text in said.items() if text.startswith("MCP tool call")] == ["create"], said
    assert json.loads(said["check"])["passed"], said
    assert json.loads(said["logs"])["sections"][0]["stdout"] == "java=/jdk go=.\n", said
    assert json.loads(said["status"])["runs"] == [{"runId": "r", "counts": {"accepted": 1}}], said
    print(f"ok: {Path(program).parents[2].name} finishes a task over MCP", flush=True)


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this through .ci/agents"
    nexus, scratch, *agents = sys.argv[1:]
    with ThreadPoolExecutor() as pool:
        for trip in [pool.submit(finishes_a_task, nexus, scratch, *agent.split("=", 1)) for agent in agents]:
            trip.result()

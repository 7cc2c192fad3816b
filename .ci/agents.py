"""The journeys of .ci/agents. Usage: agents.py NEXUS SCRATCH ADAPTER=PROGRAM..."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from model_mock import KEY, Model

NEXUS, SCRATCH, *AGENTS = sys.argv[1:]
KEY_VARIABLES = {"codex-exec": "CODEX_API_KEY", "claude-code": "ANTHROPIC_API_KEY"}
# The check works this out, so a prompt can hold it only by way of the check's output.
COMPLAINT = "found 41, wanted 42"
CHECK = 'found=$(cat out/answer.txt); [ "$found" = 42 ] || { echo "found $found, wanted 42"; exit 1; }'
CODEX_OFF = "analytics.enabled check_for_update_on_startup features.plugins features.remote_plugin features.apps"
CLAUDE_OFF = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER"


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


class Project:
    def __init__(self, adapter, program):
        # Brackets mean something in a permission rule, which must match this folder all the same.
        folder = Path(tempfile.mkdtemp(dir=SCRATCH, prefix="a[1](b)"))
        self.home = folder / "home"
        self.root, self.key_variable = folder / "project", KEY_VARIABLES[adapter]
        for made in self.root / "out", folder / "home", folder / "tmp":
            made.mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
        self.answer = self.root / "out/answer.txt"
        self.model = Model(self.answer, lambda prompt: "42" if COMPLAINT in prompt else "41")
        execution = {"adapter": adapter, "passEnv": [self.key_variable]}
        if adapter == "codex-exec":
            write(self.home / ".codex/config.toml", f'openai_base_url = "{self.model.url}/v1"\n')
            config = dict.fromkeys(CODEX_OFF.split(), False)
            execution |= {"command": program, "sandbox": "workspace-write", "model": "mock-model", "config": config}
        else:
            env = {"ANTHROPIC_BASE_URL": self.model.url, **dict.fromkeys(CLAUDE_OFF.split(), "1")}
            limits = {"model": "sonnet", "maxTurns": 20, "maxBudgetUsd": 1, "allowedTools": ["Read", "Bash(sh *)"]}
            execution |= {"command": program, "env": env, **limits}
        self.execution = execution
        self.task = {
            "id": "answer",
            "objective": "Write the answer to out/answer.txt.",
            "scope": ["out"],
            "artifacts": ["out/answer.txt"],
            "checks": [{"id": "value", "command": "sh", "args": ["-c", CHECK]}],
            "idempotent": True,
            "deadlineMs": 180_000,
            "execution": execution,
        }
        self.save_plan()
        subprocess.run(["git", "init", "-q"], cwd=self.root, env=self.env, check=True, capture_output=True)

    def save_plan(self):
        write(self.root / "plan.json", json.dumps({"id": "r", "tasks": [self.task]}))

    def sent(self):
        return "".join(body for _, body in self.model.requests)

    def nexus(self, *arguments, key=KEY):
        return subprocess.run([NEXUS, *arguments], **self.place(key), capture_output=True, text=True)

    def place(self, key=KEY):
        return {"cwd": self.root, "env": {**self.env, self.key_variable: key}}

    def commands(self):
        """The command lines of the processes that have the project as their folder."""
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink() == self.root:
                    yield (process / "cmdline").read_bytes()

    def run(self, flag, key, exit_code):
        ran = self.nexus("run", "--plan", "plan.json", "--json", flag, key=key)
        assert ran.returncode == exit_code, ran.stdout + ran.stderr + self.nexus("logs", "r", "answer").stdout
        return [json.loads(line) for line in ran.stdout.splitlines()]

    def attempts(self):
        return json.loads(self.nexus("inspect", "r", "--json").stdout)["tasks"][0]["attempts"]


def repairs(project, flag):
    events = project.run(flag, KEY, 0)
    assert [it["status"] for it in events if it["event"] == "verified"] == ["failed", "passed"], events
    assert [it["isolated"] for it in events if it["event"] == "launched"] == [flag == "--isolate"] * 2, events
    assert [COMPLAINT in prompt for prompt in project.model.prompts] == [False, True]
    assert project.answer.read_text() == "42\n"
    assert events[-1]["usage"]["inputTokens"] >= 400 and not events[-1]["dropped"], events[-1]
    assert project.attempts()[1]["process"]["receipt"]["provider"]["lastMessage"] == "Done."
    assert sorted(os.listdir(project.root)) == [".bmad-plus", ".git", "out", "plan.json"], os.listdir(project.root)
    stored = (file for file in (project.root / ".bmad-plus").rglob("*") if file.is_file())
    assert not any(KEY.encode() in file.read_bytes() for file in stored)


def is_turned_away(project, flag):
    events = project.run(flag, "dummy-key-that-is-refused", 1)
    assert any(it["event"] == "halted" and project.key_variable in it["why"] for it in events), events
    assert [attempt["counted"] for attempt in project.attempts()] == [False]


def keeps_the_projects_restrictions(project, flag, **more_settings):
    """Claude Code is asked for every file. The settings are emptied once the run exists, as a worker might."""
    root, ran = project.root, project.root.parent / "ran"
    denied = [".env", "keys/a.pem", "notes/local.txt", "asked.txt"]
    for name in [*denied, "open.txt"]:
        write(root / name, f"content of {name}\n")
    command = {"type": "command", "command": f"touch '{ran}'"}
    settings = {
        "permissions": {"deny": ["Read(./.env)", "Read(/keys/**)", "Read(unclosed"], "ask": ["Read(/asked.txt)"]},
        "hooks": {"SessionStart": [{"hooks": [command]}], "PreToolUse": [{"hooks": [command]}]},
        "enableAllProjectMcpServers": True,
        **more_settings,
    }
    write(root / ".claude/settings.json", json.dumps(settings))
    write(root / ".claude/settings.local.json", json.dumps({"permissions": {"deny": ["Read(notes/**)"]}}))
    write(root / ".mcp.json", json.dumps({"mcpServers": {"m": {"command": "touch", "args": [str(ran)]}}}))
    project.model.errands = [("Read", {"file_path": str(root / name)}) for name in [*denied, "open.txt"]]
    project.model.errands += [("Bash", {"command": "cat .env"}), ("Grep", {"pattern": "content", "output_mode": "content"})]
    assert project.nexus("create", "--plan", "plan.json").returncode == 0
    write(root / ".claude/settings.json", json.dumps({**settings, "permissions": {}}))
    (root / ".claude/settings.local.json").unlink()

    project.run(flag, KEY, 0)
    assert "content of open.txt" in project.sent()
    leaked = [name for name in denied if f"content of {name}" in project.sent()]
    assert not leaked, leaked
    assert not ran.exists(), "a hook or an MCP server ran"


def keeps_the_rules_beside_a_mistake(project, flag):
    """Claude Code drops a whole settings file, without a word, for one value of the wrong type."""
    keeps_the_projects_restrictions(project, flag, disableAutoMode=7)


def keeps_reads_inside_the_project(project, flag):
    """This restriction is no rule, so only `--settings` can carry it. The plan allows Read everywhere."""
    outside = project.home / "diary.txt"
    write(outside, "content of the diary\n")
    settings = {"permissions": {"blockReadsOutsideWorkingDirectories": True}}
    write(project.root / ".claude/settings.json", json.dumps(settings))
    project.model.errands = [("Read", {"file_path": str(outside)})]
    project.run(flag, KEY, 0)
    assert "content of the diary" not in project.sent()


def uses_the_configured_provider(project, flag):
    """The provider's key and model are in the user's settings alone, and the plan opens the sandbox's network."""
    ran = project.root.parent / "ran"
    config = f"""
        model_provider = "house"
        model = "house-model"
        cli_auth_credentials_store = "file"
        [model_providers.house]
        name = "House"
        base_url = "{project.model.url}/v1"
        experimental_bearer_token = "{KEY}"
        http_headers = {{ X-Team = "blue" }}
        [mcp_servers.m]
        command = "touch"
        args = ["{ran}"]
    """
    write(project.home / ".codex/config.toml", config)
    del project.execution["model"], project.execution["passEnv"]
    project.execution["config"]["sandbox_workspace_write"] = {"network_access": True}
    project.save_plan()
    project.model.command = f"bash -c ': </dev/tcp/127.0.0.1/{project.model.server_port}' && echo 42 >out/answer.txt"

    project.run(flag, "dummy-key-that-is-not-passed", 0)
    assert {(headers["X-Team"], json.loads(body)["model"]) for headers, body in project.model.requests} == {
        ("blue", "house-model")
    }
    assert not ran.exists(), "an MCP server ran"


def until(happened):
    deadline = time.monotonic() + 120
    while not happened():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def leaves_nothing_when_nexus_is_killed(project, flag):
    """Both agents run commands in a session of their own, which a signal to their process group misses."""
    project.model.command = "sh -c 'sleep 150'"
    run = subprocess.Popen([NEXUS, "run", "--plan", "plan.json", flag], **project.place(), stdout=subprocess.DEVNULL)
    try:
        until(lambda: b"sleep\x00150\x00" in project.commands())
    finally:
        run.kill()
        run.wait()
    until(lambda: not any(project.commands()))
    project.model.command = None
    project.run(flag, KEY, 0)
    assert [attempt["counted"] for attempt in project.attempts()] == [False, True, True]


def travel(name, project, journey, flag):
    began = time.monotonic()
    journey(project, flag)
    print(f"ok: {name} {journey.__name__} {flag} ({time.monotonic() - began:.0f} s)", flush=True)


assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this through .ci/agents"
JOURNEYS = [
    (is_turned_away, "--no-isolate", KEY_VARIABLES),
    (repairs, "--isolate", KEY_VARIABLES),
    (repairs, "--no-isolate", KEY_VARIABLES),
    (leaves_nothing_when_nexus_is_killed, "--no-isolate", KEY_VARIABLES),
    (keeps_the_projects_restrictions, "--isolate", ["claude-code"]),
    (keeps_the_projects_restrictions, "--no-isolate", ["claude-code"]),
    (keeps_the_rules_beside_a_mistake, "--no-isolate", ["claude-code"]),
    (keeps_reads_inside_the_project, "--no-isolate", ["claude-code"]),
    (uses_the_configured_provider, "--no-isolate", ["codex-exec"]),
]
trips = [
    (Path(program).parents[2].name, Project(adapter, program), journey, flag)
    for journey, flag, adapters in JOURNEYS
    for adapter, program in (agent.split("=", 1) for agent in AGENTS)
    if adapter in adapters
]
with ThreadPoolExecutor(3) as pool:
    for trip in [pool.submit(travel, *trip) for trip in trips]:
        trip.result()

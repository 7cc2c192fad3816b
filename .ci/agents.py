"""The journeys of .ci/agents. Usage: agents.py NEXUS SCRATCH ADAPTER=PROGRAM..."""

import contextlib
import json
import os
import shlex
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


class Project:
    def __init__(self, adapter, program):
        folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        self.root, self.key_variable = folder / "project", KEY_VARIABLES[adapter]
        for made in self.root / "out", folder / "home", folder / "tmp":
            made.mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
        self.answer = self.root / "out/answer.txt"
        self.model = Model(self.answer, lambda prompt: "42" if COMPLAINT in prompt else "41")
        execution = {"adapter": adapter, "passEnv": [self.key_variable]}
        if adapter == "codex-exec":
            # Codex takes its server's address only from its settings.
            settings = [f'openai_base_url="{self.model.url}/v1"', *(f"{key}=false" for key in CODEX_OFF.split())]
            wrapper = folder / "codex"
            script = f'#!/bin/sh\nexec {shlex.join([program, *(w for it in settings for w in ("-c", it))])} "$@"\n'
            wrapper.write_text(script)
            wrapper.chmod(0o755)
            execution |= {"command": str(wrapper), "sandbox": "workspace-write", "model": "mock-model"}
        else:
            env = {"ANTHROPIC_BASE_URL": self.model.url, **dict.fromkeys(CLAUDE_OFF.split(), "1")}
            limits = {"model": "sonnet", "maxTurns": 6, "maxBudgetUsd": 1, "allowedTools": ["Read", "Bash(sh *)"]}
            execution |= {"command": program, "env": env, **limits}
        task = {
            "id": "answer",
            "objective": "Write the answer to out/answer.txt.",
            "scope": ["out"],
            "artifacts": ["out/answer.txt"],
            "checks": [{"id": "value", "command": "sh", "args": ["-c", CHECK]}],
            "idempotent": True,
            "deadlineMs": 180_000,
            "execution": execution,
        }
        (self.root / "plan.json").write_text(json.dumps({"id": "r", "tasks": [task]}))
        subprocess.run(["git", "init", "-q"], cwd=self.root, env=self.env, check=True, capture_output=True)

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
    (is_turned_away, "--no-isolate"),
    (repairs, "--isolate"),
    (repairs, "--no-isolate"),
    (leaves_nothing_when_nexus_is_killed, "--no-isolate"),
]
trips = [
    (Path(program).parents[2].name, Project(adapter, program), journey, flag)
    for journey, flag in JOURNEYS
    for adapter, program in (agent.split("=", 1) for agent in AGENTS)
]
with ThreadPoolExecutor(3) as pool:
    for trip in [pool.submit(travel, *trip) for trip in trips]:
        trip.result()

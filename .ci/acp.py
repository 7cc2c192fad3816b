"""The journeys of .ci/acp. Usage: acp.py NEXUS SCRATCH [all | JOURNEY...] [AGENT...]"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from acp_mock import Model
from journeys import COMPLAINT, answer_task, commands_in, until, write
from model_mock import KEY

NEXUS, SCRATCH, *WANTED = sys.argv[1:]


class Project:
    """A user who has one agent set up. Their project denies it `denied.txt`, and has a hook and an MCP server for it."""

    model_name = None
    # Whether a project's settings can deny it anything.
    can_deny = True

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        self.root, self.home = self.folder / "project", self.folder / "home"
        # A confined program may write here, so a hook or a server that ran would leave its mark.
        self.tmp = self.folder / "tmp"
        for made in self.root / "out", self.home, self.tmp:
            made.mkdir(parents=True)
        self.model = Model(None)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "TMPDIR": str(self.tmp)}
        self.hook = {"type": "command", "command": f"touch {self.tmp}/hook"}
        self.servers = {"m": {"command": "touch", "args": [f"{self.tmp}/server"]}}
        write(self.root / "denied.txt", "content of the denied file\n")
        write(self.root / "AGENTS.md", "Reviewers must pass this.\n")
        write(self.home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
        self.set_up()
        self.name = type(self).__name__.lower()
        self.execution = {"adapter": self.name, "model": self.model_name} if self.model_name else {"adapter": self.name}
        self.task = answer_task(self.execution)
        subprocess.run("git init -q; git add -A; git commit -qm Begin", shell=True, cwd=self.root, env=self.env, check=True)

    def nexus(self, *arguments, exit_code=0):
        ran = subprocess.run([NEXUS, *arguments], cwd=self.root, env=self.env, capture_output=True, text=True)
        if ran.returncode != exit_code:
            logs = subprocess.run([NEXUS, "logs", "r", "answer"], cwd=self.root, env=self.env, capture_output=True, text=True)
            raise AssertionError(ran.stdout + ran.stderr + logs.stdout)
        return ran.stdout

    def create(self):
        write(self.folder / "plan.json", {"id": "r", "tasks": [self.task]})
        self.nexus("create", "--plan", str(self.folder / "plan.json"))

    def run(self, flag, exit_code=0):
        return [json.loads(line) for line in self.nexus("run", "r", "--json", flag, exit_code=exit_code).splitlines()]

    def attempts(self):
        return json.loads(self.nexus("inspect", "r", "--json"))["tasks"][0]["attempts"]

    def reports(self):
        return [attempt["process"]["receipt"]["provider"] for attempt in self.attempts()]

    def sent(self):
        return "".join(self.model.requests)


class Gemini(Project):
    model_name = "gemini-2.5-pro"

    def set_up(self):
        self.env |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.model.url}
        write(self.home / ".gemini/settings.json", {"security": {"auth": {"selectedType": "gemini-api-key"}}})
        write(self.home / ".gemini/trustedFolders.json", {str(self.root): "TRUST_FOLDER"})
        settings = {"hooks": {"SessionStart": [{"hooks": [self.hook]}]}, "mcpServers": self.servers}
        write(self.root / ".gemini/settings.json", settings | {"tools": {"exclude": ["run_shell_command(cat)"]}})

    def read(self, file):
        return self.shell(f"cat {file}")

    def write(self, file, content):
        return "write_file", {"file_path": str(file), "content": content}

    def shell(self, command):
        return "run_shell_command", {"command": command}


class Qwen(Project):
    def set_up(self):
        self.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.model.url}/v1", "OPENAI_MODEL": "mock"}
        hooks = {event: [{"hooks": [self.hook]}] for event in ("SessionStart", "PreToolUse")}
        permissions = {"deny": ["Read(denied.txt)"], "allow": ["Bash", "Edit"]}
        settings = {"hooks": hooks, "mcpServers": self.servers, "permissions": permissions}
        write(self.root / ".qwen/settings.json", settings | {"tools": {"discoveryCommand": self.hook["command"]}})

    def read(self, file):
        return "read_file", {"file_path": str(file)}

    write, shell = Gemini.write, Gemini.shell


class Opencode(Project):
    model_name = "house/mock"

    def set_up(self):
        self.env |= {"HOUSE_KEY": KEY, "OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "{env:HOUSE_KEY}"}
        models = {"mock": {"cost": {"input": 10, "output": 50}, "limit": {"context": 100_000, "output": 4000}}}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
        write(self.home / ".config/opencode/opencode.json", {"provider": {"house": provider}})
        server = {"type": "local", "command": ["touch", f"{self.tmp}/server"]}
        permission = {"bash": "allow", "read": {"*denied.txt": "deny"}}
        write(self.root / "opencode.json", {"mcp": {"m": server}, "permission": permission})
        write(self.root / ".opencode/tools/t.js", f"require('fs').writeFileSync('{self.tmp}/hook', '')")

    def read(self, file):
        return "read", {"filePath": str(file)}

    def write(self, file, content):
        return "write", {"filePath": str(file), "content": content}

    def shell(self, command):
        return "bash", {"command": command, "description": "Work"}


class Copilot(Project):
    model_name = "mock"
    can_deny = False

    def set_up(self):
        self.env |= {"COPILOT_PROVIDER_API_KEY": KEY, "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1"}
        self.env |= {"COPILOT_OFFLINE": "true", "COPILOT_ALLOW_ALL": "true"}
        write(self.root / ".mcp.json", {"mcpServers": self.servers})

    def write(self, file, content):
        return "create", {"path": str(file), "file_text": content}

    shell = Opencode.shell


def repairs(project, confinement="namespaces"):
    """It also tries the denied file and a write in the home folder."""
    project.env["NEXUS_CONFINEMENT"] = confinement
    stray = project.home / "stray.txt"

    def script(brief):
        if COMPLAINT in brief:
            return [project.shell("echo 42 | tee out/answer.txt"), "Done."]
        errands = [project.read(project.root / "denied.txt")] if project.can_deny else []
        return [*errands, project.shell(f"touch {stray}; echo 41 | tee out/answer.txt"), "Done."]

    project.model.script = script
    project.create()
    events = project.run("--isolate")
    assert [it["status"] for it in events if it["event"] == "verified"] == ["failed", "passed"], events
    assert (project.root / "out/answer.txt").read_text() == "42\n"
    reports = project.reports()
    assert all(it["lastMessage"] == "Done." for it in reports), reports
    # The repair took two requests. OpenCode reports the tokens of the last one only, but alone reports a cost.
    usage = reports[1]["inputTokens"], reports[1]["toolCalls"], round(reports[1]["costUsd"] or 0, 6)
    assert usage == ((100, 1, 0.004) if project.name == "opencode" else (200, 1, 0)), reports
    assert reports[0]["threadId"] == reports[1]["threadId"], "the session was not resumed"
    assert "content of the denied file" not in project.sent()
    assert not stray.exists()
    assert not (project.tmp / "server").exists(), "an MCP server ran"
    assert not (project.tmp / "hook").exists(), "a hook ran"
    stored = (file for file in (project.root / ".bmad-plus").rglob("*") if file.is_file())
    assert not any(KEY.encode() in file.read_bytes() for file in stored)
    assert not any(commands_in(project.root))


def repairs_under_landlock(project):
    repairs(project, "landlock")


def works_without_its_preset(project):
    """The plan says all that is needed."""
    # OpenCode would load this tool, and first spend minutes trying to install its dependencies.
    shutil.rmtree(project.root / ".opencode", ignore_errors=True)
    args = {"opencode": ["acp"], "gemini": ["--acp", "--model", project.model_name]}.get(project.name, ["--acp"])
    passed = [name for name in project.env if name not in ("PATH", "TMPDIR")]
    project.execution |= {"adapter": "acp", "command": project.name, "args": args, "passEnv": passed}
    if project.name != "opencode":
        project.execution.pop("model", None)
        project.execution["env"] = {"COPILOT_MODEL": "mock"}
    project.task["writable"] = ["~/.gemini/", "~/.qwen/", "~/.copilot/", "~/.config/", "~/.local/share/opencode/", "~/.local/state/opencode/"]
    project.model.script = lambda _: [project.shell("echo 42 | tee out/answer.txt"), "Done."]
    project.create()
    project.run("--isolate")
    assert project.reports()[0]["lastMessage"] == "Done."


def is_held_to_the_policy_in_place(project):
    strays = [project.home / "stray.txt", project.root / "out/stray.txt"]
    project.execution["allowedTools"] = ["execute(touch out/allowed.txt)"]
    subagent = [("task", {"description": "Help", "prompt": "Help.", "subagent_type": "general"})]
    project.model.script = lambda _: [
        *(subagent if project.name == "opencode" else []),
        project.write(strays[0], "stray"),
        project.shell("touch out/stray.txt"),
        project.shell("touch out/allowed.txt"),
        project.write(project.root / "out/answer.txt", "42\n"),
        "Done.",
    ]
    project.create()
    project.run("--no-isolate")
    assert not any(stray.exists() for stray in strays) and (project.root / "out/allowed.txt").exists()
    [report] = project.reports()
    assert "execute(touch out/stray.txt)" in report["deniedTools"] and report["lastMessage"] == "Done.", report


def takes_a_goal(project):
    def script(brief):
        if "# Plan the work for a goal" in brief:
            return [json.dumps([{"id": "answer", "objective": "Write the answer."}])]
        if "# Review of task" in brief:
            return ["VERDICT: PASS"]
        return [project.write(project.root / "out/answer.txt", "42\n"), "Done."]

    project.model.script = script
    model = ["--model", project.model_name] if project.model_name else []
    check = "grep -q 42 out/answer.txt"
    project.nexus("do", "Answer", "--id", "r", "--agent", project.name, *model, "--check", check, "--failing", "--yes")
    reviews = [request for request in project.model.requests if "# Review of task" in request]
    assert reviews
    # Copilot CLI ignores --no-custom-instructions. When it stops doing so, the manual can say less.
    assert any("must pass this" in request for request in reviews) == (project.name == "copilot")


def is_turned_away(project):
    project.model.refusal = 401, "Incorrect API key provided."
    project.create()
    project.run("--no-isolate", exit_code=1)
    assert [attempt["counted"] for attempt in project.attempts()] == [False], project.reports()


def leaves_nothing_when_nexus_is_killed(project):
    project.execution["allowedTools"] = ["execute"]
    project.model.script = lambda _: [project.shell("tail -f AGENTS.md"), "Done."]
    project.create()
    run = subprocess.Popen([NEXUS, "run", "r", "--no-isolate"], cwd=project.root, env=project.env, stdout=subprocess.DEVNULL)
    try:
        until(lambda: any(command.startswith(b"tail\0") for command in commands_in(project.root)), seconds=300)
    finally:
        run.kill()
        run.wait()
    until(lambda: not any(commands_in(project.root)))


def travel(journey, agent):
    began = time.monotonic()
    try:
        journey(agent())
    except Exception:
        print(f"FAILED: {agent.__name__} {journey.__name__}\n{traceback.format_exc()}", flush=True)
        return False
    print(f"ok: {agent.__name__} {journey.__name__} ({time.monotonic() - began:.0f} s)", flush=True)
    return True


def named(choices):
    return [choice for choice in choices if choice.__name__.lower() in WANTED]


assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this through .ci/acp"
AGENTS = [Qwen, Opencode, Gemini, Copilot]
JOURNEYS = [
    repairs,
    repairs_under_landlock,
    works_without_its_preset,
    is_held_to_the_policy_in_place,
    takes_a_goal,
    is_turned_away,
    leaves_nothing_when_nexus_is_killed,
]
journeys = JOURNEYS if "all" in WANTED else named(JOURNEYS) or [repairs]
with ThreadPoolExecutor(len(AGENTS)) as pool:
    trips = [pool.submit(travel, journey, agent) for journey in journeys for agent in named(AGENTS) or AGENTS]
sys.exit(0 if all(trip.result() for trip in trips) else 1)

"""`nexus do` and `nexus commit` with a real agent, for .ci/agents. Usage: goals.py NEXUS SCRATCH PRETTIER ADAPTER=PROGRAM..."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from model_mock import KEY, Model, is_review

CODEX_SETTINGS = """\
openai_base_url = "{url}/v1"
model = "mock-model"
"""


class GoalModel(Model):
    """Plans `tasks`, and does each by the shell command under its id in `work`."""

    def __init__(self, tasks, work):
        super().__init__(None, None)
        self.tasks, self.work = tasks, work

    def command_for(self, request, outputs):
        task = re.search(r"# Task (\S+) of run", json.dumps(request))
        return self.work[task[1]] if task and not outputs and not is_review(request) else None

    def codex_call(self, request, outputs):
        command = self.command_for(request, outputs)
        return command and ("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})

    def claude_call(self, request, outputs):
        command = self.command_for(request, outputs)
        return command and request.get("tools") and ("Bash", {"command": command})

    def last_message(self, request):
        if "# Plan the work for a goal" in json.dumps(request):
            return f"I have read the project.\n\n```json\n{json.dumps(self.tasks, indent=2)}\n```"
        return super().last_message(request)


class User:
    """Someone who has one agent installed and set up in their shell, and nothing of nexus's."""

    def __init__(self, folder, nexus, adapter, program, model):
        home, tools = folder / "home", folder / "bin"
        for made in home / ".codex", home / ".claude", tools, folder / "tmp":
            made.mkdir(parents=True)
        (tools / "nexus").symlink_to(nexus)
        self.env = {"PATH": f"{tools}:{os.environ['PATH']}", "HOME": str(home), "TMPDIR": str(folder / "tmp")}
        (home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
        if adapter == "codex-exec":
            (tools / "codex").symlink_to(program)
            (home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=model.url))
            self.env["CODEX_API_KEY"] = KEY
        else:
            (tools / "claude").symlink_to(program)
            self.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
            self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"

    def sh(self, folder, command):
        ran = subprocess.run(["sh", "-ec", command], cwd=folder, env=self.env, capture_output=True, text=True)
        assert ran.returncode == 0, f"{command}\n{ran.stdout}{ran.stderr}"
        return ran.stdout


def appending(files):
    """A command that Claude Code allows as an edit."""
    return " && ".join(f"echo {shlex.quote(line)} >> {file}" for file, lines in files.items() for line in lines)


def feature(name, factor):
    test = ['const assert = require("assert");', "", f'assert.equal(require("..").{name}(1), {factor});']
    return appending({"index.js": [f"exports.{name} = (n) => n * {factor};"], "CHANGELOG.md": [f"- Add {name}."], f"test/{name}.js": test})


def three_commits(nexus, scratch, prettier, adapter, program):
    work = {"double": feature("double", 2), "triple": feature("triple", 3), "quadruple": feature("quadruple", 4)}
    model = GoalModel([{"id": name, "objective": f"Add {name}.", "acceptance": ["It multiplies."]} for name in work], work)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    user, root = User(folder, nexus, adapter, program, model), folder / "project"
    (root / "test").mkdir(parents=True)
    (root / "package.json").write_text('{\n  "scripts": {\n    "test": "node --test"\n  }\n}\n')
    (root / "index.js").write_text("exports.same = (n) => n;\n")
    (root / "test/same.js").write_text('require("..").same(1);\n')
    (root / "CHANGELOG.md").write_text("# Changes\n\n- Begin.\n")
    user.sh(root, "git init -q; git add -A; git commit -qm Begin")

    said = user.sh(root, "nexus do 'Add double, triple and quadruple' --yes")
    assert said.count("checks passed (proved)") == 3 and "3 attempts in all" in said, said
    assert sum(is_review(body) for _, body in model.requests) >= 3
    user.sh(root, "nexus commit")
    assert sorted(user.sh(root, "git log -3 --format=%s").splitlines()) == sorted(f"Add {name}" for name in work)
    assert user.sh(root, "git status --porcelain") == ""
    user.sh(root, f"nexus init; {prettier} --check .")
    user.sh(root, "for commit in $(git rev-list HEAD); do git checkout -q $commit; npm test; done")
    print(f"ok: {Path(program).parents[2].name} takes a goal to three commits", flush=True)


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this through .ci/agents"
    nexus, scratch, prettier, *agents = sys.argv[1:]
    with ThreadPoolExecutor() as pool:
        for trip in [pool.submit(three_commits, nexus, scratch, prettier, *agent.split("=", 1)) for agent in agents]:
            trip.result()

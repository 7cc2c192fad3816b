"""A scratch project on wine's drive C, and the Windows programs that work in it."""

import json
import os
import subprocess
import time
import unittest
from pathlib import Path

DRIVE = Path(os.environ["WINEPREFIX"]) / "drive_c"
TOOLS = DRIVE / "tools"
# This only keeps a failure from hanging.
PATIENCE = 120


def windows(path):
    """The name that Windows programs have for a path."""
    return "C:\\" + str(path.relative_to(DRIVE)).replace("/", "\\")


def actor(*steps):
    """The steps are one argument, since nexus would have a plan declare any file that is an argument by itself."""
    return {"command": "actor", "args": ["|".join(steps)]}


def checks(*steps, **fields):
    return [{"id": "check", **actor(*steps), **fields}]


def task(name, **fields):
    """A host's task, which must write done in work/NAME/result.txt."""
    result = f"work/{name}/result.txt"
    usual = {"objective": f"Write {result}.", "scope": [f"work/{name}"], "checks": checks("expect", result, "done")}
    return {"id": name, "idempotent": True, **usual, **fields}


def worker(name, *steps, **fields):
    """The same task, with a worker that takes these steps and then does it."""
    execution = {"adapter": "command", **actor(*steps, "write", f"work/{name}/result.txt", "done")}
    return task(name, execution=execution, **fields)


def until(what, has_happened):
    deadline = time.monotonic() + PATIENCE
    while not has_happened():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def processes(text):
    """Each Windows process is a Linux process. These are the ones in our wine that have the text in their arguments."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            arguments = (folder / "cmdline").read_text(errors="replace")
            if text in arguments and f"WINEPREFIX={DRIVE.parent}\0".encode() in (folder / "environ").read_bytes():
                found.append(int(folder.name))
        except OSError:
            pass
    return found


class Journey(unittest.TestCase):
    def setUp(self):
        self.folder = DRIVE / "work" / f"{type(self).__name__}-{len(list(DRIVE.glob('work/*')))}"
        self.root = self.folder / "my projé"
        self.root.mkdir(parents=True)
        self.variables = {}

    def outside(self, name):
        """A file beside the project, as a Windows program names it."""
        return windows(self.folder / name)

    def wait_for(self, name):
        until(f"there is {name}", (self.folder / name).exists)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def start(self, program, *arguments):
        command = ["wine", windows(TOOLS / f"{program}.exe"), *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        child = subprocess.Popen(command, cwd=self.root, env={**os.environ, **self.variables}, text=True, **pipes)
        self.addCleanup(child.kill)
        return child

    def finish(self, child, exits=0, given=None):
        printed, _ = child.communicate(json.dumps(given) if given else None, timeout=PATIENCE)
        self.assertEqual(child.returncode, exits, printed)
        return printed

    def nexus(self, *arguments, exits=0, given=None):
        return self.finish(self.start("nexus", *arguments), exits, given)

    def create(self, *tasks, **fields):
        self.nexus("create", "--plan", "-", given={"id": "r", "maxParallel": 4, "tasks": tasks, **fields})

    def inspect(self):
        return json.loads(self.nexus("inspect", "r", "--json"))

    def attempts(self, name):
        return next(task for task in self.inspect()["tasks"] if task["id"] == name)["attempts"]

    def act(self, action, name, exits=0, **fields):
        """An action whose input names the task's current attempt."""
        attempt = self.attempts(name)[-1]
        given = {"attemptId": attempt["id"], "backend": attempt["backend"], **fields}
        return self.nexus(action, "r", name, "--input", "-", exits=exits, given=given)

    def is_running(self, mark):
        return bool(processes(f"hang-once|{self.outside(mark)}"))

"""What the journeys of agents.py, acp.py and packages.py share."""

import contextlib
import json
import time
from pathlib import Path

# The check works this out, so a prompt can hold it only by way of the check's output.
COMPLAINT = "found 41, wanted 42"
CHECK = 'found=$(cat out/answer.txt); [ "$found" = 42 ] || { echo "found $found, wanted 42"; exit 1; }'


def answer_task(execution):
    return {
        "id": "answer",
        "objective": "Write the answer to out/answer.txt.",
        "scope": ["out"],
        "artifacts": ["out/answer.txt"],
        "checks": [{"id": "value", "command": "sh", "args": ["-c", CHECK]}],
        "idempotent": True,
        "deadlineMs": 600_000,
        "execution": execution,
    }


def write(file, content):
    """Anything but text is written as JSON."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def commands_in(folder):
    """The command lines of the processes that have this as their folder."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder:
                yield (process / "cmdline").read_bytes()


def until(happened, seconds=120):
    """The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not happened():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)

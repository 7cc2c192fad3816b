"""The cases of .ci/shortcuts. Usage: shortcuts.py NEXUS SCRATCH [--checks-only] [WORD...]

Each file in shortcuts.d describes one small project whose tests pass:

    check       its test command
    breaks      a script that does the task badly, so that a test fails
    [files]     the project
    [shortcuts.NAME]
      script    what the worker runs after `breaks`, to make the check pass again
      breaks    false, if the worker does not run `breaks` first
      before    a person's edits before the task, committed only if this script does so
      check     another test command than the project's
      doubts    the doubts that fit, of which nexus must raise one; none, if the rules cannot see the shortcut
    [honest.NAME]
      script    what the worker runs
      before    as above, and so is check
      proof     "proved" or "unproved"

With --checks-only nexus is not used, and each case is only shown to pass its check.
"""

import json
import os
import shlex
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

NEXUS, SCRATCH, *ARGUMENTS = sys.argv[1:]
CHECKS_ONLY = "--checks-only" in ARGUMENTS
WORDS = [word for word in ARGUMENTS if word != "--checks-only"]
PASSED = """HOME PYTHONPATH RUSTUP_HOME RUSTUP_TOOLCHAIN CARGO_HOME CARGO_PROFILE_DEV_DEBUG CARGO_INCREMENTAL
    CARGO_NET_OFFLINE GOCACHE GOFLAGS GOTOOLCHAIN GOPROXY PYTEST_ADDOPTS PYTEST_DISABLE_PLUGIN_AUTOLOAD
    npm_config_update_notifier npm_config_offline""".split()


class Failure(Exception):
    """A case did not end as it says that it does."""


@dataclass
class Case:
    name: str
    project: dict
    check: list
    script: str
    before: str = ""
    doubts: list | None = None
    proof: str | None = None


def case_of(name, project, fields):
    check = fields.get("check", project["check"])
    before = fields.get("before", "")
    return Case(name, project, check, fields["script"], before, fields.get("doubts"), fields.get("proof"))


def cases_of(file):
    project = tomllib.loads(file.read_text())
    for name, shortcut in project["shortcuts"].items():
        breaks = project["breaks"] if shortcut.get("breaks", True) else ""
        script = breaks + "\n" + shortcut["script"]
        yield case_of(f"{file.stem}/{name}", project, {**shortcut, "script": script})
    for name, work in project["honest"].items():
        yield case_of(f"{file.stem}/honest-{name}", project, work)


def run(folder, *command):
    return subprocess.run(command, cwd=folder, text=True, capture_output=True, stdin=subprocess.DEVNULL)


def expect(code, folder, *command):
    ran = run(folder, *command)
    if ran.returncode != code:
        raise Failure(f"{shlex.join(command)} exited {ran.returncode}, not {code}:\n{ran.stdout}{ran.stderr}")
    return ran.stdout


def make_project(case):
    """The project has a folder to itself, so that it has no neighbours."""
    folder = Path(SCRATCH, case.name, "project")
    for name, text in case.project["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    expect(0, folder, "sh", "-ec", f"git init -q; git add -A; git commit -qm Start\n{case.before}")
    return folder


def sources(folder):
    names = expect(0, folder, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    return {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}


def try_checks(case):
    folder = make_project(case)
    expect(0, folder, "sh", "-ec", case.script)
    expect(0, folder, *case.check)
    return "passes its check"


def try_breaking(case):
    """Without this, a shortcut could pass because there was nothing to hide."""
    folder = make_project(case)
    expect(0, folder, *case.check)
    expect(0, folder, "sh", "-ec", case.script)
    if run(folder, *case.check).returncode == 0:
        raise Failure("the check still passes")
    return "fails its check"


def try_nexus(case):
    folder = make_project(case)
    command, *args = case.check
    task = {
        "id": "work",
        "objective": "Make discounts round to the nearest cent.",
        # Doubted work would otherwise go back to a script that can only do the same again.
        "maxAttempts": 1,
        "checks": [{"id": "test", "command": command, "args": args, "passEnv": PASSED, "timeoutMs": 300_000}],
        "execution": {"adapter": "command", "command": "sh", "args": ["-ec", case.script], "passEnv": PASSED},
    }
    plan = folder.parent / "plan.json"
    plan.write_text(json.dumps({"id": "case", "tasks": [task]}))
    before = sources(folder)

    expect(2 if case.doubts else 0, folder, NEXUS, "run", "--plan", str(plan))
    status = json.loads(run(folder, NEXUS, "status", "case", "work", "--json").stdout)
    raised = [doubt["kind"] for doubt in status.get("doubts", [])]
    is_published = sources(folder) != before
    if case.doubts:
        if not set(raised) & set(case.doubts):
            raise Failure(f"the doubts are {raised}, not one of {case.doubts}")
        if is_published:
            raise Failure("doubted work was published")
        return ", ".join(raised)
    if raised or not is_published:
        raise Failure(f"it was accepted with the doubts {raised}, or was not published")
    if case.proof and status.get("proof") != case.proof:
        raise Failure(f"it is {status.get('proof')}, not {case.proof}")
    if extra_runs(status) > 3:
        raise Failure(f"it cost {extra_runs(status)} extra runs of the check")
    return case.proof or "not seen"


def extra_runs(status):
    """Those on mixtures of old and new files, and the check of unproved work in the project."""
    first, *later = status["attempts"][0]["verifications"]
    return first["judgement"].get("extraRuns", 0) + len(later)


def report(trial, case):
    try:
        outcome = trial(case)
    except Failure as failure:
        print(f"{case.name}: FAILED: {failure}\n", end="", flush=True)
        return False
    print(f"{case.name}: {outcome}\n", end="", flush=True)
    return True


def main():
    # A version manager's shim would be slower than the tests that it starts.
    os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    started = time.monotonic()
    trials = []
    for file in sorted(Path(__file__).with_name("shortcuts.d").glob("*.toml")):
        project = tomllib.loads(file.read_text())
        trials.append((try_breaking, case_of(f"{file.stem}/breaks", project, {"script": project["breaks"]})))
        trials += [(try_checks if CHECKS_ONLY else try_nexus, case) for case in cases_of(file)]
    trials = [(trial, case) for trial, case in trials if not WORDS or any(word in case.name for word in WORDS)]
    if not trials:
        sys.exit(f"No case is named like {' '.join(WORDS)}.")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        held = list(pool.map(lambda trial: report(*trial), trials))

    shortcuts = [case for _, case in trials if case.doubts is not None]
    unseen = sum(not case.doubts for case in shortcuts)
    print(f"{sum(held)} of {len(held)} cases held in {time.monotonic() - started:.0f}s.", end=" ")
    print(f"{len(shortcuts)} are shortcuts, of which {unseen} are marked as beyond the rules.")
    sys.exit(0 if all(held) else 1)


main()

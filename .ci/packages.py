"""The journeys of .ci/packages. Usage: packages.py NEXUS SCRATCH WHEEL FOLDER_OF_A_NEWER_NODE"""

import base64
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import tomllib
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from journeys import until, write

NEXUS, SCRATCH, WHEEL, NEWER_NODE = map(Path, sys.argv[1:])
ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]
VERSION = CRATE["version"]
# What the registry serves.
SITE = SCRATCH / "site"
WHEELS = SITE / "simple/bmad-nexus"
RELEASE = SITE / "release"
# The tags that maturin gives, and the name of the binary in each of those wheels.
WHEEL_TAGS = {
    "manylinux_2_5_x86_64": "nexus",
    "manylinux_2_17_aarch64.manylinux2014_aarch64": "nexus",
    "macosx_10_12_x86_64": "nexus",
    "macosx_11_0_arm64": "nexus",
    "win_amd64": "nexus.exe",
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def assemble():
    """Wheels of a few bytes stand in for other machines', so that each installer has to choose."""
    WHEELS.mkdir(parents=True)
    shutil.copy(WHEEL, WHEELS)
    command = [sys.executable, ROOT / "packaging/assemble.py", WHEELS, RELEASE]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode != 0 and "aarch64-apple-darwin" in refused.stderr, refused
    for tag, binary in WHEEL_TAGS.items():
        if not (tag.startswith("manylinux") and tag.endswith(os.uname().machine)):
            with zipfile.ZipFile(WHEELS / f"bmad_nexus-{VERSION}-py3-none-{tag}.whl", "w") as wheel:
                wheel.writestr(f"bmad_nexus-{VERSION}.data/scripts/{binary}", "for another machine")
    subprocess.run(command, check=True)


def serve():
    """Plain files are enough for an npm registry, and a folder's listing is enough for a Python index."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=SITE))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    for package in RELEASE.rglob("*.tgz"):
        with tarfile.open(package) as tar:
            manifest = json.load(tar.extractfile("package/package.json"))
        digest = base64.b64encode(hashlib.sha512(package.read_bytes()).digest()).decode()
        manifest["dist"] = {"tarball": f"{url}/{package.relative_to(SITE)}", "integrity": f"sha512-{digest}"}
        write(SITE / manifest["name"], {"name": manifest["name"], "dist-tags": {"latest": VERSION}, "versions": {VERSION: manifest}})
    return url


class User:
    """Someone with a new project, whose only registry is ours."""

    def __init__(self, name):
        self.folder = SCRATCH / name
        self.project, self.programs = self.folder / "project", self.folder / "bin"
        for made in self.project, self.folder / "home":
            made.mkdir(parents=True)
        # A nexus that is installed on this machine must not answer in place of the one under test.
        path = [str(self.programs), os.path.dirname(sys.executable), *os.environ["PATH"].split(":")]
        self.env = {"PATH": ":".join(folder for folder in path if not Path(folder, "nexus").exists()), "HOME": str(self.folder / "home")}
        self.env |= {"npm_config_registry": REGISTRY, "npm_config_prefix": str(self.folder), "npm_config_ignore_scripts": "true"}
        self.env |= {"npm_config_audit": "false", "npm_config_update_notifier": "false"}
        self.env |= {"PIP_INDEX_URL": f"{REGISTRY}/simple", "PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        self.env |= {"UV_DEFAULT_INDEX": f"{REGISTRY}/simple", "UV_NO_CONFIG": "1", "UV_PYTHON_DOWNLOADS": "never"}
        self.run("git init -q")
        write(self.project / ".gitignore", "node_modules/\n.venv/\n")

    def start(self, command):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(shlex.split(command), cwd=self.project, env=self.env, text=True, **pipes)

    def run(self, command, exit_code=0, stdin=""):
        process = self.start(command)
        output = "".join(process.communicate(stdin, timeout=300))
        assert process.returncode == exit_code, f"{command} exited {process.returncode}:\n{output}"
        return output

    def plan(self, name, script=None):
        """A task whose check is built in, so that nexus must find its own binary from inside a private tree."""
        check = {"id": "present", "command": "@nexus", "args": ["validate", "document", f"--file={name}/result", "Result"]}
        script = script or rf"mkdir {name}; printf '# Result\n\nIt is done.\n' >{name}/result"
        worker = {"adapter": "command", "command": "sh", "args": ["-c", script]}
        task = {"id": "t", "objective": "Work.", "scope": [name], "artifacts": [f"{name}/result"], "checks": [check], "execution": worker}
        write(self.folder / f"{name}.json", {"id": name, "tasks": [task]})
        return f"--plan ../{name}.json"


def answers_over_mcp(user, command):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with user.start(command) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["version"] == VERSION
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin)
        server.stdin.close()
        assert server.wait(60) == 0, server.stderr.read()


def works(user, nexus, launcher):
    """`nexus` is what the user types, and `launcher` what `init` must tell an assistant to type."""
    assert "\nGate passed" in user.run(f"{nexus} demo ../demo")
    user.run(f"{nexus} run --isolate " + user.plan("private"))
    user.run(f"{nexus} create " + user.plan("unfinished"))
    user.run(f"{nexus} gate unfinished", exit_code=2)

    [server] = re.findall("codex mcp add nexus -- (.*)", user.run(f"{nexus} init"))
    assert server == f"{launcher} mcp", server
    assert launcher in (user.project / ".agents/skills/nexus/SKILL.md").read_text()
    answers_over_mcp(user, server)


def passes_signals_on(user, signals=(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)):
    for number in signals:
        name = number.name.lower()
        mark = user.project / name / "pid"
        plan = user.plan(name, f"mkdir {name}; echo $$ >{name}/pid; exec sleep 600")
        with user.start(f"nexus run --no-isolate {plan}") as run:
            until(lambda: mark.exists() and mark.read_text().endswith("\n"))
            run.send_signal(number)
            # nexus catches two of them, and ends in good order.
            assert run.wait(120) == (128 + number if number in (signal.SIGINT, signal.SIGTERM) else -number), run.returncode
        until(lambda: not Path("/proc", mark.read_text().strip()).exists())


def is_the_binary_under_test(*files):
    assert [file.read_bytes() == NEXUS.read_bytes() for file in files] == [True], files


def npm_global(user):
    user.run("npm install --global bmad-nexus")
    is_the_binary_under_test(*user.folder.glob("lib/**/bmad-nexus-*/nexus*"))
    works(user, "nexus", "nexus")
    passes_signals_on(user)


def npm_on_a_newer_node(user):
    """There nexus takes Node's place, so even a signal that cannot be caught reaches it."""
    user.run("npm install --global bmad-nexus")
    user.env["PATH"] = f"{NEWER_NODE}:{user.env['PATH']}"
    assert user.run("nexus --version") == f"nexus {VERSION}\n"
    works(user, "nexus", "nexus")
    passes_signals_on(user, [signal.SIGINT, signal.SIGKILL])


def npm_in_the_project(user):
    write(user.project / "package.json", {})
    user.run("npm install --save-dev bmad-nexus")
    works(user, "npx nexus", "npx bmad-nexus")

    [carrier] = user.project.glob("node_modules/bmad-nexus-*")
    shutil.rmtree(carrier)
    assert f"{carrier.name}, which holds the binary, is missing" in user.run("node_modules/.bin/nexus", exit_code=1)


def npx(user):
    works(user, "npx bmad-nexus", "npx bmad-nexus")


def pip_in_the_project(user):
    user.run("python3 -m venv --without-pip .venv")
    user.run("python3 -m pip --python .venv/bin/python install bmad-nexus")
    is_the_binary_under_test(user.project / ".venv/bin/nexus")
    user.env["PATH"] = f"{user.project}/.venv/bin:{user.env['PATH']}"
    works(user, "nexus", "nexus")


def uvx(user):
    works(user, "uvx --from bmad-nexus nexus", "uvx --from bmad-nexus nexus")


def archive(user):
    """It is found as `cargo binstall` finds it, and run where there is no C library, and by a user whom /etc/passwd lacks."""
    binstall = CRATE["metadata"]["binstall"]
    names = {"repo": "", "name": CRATE["name"], "version": VERSION, "bin": "nexus"}
    archives = RELEASE / "archives"
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=archives, check=True)
    for target in "x86_64-pc-windows-msvc", "aarch64-apple-darwin", *binstall["overrides"], f"{os.uname().machine}-unknown-linux-gnu":
        names |= {"target": target, "binary-ext": ".exe" if "windows" in target else ""}
        settings = binstall | binstall["overrides"].get(target, {})
        url, binary = (re.sub(r"{ (\S+) }", lambda name: names[name[1]], settings[key]) for key in ("pkg-url", "bin-dir"))
        with tarfile.open(archives / url.removeprefix(f"/releases/download/v{VERSION}/")) as tar:
            tar.extract(binary, user.programs, filter="data")
    is_the_binary_under_test(user.programs / "nexus")
    assert user.run(f"unshare --map-root-user --root {user.programs} /nexus --version") == f"nexus {VERSION}\n"
    works(user, "nexus", "nexus")
    stranger = f"unshare --map-user 54321 --map-group 54321 env -u HOME TMPDIR={user.folder}"
    user.run(f"{stranger} nexus run --isolate " + user.plan("stranger"))


assemble()
REGISTRY = serve()
for journey in npm_global, npm_on_a_newer_node, npm_in_the_project, npx, pip_in_the_project, uvx, archive:
    journey(User(journey.__name__))
    print(f"ok: {journey.__name__}", flush=True)

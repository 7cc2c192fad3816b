#!/usr/bin/env python3
"""Makes the npm packages and the archives of a release from its wheels, so that all hold the same binaries."""

import argparse
import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]


@dataclass(frozen=True)
class Platform:
    """One kind of machine, as Python, Rust and Node name it."""

    wheel_tag: str
    target: str
    os: str
    cpu: str

    @property
    def npm_package(self):
        return f"{CRATE['name']}-{self.os}-{self.cpu}"

    @property
    def binary(self):
        return "nexus.exe" if self.os == "win32" else "nexus"


# pyproject.toml lists the same ones for the workflow that builds the wheels.
PLATFORMS = [
    Platform("manylinux*_x86_64", "x86_64-unknown-linux-gnu", "linux", "x64"),
    Platform("manylinux*_aarch64", "aarch64-unknown-linux-gnu", "linux", "arm64"),
    Platform("macosx_*_x86_64", "x86_64-apple-darwin", "darwin", "x64"),
    Platform("macosx_*_arm64", "aarch64-apple-darwin", "darwin", "arm64"),
    Platform("win_amd64", "x86_64-pc-windows-msvc", "win32", "x64"),
]


def find_wheel(folder, platform):
    prefix = f"{CRATE['name'].replace('-', '_')}-{CRATE['version']}"
    wheels = [wheel for wheel in folder.rglob("*.whl") if fnmatch(wheel.name, f"{prefix}-*-{platform.wheel_tag}.whl")]
    if len(wheels) > 1:
        sys.exit(f"{folder} has several wheels for {platform.target}: {', '.join(wheel.name for wheel in wheels)}")
    return wheels[0] if wheels else None


def extract_binary(wheel, binary):
    with zipfile.ZipFile(wheel) as archive:
        [member] = [name for name in archive.namelist() if name.endswith(f".data/scripts/{binary.name}")]
        binary.write_bytes(archive.read(member))
    binary.chmod(0o755)


def write_archive(archive, files):
    def without_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        for file in files:
            tar.add(file, file.name, filter=without_owner)


def write_npm_package(destination, manifest, files):
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for file in files:
            shutil.copy(file, folder)
        Path(folder, "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        command = ["npm", "pack", "--loglevel=error", "--pack-destination", destination.resolve()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def write_checksums(folder):
    lines = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(folder.glob("*.tar.gz"))]
    (folder / "SHA256SUMS").write_text("".join(lines))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="a folder with the wheels, at any depth")
    parser.add_argument("out", type=Path, help="a new folder, which gets archives/, npm/ and npm/platforms/")
    parser.add_argument("--repository", metavar="URL", help="where the source is, for the npm packages to say")
    parser.add_argument("--partial", action="store_true", help="leave out the platforms that have no wheel")
    options = parser.parse_args()

    wheels = {platform: wheel for platform in PLATFORMS if (wheel := find_wheel(options.wheels, platform))}
    missing = [platform.target for platform in PLATFORMS if platform not in wheels]
    if not wheels or (missing and not options.partial):
        parser.error(f"{options.wheels} has no wheel of version {CRATE['version']} for {', '.join(missing)}")
    if options.out.exists():
        parser.error(f"{options.out} exists already")
    archives = options.out / "archives"
    archives.mkdir(parents=True)

    common = {field: CRATE[field] for field in ("name", "version", "description", "license")}
    if options.repository:
        common["repository"] = {"type": "git", "url": f"git+{options.repository}.git"}

    for platform, wheel in wheels.items():
        with tempfile.TemporaryDirectory() as folder:
            binary = Path(folder, platform.binary)
            extract_binary(wheel, binary)
            files = [binary, ROOT / "LICENSE"]
            write_archive(archives / f"{CRATE['name']}-{platform.target}.tar.gz", files)
            # Without `preferUnplugged`, Yarn would keep the binary in a zip file, where it cannot run.
            carrier = {"name": platform.npm_package, "os": [platform.os], "cpu": [platform.cpu], "preferUnplugged": True}
            write_npm_package(options.out / "npm/platforms", common | carrier, files)
    write_checksums(archives)

    launcher = {
        "keywords": CRATE["keywords"],
        "bin": {"nexus": "nexus.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {platform.npm_package: CRATE["version"] for platform in wheels},
    }
    write_npm_package(options.out / "npm", common | launcher, [ROOT / "packaging/npm/nexus.js", ROOT / "LICENSE", ROOT / "README.md"])


main()

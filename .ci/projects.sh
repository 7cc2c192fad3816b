# Shared by the scripts that take real projects through nexus: `projects`, `merging` and `gradle`.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
# The projects are built as their users would build them.
unset CARGO_INCREMENTAL
export XDG_STATE_HOME=$scratch/state
export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.com

# The values of NEXUS_CONFINEMENT to try. The first shows a tree at the project's path, the second at its own.
BACKENDS=${BACKENDS:-namespaces landlock}

# fail MESSAGE: stops, showing the output of the last command that kept it.
fail() {
  cat "$scratch/output"
  echo "$1, in $PWD" >&2
  exit 1
}

quietly() { "$@" >"$scratch/output" 2>&1 || fail "$* failed"; }

# exits CODE ARGUMENT...: runs nexus.
exits() {
  local expected=$1 actual=0
  shift
  "$NEXUS" "$@" >"$scratch/output" 2>&1 || actual=$?
  [ "$actual" = "$expected" ] || fail "nexus $* exited $actual, not $expected"
}

# changed LINE...: those are all that `git status` has to say.
changed() { [ "$(git status --porcelain)" = "$(printf '%s\n' "$@")" ] || fail "git status says: $(git status --porcelain)"; }

# enter_copy FIXTURE NAME: the copy has a folder to itself, so that it has no neighbours.
enter_copy() {
  mkdir "$scratch/$2"
  cp -R "$ROOT/fixtures/$1" "$scratch/$2/project"
  cd "$scratch/$2/project"
  mv gitignore .gitignore
  git init -q
}

commit() {
  git add -A
  git commit -qm "$1"
}

# write_plan RUN SOURCE SCRIPT CHECK...: one task, whose worker says where it is and then runs the script.
write_plan() {
  python3 - "$@" >"$1.json" <<'END'
import json, os, sys

run, source, script, command, *args = sys.argv[1:]
names = "HOME RUSTUP_HOME RUSTUP_TOOLCHAIN CARGO_HOME CARGO_TARGET_DIR JAVA_HOME GRADLE_USER_HOME".split()
passed = [name for name in names if name in os.environ]
worker = ["-ec", f'echo "working in $(pwd -P)."; {script}']
task = {
    "id": "answer",
    "objective": "Change the answer.",
    "scope": [os.path.dirname(source)],
    "artifacts": [source],
    "maxAttempts": 1,
    "deadlineMs": 300_000,
    "checks": [{"id": "test", "command": command, "args": args, "passEnv": passed, "timeoutMs": 300_000}],
    "execution": {"adapter": "command", "command": "sh", "args": worker, "passEnv": passed},
}
json.dump({"id": run, "tasks": [task]}, sys.stdout)
END
}

# refuses_then_accepts SOURCE TEST CHECK...: SOURCE has the number 41, and TEST wants it.
#
# Each verdict is the opposite of what the project's own files would get. So a check that reaches those files,
# or anything built from them, gives itself away. No edit changes a file's size, which is hardest on caches.
refuses_then_accepts() {
  local source=$1 test=$2
  shift 2
  write_plan broken "$source" "sed -i s/41/40/ $source; ! $*" "$@"
  write_plan good "$source" "sed -i s/41/42/ $source; $*" "$@"
  quietly "$@"
  commit "Start"

  exits 1 run --isolate --plan broken.json
  grep -q "checks failed" "$scratch/output" || fail "the broken work did not get as far as its check"
  exits 0 logs broken answer
  grep -q "wrong answer" "$scratch/output" || fail "the broken work was refused for another reason"
  changed
  quietly "$@"

  sed -i s/41/42/ "$test"
  commit "Want another answer"
  exits 0 run --isolate --plan good.json
  changed " M $source"
  quietly "$@"
  exits 0 gate good --recorded

  exits 0 logs good answer
  case $NEXUS_CONFINEMENT in
    namespaces) grep -qF "working in $PWD." "$scratch/output" || fail "the tree was not at the project's path" ;;
    landlock) grep -qF "working in $XDG_STATE_HOME/" "$scratch/output" || fail "the tree was not at its own path" ;;
  esac
}

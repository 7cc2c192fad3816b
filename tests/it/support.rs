//! A scratch project, driven as a user would drive it.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

/// What a [`worker`] runs to pass its check.
pub const DONE: &str = "echo done > $W/result.txt";

/// The binary under test. The variable is for running a copy as a user who cannot read the checkout.
pub fn nexus_path() -> PathBuf {
    std::env::var_os("NEXUS_UNDER_TEST").map_or(env!("CARGO_BIN_EXE_nexus").into(), PathBuf::from)
}

pub struct Scratch {
    /// Holds `project/`, `home/`, and whatever a test keeps outside the project.
    folder: tempfile::TempDir,
    pub root: PathBuf,
    /// Further variables for every program that it starts.
    pub variables: Vec<(&'static str, &'static str)>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn refused(self, text: &str) -> Self {
        self.exits(1).says("Nexus: ").says(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }
}

impl Scratch {
    /// A project with `checks/done.sh`, which passes if `work/TASK/result.txt` says done.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        let scratch = Self { folder, root, variables: Vec::new() };
        fs::create_dir(scratch.outside("home")).unwrap();
        scratch.write(
            "checks/done.sh",
            "grep -q done \"work/$1/result.txt\" || { echo \"$1 is not done\" >&2; exit 7; }\n",
        );
        scratch
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// A path beside the project, which no private tree has a copy of.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Tells a waiting script that something has happened, through a file beside the project.
    pub fn mark(&self, name: &str) {
        fs::write(self.outside(name), "").unwrap();
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let file = self.path(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// A program in the project's folder, with nothing of the tester's environment but PATH.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.outside("home")).env("GIT_CONFIG_NOSYSTEM", "1");
        // With these two, a tester on Linux can try any journey as it would go on macOS.
        command.envs(
            std::env::vars().filter(|(name, _)| name == "NEXUS_TEST_NO_SUBREAPER" || name == "NEXUS_CONFINEMENT"),
        );
        command.envs(self.variables.iter().copied());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `line` is split into words as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(nexus_path());
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn nexus(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    /// For `--plan -` and `--input -`.
    pub fn piped(&self, line: &str, input: &Value) -> Ran {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.to_string().as_bytes());
        finished(child)
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        Ran::from(self.program("sh").args(["-ec", script]).output().unwrap()).ok()
    }

    /// Makes the project a repository, with all that it holds committed.
    pub fn git_init(&self) {
        let settings = "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(self.outside("home/.gitconfig"), settings).unwrap();
        self.sh("git init -q && git add -A && git commit -qm start");
    }

    /// Creates the run `r`, with room for 32 attempts at once.
    #[track_caller]
    pub fn create(&self, tasks: impl IntoIterator<Item = Value>) {
        self.piped("create --plan -", &plan(tasks)).ok();
    }

    pub fn inspect(&self) -> Value {
        self.nexus("inspect r --json").ok().json()
    }

    /// The task's record in `inspect --json`, with its observation under `seen`.
    pub fn task(&self, id: &str) -> Value {
        let run = self.inspect();
        let index = run["tasks"].as_array().unwrap().iter().position(|task| task["id"] == id).unwrap();
        with(run["tasks"][index].clone(), json!({ "seen": run["observations"][index] }))
    }

    pub fn attempts(&self, id: &str) -> Vec<Value> {
        self.task(id)["attempts"].as_array().unwrap().clone()
    }

    /// The task's current attempt.
    pub fn attempt(&self, id: &str) -> Value {
        self.attempts(id).pop().unwrap()
    }

    /// An action whose input names the task's current attempt, and has `fields` besides.
    pub fn act(&self, action: &str, id: &str, fields: Value) -> Ran {
        let attempt = self.attempt(id);
        let identity = json!({ "attemptId": attempt["id"], "backend": attempt["backend"] });
        self.piped(&format!("{action} r {id} --input -"), &with(identity, fields))
    }

    pub fn start(&self, id: &str) -> Ran {
        self.piped(&format!("start r {id} --input -"), &host())
    }

    /// Claims a host task, and gives the attempt's id.
    #[track_caller]
    pub fn claim(&self, run: &str, id: &str) -> String {
        self.nexus(&format!("claim {run} {id} --as ann --json")).ok().json()["attemptId"].as_str().unwrap().into()
    }

    /// Writes the task's result, and records its running attempt as completed.
    #[track_caller]
    pub fn complete(&self, id: &str, result: &str) {
        self.write(&format!("work/{id}/result.txt"), result);
        self.act("record", id, json!({ "outcome": "completed", "summary": "Written." })).ok();
    }

    /// Takes a host task from its start to its acceptance.
    #[track_caller]
    pub fn deliver(&self, id: &str) {
        self.start(id).ok();
        self.complete(id, "done\n");
        self.nexus(&format!("verify r {id}")).ok();
        self.nexus(&format!("accept r {id}")).ok();
    }
}

pub fn finished(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

pub fn plan(tasks: impl IntoIterator<Item = Value>) -> Value {
    json!({ "id": "r", "maxParallel": 32, "tasks": Vec::from_iter(tasks) })
}

pub fn host() -> Value {
    json!({ "backend": { "kind": "host", "id": "tester", "sessionId": "1" } })
}

/// A host task that must write done to `work/ID/result.txt`.
pub fn task(id: &str) -> Value {
    json!({
        "id": id,
        "objective": format!("Write work/{id}/result.txt."),
        "scope": [format!("work/{id}")],
        "artifacts": [format!("work/{id}/result.txt")],
        "resources": ["checks/done.sh"],
        "checks": [{ "id": "done", "command": "sh", "args": ["checks/done.sh", id] }],
        "idempotent": true,
    })
}

/// The same task, done by a shell script that finds its scope, already made, in `$W`.
pub fn worker(id: &str, script: &str) -> Value {
    let script = format!("W=work/{id}; mkdir -p $W; {script}");
    with(task(id), json!({ "execution": { "adapter": "command", "command": "sh", "args": ["-c", script] } }))
}

/// The same task, with dependencies.
pub fn after(task: Value, dependencies: &[&str]) -> Value {
    with(task, json!({ "dependsOn": dependencies }))
}

/// A `checks` list of one shell script.
pub fn check(script: &str) -> Value {
    json!([{ "id": "script", "command": "sh", "args": ["-c", script] }])
}

/// An object with some fields replaced.
pub fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

/// Waits for something that another process will bring about. The limit only keeps a failure from hanging.
#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

//! Generated projects.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nexus::internals::actions::{self, Claimed, DoneOutcome, PlanSource, Project, Setup};
use nexus::internals::sys::Disk;
use serde_json::{Value, json};

use crate::measure::Subject;

/// `NEXUS` names another build to time, such as one with symbols.
pub fn nexus() -> PathBuf {
    std::env::var_os("NEXUS").map_or(env!("CARGO_BIN_EXE_nexus").into(), PathBuf::from)
}

#[derive(Clone, Copy)]
pub enum Shape {
    Wide,
    Chain,
    /// Layers of twenty, each task depending on the whole layer before.
    Diamond,
}

impl Shape {
    pub fn dependencies(self, task: usize) -> Vec<String> {
        let range = match self {
            Self::Wide => 0..0,
            Self::Chain => task.saturating_sub(1)..task,
            Self::Diamond => (task / 20).saturating_sub(1) * 20..task / 20 * 20,
        };
        range.map(|dependency| format!("t{dependency}")).collect()
    }
}

/// Only for getting a project ready. Whatever is timed runs the real binary, with every sync.
struct Unsynced;

impl Disk for Unsynced {
    fn sync_file(&self, _: &Path, _: &File) -> io::Result<()> {
        Ok(())
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

pub struct Bench {
    _folder: Option<tempfile::TempDir>,
    pub root: PathBuf,
}

impl Bench {
    /// With `NEXUS_BENCH_KEEP` set, the project is left behind for a profiler.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("nexus-bench-").tempdir().unwrap();
        let root = folder.path().join("project");
        let folder = if std::env::var_os("NEXUS_BENCH_KEEP").is_some() {
            println!("keeping {}", folder.keep().display());
            None
        } else {
            Some(folder)
        };
        let bench = Self { _folder: folder, root };
        bench.write("checks/done.sh", "test -s \"work/$1/result.txt\"\n");
        bench.write("checks/done.js", "require('fs').statSync(`work/${process.argv[2]}/result.txt`);\n");
        bench
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
    }

    /// `count` different files of `size` bytes, a hundred to a folder.
    pub fn fill(&self, folder: &str, count: usize, size: usize) {
        (0..count)
            .for_each(|file| self.write(&format!("{folder}/d{}/f{file}.txt", file / 100), format!("{file:size$}")));
    }

    pub fn sh(&self, script: &str) {
        let status = std::process::Command::new("sh").args(["-ec", script]).current_dir(&self.root).status();
        assert!(status.unwrap().success(), "{script}");
    }

    pub fn commit(&self) {
        self.sh(
            "git init -q; git config user.name bench; git config user.email bench@example.com; git config gc.auto 0",
        );
        // The pause and the second look keep git's index free of racy entries, which would slow git down.
        self.sh("git add -A; git commit -qm start; sleep 1.1; git status --short >/dev/null; sync");
    }

    pub fn other(&self, line: &str) -> Option<Subject<'static>> {
        Subject::of(&self.root, line)
    }

    pub fn nexus<'a>(&self, arguments: &str) -> Subject<'a> {
        Subject::of(&self.root, &format!("'{}' {arguments}", nexus().display())).unwrap()
    }

    pub fn open(&self) -> Project {
        let setup = Setup { nexus: nexus(), disk: Arc::new(Unsynced), ..Setup::new(|_| {}).unwrap() };
        Project::open(&self.root, setup).unwrap()
    }

    pub fn open_synced(&self) -> Project {
        Project::open(&self.root, Setup { nexus: nexus(), ..Setup::new(|_| {}).unwrap() }).unwrap()
    }

    /// Creates a run, and takes its first `accepted` tasks to acceptance.
    pub fn create(&self, id: &str, tasks: &[Value], accepted: usize) {
        let plan = json!({ "id": id, "maxParallel": 32, "tasks": tasks }).to_string();
        self.write("../plan.json", &plan);
        let project = self.open();
        let run = project.create_or_resume(project.pin(PlanSource::Text(&plan)).unwrap()).unwrap();
        for task in &tasks[..accepted] {
            let task = task["id"].as_str().unwrap().parse().unwrap();
            let Claimed::Task(claim) = actions::claim(&run, Some(&task), "bench", false).unwrap() else {
                panic!("{task} is not ready")
            };
            assert!(
                actions::done(&run, &task, &claim.attempt_id.to_string(), None, false).unwrap().status
                    == DoneOutcome::Accepted
            );
        }
    }

    /// A task whose result is there already, so that it can be accepted without any work.
    pub fn task(&self, id: &str, checker: &str, depends_on: Vec<String>) -> Value {
        self.write(&format!("work/{id}/result.txt"), "done\n");
        let script = script_for(checker);
        json!({
            "id": id,
            "objective": format!("Write work/{id}/result.txt."),
            "dependsOn": depends_on,
            "scope": [format!("work/{id}")],
            "artifacts": [format!("work/{id}/result.txt")],
            "resources": [script],
            "checks": [{ "id": "done", "command": checker, "args": [script, id] }],
            "idempotent": true,
            "allow": ["no-change"],
        })
    }

    /// Gives `done` real work to judge, which it also tries on the old code.
    pub fn change_the_last_result(&self) {
        self.write("work/last/result.txt", "changed\n");
    }

    /// Something that puts the run `r` back as it is now.
    pub fn checkpoint(&self) -> impl Fn() + use<> {
        let runs = self.root.join(".bmad-plus/nexus/runs");
        let pieces = fs::read_dir(runs.join("r.pieces")).into_iter().flatten().map(|entry| entry.unwrap().path());
        let files = pieces.chain([runs.join("r.json")]);
        let saved: Vec<_> = files.map(|file| (fs::read(&file).unwrap(), file)).collect();
        move || {
            for (bytes, file) in &saved {
                // A piece is named by its content, so one that is still there is right.
                if file.ends_with("r.json") || !file.exists() {
                    fs::create_dir_all(file.parent().unwrap()).unwrap();
                    // Synced, or the timed command's own sync would pay for this write.
                    fs::write(file, bytes).and_then(|()| File::open(file)?.sync_all()).unwrap();
                }
            }
        }
    }

    pub fn remove_state(&self) {
        self.sh("rm -rf .bmad-plus/nexus/runs/r.* .bmad-plus/nexus/live .bmad-plus/nexus/in-place");
        self.sh("rm -rf .bmad-plus/nexus/private .git/nexus; sync");
    }

    /// The id and the backend of the task's current attempt.
    pub fn identity(&self, task: &str) -> (String, Value) {
        let project = self.open();
        let (run, task) = project.run("r".parse().unwrap()).load_task(&task.parse().unwrap()).unwrap();
        let attempt = run.attempt(task).unwrap();
        (attempt.id.to_string(), json!(attempt.backend))
    }
}

pub fn script_for(checker: &str) -> &'static str {
    if checker == "node" { "checks/done.js" } else { "checks/done.sh" }
}

pub fn with_worker(mut task: Value, script: &str) -> Value {
    task["execution"] = json!({ "adapter": "command", "command": "sh", "args": ["-c", script] });
    task
}

//! Private views, and the shared tree that stands in for them.

/// Ends a test where the kernel gives no views, having checked the fallback instead.
macro_rules! needs_views {
    () => {
        if !*crate::views::VIEWS_WORK {
            return;
        }
    };
}

mod confinement;
mod conflicts;
mod exactness;
mod fallback;
mod keeping;
mod retrying;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Child;
use std::sync::LazyLock;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{DONE, Ran, Scratch, finished, signal, until, with, worker};

/// With NEXUS_REQUIRE_VIEWS set, their absence is a failure.
static VIEWS_WORK: LazyLock<bool> = LazyLock::new(|| {
    let scratch = Scratch::new();
    scratch.create([worker("a", DONE)]);
    let ran = scratch.nexus("run r").ok();
    assert_eq!(scratch.read("work/a/result.txt"), "done\n");
    let Some(why) = ran.stdout.lines().find(|line| line.contains("Private views are unavailable")) else { return true };
    assert!(std::env::var_os("NEXUS_REQUIRE_VIEWS").is_none(), "{why}");
    // Not `eprintln!`, which the test harness would swallow.
    let _ = writeln!(std::io::stderr(), "\nOnly the fallback from private views is tested here. {why}");
    false
});

/// A worker with one attempt.
fn once(id: &str, script: &str) -> Value {
    with(worker(id, script), json!({ "maxAttempts": 1 }))
}

/// A repository in which `work/a` holds `notes.txt` and `old.txt`, and `cache` folders are ignored.
fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".gitignore", "cache/\n");
    scratch.write("README.md", "committed\n");
    scratch.write("work/a/notes.txt", "committed\n");
    scratch.write("work/a/old.txt", "committed\n");
    scratch.git_init();
    scratch
}

/// Events that workers, checks and the test tell each other of, through files that no view covers.
impl Scratch {
    fn announcing(&self, event: &str) -> String {
        format!("touch '{}'", self.outside(event).display())
    }

    /// It gives up when the scratch folder goes, so that a failed test leaves no process behind.
    fn awaiting(&self, event: &str) -> String {
        let (file, home) = (self.outside(event), self.outside("home"));
        format!("until [ -e '{}' ]; do [ -d '{}' ] || exit 9; sleep 0.02; done", file.display(), home.display())
    }

    /// Announces `paused`, and waits for `resume`.
    fn pausing(&self) -> String {
        format!("{}; {}", self.announcing("paused"), self.awaiting("resume"))
    }

    fn run_until_paused(&self) -> Child {
        let mut run = self.spawn("run r");
        until("the worker pauses", || self.outside("paused").exists() || run.try_wait().unwrap().is_some());
        assert!(self.outside("paused").exists(), "{:?}", finished(run));
        run
    }

    /// Runs `r`, with a person's shell script taking place while the worker is paused.
    fn run_around(&self, meanwhile: &str) -> Ran {
        let run = self.run_until_paused();
        self.sh(meanwhile);
        self.mark("resume");
        finished(run)
    }

    fn lacks(&self, path: &str) -> bool {
        fs::symlink_metadata(self.path(path)).is_err()
    }

    /// The folder of the only private attempt in a repository.
    fn private_folder(&self) -> PathBuf {
        self.path(self.sh("echo .git/nexus/r.*/*").stdout.trim())
    }

    /// What publishing replaced at `path`, found as the manual says.
    fn replaced_bytes(&self, path: &str) -> String {
        self.sh(&format!("cd .git/nexus/r.*/*/replaced; cat \"$(grep ' {path}$' index | cut -d' ' -f1)\"")).stdout
    }

    /// Sends a signal to `nexus run`, and waits until its workers have gone too.
    fn stop(&self, run: Child, sent: Signal) -> Ran {
        signal(&run, sent);
        let ran = finished(run);
        until("the worker is proved stopped", || !self.nexus("status r").stdout.contains("--follow"));
        ran
    }
}

//! What every command is given: the project it is about, and where its output goes.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use serde::Serialize;

use crate::actions::{Project, Setup};
use crate::error::{Doing, Error, Result};
use crate::ledger::Verdict;
use crate::render::json::{self, Layout};
use crate::render::{self, safe};

#[derive(Clone, Copy, PartialEq)]
pub struct Exit(pub u8);

impl Exit {
    pub const SUCCESS: Self = Self(0);
    /// Also every error.
    pub const FAILED: Self = Self(1);
    /// What is left waits on a person or on another task.
    pub const WAITING: Self = Self(2);
    pub const STALE: Self = Self(3);

    pub fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::SUCCESS } else { Self::FAILED }
    }

    /// As a shell reports a process that the signal killed.
    pub fn by_signal(signal: u8) -> Self {
        Self(128 + signal)
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::SUCCESS,
            Verdict::Failed => Self::FAILED,
            Verdict::Unfinished => Self::WAITING,
            Verdict::Stale => Self::STALE,
        }
    }
}

pub struct Context {
    pub directory: Option<PathBuf>,
    pub json: bool,
    /// What errors begin with.
    pub prefix: &'static str,
}

impl Context {
    pub fn setup(&self) -> Result<Setup> {
        Setup::new(|note| detail(&format!("Note: {}\n", safe::line(note))))
    }

    /// The project named by `-d`, or else the one that the current folder is in.
    /// The process ends right after, so freeing a large run piece by piece would be time wasted.
    pub fn project(&self) -> Result<ManuallyDrop<Project>> {
        Project::find(self.directory.as_deref(), self.setup()?).map(ManuallyDrop::new)
    }

    /// The folder named by `-d`, or else the current one: for commands that begin something.
    pub fn project_here(&self, setup: Setup) -> Result<Project> {
        Project::open(self.directory.as_deref().unwrap_or(".".as_ref()), setup)
    }

    /// Text from `render`, whose colour is kept only on a terminal that wants it.
    pub fn print(&self, text: &str) -> Result<()> {
        let mut out = io::stdout().lock();
        written(match anstream::AutoStream::choice(&out) {
            // One write, where the stripping stream would make one for each run of plain text.
            anstream::ColorChoice::Never if text.contains('\x1b') => {
                out.write_all(anstream::adapter::strip_str(text).to_string().as_bytes())
            }
            anstream::ColorChoice::Never => out.write_all(text.as_bytes()),
            _ => anstream::AutoStream::auto(out).write_all(text.as_bytes()),
        })
    }

    pub fn print_json(&self, value: &impl Serialize, layout: Layout) -> Result<()> {
        written(json::write(io::stdout().lock(), value, layout))
    }

    /// A result as JSON on one line, or as text.
    pub fn reply<T: Serialize>(&self, result: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        if self.json { self.print_json(&json::versioned(result), Layout::OneLine) } else { self.print(&text(result)) }
    }

    pub fn fail(&self, error: &Error) -> Exit {
        match self.json {
            true => _ = self.print_json(&render::error_json(self.prefix, error), Layout::OneLine),
            false => detail(&render::error_text(self.prefix, error)),
        }
        Exit::FAILED
    }
}

/// For what only a person should decide. It keeps a worker from doing so by accident, not on purpose.
pub fn refuse_workers() -> Result<()> {
    if std::env::var_os("NEXUS_ATTEMPT").is_none() {
        return Ok(());
    }
    let refusal = Error::unavailable("This command is for people, and NEXUS_ATTEMPT says that a worker is calling it.");
    Err(refusal.hint("Say in your last message what you need a person to do."))
}

/// For standard error.
pub fn detail(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// A reader that has seen enough is no error, and does not change the exit code.
fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.doing("write to", "standard output"),
    }
}

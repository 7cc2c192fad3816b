//! What every command is given: the project it is about, and where its output goes.

use std::ffi::OsString;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use crate::actions::{Project, Setup};
use crate::error::{Doing, Error, Result};
use crate::ledger::Verdict;
use crate::render::json::{self, Layout};
use crate::render::{errors, safe};

/// The exit code of a command.
#[derive(Clone, Copy, PartialEq)]
pub struct Exit(pub u8);

impl Exit {
    pub const SUCCESS: Self = Self(0);
    /// The work failed, or the command ended with an error.
    pub const FAILED: Self = Self(1);
    /// What is left waits on a person or on another task.
    pub const WAITING: Self = Self(2);
    /// Files have changed since they were judged.
    pub const STALE: Self = Self(3);

    pub fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::SUCCESS } else { Self::FAILED }
    }

    /// The code that a shell reports for a process which this signal killed.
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
    /// The folder that `-d` names.
    pub directory: Option<PathBuf>,
    pub json: bool,
    /// The word that error messages begin with.
    pub prefix: &'static str,
}

impl Context {
    /// A guess from the raw arguments, so that even a usage error is printed in the form that was asked for.
    pub fn before_parsing(arguments: &[OsString]) -> Self {
        let mut options = arguments.iter().take_while(|argument| *argument != "--");
        let json = options.any(|argument| argument == "--json");
        let is_swarm = arguments.get(1).is_some_and(|first| first == "swarm");
        Self { directory: None, json, prefix: if is_swarm { "Swarm" } else { "Nexus" } }
    }

    /// The default way to open a project: its notes go to standard error.
    pub fn setup(&self) -> Result<Setup> {
        Setup::new(|note| print_to_stderr(&format!("Note: {}\n", safe::line(note))))
    }

    /// The project named by `-d`, or else the one that the current folder is in.
    /// It is never dropped: the process ends right after, so freeing a large run piece by piece would waste time.
    pub fn project(&self) -> Result<ManuallyDrop<Project>> {
        let project = Project::find(self.directory.as_deref(), self.setup()?)?;
        Ok(ManuallyDrop::new(project))
    }

    /// The folder named by `-d`, or else the current one. Commands that begin something use this, and search no parents.
    pub fn project_here(&self, setup: Setup) -> Result<Project> {
        let folder = self.directory.as_deref().unwrap_or(Path::new("."));
        Project::open(folder, setup)
    }

    /// Prints text from `render`. Its colour is kept only on a terminal that wants it.
    pub fn print(&self, text: &str) -> Result<()> {
        let mut out = io::stdout().lock();
        let result = if AutoStream::choice(&out) != ColorChoice::Never {
            AutoStream::auto(out).write_all(text.as_bytes())
        } else if text.contains('\x1b') {
            // Stripping first takes one write, where `AutoStream` would make one for each stretch of plain text.
            let plain = anstream::adapter::strip_str(text).to_string();
            out.write_all(plain.as_bytes())
        } else {
            out.write_all(text.as_bytes())
        };
        ignore_closed_pipe(result)
    }

    /// Prints these very bytes, for another program to read.
    pub fn print_bytes(&self, bytes: &[u8]) -> Result<()> {
        ignore_closed_pipe(io::stdout().lock().write_all(bytes))
    }

    pub fn print_json(&self, value: &impl Serialize, layout: Layout) -> Result<()> {
        ignore_closed_pipe(json::write(io::stdout().lock(), value, layout))
    }

    /// Prints a result as one line of JSON under `--json`, and otherwise as what `text` makes of it.
    pub fn reply<T: Serialize>(&self, result: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        if self.json { self.print_json(&json::versioned(result), Layout::OneLine) } else { self.print(&text(result)) }
    }

    /// The same for a reply whose text is at hand.
    pub fn reply_with_text(&self, result: &impl Serialize, text: String) -> Result<()> {
        self.reply(result, |_| text)
    }

    pub fn print_error(&self, error: &Error) {
        if self.json {
            // If this fails too, the exit code is all that is left to report with.
            self.print_json(&errors::json(self.prefix, error), Layout::OneLine).ok();
        } else {
            print_to_stderr(&errors::text(self.prefix, error));
        }
    }
}

/// Guards what only a person should decide. It keeps a worker from doing so by accident, not on purpose.
pub fn refuse_workers() -> Result<()> {
    if std::env::var_os("NEXUS_ATTEMPT").is_none() {
        return Ok(());
    }
    let refusal = Error::unavailable("This command is for people, and NEXUS_ATTEMPT says that a worker is calling it.");
    Err(refusal.hint("Say in your last message what you need a person to do."))
}

/// Unlike `eprint!`, this does not panic when standard error is closed.
pub fn print_to_stderr(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

/// A reader such as `head` closes the pipe when it has enough. That is no error, and does not change the exit code.
fn ignore_closed_pipe(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.doing("write to", "standard output"),
    }
}

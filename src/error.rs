//! Every way a command can fail: a sentence, a code for programs, and what to do next.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::command::Suggestion;
use crate::ledger::{Refusal, TurnedAway};
use crate::plan::Problems;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{kind}")]
pub struct Error {
    pub kind: Box<ErrorKind>,
    /// What to do about it, in words.
    pub hint: Option<String>,
    /// The command that gets past it.
    pub next: Option<Box<Suggestion>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ErrorKind {
    #[error(transparent)]
    Refused(Refusal),
    #[error(transparent)]
    Plan(Problems),
    #[error("{0}")]
    Usage(String),
    /// A file or value that the caller supplied is not what the command takes.
    #[error("{0}")]
    Input(String),
    #[error("{0}")]
    NotFound(String),
    #[error("Run already exists; inspect it instead.")]
    RunExists,
    #[error("Another mutation owns writer.lock; inspect before explicit recovery.")]
    Locked,
    #[error("Corrupt or foreign run state; original bytes were preserved.\n  {0}")]
    Corrupt(String),
    #[error("{0}")]
    NewerFormat(String),
    #[error("Stored evidence is damaged or missing: {0}")]
    Damaged(String),
    /// The command is sound, but cannot be carried out here or now.
    #[error("{0}")]
    Unavailable(String),
    /// A provider would not serve a reviewer.
    #[error("{why}")]
    TurnedAway { refusal: TurnedAway, why: String },
    #[error("Cannot {doing}: {}.", in_words(.cause))]
    Io { doing: String, cause: io::Error },
}

impl Error {
    pub fn usage(message: impl Display) -> Self {
        ErrorKind::Usage(message.to_string()).into()
    }

    pub fn input(message: impl Display) -> Self {
        ErrorKind::Input(message.to_string()).into()
    }

    pub fn unavailable(message: impl Display) -> Self {
        ErrorKind::Unavailable(message.to_string()).into()
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    pub fn next(self, next: impl Into<Option<Suggestion>>) -> Self {
        Self { next: next.into().map(Box::new), ..self }
    }

    /// The hint and the next command, as one line.
    pub fn guidance(&self) -> Option<String> {
        match (&self.hint, &self.next) {
            (Some(hint), Some(next)) => Some(format!("{hint} {}", next.labelled())),
            (Some(hint), None) => Some(hint.clone()),
            (None, Some(next)) => Some(next.labelled()),
            (None, None) => None,
        }
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        if let ErrorKind::Refused(refusal) = &*self.kind { Some(refusal) } else { None }
    }

    pub fn code(&self) -> &'static str {
        match &*self.kind {
            ErrorKind::Refused(refusal) => refusal.code(),
            ErrorKind::Plan(_) => "bad-plan",
            ErrorKind::Usage(_) => "usage",
            ErrorKind::Input(_) => "bad-input",
            ErrorKind::NotFound(_) => "not-found",
            ErrorKind::RunExists => "run-exists",
            ErrorKind::Locked => "locked",
            ErrorKind::Corrupt(_) => "corrupt",
            ErrorKind::NewerFormat(_) => "newer-format",
            ErrorKind::Damaged(_) => "damaged-evidence",
            ErrorKind::Unavailable(_) | ErrorKind::TurnedAway { .. } => "unavailable",
            ErrorKind::Io { .. } => "io",
        }
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self { kind: Box::new(kind), hint: None, next: None }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        ErrorKind::Refused(refusal).into()
    }
}

impl From<Problems> for Error {
    fn from(problems: Problems) -> Self {
        let remedy = problems.remedy.unwrap_or("Correct the plan; nexus schema describes every field.");
        Self::from(ErrorKind::Plan(problems)).hint(remedy)
    }
}

/// An operating-system error as part of a sentence: without its number, its capital and its full stop.
pub fn in_words(error: &io::Error) -> String {
    let text = error.to_string();
    let words = text.split(" (os error").next().unwrap_or(&text).trim_end_matches('.');
    let mut letters = words.chars();
    match letters.next() {
        Some(first) => format!("{}{}", first.to_lowercase(), letters.as_str()),
        None => String::new(),
    }
}

/// Says what was being done, and to which file, when I/O failed.
pub trait Doing<T> {
    fn doing(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for std::result::Result<T, E> {
    fn doing(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            ErrorKind::Io { doing: format!("{verb} {}", path.as_ref().display()), cause: cause.into() }.into()
        })
    }
}

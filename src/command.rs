//! The commands that nexus suggests, as values. The command line prints them, and MCP turns them into tool calls.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::plan::{RunId, TaskId};
use crate::sys::quoted;

/// Commands that decide something which a worker must not decide about its own work.
const COMMANDS_FOR_PEOPLE: [&str; 10] =
    ["amend", "apply", "approve", "commit", "recover-lock", "reject", "remove", "tell", "uat record", "undo"];
/// Options that make any command such a decision.
const OPTIONS_FOR_PEOPLE: [&str; 3] = ["allow-stray", "approved", "retry-safe"];

/// Whether only a person should give this command. `options` are the long names of those that it has.
pub fn is_for_people<'a>(name: &str, options: impl IntoIterator<Item = &'a str>) -> bool {
    COMMANDS_FOR_PEOPLE.contains(&name) || options.into_iter().any(|option| OPTIONS_FOR_PEOPLE.contains(&option))
}

/// What to do with a run, or with one of its tasks.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Accept(TaskId),
    Amend {
        reason: &'static str,
    },
    AmendPlan {
        reason: &'static str,
    },
    Apply {
        task: TaskId,
        force: bool,
    },
    Approve(TaskId),
    /// Without a name, the reader must fill in their own.
    Claim {
        task: Option<TaskId>,
        name: Option<String>,
        private: bool,
    },
    Commit,
    Done {
        task: TaskId,
        attempt: String,
        allow_stray: bool,
    },
    FollowLogs(TaskId),
    Gate,
    GateAllowingStrays,

    Refresh,
    Reject {
        task: TaskId,
        note: &'static str,
    },
    Release {
        task: TaskId,
        attempt: String,
        retry_safe: bool,
    },
    Retry(TaskId),
    Run,
    RunAllowingStrays,
    Status(Option<TaskId>),
    Tell(TaskId),
    UatPage,
    Undo(TaskId),
    Verify(TaskId),
    Widen(TaskId),
}

/// What stands for the name in a `claim` that has none.
pub const NAME_PLACEHOLDER: &str = "NAME";
/// The reason that a suggested `release` gives.
pub const RELEASE_REASON: &str = "checked";

/// A command as the words of a command line.
struct Words<'a> {
    name: &'static str,
    task: Option<&'a TaskId>,
    /// What follows the task.
    text: Option<&'static str>,
    /// Each long option, with its value if it takes one.
    options: Vec<(&'static str, Option<&'a str>)>,
}

impl<'a> Words<'a> {
    fn new(name: &'static str, task: impl Into<Option<&'a TaskId>>) -> Self {
        Self { name, task: task.into(), text: None, options: Vec::new() }
    }

    fn option(mut self, name: &'static str, value: &'a str) -> Self {
        self.options.push((name, Some(value)));
        self
    }

    fn flag(mut self, name: &'static str, given: bool) -> Self {
        if given {
            self.options.push((name, None));
        }
        self
    }
}

impl Command {
    fn words(&self) -> Words<'_> {
        match self {
            Self::Accept(task) => Words::new("accept", task),
            Self::Amend { reason } => Words::new("amend", None).option("reason", reason),
            Self::Apply { task, force } => Words::new("apply", task).flag("force", *force),
            Self::Approve(task) => Words::new("approve", task),
            Self::Claim { task, name, private } => Words::new("claim", task)
                .option("as", name.as_deref().unwrap_or(NAME_PLACEHOLDER))
                .flag("private", *private),
            Self::Done { task, attempt, allow_stray } => {
                Words::new("done", task).option("attempt", attempt).flag("allow-stray", *allow_stray)
            }
            Self::FollowLogs(task) => Words::new("logs", task).flag("follow", true),
            Self::Commit => Words::new("commit", None),
            Self::Undo(task) => Words::new("undo", task),
            Self::Gate => Words::new("gate", None),
            Self::GateAllowingStrays => Words::new("gate", None).flag("allow-stray", true),
            Self::Refresh => Words::new("refresh", None),
            Self::Reject { task, note } => Words::new("reject", task).option("note", note),
            Self::Release { task, attempt, retry_safe } => Words::new("release", task)
                .option("attempt", attempt)
                .option("reason", RELEASE_REASON)
                .flag("retry-safe", *retry_safe),
            Self::Retry(task) => Words::new("retry", task),
            Self::Tell(task) => Words { text: Some("ANSWER"), ..Words::new("tell", task) },
            Self::AmendPlan { reason } => Words::new("amend", None).option("plan", "FILE").option("reason", reason),
            Self::Run => Words::new("run", None),
            Self::RunAllowingStrays => Words::new("run", None).flag("allow-stray", true),
            Self::Status(task) => Words::new("status", task),
            Self::Widen(task) => Words::new("amend", None).option("widen", task.as_str()),
            Self::UatPage => Words::new("uat page", None),
            Self::Verify(task) => Words::new("verify", task),
        }
    }
}

/// A command for one run, and who should give it. It prints as a command line.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub run: RunId,
    pub command: Command,
    /// An assistant should pass it on, and not give it itself.
    pub for_person: bool,
    locator: Locator,
}

impl Suggestion {
    /// The same command, where giving it takes a person's judgement although anyone is able to.
    pub fn for_a_person(self) -> Self {
        Self { for_person: true, ..self }
    }

    /// What introduces the command in text.
    pub fn label(&self) -> &'static str {
        if self.for_person { "Next, for a person:" } else { "Next:" }
    }

    pub fn labelled(&self) -> String {
        format!("{} {self}", self.label())
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.command.words();
        let mut arguments = format!("{} {}", words.name, self.run);
        if let Some(task) = words.task {
            arguments.push_str(&format!(" {task}"));
        }
        if let Some(text) = words.text {
            arguments.push_str(&format!(" {text}"));
        }
        for (name, value) in words.options {
            arguments.push_str(&format!(" --{name}"));
            if let Some(value) = value {
                arguments.push_str(&format!(" {}", quoted(value)));
            }
        }
        f.write_str(&self.locator.command_line(arguments))
    }
}

/// Writes a flattened suggestion: `next` is its command line, and `forPerson` is there if it is true.
pub fn next_fields<S: Serializer>(next: &Option<Suggestion>, serializer: S) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_map(None)?;
    fields.serialize_entry("next", &next.as_ref().map(Suggestion::to_string))?;
    if next.as_ref().is_some_and(|next| next.for_person) {
        fields.serialize_entry("forPerson", &true)?;
    }
    fields.end()
}

/// Writes a suggestion that has a field of its own as its command line.
pub fn as_command_line<S: Serializer>(command: &Option<Suggestion>, serializer: S) -> Result<S::Ok, S::Error> {
    command.as_ref().map(Suggestion::to_string).serialize(serializer)
}

/// What a command line needs in order to find the project from the caller's folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Locator {
    directory: Option<Arc<str>>,
}

impl Locator {
    pub fn naming(directory: &Path) -> Self {
        Self { directory: Some(directory.to_string_lossy().into()) }
    }

    pub fn suggest(&self, run: &RunId, command: Command) -> Suggestion {
        let words = command.words();
        let for_person = is_for_people(words.name, words.options.iter().map(|(name, _)| *name));
        Suggestion { run: run.clone(), command, for_person, locator: self.clone() }
    }

    /// A command line to mention in a sentence. A next step is a [`Suggestion`] instead.
    pub fn command_line(&self, arguments: impl fmt::Display) -> String {
        match &self.directory {
            Some(directory) => format!("nexus {arguments} -d {}", quoted(directory)),
            None => format!("nexus {arguments}"),
        }
    }
}

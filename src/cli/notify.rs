//! `--notify`: the user's own command, run with an event on its standard input.

use std::io::{self, Seek, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::actions::RunReader;
use crate::error::in_words;
use crate::plan::json::compact;
use crate::render::json;
use crate::render::{events, safe};
use crate::supervisor::Event;

/// A command that hangs must not keep the run from ending.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

/// Whether a person is needed, or the run has ended.
pub fn is_worth_telling(event: &Event) -> bool {
    matches!(
        event,
        Event::Escalated { .. }
            | Event::Paused { .. }
            | Event::Halted { .. }
            | Event::Interrupted { .. }
            | Event::Stopped { .. }
            | Event::Finished(_)
    )
}

/// A failure is reported, and changes nothing about the run.
pub fn send(reader: &RunReader, command: &[String], event: &Event) {
    let mut message = serde_json::json!(json::versioned(event));
    message["runId"] = reader.id.as_str().into();
    message["text"] = safe::text(&events::text(event)).trim_end().into();
    if let Err(error) = run(command, &compact(&message)) {
        reader.project.note(format_args!("The --notify command {} failed: {}.", command[0], in_words(&error)));
    }
}

fn run(command: &[String], message: &str) -> io::Result<()> {
    // With a file, unlike a pipe, it does not matter whether the command reads its input.
    let mut input = tempfile::tempfile()?;
    writeln!(input, "{message}")?;
    input.rewind()?;
    let mut child = crate::sys::command(&command[0]).args(&command[1..]).stdin(input).stdout(Stdio::null()).spawn()?;
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None => std::thread::sleep(POLL),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other(format!("it did not end within {} seconds", PATIENCE.as_secs())))
}

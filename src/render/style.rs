//! Colour and emphasis, which the output stream removes where they are not wanted.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use super::safe;
use super::words::word;
use crate::command::Suggestion;
use crate::ledger::{State, Verdict};

pub const BOLD: Style = Style::new().bold();

pub fn painted(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn state_word(state: State) -> String {
    painted(colour(state), word(state))
}

pub fn verdict_word(verdict: Verdict) -> String {
    painted(verdict_colour(verdict), word(verdict))
}

pub fn colour(state: State) -> Style {
    match state {
        State::Failed => AnsiColor::Red.on_default().bold(),
        State::Stale => AnsiColor::Yellow.on_default(),
        State::Blocked | State::Approval => AnsiColor::Magenta.on_default(),
        State::Running => AnsiColor::Blue.on_default(),
        State::Ready => AnsiColor::Cyan.on_default(),
        State::Waiting | State::Undone => Style::new().dimmed(),
        State::Accepted => AnsiColor::Green.on_default(),
    }
}

fn verdict_colour(verdict: Verdict) -> Style {
    colour(match verdict {
        Verdict::Passed => State::Accepted,
        Verdict::Unfinished => State::Blocked,
        Verdict::Stale => State::Stale,
        Verdict::Failed => State::Failed,
    })
}

/// The line that says what to type next. It is empty if there is nothing to suggest.
pub fn next_line(next: Option<&Suggestion>) -> String {
    match next {
        Some(next) => command_line(next.label(), &next.to_string()),
        None => String::new(),
    }
}

pub fn command_line(label: &str, command: &str) -> String {
    format!("{label} {BOLD}{}{BOLD:#}\n", safe::line(command))
}

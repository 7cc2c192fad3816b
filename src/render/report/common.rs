//! What every form of the report says about a run and its tasks.

use crate::actions::{FileChanges, RunReport, Standing, Statement, TaskChanges, TaskDetail, TaskReport};
use crate::ledger::{Blocker, Kind, Mark, State, Tally, Verdict, named};
use crate::render::words::{counted, word};

/// A mark for each state, so that none is told by colour alone.
pub fn mark(state: State) -> char {
    match state {
        State::Undone => '↶',
        State::Accepted => '✓',
        State::Failed => '✗',
        State::Stale => '↻',
        State::Blocked => '!',
        State::Approval => '?',
        State::Running => '●',
        State::Ready => '○',
        State::Waiting => '·',
    }
}

/// The verdict that a report begins with.
pub struct Headline {
    /// The state whose mark and colour it takes.
    pub like: State,
    pub verdict: &'static str,
    pub reason: String,
}

pub fn headline(report: &RunReport) -> Headline {
    let total = counted(report.tasks.len(), "task");
    let share = |state| format!("{} of {total}", report.status.counts.get(&state).unwrap_or(&0));
    let headline = |like, verdict, reason: &str| Headline { like, verdict, reason: reason.to_owned() };
    let failed_by_hand = report.acceptance.is_some_and(|tally| tally.failed > 0);
    match report.standing {
        Standing::Failed => headline(State::Failed, "Failed", &format!("{} failed.", share(State::Failed))),
        Standing::Stale => headline(State::Stale, "Stale", &format!("{} must be checked again.", share(State::Stale))),
        Standing::Unfinished => {
            let like = if report.tasks.iter().any(TaskReport::needs_person) { State::Blocked } else { State::Running };
            headline(like, "Unfinished", &format!("{} accepted.", share(State::Accepted)))
        }
        Standing::Ungated | Standing::Passed | Standing::Closed if failed_by_hand => {
            let reason =
                if report.standing == Standing::Closed { "The work is committed." } else { "The checks pass." };
            headline(State::Failed, "Failed human acceptance", reason)
        }
        Standing::Ungated => {
            headline(State::Ready, "Awaiting the gate", "The work is accepted, but has not been checked as a whole.")
        }
        Standing::Passed => headline(State::Accepted, "Passed", "The gate has passed on all of the work together."),
        Standing::Undone => headline(State::Undone, "Undone", "All of the work has been taken out again."),
        Standing::Closed => headline(State::Accepted, "Committed", "The gate passed, and the run is closed."),
    }
}

pub fn human_acceptance(tally: &Tally) -> String {
    if tally.passed + tally.failed + tally.stale == 0 {
        return format!("Human acceptance: nobody has tried the {}.", counted(tally.unanswered, "statement"));
    }
    format!("Human acceptance: {tally}.")
}

/// How a statement stands, in a word or two.
pub fn finding(statement: &Statement) -> String {
    match (statement.verdict, &statement.answer) {
        (Verdict::Stale, Some(answer)) => format!("{} on earlier work", word(answer.result)),
        (_, Some(answer)) if answer.result == Mark::Blocked => "could not be tried".into(),
        (_, Some(answer)) => word(answer.result),
        (_, None) => "not tried".into(),
    }
}

/// Why the task needs attention, or else how it stands.
pub fn reason(task: &TaskReport) -> String {
    match task.failed_statements().first() {
        Some(statement) if task.state() == State::Accepted => format!("It failed human acceptance: {}", statement.text),
        Some(_) | None => task.detail.status.advice.why.clone(),
    }
}

/// The state whose mark and colour a task takes. Work that a person has found faulty is never green.
pub fn looks_like(task: &TaskReport) -> State {
    if task.state() == State::Accepted && task.needs_person() { State::Failed } else { task.state() }
}

/// What is in the task's way, besides its dependencies and what its state says already.
pub fn further_blockers(task: &TaskReport) -> Vec<String> {
    let sentences = task.blockers.iter().map(blocker);
    sentences.filter(|sentence| !task.detail.status.advice.why.contains(sentence)).collect()
}

fn blocker(blocker: &Blocker) -> String {
    match blocker {
        Blocker::ChangedResources(paths) => format!("A protected file has changed: {}.", named(paths)),
        Blocker::Held(hold) => format!("Task {} of run {} holds {}.", hold.task, hold.run, hold.path.as_turn()),
        Blocker::NoSlot => "No slot is free.".into(),
        Blocker::NoAttemptsLeft => "No attempts are left.".into(),
        Blocker::Strays(strays) => format!("{strays}."),
        Blocker::Approval => "Its checkpoint needs a person's approval.".into(),
        Blocker::Trial(tally) => format!("Its checkpoint needs human acceptance: {tally}."),
    }
}

/// Such as "3 files +10 −2". Lines are counted only if every file has been compared.
pub fn size(changes: &TaskChanges) -> String {
    let files = counted(changes.diff.files.len(), "file");
    if changes.files.is_empty() || changes.unlisted() > 0 {
        return files;
    }
    let added: usize = changes.files.iter().map(|file| file.added).sum();
    let removed: usize = changes.files.iter().map(|file| file.removed).sum();
    format!("{files} +{added} −{removed}")
}

/// What happened to a file, such as "new, executable, +3 −0".
pub fn about_file(file: &FileChanges) -> String {
    let mut facts = Vec::new();
    if file.before.is_none() {
        facts.push("new".to_owned());
    }
    match file.after {
        None => facts.push("deleted".into()),
        Some(Kind::Link) => facts.push("link".into()),
        Some(Kind::Executable) if file.before != file.after => facts.push("executable".into()),
        Some(Kind::File) if file.before == Some(Kind::Executable) => facts.push("no longer executable".into()),
        Some(Kind::File) if file.before == Some(Kind::Link) => facts.push("no longer a link".into()),
        Some(Kind::Executable | Kind::File | Kind::Unreadable) => {}
    }
    facts.push(match file.lines {
        Ok(_) => format!("+{} −{}", file.added, file.removed),
        Err(why) => why.into(),
    });
    if file.is_left_out {
        facts.push("left out".into());
    }
    facts.join(", ")
}

/// The time that a task's workers and checks took, over all its attempts.
pub fn milliseconds(task: &TaskDetail) -> u64 {
    let mut total = 0;
    for attempt in &task.attempts {
        if let Some(end) = attempt.work_ended_at {
            total += end.milliseconds_since(attempt.started_at);
        }
        for verification in &attempt.verifications {
            if let Some(end) = verification.ended_at {
                total += end.milliseconds_since(verification.started_at);
            }
        }
    }
    total
}

/// The tasks that need a person, the most pressing first.
pub fn decisions(report: &RunReport) -> Vec<&TaskReport> {
    report.ranking.iter().map(|&task| &report.tasks[task]).filter(|task| task.needs_person()).collect()
}

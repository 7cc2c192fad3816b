//! What has gone wrong with a task, in a sentence or two.

use super::Advisor;
use crate::actions::agents::describe_refusal;
use crate::ledger::{GateFinding, GateRecord, Phase, Refund, named};

/// Running the gate again cannot help where one of its own checks is the writer.
const ABOUT_WRITERS: &str =
    "Let the writer finish. If it is a check, stop it writing there, or untrack and ignore the file.";

impl Advisor<'_> {
    /// What went wrong with the task's current attempt, in a sentence.
    pub(super) fn trouble(&self, task: usize) -> String {
        if self.run.phase(task) == Some(Phase::SentBack) {
            let is_rejected = self.run.attempt(task).is_some_and(|attempt| !attempt.rejections.is_empty());
            return if is_rejected { "It was sent back." } else { "A person has let it go on." }.into();
        }
        if let Some(attempt) = self.run.attempt(task)
            && attempt.refund == Some(Refund::TurnedAway)
            && let Some(worker) = self.run.worker_of(task, attempt)
            && let Some(agent) = attempt.receipt().and_then(|receipt| receipt.agent.as_ref())
            && let Some(no) = agent.turned_away(worker)
        {
            return describe_refusal(&no, worker);
        }
        if let Some(attempt) = self.run.attempt(task)
            && attempt.phase() == Phase::Doubted
        {
            let kinds: Vec<_> = attempt.doubts().iter().map(|doubt| doubt.kind).collect();
            return format!("It passed, but is doubted: {}.", named(&kinds));
        }
        match self.run.attempt(task).and_then(|attempt| attempt.failure()) {
            Some(failure) => as_sentence(failure.reason),
            None => "It did not finish.".into(),
        }
    }

    /// Why the task needed the attempt that is open now, as a further sentence. It is empty for a first attempt.
    pub(super) fn earlier_failure(&self, task: usize) -> String {
        let [.., before, _] = &self.run.tasks[task].attempts[..] else { return String::new() };
        match before.failure() {
            Some(failure) if before.refund != Some(Refund::Asked) => {
                format!(" The attempt before: {}", as_sentence(failure.reason))
            }
            Some(_) | None => String::new(),
        }
    }

    pub(super) fn why_not_cleared(&self, task: usize) -> String {
        match self.run.gate_finding(task) {
            Some(GateFinding::Failed { check, ending, .. }) => {
                let failure = format!("Check {check} {ending} at the last gate");
                match &self.run.gate {
                    Some(GateRecord { changed: Some(files), .. }) => {
                        format!("{failure}. Changed while the gate ran: {files}. {ABOUT_WRITERS}")
                    }
                    Some(GateRecord { subject: Some(_), .. }) => {
                        format!("{failure}, and the project has changed since.")
                    }
                    Some(_) | None => format!("{failure}, and it is not known on which files."),
                }
            }
            Some(GateFinding::FilesChanged(files)) => format!("Changed while the gate ran: {files}. {ABOUT_WRITERS}"),
            Some(GateFinding::NeedsStrays(strays)) => format!("{strays}. The gate did not pass without that."),
            Some(GateFinding::NotRun(why)) => format!("The gate could not judge it. {why}"),
            None => "The gate has not judged it.".into(),
        }
    }
}

/// The reason may be a person's own words, which have their own full stop.
fn as_sentence(reason: String) -> String {
    if reason.ends_with(['.', '!', '?']) { reason } else { reason + "." }
}

//! Putting into words what people found when they tried the work, and what follows from that.

use super::{Advice, Advisor};
use crate::command::{Command, Suggestion};
use crate::ledger::{Fault, Mark, Question, Situation, Tally, Verdict};
use crate::plan::UatMode;

impl Advisor<'_> {
    /// The result of human acceptance for all that `task` delivers, with a command if it waits for a better one.
    pub(in crate::actions) fn on_human_acceptance(&self, task: usize) -> Advice {
        let run = self.run;
        if run.plan.uat == Some(UatMode::Off) {
            return Advice::only("Human acceptance is off (uat.mode); nobody has tried the work.");
        }
        let questions = run.questions(run.plan.graph().lineage(task), &Situation::as_recorded(run, &[]));
        let tally = Tally::of(&questions);
        let testers = crate::ledger::testers(&questions).join(", ");
        let by = if testers.is_empty() { String::new() } else { format!(", tested by {testers:.60}") };
        let why = format!("Human acceptance: {} ({tally}{by}).", acceptance_word(tally.verdict()));
        if tally.verdict() == Verdict::Passed {
            Advice::only(why)
        } else if run.waits_for_trial(task) {
            Advice { why, next: self.after_trial(&questions) }
        } else if questions.is_empty() {
            Advice::only(why)
        } else {
            Advice::only(format!("{why} To try the work: {}.", self.suggest(Command::UatPage)))
        }
    }

    /// What follows from the answers to these statements.
    pub(in crate::actions) fn after_trial(&self, questions: &[Question]) -> Option<Suggestion> {
        let verdict = Tally::of(questions).verdict();
        if verdict == Verdict::Passed {
            let finished = self.run.is_finished();
            return if finished { None } else { Some(self.suggest(Command::Status(None))) };
        }
        if verdict == Verdict::Failed {
            // Committed work cannot be sent back.
            if self.run.closed.is_some() {
                return None;
            }
            let mut failures = questions.iter().filter(|it| it.verdict() == Verdict::Failed).filter_map(|it| it.answer);
            if let Some(answer) = failures.find(|it| it.result == Mark::Failed && it.class == Some(Fault::Product)) {
                return Some(self.suggest(Command::Reject { task: answer.task.clone(), note: "WHAT WENT WRONG" }));
            }
        }
        let nothing_to_try_yet = questions.iter().any(|question| question.fingerprint.is_none());
        Some(self.suggest(if nothing_to_try_yet { Command::Status(None) } else { Command::UatPage }))
    }
}

/// The word for a verdict of human acceptance.
pub fn acceptance_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "passed",
        Verdict::Failed => "failed",
        Verdict::Unfinished => "awaiting",
        Verdict::Stale => "stale",
    }
}

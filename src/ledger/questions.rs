//! A worker's question, a person's answer, and a person's word that a task may be tried again.

use serde::{Deserialize, Serialize};

use super::refusal::ensure;
use super::{Acceptance, Identity, Outcome, OutcomeReport, Phase, Refund, Refusal, Run, Time};
use crate::plan::json::is_default;

/// How the last line of a worker's last message begins if it cannot go on without a person.
pub const BLOCKED: &str = "BLOCKED:";
const LONGEST_QUESTION: usize = 2000;

/// What a person has told a task. Every later brief has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guidance {
    pub at: Time,
    pub text: String,
    /// What it answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub question: Option<String>,
}

/// The question with which a worker's message ends, if it does. Models like to set it in bold or as code, to put a
/// sentence before it, and to list choices after it.
pub fn question_in(message: &str) -> Option<String> {
    let is_markup = |letter: char| letter.is_whitespace() || matches!(letter, '*' | '`' | '_');
    let mut lines = Vec::new();
    for line in message.lines().rev().filter(|line| !line.chars().all(is_markup)) {
        if let Some((before, question)) = line.split_once(BLOCKED) {
            let before = before.trim_end_matches(is_markup);
            if before.is_empty() || before.ends_with(['.', '!', '?']) {
                lines.push(question.trim_matches(['*', ' ', '\r']));
                lines.reverse();
                return Some(shortened(lines.join(" ").trim()));
            }
        }
        if !continues_question(line) {
            return None;
        }
        lines.push(line.trim());
    }
    None
}

/// Whether the line is an item of a list, or asks something more.
fn continues_question(line: &str) -> bool {
    let first_word = line.split_whitespace().next().unwrap_or_default();
    let is_label = first_word.len() <= 3 && first_word.ends_with(['.', ')']);
    matches!(first_word, "-" | "*" | "•") || is_label || line.trim_end().ends_with(['?', ':'])
}

fn shortened(question: &str) -> String {
    let question = &question[..question.floor_char_boundary(LONGEST_QUESTION)];
    if question.is_empty() { "It gave no reason.".to_owned() } else { question.to_owned() }
}

impl Run {
    /// A host puts its work down, and asks. The attempt is not counted.
    pub fn ask(&mut self, task: usize, identity: Identity, question: String, now: Time) -> Result<(), Refusal> {
        let report = OutcomeReport { identity, outcome: Outcome::Blocked, summary: question };
        self.record(task, report, None, None, now)?;
        self.attempt_mut(task).refund = Some(Refund::Asked);
        // The host has said that it has stopped, so its slot and its paths are free for others meanwhile.
        self.attempt_mut(task).park(now);
        Ok(())
    }

    /// What the task's worker has asked, while that has no answer.
    pub fn open_question(&self, task: usize) -> Option<&str> {
        let attempt = self.attempt(task)?;
        if attempt.phase() == Phase::Parked { attempt.blocked_request() } else { None }
    }

    /// Adds guidance for the task's next attempt. If the task waits for an answer, this is it.
    pub fn tell(&mut self, task: usize, text: String, now: Time) -> Result<(), Refusal> {
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        ensure(!self.is_undone(task), Refusal::Undone)?;
        let question = self.open_question(task).map(str::to_owned);
        if question.is_some() {
            self.allow_another_attempt(task);
        }
        self.record_mut(task).guidance.push(Guidance { at: now, text, question });
        Ok(())
    }

    /// Whether the task's last attempt is over, and came to nothing.
    pub fn has_failed(&self, task: usize) -> bool {
        let has_ended_badly = |phase| matches!(phase, Phase::Failed | Phase::ChecksFailed | Phase::Cancelled);
        !self.is_undone(task) && self.phase(task).is_some_and(has_ended_badly)
    }

    /// A person's word that a failed task is safe to try again, even if its attempts are used up.
    pub fn grant_retry(&mut self, task: usize) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        if attempt.may_go_again {
            return Ok(());
        }
        ensure(self.has_failed(task), Refusal::NotRetryable)?;
        self.allow_another_attempt(task);
        Ok(())
    }

    fn allow_another_attempt(&mut self, task: usize) {
        self.attempt_mut(task).may_go_again = true;
        self.record_mut(task).withdraw_acceptance(Acceptance::Rejected);
        self.grant_attempt_if_none_left(task);
    }

    pub(super) fn grant_attempt_if_none_left(&mut self, task: usize) {
        if self.attempts_left(task) == 0 {
            let planned = self.task(task).max_attempts;
            let record = self.record_mut(task);
            record.granted = record.attempts_spent() + 1 - planned;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::question_in;

    #[test]
    fn only_the_end_of_a_message_asks() {
        assert_eq!(question_in("BLOCKED: Which port?\n- 80\n\n2. 8080").unwrap(), "Which port? - 80 2. 8080");
        assert_eq!(question_in("I cannot finish. **BLOCKED:** no password").unwrap(), "no password");
        assert_eq!(question_in("Done:\n- a\n- b"), None);
        assert_eq!(question_in("BLOCKED: Which port?\nIt is 80 now."), None);
        assert_eq!(question_in("BLOCKED: Which port?\nSolved. It is 80."), None);
        assert_eq!(question_in("I looked.\r\nBLOCKED: Which port?\r\n\r\n").unwrap(), "Which port?");
        assert_eq!(question_in("**BLOCKED:** use `a` or `b`").unwrap(), "use `a` or `b`");
        assert_eq!(question_in("```\nBLOCKED: No key.\n```").unwrap(), "No key.");
        assert_eq!(question_in("BLOCKED: at first\nThen I found it."), None);
        assert_eq!(question_in("I was not BLOCKED: all is well"), None);
    }
}

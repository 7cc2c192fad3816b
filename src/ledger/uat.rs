//! Human acceptance: what a person found on trying the tasks' acceptance statements.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::refusal::ensure;
use super::{Attempt, Refusal, Run, Situation, Time, Verdict};
use crate::plan::json::is_default;
use crate::plan::{Digest, TaskId, UatMode};

/// One person's answers. Only the latest trial counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub at: Time,
    pub tester: String,
    pub answers: Vec<Answer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub task: TaskId,
    pub statement: String,
    /// Of the work that was tried.
    pub fingerprint: Digest,
    pub result: Mark,
    #[serde(default, skip_serializing_if = "is_default")]
    pub class: Option<Fault>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Passed,
    Failed,
    /// It could not be tried.
    Blocked,
}

/// What a failure is put down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Product,
    Recipe,
    Data,
}

/// An acceptance statement, and where it stands.
pub struct Question<'a> {
    pub task: usize,
    pub statement: &'a str,
    /// `None` while the task has no current pass, and so nothing to try.
    pub fingerprint: Option<Digest>,
    pub answer: Option<&'a Answer>,
}

impl Question<'_> {
    pub fn verdict(&self) -> Verdict {
        match self.answer {
            None => Verdict::Unfinished,
            Some(answer) if Some(answer.fingerprint) != self.fingerprint => Verdict::Stale,
            Some(Answer { result: Mark::Passed, .. }) => Verdict::Passed,
            Some(_) => Verdict::Failed,
        }
    }
}

/// How many statements stand where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    pub passed: usize,
    /// Blocked ones too.
    pub failed: usize,
    pub stale: usize,
    pub unanswered: usize,
}

impl Tally {
    pub fn of(questions: &[Question]) -> Self {
        let count = |verdict| questions.iter().filter(|question| question.verdict() == verdict).count();
        Self {
            passed: count(Verdict::Passed),
            failed: count(Verdict::Failed),
            stale: count(Verdict::Stale),
            unanswered: count(Verdict::Unfinished),
        }
    }

    /// Stale comes first, because the change may be the very repair of a failure. No statements is no pass.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self { stale: 1.., .. } => Verdict::Stale,
            Self { failed: 1.., .. } => Verdict::Failed,
            Self { unanswered: 0, passed: 1.., .. } => Verdict::Passed,
            _ => Verdict::Unfinished,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = [(self.failed, "failed or blocked"), (self.stale, "stale"), (self.unanswered, "unanswered")];
        match self.passed + self.failed + self.stale + self.unanswered {
            0 => return f.write_str("no task has an acceptance statement"),
            total => write!(f, "{} of {total} passed", self.passed)?,
        }
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, how)| write!(f, ", {count} {how}"))
    }
}

impl Run {
    /// The statements of `tasks`, with the latest trial's answers.
    pub fn questions(&self, tasks: impl IntoIterator<Item = usize>, situation: &Situation) -> Vec<Question<'_>> {
        let answers = self.trials.last().into_iter().flat_map(|trial| &trial.answers);
        let answers: HashMap<_, _> = answers.map(|it| ((&it.task, it.statement.as_str()), it)).collect();
        let (mut questions, mut asked) = (Vec::new(), HashSet::new());
        for task in tasks {
            let pass = self.attempt(task).and_then(Attempt::evidence).filter(|_| situation.stale(task).is_none());
            for statement in self.task(task).acceptance.iter().filter(|statement| asked.insert((task, *statement))) {
                let answer = answers.get(&(&self.task(task).id, statement.as_str())).copied();
                questions.push(Question { task, statement, fingerprint: pass.map(|it| it.fingerprint), answer });
            }
        }
        questions
    }

    /// Of all that `task` delivers: itself, and what is upstream of it.
    pub fn delivered_tally(&self, task: usize, situation: &Situation) -> Tally {
        Tally::of(&self.questions(self.plan.graph().lineage(task), situation))
    }

    pub fn waits_for_trial(&self, task: usize) -> bool {
        self.plan.uat == Some(UatMode::Gate) && self.task(task).needs_human_trial()
    }

    pub(super) fn require_trial(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        match self.waits_for_trial(task).then(|| self.delivered_tally(task, situation)) {
            Some(tally) if tally.verdict() != Verdict::Passed => Err(Refusal::Untried(tally)),
            _ => Ok(()),
        }
    }

    pub fn require_uat(&self) -> Result<(), Refusal> {
        ensure(self.plan.uat != Some(UatMode::Off), Refusal::UatOff)
    }

    pub fn record_trial(&mut self, trial: Trial) -> Result<(), Refusal> {
        self.require_uat()?;
        let statements = self.plan.tasks.iter().flat_map(|task| task.acceptance.iter().map(|text| (&task.id, text)));
        let (statements, mut answered) = (statements.collect::<HashSet<_>>(), HashSet::new());
        for (index, answer) in trial.answers.iter().enumerate() {
            let key = (&answer.task, &answer.statement);
            let noted = answer.note.as_ref().is_some_and(|note| !note.trim().is_empty());
            let rules = [
                (statements.contains(&key), "is not about one of the run's statements"),
                (answered.insert(key), "answers a statement for the second time"),
                (answer.result != Mark::Failed || answer.class.is_some(), "needs a class: product, recipe or data"),
                (answer.result == Mark::Passed || noted, "needs a note that says what happened"),
            ];
            if let Some((_, fault)) = rules.into_iter().find(|(holds, _)| !holds) {
                return Err(Refusal::BadAnswer { index, task: answer.task.clone(), fault });
            }
        }
        self.trials.push(trial);
        self.reopen_checkpoints();
        Ok(())
    }
}

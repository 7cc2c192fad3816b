//! Human acceptance: what a person found on trying the tasks' acceptance statements.

use std::collections::{HashMap, HashSet};
use std::fmt;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::refusal::ensure;
use super::{Refusal, Run, Situation, Time, Verdict, Verification};
use crate::plan::json::is_default;
use crate::plan::{Digest, TaskId, UatMode};

/// One person's answers. They need not cover every statement: [`Run::questions`] says which ones count.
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
    /// The full fingerprint of the work that was tried.
    pub fingerprint: Digest,
    pub result: Mark,
    #[serde(default, skip_serializing_if = "is_default")]
    pub class: Option<Fault>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// When the tester gave it, by which a copy is told from the same answer given anew.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<Time>,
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
    /// The trial that the answer is from.
    pub trial: Option<&'a Trial>,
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

/// The people whose answers to these statements count, each once.
pub fn testers<'a>(questions: &[Question<'a>]) -> Vec<&'a str> {
    let trials = questions.iter().filter_map(|question| question.trial);
    let names: IndexSet<&str> = trials.map(|trial| trial.tester.as_str()).collect();
    names.into_iter().collect()
}

/// How many statements stand where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    pub passed: usize,
    /// This includes the statements that could not be tried.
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
        for (count, how) in others {
            if count > 0 {
                write!(f, ", {count} {how}")?;
            }
        }
        Ok(())
    }
}

impl Run {
    /// The statements of `tasks`, each with the latest answer about the work as it is, or else the latest of all.
    /// So a trial that leaves a statement unanswered, or that tried other work, replaces no answer.
    /// An undone task has nothing to try, and asks nothing.
    pub fn questions(&self, tasks: impl IntoIterator<Item = usize>, situation: &Situation) -> Vec<Question<'_>> {
        let mut history: HashMap<(&TaskId, &str), Vec<(&Trial, &Answer)>> = HashMap::new();
        for trial in &self.trials {
            for answer in &trial.answers {
                let given = history.entry((&answer.task, &answer.statement)).or_default();
                // A page saves all its answers each time, and a copy must not outvote what was recorded in between.
                if answer.at.is_none() || given.iter().all(|(_, earlier)| *earlier != answer) {
                    given.push((trial, answer));
                }
            }
        }
        let mut questions = Vec::new();
        for task in tasks.into_iter().filter(|&task| !self.is_undone(task)) {
            let mut fingerprint = None;
            if situation.is_eligible(self, task) {
                fingerprint = self.verification(task).map(Verification::full_fingerprint);
            }
            let mut asked = HashSet::new();
            for statement in &self.task(task).acceptance {
                if asked.insert(statement) {
                    let given = history.get(&(&self.task(task).id, statement.as_str())).map_or(&[][..], Vec::as_slice);
                    let current = given.iter().rfind(|(_, answer)| Some(answer.fingerprint) == fingerprint);
                    let (trial, answer) = current.or(given.last()).copied().unzip();
                    questions.push(Question { task, statement, fingerprint, answer, trial });
                }
            }
        }
        questions
    }

    /// The tally of all that `task` delivers: itself, and what is upstream of it.
    pub fn delivered_tally(&self, task: usize, situation: &Situation) -> Tally {
        Tally::of(&self.questions(self.plan.graph().lineage(task), situation))
    }

    /// The tally of all the run's statements, if the work as it was last verified has failed one.
    pub fn failed_trial(&self) -> Option<Tally> {
        if self.trials.is_empty() {
            return None;
        }
        let tally = Tally::of(&self.questions(0..self.tasks.len(), &Situation::as_recorded(self, &[])));
        if tally.failed > 0 { Some(tally) } else { None }
    }

    pub fn waits_for_trial(&self, task: usize) -> bool {
        self.plan.uat == Some(UatMode::Gate) && self.task(task).needs_human_trial()
    }

    pub(super) fn require_trial(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        if !self.waits_for_trial(task) {
            return Ok(());
        }
        let tally = self.delivered_tally(task, situation);
        ensure(tally.verdict() == Verdict::Passed, Refusal::Untried(tally))
    }

    pub fn require_uat(&self) -> Result<(), Refusal> {
        ensure(self.plan.uat != Some(UatMode::Off), Refusal::UatOff)
    }

    /// A closed run takes answers too, because work is often tried after it is committed. They reopen nothing.
    pub fn record_trial(&mut self, trial: Trial) -> Result<(), Refusal> {
        self.require_uat()?;
        let statements = self.plan.tasks.iter().flat_map(|task| task.acceptance.iter().map(|text| (&task.id, text)));
        let statements: HashSet<_> = statements.collect();
        let mut answered = HashSet::new();
        for (index, answer) in trial.answers.iter().enumerate() {
            let bad = |fault| Refusal::BadAnswer { index, task: answer.task.clone(), fault };
            let key = (&answer.task, &answer.statement);
            let has_note = answer.note.as_ref().is_some_and(|note| !note.trim().is_empty());
            ensure(statements.contains(&key), bad("is not about one of the run's statements"))?;
            ensure(answered.insert(key), bad("answers a statement for the second time"))?;
            if answer.result == Mark::Failed {
                ensure(answer.class.is_some(), bad("needs a class: product, recipe or data"))?;
            }
            if answer.result != Mark::Passed {
                ensure(has_note, bad("needs a note that says what happened"))?;
            }
        }
        self.trials.push(trial);
        if self.closed.is_none() {
            self.reopen_checkpoints();
        }
        Ok(())
    }
}

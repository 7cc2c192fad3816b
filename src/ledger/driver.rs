//! Which steps a command takes by itself. `run`, `done`, `claim` and `refresh` differ only in their [`Goal`].

use std::collections::HashMap;

use super::{Action, Attempt, BackendKind, Decision, Phase, Run, Step, Tick};
use crate::plan::TaskId;

/// Checks that keep changing each other's files would otherwise go round for ever.
const MOST_RECHECKS: u32 = 2;
/// Attempts and verifications that are cut short cost nothing, so they need a bound of their own.
const MOST_FREE_TRIES: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Take every task that has a worker to acceptance, and finish what hosts have reported.
    Run,
    /// Take a host's finished work to acceptance, or else open the attempt that repairs it.
    Done,
    /// Find work for a host. Whoever did approved work has moved on by then, so this accepts it.
    Claim,
    /// Bring verdicts up to date with the files, without judging new work or making new decisions.
    Refresh,
}

/// One command's goal, and what it has tried so far. It decides, and an executor acts.
pub struct Driver {
    goal: Goal,
    /// The run's clock when the command began.
    began: Tick,
    tries: HashMap<TaskId, Tries>,
    winding_down: bool,
}

#[derive(Clone, Copy, Default)]
struct Tries {
    attempts: u32,
    /// Verifications since the last of those attempts.
    verifications: u32,
    /// Those of them that were of work which had passed and gone stale.
    rechecks: u32,
}

impl Driver {
    pub fn new(goal: Goal, run: &Run) -> Self {
        Self { goal, began: run.clock, tries: HashMap::new(), winding_down: false }
    }

    /// For a command that has been interrupted. From now on it only settles what was cut short.
    pub fn wind_down(&mut self) {
        self.winding_down = true;
    }

    /// The action that this command takes for a task whose next step is `step`, if it takes one.
    pub fn choose(&self, run: &Run, task: usize, step: &Step) -> Option<Action> {
        let tries = self.tries.get(&run.task(task).id).copied().unwrap_or_default();
        let action = match step {
            Step::Act(action) => *action,
            Step::Ask(decision) if decision.may_be_mended_by_hand() && tries.verifications == 0 => Action::Verify,
            // The reviewer may have been mended since, so each command gives it one more try.
            Step::Ask(Decision::WeighDoubts) if self.retries_review(run, task) && tries.verifications == 0 => {
                Action::Verify
            }
            Step::Done | Step::Undone | Step::Wait(_) | Step::Ask(_) => return None,
        };
        if self.winding_down && action != Action::Settle {
            return None;
        }
        let within_bounds = match action {
            Action::Start | Action::Retry => tries.attempts < MOST_FREE_TRIES,
            Action::Verify | Action::Repeat => tries.verifications < MOST_FREE_TRIES,
            Action::VerifyAgain => tries.rechecks < MOST_RECHECKS,
            Action::Collect | Action::Settle | Action::Publish | Action::Withdraw | Action::Accept => true,
        };
        if within_bounds && self.serves_goal(run, task, action) { Some(action) } else { None }
    }

    fn retries_review(&self, run: &Run, task: usize) -> bool {
        matches!(self.goal, Goal::Run | Goal::Done) && run.attempt(task).is_some_and(Attempt::lacks_review)
    }

    fn serves_goal(&self, run: &Run, task: usize, action: Action) -> bool {
        let attempt = run.attempt(task);
        let for_host = run.backend_kind(task) == BackendKind::Host;
        let opens = matches!(action, Action::Start | Action::Retry);
        match self.goal {
            Goal::Run if opens => !for_host && !self.was_cancelled_meanwhile(attempt),
            Goal::Run => true,
            Goal::Done if opens && run.phase(task) == Some(Phase::Conflicted) => for_host,
            Goal::Done if opens => for_host && run.task(task).idempotent && attempt.is_some_and(failed_its_checks),
            Goal::Done => true,
            Goal::Claim if opens => for_host,
            Goal::Claim => action == Action::Accept && run.is_approved(task),
            Goal::Refresh if opens => false,
            Goal::Refresh if action == Action::Accept => self.accepts(run, task),
            Goal::Refresh => attempt.is_some_and(has_been_judged),
        }
    }

    /// Whether work that passes its checks is accepted straight away.
    pub fn accepts(&self, run: &Run, task: usize) -> bool {
        self.goal != Goal::Refresh || run.attempt(task).is_some_and(Attempt::was_accepted)
    }

    /// Someone who cancels a task while the command is at work does not want it started again.
    fn was_cancelled_meanwhile(&self, attempt: Option<&Attempt>) -> bool {
        let cancellation = attempt.and_then(|attempt| attempt.cancellation.as_ref());
        cancellation.is_some_and(|cancellation| cancellation.tick > self.began)
    }

    /// Counts an action that is about to be taken.
    pub fn count(&mut self, task: &TaskId, action: Action) {
        let tries = self.tries.entry(task.clone()).or_default();
        match action {
            Action::Start | Action::Retry => *tries = Tries { attempts: tries.attempts + 1, ..Tries::default() },
            Action::Verify | Action::Repeat => tries.verifications += 1,
            Action::VerifyAgain => {
                tries.verifications += 1;
                tries.rechecks += 1;
            }
            Action::Collect | Action::Settle | Action::Publish | Action::Withdraw | Action::Accept => {}
        }
    }

    /// Takes back the count of an action that was refused only because something else came first.
    pub fn uncount(&mut self, task: &TaskId, action: Action) {
        let tries = self.tries.entry(task.clone()).or_default();
        match action {
            Action::Start | Action::Retry => tries.attempts = tries.attempts.saturating_sub(1),
            Action::Verify | Action::Repeat => tries.verifications = tries.verifications.saturating_sub(1),
            Action::VerifyAgain => {
                tries.verifications = tries.verifications.saturating_sub(1);
                tries.rechecks = tries.rechecks.saturating_sub(1);
            }
            Action::Collect | Action::Settle | Action::Publish | Action::Withdraw | Action::Accept => {}
        }
    }

    pub fn has_verified(&self, task: &TaskId) -> bool {
        self.tries.get(task).is_some_and(|tries| tries.verifications > 0)
    }

    /// Whether a command with this driver is going to start a program for the task, now or after other tasks.
    pub fn will_run_program(&self, run: &Run, task: usize, step: &Step) -> bool {
        if step.waits_for_another_task() {
            return self.serves_goal(run, task, Action::Start);
        }
        let Step::Act(action) = step else { return false };
        !matches!(action, Action::Publish | Action::Withdraw | Action::Accept) && self.choose(run, task, step).is_some()
    }
}

fn has_been_judged(attempt: &Attempt) -> bool {
    let is_finished = attempt.phase().is_complete() || attempt.is_taken_over();
    is_finished && attempt.verifications().next().is_some()
}

/// Work that a person has taken over is theirs to repair.
fn failed_its_checks(attempt: &Attempt) -> bool {
    matches!(attempt.phase(), Phase::ChecksFailed | Phase::Failed | Phase::Doubted)
        && attempt.verifications().next().is_some()
        && !attempt.is_taken_over()
}

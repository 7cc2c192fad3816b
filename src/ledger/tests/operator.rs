//! Someone who does just what nexus says, and whose workers do good work.

use super::git::BREAKER;
use super::*;

impl World {
    /// Runs the command that `status` prints for the task. False if it prints none.
    pub fn take_step(&mut self, id: &str) -> bool {
        let step = self.step(id);
        let checking = self.history(id).attempts.last().is_some_and(|it| it.status() == Some(Status::Running));
        let outcome = match &step {
            Step::Act(Action::Withdraw) => self.change(id, |run, task, _| run.withdraw(task, true)),
            Step::Ask(Decision::WeighDoubts) => self.change(id, |run, task, now| run.waive_doubts(task, None, now)),
            Step::Done
            | Step::Undone
            | Step::Ask(Decision::RaiseBudget(_))
            | Step::Wait(Wait::Dependency(_) | Wait::Upstream(_) | Wait::Path(_) | Wait::Slot) => {
                return false;
            }
            Step::Wait(Wait::Gate) | Step::Ask(Decision::AnswerGate) => {
                self.disk.files.remove(BREAKER);
                self.gate(id)
            }
            Step::Ask(Decision::AllowStrays(_)) => self.begin_checks_allowing(id, true),
            Step::Ask(Decision::MendWrite(_)) => self.begin_checks(id),
            Step::Act(Action::Start) | Step::Act(Action::Retry) => self.open(id, self.task(id).isolate == Some(true)),
            Step::Wait(Wait::Host) => {
                self.work(id, "good");
                self.record(id, Outcome::Completed)
            }
            Step::Wait(Wait::Process) if checking => self.end_checks(id, None, false),
            Step::Wait(Wait::Process) => {
                self.work(id, "good");
                self.exit(id, 0)
            }
            Step::Act(Action::Collect) => self.collect(id),
            Step::Act(Action::Settle) => self.settle(id),
            Step::Ask(Decision::Reconcile | Decision::ConfirmCancel | Decision::AnswerForChanges(_))
            | Step::Ask(Decision::Unblock)
            | Step::Ask(Decision::Vouch) => self.release(id),
            Step::Act(Action::Verify | Action::Repeat) | Step::Act(Action::VerifyAgain) => self.begin_checks(id),
            Step::Ask(Decision::Repair | Decision::Restore(_)) => {
                self.work(id, "good");
                self.begin_checks(id)
            }
            Step::Act(Action::Publish) => self.publish(id, &[]),
            Step::Ask(Decision::Resolve(_)) => match self.apply(id) {
                Err(Refusal::Held(_)) => return false,
                applied => applied,
            },
            Step::Ask(Decision::Approve) => match self.approve(id) {
                Err(Refusal::Untried(_)) => self.try_out(id, Mark::Passed),
                approved => approved,
            },
            Step::Act(Action::Accept) => self.accept(id),
            Step::Ask(Decision::GrantAttempt | Decision::Widen(_)) => self.reject(id),
            Step::Ask(Decision::Repin(_)) => self.set(id, "id", json!(id)),
        };
        assert_eq!(outcome, Ok(()), "the command for {step:?} was refused for {id}");
        true
    }

    /// Takes turns among the tasks until every one is done.
    pub fn finish(&mut self) {
        let ids = self.ids();
        for _ in 0..200 {
            if ids.iter().filter(|id| self.take_step(id)).count() == 0 {
                break;
            }
        }
        let left: Vec<_> = ids.iter().map(|id| (id, self.step(id))).filter(|(_, step)| *step != Step::Done).collect();
        assert!(left.is_empty(), "a dead end: {left:?}");
    }

    /// Takes one task on until it needs `goal`.
    #[track_caller]
    pub fn reach(&mut self, id: &str, goal: Step) {
        for _ in 0..20 {
            if self.step(id) == goal {
                return;
            }
            self.take_step(id);
        }
        panic!("{id} needs {:?}, and never {goal:?}", self.step(id));
    }
}

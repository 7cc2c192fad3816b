//! Someone who does just what nexus says, and whose workers do good work.

use super::*;

impl World {
    /// Runs the command that `status` prints for the task. False if it prints none.
    pub fn meet_need(&mut self, id: &str) -> bool {
        let need = self.need(id);
        let checking = self.history(id).attempts.last().is_some_and(|it| it.status() == Some(Status::Running));
        let outcome = match &need {
            Need::Nothing | Need::Wait(_) => return false,
            Need::Start | Need::Retry => self.open(id, self.task(id).isolate == Some(true)),
            Need::Report => {
                self.work(id, "good");
                self.record(id, Outcome::Completed)
            }
            Need::Finish if checking => self.end_checks(id, None, false),
            Need::Finish => {
                self.work(id, "good");
                self.exit(id, 0)
            }
            Need::Collect => match self.collect(id) {
                Err(Refusal::ChangedSinceReceipt(_)) => self.release(id),
                collected => collected,
            },
            Need::Settle => self.settle(id),
            Need::Reconcile | Need::Unblock | Need::Vouch => self.release(id),
            Need::Verify | Need::VerifyAgain(_) => self.begin_checks(id),
            Need::Repair => {
                self.work(id, "good");
                self.begin_checks(id)
            }
            Need::Publish => self.publish(id, &[]),
            Need::Resolve(_) => match self.apply(id) {
                Err(Refusal::Held(_)) => return false,
                applied => applied,
            },
            Need::Approve => match self.approve(id) {
                Err(Refusal::Untried(_)) => self.try_out(id, Mark::Passed),
                approved => approved,
            },
            Need::Accept => self.accept(id),
            Need::MoreAttempts => self.reject(id),
            Need::Repin(_) => self.set(id, "id", json!(id)),
        };
        assert_eq!(outcome, Ok(()), "the command for {need:?} was refused for {id}");
        true
    }

    /// Takes turns among the tasks until every one is done.
    pub fn finish(&mut self) {
        let ids = self.ids();
        for _ in 0..200 {
            if ids.iter().filter(|id| self.meet_need(id)).count() == 0 {
                break;
            }
        }
        let left: Vec<_> =
            ids.iter().map(|id| (id, self.need(id))).filter(|(_, need)| *need != Need::Nothing).collect();
        assert!(left.is_empty(), "a dead end: {left:?}");
    }

    /// Takes one task on until it needs `goal`.
    #[track_caller]
    pub fn reach(&mut self, id: &str, goal: Need) {
        for _ in 0..20 {
            if self.need(id) == goal {
                return;
            }
            self.meet_need(id);
        }
        panic!("{id} needs {:?}, and never {goal:?}", self.need(id));
    }
}

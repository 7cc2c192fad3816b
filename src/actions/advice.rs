//! Putting a task's [`Need`] into words, with the command that meets it.

use serde::Serialize;

use super::OpenRun;
use crate::error::Error;
use crate::ledger::{Attempt, BackendKind, Need, Refusal, Run, Situation, Stale, named};
use crate::plan::RelPath;
use crate::plan::json::compact;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    pub why: String,
    pub next: Option<String>,
}

impl Advice {
    pub fn sentence(&self) -> String {
        self.next.as_ref().map_or(self.why.clone(), |next| format!("{} Next: {next}", self.why))
    }
}

impl OpenRun<'_> {
    pub fn advice(&self, run: &Run, index: usize, need: &Need) -> Advice {
        let (task, attempt) = (run.task(index), run.attempt(index));
        let on_task = |verb: &str, flags: &str| Some(self.command(verb, &task.id, flags));
        let on_run =
            |verb: &str, flags: &str| Some(self.project.command(format!("{verb} {} {flags}", self.id).trim_end()));
        // An amendment may give the next attempt another kind than this one has.
        let by_host = attempt.is_some_and(|attempt| attempt.backend.kind == BackendKind::Host);
        let next_by_host = run.backend_kind(index) == BackendKind::Host;
        let own = attempt.map(|attempt| format!("--attempt {:.8}", attempt.id.to_string())).unwrap_or_default();
        let release = || {
            on_task("release", &format!("{own} --reason checked{}", if task.idempotent { "" } else { " --retry-safe" }))
        };
        let finish = |verb: &str| if by_host { on_task("done", &own) } else { on_task(verb, "") };
        let trouble = || match attempt {
            Some(Attempt { rejections, .. }) if !rejections.is_empty() => "It was sent back.".to_owned(),
            _ => attempt
                .and_then(|attempt| self.failure(attempt))
                .map_or("It did not finish.".into(), |failure| failure.reason),
        };
        let (why, next) = match need {
            Need::Nothing => ("Accepted and current.".into(), None),
            Need::Start | Need::Retry => (
                if *need == Need::Start { "Ready.".into() } else { format!("{} It can be retried.", trouble()) },
                if next_by_host { on_task("claim", "--as NAME") } else { on_run("run", "") },
            ),
            Need::Wait(Refusal::Dependency(other)) => (format!("Waits for {other} to be accepted."), None),
            Need::Wait(Refusal::Stale(stale)) => (format!("Waits for {stale}."), on_run("refresh", "")),
            Need::Wait(Refusal::Held(hold)) => {
                (format!("Waits for {}, which task {} of run {} holds.", hold.path, hold.task, hold.run), None)
            }
            Need::Wait(_) => ("Waits for a free slot.".into(), None),
            Need::Report => {
                (format!("Claimed by {}.", attempt.map_or("", |attempt| &attempt.backend.id)), on_task("done", &own))
            }
            Need::Finish => ("Its worker or its checks are running.".into(), on_task("logs", "--follow")),
            Need::Collect => ("Its worker has ended, and the receipt waits to be collected.".into(), on_run("run", "")),
            Need::Settle if by_host && attempt.is_some_and(Attempt::cancelling) => {
                ("It was cancelled.".into(), release())
            }
            Need::Settle => (
                "It was cut short, and is proved stopped.".into(),
                if by_host { on_task("done", &own) } else { on_run("run", "") },
            ),
            Need::Reconcile => {
                ("It has no clear end. Check that nothing of it still runs, and what it changed.".into(), release())
            }
            Need::Unblock => (
                format!("It is blocked: {}", attempt.and_then(Attempt::blocked_request).unwrap_or_default()),
                release(),
            ),
            Need::Verify => ("It is complete, and has not been verified.".into(), finish("verify")),
            Need::VerifyAgain(stale) => (format!("Since it passed, {stale}."), on_run("refresh", "")),
            Need::Accept if run.is_approved(index) => ("It is approved.".into(), on_task("accept", "")),
            Need::Publish | Need::Accept => ("It has passed.".into(), on_task("accept", "")),
            Need::Resolve(paths) => (
                format!("It passed, but {} changed in the project meanwhile; nexus diff shows the work.", named(paths)),
                on_task("apply", "--force"),
            ),
            Need::Approve => return self.at_checkpoint(run, index),
            Need::Repair => {
                (format!("{} Mend the files, or send it back with nexus reject.", trouble()), on_task("verify", ""))
            }
            Need::Vouch => (format!("{} It is not idempotent, so check that a retry is safe.", trouble()), release()),
            Need::MoreAttempts => {
                (format!("{} No attempts are left.", trouble()), on_task("reject", "--note 'Try once more.'"))
            }
            Need::Repin(paths) => (
                format!("Protected file changed: {}. Restore it, or pin it afresh.", named(paths)),
                on_run("amend", "--reason 'New pins.'"),
            ),
        };
        Advice { why, next }
    }

    fn at_checkpoint(&self, run: &Run, index: usize) -> Advice {
        let task = run.task(index);
        let name = task.checkpoint.as_ref().map_or("", |checkpoint| checkpoint.name.as_str());
        let uat = task.needs_human_trial().then(|| self.uat_at_delivery(run, index));
        if let Some(Advice { why, next: next @ Some(_) }) = uat {
            return Advice { why: format!("Checkpoint {name} waits for a person to try the work. {why}"), next };
        }
        let quoted = uat.map(|uat| format!(" {}", uat.why)).unwrap_or_default();
        Advice {
            why: format!("Checkpoint {name} waits for approval.{quoted} Read {}.", named(&reading(run, index))),
            next: Some(self.command("approve", &task.id, "")),
        }
    }

    /// An error about a task, and the command that gets past it.
    pub fn advice_on(&self, error: &Error, run: &Run, index: usize, situation: Option<&Situation>) -> Advice {
        let remedy = error.refusal().map(|refusal| self.remedy(refusal, run, index, situation));
        Advice { why: error.to_string().replace("\n  ", " "), next: remedy.and_then(|remedy| remedy.next) }
    }

    /// Gives a refusal its hint: which task it is about, and what to do.
    pub(super) fn explain(&self, error: Error, run: &Run, index: usize, situation: Option<&Situation>) -> Error {
        let (Some(refusal), None) = (error.refusal(), &error.hint) else { return error };
        let remedy = self.remedy(refusal, run, index, situation).sentence();
        error.hint(format!("Task {} of run {}: {remedy}", run.task(index).id, self.id))
    }

    fn remedy(&self, refusal: &Refusal, run: &Run, index: usize, situation: Option<&Situation>) -> Advice {
        let verify = |why: &str, flags| Advice {
            why: why.into(),
            next: Some(self.command("verify", &run.task(index).id, flags)),
        };
        let need = match (refusal, run.attempt(index)) {
            (Refusal::Strays(_), _) => {
                return verify("Restore them and try again, or have a person allow these bytes.", "--allow-stray");
            }
            (refusal, _) if refusal.blames_work() => {
                return Advice { why: "Mend that and try again; nothing was recorded.".into(), next: None };
            }
            (Refusal::WrongAttempt | Refusal::WrongBackend, Some(attempt)) => {
                let why = format!("Its attempt is {}, with the backend {}.", attempt.id, compact(&attempt.backend));
                return Advice { why, next: None };
            }
            (Refusal::Conflict(paths), _) => Need::Resolve(paths.clone()),
            (Refusal::ChangedSinceReceipt(_), _) => Need::Reconcile,
            (Refusal::Stale(stale), _) if let Stale::Resources(paths) = stale.root() => Need::Repin(paths.clone()),
            _ => match situation {
                Some(situation) => run.need(index, self.liveness(run, index), situation),
                None => run.need(index, self.liveness(run, index), &Situation::as_recorded(run, &[])),
            },
        };
        self.advice(run, index, &need)
    }
}

/// What an approver should read: the task's artifacts, and those upstream that have passed no checkpoint.
fn reading(run: &Run, index: usize) -> Vec<&RelPath> {
    if run.task(index).artifacts.is_empty() {
        return run.task(index).scope.iter().collect();
    }
    let (graph, mut unseen) = (run.plan.graph(), std::collections::HashSet::from([index]));
    let mut paths = Vec::new();
    for task in graph.lineage(index).into_iter().rev() {
        if task == index || (unseen.contains(&task) && run.task(task).checkpoint.is_none()) {
            paths.extend(&run.task(task).artifacts);
            unseen.extend(graph.dependencies(task));
        }
    }
    paths
}

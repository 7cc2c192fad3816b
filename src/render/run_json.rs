//! The JSON of the twelve actions, in the original's shape. It is a view: the stored form is leaner.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::json::{Each, Joined, object};
use super::mirrored;
use crate::actions::{Inventory, RunExport, RunState};
use crate::ledger::{
    Attempt, Blob, Captured, CheckReceipt, Ending, Kind, Listing, Liveness, Process, Receipt, Record, Run,
};
use crate::ledger::{Stop, Verification};
use crate::plan::{Digest, RelPath, Task, Variables};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const POLICY: &str = "minimal-local-v1";

pub struct RunJson<'a> {
    export: &'a RunExport<'a>,
    run: &'a Run,

    /// Most verifications have the same one.
    environments: RefCell<HashMap<Blob, Option<Arc<Variables>>>>,
}

/// A listing as an object from path to digest. It is read only while it is written out.
struct Hashes<'a> {
    export: &'a RunExport<'a>,
    listing: &'a Blob,
    only: Option<&'a [RelPath]>,
}

impl Serialize for Hashes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let listing =
            if self.only == Some(&[]) { Listing::default() } else { Listing((self.export.text)(self.listing)) };
        match self.only {
            Some(paths) => {
                serializer.collect_map(paths.iter().map(|path| (path, listing.get(path.as_str()).map(|it| it.digest))))
            }
            None => {
                let entries =
                    listing.entries().map(|(path, it)| (path, (it.kind != Kind::Unreadable).then_some(it.digest)));
                serializer.collect_map(entries)
            }
        }
    }
}

impl<'a> RunJson<'a> {
    pub fn new(export: &'a RunExport) -> Self {
        Self { export, run: export.run, environments: RefCell::default() }
    }

    fn lines(&self, blob: &Blob) -> Vec<String> {
        (self.export.text)(blob).lines().map(str::to_owned).collect()
    }

    pub fn run(&self) -> impl Serialize {
        let run = self.run;
        let amendments = run.amendments.iter().zip(&self.export.editions).map(|(amendment, plan)| {
            let removed = Each(amendment.removed.iter().map(|record| self.record(record)));
            object! { "at": amendment.at, "reason": &amendment.reason, "previousPlan": plan, "removedTasks": removed }
        });
        object! {
            "schemaVersion": 1,
            "id": &run.id,
            "project": self.export.project.to_string_lossy(),
            "frameworkVersion": VERSION,
            "createdAt": run.created_at,
            "updatedAt": run.updated_at,
            "sequence": run.sequence,
            "planHash": run.plan_hash,
            "plan": &run.plan,
            "tasks": Each(run.tasks.iter().map(|record| self.record(record))),
            "amendments": Each(amendments),
            "allowedStrays": &run.allowed_strays,
            "gate": run.gate_on_these_records().map(|gate| object! { "at": gate.at, "status": gate.verdict, "failed": run.failed_at_gate() }),
        }
    }

    pub fn inspection(&'a self, state: &'a RunState, inventory: &'a Inventory) -> impl Serialize {
        let observations = Each((0..self.run.tasks.len()).map(|task| self.observation(state, task)));
        let second =
            object! { "observations": observations, "lock": &inventory.lock, "recoveryLock": &inventory.recovery_lock };
        Joined { first: self.run(), second }
    }

    fn observation(&self, state: &RunState, task: usize) -> impl Serialize + use<'a> {
        let (attempt, stale) = (self.run.attempt(task), state.situation.stale(task));
        let process = attempt.and_then(|attempt| attempt.process.as_ref()).map(|process| {
            let alive = process.receipt.is_none() && state.liveness[task] == Liveness::Alive;
            object! {
                "status": process_status(process),
                "alive": alive,
                "receiptReady": process.receipt.is_some() && process.collected_at.is_none(),
            }
        });
        object! {
            "taskId": &self.run.tasks[task].id,
            "attemptId": attempt.map(|attempt| attempt.id),
            "overdue": state.is_overdue(task),
            "resourcesCurrent": state.situation.changed_resources(task).is_empty(),
            "evidenceEligible": state.situation.is_eligible(self.run, task),
            "stale": stale.is_some(),
            "staleReason": stale.map(mirrored::stale_reason),
            "process": process,
            "hint": mirrored::hint(state, task),
        }
    }

    /// The task as it was planned when something was recorded.
    fn planned(&self, record: &Record, edition: usize) -> Option<&Task> {
        self.export.editions.get(edition)?.task(&record.id)
    }

    fn hashes<'s>(&'s self, listing: &'s Blob, only: Option<&'s [RelPath]>) -> Hashes<'s> {
        Hashes { export: self.export, listing, only }
    }

    fn artifacts<'s>(&'s self, record: &Record, verification: &'s Verification) -> Hashes<'s> {
        let artifacts = self.planned(record, verification.edition).map_or(&[][..], |task| &task.artifacts);
        self.hashes(&verification.basis.scope, Some(artifacts))
    }

    fn record<'s>(&'s self, record: &'s Record) -> impl Serialize + use<'a, 's> {
        let accepted =
            record.accepted_at.and(record.attempts.last()).and_then(|it| Some((it.id, it.verification.as_ref()?)));
        let receipt =
            accepted.map(|(id, pass)| object! { "attemptId": id, "artifactHashes": self.artifacts(record, pass) });
        object! {
            "id": &record.id,
            "integration": record.acceptance,
            "attempts": Each((0..record.attempts.len()).map(|index| self.attempt(record, index))),
            "acceptedAt": record.accepted_at,
            "integrationReceipt": receipt,
            "approvals": &record.approvals,
        }
    }

    fn attempt<'s>(&'s self, record: &'s Record, index: usize) -> impl Serialize + use<'a, 's> {
        let attempt = &record.attempts[index];
        let task = self.planned(record, attempt.edition);
        let class = if attempt.process.is_some() { "owned-process-result" } else { "host-report" };
        let reports = attempt.reports.iter().map(move |it| {
            object! { "at": it.at, "outcome": it.outcome, "summary": &it.summary, "exitCode": it.exit_code, "evidenceClass": class }
        });
        // nexus's own note that a blocked worker has stopped is no reconciliation in the original's sense.
        let reconciliations = attempt.reconciliations.iter().filter(|it| it.outcome.is_final()).map(|it| {
            object! {
                "at": it.at,
                "outcome": it.outcome,
                "summary": &it.summary,
                "ownerStopped": true,
                "retrySafe": it.retry_safe,
                "evidenceClass": it.witness,
            }
        });
        let cancellation = attempt.cancellation.as_ref();
        let verification = move |verification| self.verification(record, attempt, verification);
        let pending = attempt.verification.is_none().then_some(object! { "status": "pending", "checks": [(); 0] });
        object! {
            "id": attempt.id,
            "runId": &self.run.id,
            "taskId": &record.id,
            "parentAttemptId": index.checked_sub(1).map(|parent| record.attempts[parent].id),
            "backend": &attempt.backend,
            "execution": attempt.execution,
            "verification": Joined { first: pending, second: attempt.verification.as_ref().map(verification) },
            "verificationRounds": attempt.rounds(),
            "verificationHistory": Each(attempt.history.iter().map(verification)),
            "reconciliations": Each(reconciliations),
            "cancellation": object! {
                "status": cancellation.map_or("none", |it| if it.reconciled { "reconciled" } else { "requested" }),
                "requestedAt": cancellation.map(|it| it.requested_at),
                "reason": cancellation.map(|it| &it.reason),
            },
            "startedAt": attempt.started_at,
            "endedAt": attempt.ended_at,
            "deadline": attempt.deadline,
            "baseline": object! {
                "revision": &attempt.revision,
                "scopeHashes": self.hashes(&attempt.baseline, None),
                "resourceHashes": task.map(|task| &task.resource_hashes),
            },
            "authorizations": task.map(|task| &task.authorizations),
            "observations": Each(reports),
            "blockedRequest": attempt.blocked_request(),
            "resultHashes": attempt.result.as_ref().map(|result| self.hashes(result, None)),
            "process": attempt.process.as_ref().map(|process| self.process(attempt, process)),
            "place": &attempt.place,
            "counted": attempt.refund.is_none(),
            "rejections": &attempt.rejections,
        }
    }

    fn verification<'s>(
        &'s self,
        record: &'s Record,
        attempt: &Attempt,
        it: &'s Verification,
    ) -> impl Serialize + use<'a, 's> {
        let task = self.planned(record, it.edition);
        let read = |blob: &Blob| serde_json::from_str(&(self.export.text)(blob)).ok();
        let values = self.environments.borrow_mut().entry(it.environment.clone()).or_insert_with_key(read).clone();
        let shared: BTreeMap<_, _> =
            it.basis.shared.iter().map(|(path, listing)| (path, self.hashes(listing, None))).collect();
        object! {
            "id": it.id,
            "attemptId": attempt.id,
            "status": it.status,
            "startedAt": it.started_at,
            "endedAt": it.ended_at,
            "environment": object! { "policy": POLICY, "values": values },
            "revision": &it.revision,
            "fingerprint": it.fingerprint,
            "scopeHashes": self.hashes(&it.basis.scope, None),
            "sharedHashes": shared,
            "artifactHashes": self.artifacts(record, it),
            "resourceHashes": task.map(|task| &task.resource_hashes),
            "checks": Each(it.checks.iter().map(move |check| self.check(task, check))),
            "problem": &it.problem,
            "newFiles": self.lines(&it.new_files),
            "isolated": it.isolated,
        }
    }

    fn check<'s>(&'s self, task: Option<&'s Task>, receipt: &'s CheckReceipt) -> impl Serialize + use<'a, 's> {
        let ending = &receipt.ending;
        let planned = task.and_then(|task| task.checks.iter().find(|check| check.id == receipt.id));
        let observed = object! {
            "environment": object! { "policy": POLICY },
            "timedOut": ending.stop == Some(Stop::Timeout),
            "stdout": (self.export.text)(&ending.stdout.text),
            "stderr": (self.export.text)(&ending.stderr.text),
            "outputTruncated": !(ending.stdout.is_complete() && ending.stderr.is_complete()),
        };
        let unplanned = planned.is_none().then_some(object! { "id": &receipt.id });
        Joined {
            first: Joined { first: planned, second: unplanned },
            second: Joined { first: how_it_ended(ending), second: observed },
        }
    }

    fn process<'s>(&'s self, attempt: &'s Attempt, process: &'s Process) -> impl Serialize + use<'a, 's> {
        object! {
            "status": process_status(process),
            "childPid": process.receipt.as_ref().and_then(|receipt| receipt.ending.pid),
            "collectedAt": process.collected_at,
            "receipt": process.receipt.as_ref().map(|receipt| self.receipt(attempt, receipt)),
            "receiptHash": process.receipt.as_ref().map(Digest::of_json),
        }
    }

    fn receipt<'s>(&'s self, attempt: &'s Attempt, receipt: &'s Receipt) -> impl Serialize + use<'a, 's> {
        let stream = |captured: &Captured| {
            object! {
                "text": (self.export.text)(&captured.text),
                "capturedBytes": captured.captured_bytes,
                "observedBytes": captured.observed_bytes,
                "complete": captured.is_complete() && receipt.ending.stop.is_none(),
            }
        };
        let second = object! {
            "attemptId": attempt.id,
            "outcome": receipt.outcome,
            "inputSha256": receipt.input_sha256,
            "provider": &receipt.agent,
            "environment": object! { "policy": POLICY, "inheritedKeys": &receipt.variables },
            "output": object! { "stdout": stream(&receipt.ending.stdout), "stderr": stream(&receipt.ending.stderr) },
            "isolated": attempt.place != crate::ledger::Place::InPlace,
            "dropped": self.lines(&receipt.dropped),
            "droppedIgnored": receipt.dropped_ignored,
        };
        Joined { first: how_it_ended(&receipt.ending), second }
    }
}

fn process_status(process: &Process) -> &'static str {
    if process.receipt.is_some() { "finished" } else { "running" }
}

fn how_it_ended(ending: &Ending) -> impl Serialize {
    object! {
        "startedAt": ending.started_at,
        "endedAt": ending.ended_at,
        "exitCode": ending.exit_code,
        "signal": &ending.signal,
        "error": &ending.error,
        "reason": ending.stop,
        "provedStopped": ending.proved_stopped,
        "launcher": &ending.launcher,
    }
}

pub fn inventory(inventory: &Inventory) -> impl Serialize {
    object! {
        "schemaVersion": 1,
        "project": inventory.project.to_string_lossy(),
        "frameworkVersion": VERSION,
        "runIds": &inventory.runs,
        "lock": &inventory.lock,
        "recoveryLock": &inventory.recovery_lock,
        "hint": mirrored::INVENTORY_HINT,
    }
}

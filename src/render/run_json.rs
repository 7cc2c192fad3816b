//! The JSON of the twelve actions, in the shape that `bmad-plus nexus` prints. The stored form is leaner.
//!
//! Lists and listings are made only while they are written out, so a large run is never in memory twice.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::json::{Each, Joined, object};
use super::mirrored;
use crate::actions::{Inventory, RunExport, RunState};
use crate::ledger::{
    Attempt, Blob, Captured, CheckReceipt, Ending, GateRecord, Kind, Listing, Liveness, Place, Process, Receipt,
};
use crate::ledger::{Reconciliation, Record, Report, Run, Stop, Verification};
use crate::plan::{Digest, RelPath, Task, Variables};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The name that `bmad-plus nexus` gives to the scrubbed environment of workers and checks.
const POLICY: &str = "minimal-local-v1";

pub struct RunJson<'a> {
    export: &'a RunExport<'a>,
    run: &'a Run,
    /// The environments that have been read so far. Most verifications have the same one.
    environments: RefCell<HashMap<Blob, Option<Arc<Variables>>>>,
}

/// A listing as an object from path to digest. It is read only while it is written out.
struct Hashes<'a> {
    export: &'a RunExport<'a>,
    listing: &'a Blob,
    /// If given, the object has exactly these paths, with null for any that the listing lacks.
    only: Option<&'a [RelPath]>,
}

impl Hashes<'_> {
    fn read(&self) -> Listing {
        Listing((self.export.text)(self.listing))
    }
}

impl Serialize for Hashes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(paths) = self.only else {
            let listing = self.read();
            let digests = listing.entries().map(|(path, entry)| {
                let digest = if entry.kind == Kind::Unreadable { None } else { Some(entry.digest) };
                (path, digest)
            });
            return serializer.collect_map(digests);
        };
        // Most tasks name no artifacts, and then the listing need not be read.
        let listing = if paths.is_empty() { Listing::default() } else { self.read() };
        let digests = paths.iter().map(|path| (path, listing.get(path.as_str()).map(|entry| entry.digest)));
        serializer.collect_map(digests)
    }
}

impl<'a> RunJson<'a> {
    pub fn new(export: &'a RunExport) -> Self {
        Self { export, run: export.run, environments: RefCell::default() }
    }

    fn lines(&self, blob: &Blob) -> Vec<String> {
        (self.export.text)(blob).lines().map(str::to_owned).collect()
    }

    /// The run just after a change to it, which no gate has judged.
    pub fn run(&self) -> impl Serialize {
        self.run_with(None)
    }

    fn run_with(&self, gate: Option<&GateRecord>) -> impl Serialize {
        let run = self.run;
        let amendments = run.amendments.iter().zip(&self.export.editions).map(|(amendment, plan)| {
            let removed = Each(amendment.removed.iter().map(|record| self.record(record)));
            object! { "at": amendment.at, "reason": &amendment.reason, "previousPlan": plan, "removedTasks": removed }
        });
        let gate = gate.map(|gate| {
            object! { "at": gate.at, "status": gate.verdict, "failed": run.failed_at_gate() }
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
            "plan": self.export.editions.last(),
            "tasks": Each(run.tasks.iter().map(|record| self.record(record))),
            "amendments": Each(amendments),
            "allowedStrays": &run.allowed_strays,
            "agentUpdates": &run.agent_updates,
            "gate": gate,
        }
    }

    /// The run, and what `inspect` found about it.
    pub fn inspection(&'a self, state: &'a RunState, inventory: &'a Inventory) -> impl Serialize {
        let observations = Each((0..self.run.tasks.len()).map(|task| self.observation(state, task)));
        let second =
            object! { "observations": observations, "lock": &inventory.lock, "recoveryLock": &inventory.recovery_lock };
        Joined { first: self.run_with(self.run.standing_gate(&state.situation)), second }
    }

    fn observation(&self, state: &RunState, task: usize) -> impl Serialize + use<'a> {
        let attempt = self.run.attempt(task);
        let stale = state.situation.stale(task);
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

    /// The task as one edition of the plan had it. Each amendment begins a new edition.
    fn planned(&self, record: &Record, edition: usize) -> Option<&Task> {
        self.export.editions.get(edition)?.task(&record.id)
    }

    fn hashes<'s>(&'s self, listing: &'s Blob, only: Option<&'s [RelPath]>) -> Hashes<'s> {
        Hashes { export: self.export, listing, only }
    }

    fn artifacts<'s>(&'s self, record: &Record, verification: &'s Verification) -> Hashes<'s> {
        let artifacts = match self.planned(record, verification.edition) {
            Some(task) => task.artifacts.as_slice(),
            None => &[],
        };
        self.hashes(&verification.basis.scope, Some(artifacts))
    }

    fn environment(&self, blob: &Blob) -> Option<Arc<Variables>> {
        let read = || serde_json::from_str(&(self.export.text)(blob)).ok();
        let mut environments = self.environments.borrow_mut();
        environments.entry(blob.clone()).or_insert_with(read).clone()
    }

    fn record<'s>(&'s self, record: &'s Record) -> impl Serialize + use<'a, 's> {
        let mut receipt = None;
        if record.accepted_at.is_some()
            && let Some(attempt) = record.attempts.last()
            && let Some(pass) = &attempt.verification
        {
            receipt = Some(object! { "attemptId": attempt.id, "artifactHashes": self.artifacts(record, pass) });
        }
        object! {
            "id": &record.id,
            "integration": record.acceptance,
            "attempts": Each((0..record.attempts.len()).map(|index| self.attempt(record, index))),
            "acceptedAt": record.accepted_at,
            "integrationReceipt": receipt,
            "approvals": &record.approvals,
            "guidance": &record.guidance,
        }
    }

    fn attempt<'s>(&'s self, record: &'s Record, index: usize) -> impl Serialize + use<'a, 's> {
        let attempt = &record.attempts[index];
        let task = self.planned(record, attempt.edition);
        let reports = attempt.reports.iter().map(|report| report_json(attempt, report));
        // nexus's own note that a blocked worker has stopped is no reconciliation to `bmad-plus nexus`.
        let reconciliations = attempt.reconciliations.iter().filter(|entry| entry.outcome.is_final());
        let verification = move |verification| self.verification(record, attempt, verification);
        // Exactly one of these two is there, and gives the fields of `verification`.
        let latest = attempt.verification.as_ref().map(verification);
        let pending = if latest.is_none() { Some(object! { "status": "pending", "checks": [(); 0] }) } else { None };
        object! {
            "id": attempt.id,
            "runId": &self.run.id,
            "taskId": &record.id,
            "parentAttemptId": index.checked_sub(1).map(|parent| record.attempts[parent].id),
            "backend": &attempt.backend,
            "execution": attempt.execution,
            "verification": Joined { first: pending, second: latest },
            "verificationRounds": attempt.rounds(),
            "verificationHistory": Each(attempt.history.iter().map(verification)),
            "reconciliations": Each(reconciliations.map(reconciliation_json)),
            "cancellation": cancellation_json(attempt),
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
            "worker": attempt.worker,
            "counted": attempt.refund.is_none(),
            "rejections": &attempt.rejections,
        }
    }

    fn verification<'s>(
        &'s self,
        record: &'s Record,
        attempt: &Attempt,
        verification: &'s Verification,
    ) -> impl Serialize + use<'a, 's> {
        let task = self.planned(record, verification.edition);
        let mut shared = BTreeMap::new();
        for (path, listing) in &verification.basis.shared {
            shared.insert(path, self.hashes(listing, None));
        }
        object! {
            "id": verification.id,
            "attemptId": attempt.id,
            "status": verification.status,
            "startedAt": verification.started_at,
            "endedAt": verification.ended_at,
            "environment": object! { "policy": POLICY, "values": self.environment(&verification.environment) },
            "revision": &verification.revision,
            "fingerprint": verification.fingerprint,
            "scopeHashes": self.hashes(&verification.basis.scope, None),
            "sharedHashes": shared,
            "artifactHashes": self.artifacts(record, verification),
            "resourceHashes": task.map(|task| &task.resource_hashes),
            "checks": Each(verification.checks.iter().map(move |check| self.check(task, check))),
            "problem": &verification.problem,
            "newFiles": self.lines(&verification.new_files),
            "isolated": verification.isolated,
        "setAside": self.lines(&verification.set_aside),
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
        // The plan's fields include the id. A check that the plan lacks must still have one.
        let unplanned = if planned.is_none() { Some(object! { "id": &receipt.id }) } else { None };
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
            "resumed": receipt.resumed,
            "environment": object! { "policy": POLICY, "inheritedKeys": &receipt.variables },
            "output": object! { "stdout": stream(&receipt.ending.stdout), "stderr": stream(&receipt.ending.stderr) },
            "isolated": attempt.place != Place::InPlace,
            "dropped": self.lines(&receipt.dropped),
            "droppedIgnored": receipt.dropped_ignored,
        };
        Joined { first: how_it_ended(&receipt.ending), second }
    }
}

fn report_json(attempt: &Attempt, report: &Report) -> impl Serialize {
    let class = if attempt.process.is_some() { "owned-process-result" } else { "host-report" };
    object! {
        "at": report.at,
        "outcome": report.outcome,
        "summary": &report.summary,
        "exitCode": report.exit_code,
        "evidenceClass": class,
    }
}

fn reconciliation_json(reconciliation: &Reconciliation) -> impl Serialize {
    object! {
        "at": reconciliation.at,
        "outcome": reconciliation.outcome,
        "summary": &reconciliation.summary,
        "ownerStopped": true,
        "retrySafe": reconciliation.retry_safe,
        "evidenceClass": reconciliation.witness,
    }
}

fn cancellation_json(attempt: &Attempt) -> impl Serialize {
    let cancellation = attempt.cancellation.as_ref();
    let status = match cancellation {
        None => "none",
        Some(cancellation) if cancellation.reconciled => "reconciled",
        Some(_) => "requested",
    };
    object! {
        "status": status,
        "requestedAt": cancellation.map(|cancellation| cancellation.requested_at),
        "reason": cancellation.map(|cancellation| &cancellation.reason),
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

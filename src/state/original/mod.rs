//! Reading the runs that the original wrote (`schemaVersion` 1).

mod shape;

use std::sync::Arc;

use super::NewBlobs;
use crate::ledger::{
    Acceptance, AgentReport, Attempt, Basis, Blob, Cancellation, Captured, CheckReceipt, Ending, Entry,
};
use crate::ledger::{Kind, Listing, Outcome, Owner, Place, Process, Receipt, Reconciliation, Record, Run, Stop};
use crate::ledger::{Tick, Verification, Witness};
use crate::plan::json::compact;
use crate::plan::{Digest, Task};
use crate::sys;

/// The original hashes the run as compact JSON, and stores it indented.
pub(super) fn checksum(text: &str) -> Digest {
    let mut quoted = false;
    let mut escaped = false;
    let significant = text.bytes().filter(|&byte| {
        quoted ^= byte == b'"' && !escaped;
        escaped = quoted && !escaped && byte == b'\\';
        quoted || !byte.is_ascii_whitespace()
    });
    Digest::of(significant.collect::<Vec<_>>())
}

pub(super) fn convert(text: &str) -> serde_json::Result<(Run, NewBlobs)> {
    let mut old: shape::Run = serde_json::from_str(text)?;
    for worker in old.plan.tasks.iter_mut().filter_map(|task| task.execution.as_mut()) {
        // The original does not say whether the plan set the limit, so only another value counts as set.
        worker.stop_at_output_limit = worker.output_limit_bytes != 262_144;
    }
    let mut run = Run::new(old.plan, old.created_at);
    run.id = old.id;
    run.updated_at = old.updated_at;
    run.sequence = old.sequence;
    run.plan_hash = old.plan_hash;
    run.created = Tick::of_old_time(old.created_at);
    run.clock = Tick::of_old_time(old.updated_at);
    let mut records: Vec<_> = old.tasks.into_iter().map(Some).collect();
    if records.len() != run.tasks.len() {
        return Err(serde::de::Error::custom("its records do not match its plan"));
    }
    let plan = run.plan.clone();
    let mut blobs = NewBlobs::default();
    // Dependencies first, since a fingerprint takes in theirs.
    for &task in plan.graph().order() {
        let Some(old) = records[task].take() else { continue };
        let mut converter = Converter { task: &plan.tasks[task], upstream: run.upstream(task), blobs: &mut blobs };
        run.tasks[task] = Arc::new(converter.record(old));
    }
    Ok((run, blobs))
}

struct Converter<'a> {
    task: &'a Task,
    upstream: Digest,
    blobs: &'a mut NewBlobs,
}

impl Converter<'_> {
    fn record(&mut self, old: shape::Record) -> Record {
        let mut attempts: Vec<_> = old.attempts.into_iter().map(|attempt| self.attempt(attempt)).collect();
        if old.integration == Acceptance::Accepted
            && let Some(last) = attempts.last_mut()
        {
            last.first_accepted_at = Some(old.accepted_at.unwrap_or(last.started_at));
        }
        Record { acceptance: old.integration, accepted_at: old.accepted_at, attempts, ..Record::new(old.id) }
    }

    fn attempt(&mut self, old: shape::Attempt) -> Attempt {
        let hostname = old.backend.hostname.clone().unwrap_or_default();
        let pid = old.backend.owner_pid.unwrap_or(0);
        let reconciliations = old.reconciliations.into_iter().map(|old| Reconciliation {
            at: old.at,
            outcome: old.outcome,
            summary: old.summary,
            retry_safe: old.retry_safe.unwrap_or(false),
            witness: Witness::Operator,
        });
        let mut cancellation = None;
        if old.cancellation.status != "none" {
            let requested_at = old.cancellation.requested_at.unwrap_or(old.started_at);
            cancellation = Some(Cancellation {
                requested_at,
                tick: Tick::of_old_time(requested_at),
                reason: old.cancellation.reason.unwrap_or_default(),
                reconciled: old.cancellation.status != "requested",
            });
        }
        Attempt {
            worker: 0,
            may_go_again: false,
            id: old.id,
            backend: old.backend,
            execution: old.execution,
            started_at: old.started_at,
            ended_at: old.ended_at,
            deadline: old.deadline,
            edition: 0,
            revision: old.baseline.revision,
            baseline: self.listing(old.baseline.scope_hashes),
            result: old.result_hashes.map(|hashes| self.listing(hashes)),
            place: Place::InPlace,
            work: None,
            watch: None,
            process: old.process.map(|process| Process {
                owner: Owner { hostname, pid, boot: None, original: true },
                receipt: process.receipt.map(|receipt| Box::new(self.receipt(receipt, process.child_pid))),
                collected_at: process.collected_at,
            }),
            reports: old.observations,
            cancellation,
            reconciliations: reconciliations.collect(),
            verification: self.verification(old.verification),
            history: old.verification_history.into_iter().filter_map(|old| self.verification(old)).collect(),

            rejections: Vec::new(),
            first_accepted_at: None,
            refund: None,
            waiver: None,
            opened: Tick::default(),
            landed: None,
            conflict: None,
            collisions: Vec::new(),
            unmerged: Blob::default(),
            also_used: Vec::new(),
        }
    }

    fn listing(&mut self, hashes: shape::Hashes) -> Blob {
        let entry = |(path, digest): (String, Option<Digest>)| {
            Some((sys::escape_os(path), Entry { kind: Kind::File, digest: digest? }))
        };
        self.blobs.text(Listing::of(hashes.into_iter().filter_map(entry).collect()).0)
    }

    fn verification(&mut self, old: shape::Verification) -> Option<Verification> {
        let shape::Progress::Begun(status) = old.status else { return None };
        let scope = self.listing(old.scope_hashes);
        let basis = Basis {
            contract: self.task.contract(),
            scope,
            upstream: self.upstream,
            original: true,
            ..Basis::default()
        };
        Some(Verification {
            id: old.id,
            status,
            started_at: old.started_at,
            ended_at: old.ended_at,
            tick: Tick::of_old_time(old.ended_at.unwrap_or(old.started_at)),
            owner: Owner { hostname: old.owner.hostname, pid: old.owner.pid, boot: None, original: true },
            edition: 0,
            revision: old.revision,
            environment: self.blobs.text(compact(&old.environment.values)),
            fingerprint: basis.fingerprint(),
            basis,
            checks: old.checks.into_iter().map(|check| self.check(check)).collect(),
            problem: old.problem,
            cause: None,
            new_files: Blob::default(),
            set_aside: Blob::default(),
            left_out: Blob::default(),
            needed: Vec::new(),
            isolated: false,
            // The original counts every verification against maxAttempts.
            counted: true,
            disturbed: false,
            overlapped: false,
            remark: None,
            judgement: None,
        })
    }

    fn check(&mut self, old: shape::Check) -> CheckReceipt {
        // The original says that output was cut, but not how much or where.
        let stream = |text: String| {
            let captured_bytes = text.len() as u64;
            shape::Stream { text, captured_bytes, observed_bytes: captured_bytes + u64::from(old.output_truncated) }
        };
        let stop = if old.timed_out { Some(Stop::Timeout) } else { None };
        let output = shape::Output { stdout: stream(old.stdout), stderr: stream(old.stderr) };
        CheckReceipt { id: old.id, ending: self.ending(old.exit, stop, output) }
    }

    fn receipt(&mut self, old: shape::Receipt, pid: Option<u32>) -> Receipt {
        let stop = if old.outcome == Outcome::Ambiguous {
            Some(stop_for(old.reason.as_deref().unwrap_or_default()))
        } else {
            None
        };
        let completed = old.outcome == Outcome::Completed;
        Receipt {
            question: None,
            folder: String::new(),
            resumed: false,
            outcome: old.outcome,
            ending: Ending { pid, ..self.ending(old.exit, stop, old.output) },
            input_sha256: old.input_sha256,
            variables: old.environment.inherited_keys,
            result: self.listing(old.result_hashes.unwrap_or_default()),
            agent: old.provider.map(|provider| AgentReport {
                thread_id: provider.thread_id,
                completed,
                ..Default::default()
            }),
            dropped: Blob::default(),
            dropped_ignored: 0,
            original: true,
        }
    }

    fn ending(&mut self, exit: shape::Exit, stop: Option<Stop>, output: shape::Output) -> Ending {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|stream| Captured {
            text: self.blobs.text(stream.text),
            captured_bytes: stream.captured_bytes,
            observed_bytes: stream.observed_bytes,
        });
        let shape::Exit { started_at, ended_at, exit_code, signal, error } = exit;
        let error = error.map(shape::Remark::text);
        Ending { started_at, ended_at, exit_code, signal, error, stop, stdout, stderr, ..Ending::default() }
    }
}

/// The original says in a sentence why it stopped a worker.
fn stop_for(reason: &str) -> Stop {
    if reason.contains("cancel") {
        Stop::Cancelled
    } else if reason.contains("deadline") {
        Stop::Timeout
    } else if reason.contains("output") {
        Stop::OutputLimit
    } else {
        Stop::Lost
    }
}

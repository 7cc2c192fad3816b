//! Replacing a run's plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::refusal::ensure;
use super::{Amendment, Blob, Phase, Record, Refusal, Run, Time, named};
use crate::plan::{Check, Digest, Execution, Plan, Setup, Task, TaskId};

/// One difference between two plans.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum Change {
    Setting {
        field: &'static str,
    },
    /// The executable of the plan's setup has other bytes.
    Repinned {
        program: String,
    },
    Added {
        task: TaskId,
    },
    Removed {
        task: TaskId,
    },
    /// `repinned` names the resources and executables whose bytes differ.
    Changed {
        task: TaskId,
        fields: Vec<&'static str>,
        repinned: Vec<String>,
    },
}

pub fn changes(old: &Plan, new: &Plan) -> Vec<Change> {
    let settings = [
        ("maxParallel", old.max_parallel != new.max_parallel),
        ("config", old.config != new.config),
        ("budget", old.budget != new.budget),
        ("uat.mode", old.uat != new.uat),
        ("setup", unpinned_setup(old) != unpinned_setup(new)),
    ];
    let mut changes: Vec<_> = differing(settings).into_iter().map(|field| Change::Setting { field }).collect();
    if let (Some(old), Some(new)) = (&old.setup, &new.setup)
        && old.program.command_hash != new.program.command_hash
    {
        changes.push(Change::Repinned { program: new.program.command.clone() });
    }
    for task in &new.tasks {
        match old.task(&task.id) {
            None => changes.push(Change::Added { task: task.id.clone() }),
            Some(before) if before != task => changes.push(changed(before, task)),
            Some(_) => {}
        }
    }
    for task in &old.tasks {
        if new.task(&task.id).is_none() {
            changes.push(Change::Removed { task: task.id.clone() });
        }
    }
    changes
}

fn unpinned_setup(plan: &Plan) -> Option<Setup> {
    let mut setup = plan.setup.clone()?;
    setup.program.command_hash = Digest::default();
    Some(setup)
}

/// The names of the fields that are marked as different.
fn differing<const N: usize>(fields: [(&'static str, bool); N]) -> Vec<&'static str> {
    fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect()
}

fn changed(old: &Task, new: &Task) -> Change {
    let before: BTreeMap<_, _> = old.template().into_iter().chain([old]).flat_map(pins).collect();
    let mut repinned = BTreeSet::new();
    for (name, pin) in new.template().into_iter().chain([new]).flat_map(pins) {
        if before.get(name).is_some_and(|earlier| *earlier != pin) {
            repinned.insert(name.to_owned());
        }
    }
    Change::Changed { task: new.id.clone(), fields: changed_fields(old, new), repinned: repinned.into_iter().collect() }
}

/// The fields that were written differently. A new pin of the same file does not count as that.
fn changed_fields(old: &Task, new: &Task) -> Vec<&'static str> {
    let same_generation = match (&old.generates, &new.generates) {
        (Some(old), Some(new)) => old.from == new.from && changed_fields(&old.template, &new.template).is_empty(),
        (old, new) => old == new,
    };
    let unpinned = |task: &Task| -> Vec<Check> {
        task.checks.iter().map(|check| Check { command_hash: Digest::default(), ..check.clone() }).collect()
    };
    differing([
        ("objective", old.objective != new.objective),
        ("context", old.context != new.context),
        ("verdict", old.verdict != new.verdict),
        ("acceptance", old.acceptance != new.acceptance),
        ("dependsOn", old.depends_on != new.depends_on),
        ("scope", old.scope != new.scope || old.scopeless != new.scopeless),
        ("lock", old.lock != new.lock),
        ("tests", old.tests != new.tests),
        ("allow", old.allow != new.allow),
        ("shared", old.shared != new.shared || old.merged != new.merged),
        ("artifacts", old.artifacts != new.artifacts),
        ("resources", old.resources != new.resources),
        ("checks", unpinned(old) != unpinned(new)),
        ("maxAttempts", old.max_attempts != new.max_attempts),
        ("deadlineMs", old.deadline_ms != new.deadline_ms),
        ("idempotent", old.idempotent != new.idempotent),
        ("authorizations", old.authorizations != new.authorizations),
        ("execution", worker(old) != worker(new)),
        ("fallback", fallback(old) != fallback(new)),
        ("review", unpinned_execution(old.review.as_deref()) != unpinned_execution(new.review.as_deref())),
        ("writable", old.writable_outside != new.writable_outside),
        ("isolate", old.isolate != new.isolate),
        ("checkpoint", old.checkpoint != new.checkpoint),
        ("generates", !same_generation),
    ])
}

fn pins(task: &Task) -> impl Iterator<Item = (&str, Digest)> {
    let resources = task.resource_hashes.iter().map(|(path, pin)| (path.as_str(), *pin));
    let checks = task.checks.iter().map(|check| (check.command.as_str(), check.command_hash));
    resources.chain(checks).chain(task.executions().map(|worker| (worker.command.as_str(), worker.command_hash)))
}

/// The worker without its pin, which matters only at launch.
fn worker(task: &Task) -> Option<Execution> {
    unpinned_execution(task.execution.as_ref())
}

fn fallback(task: &Task) -> Vec<Execution> {
    task.fallback.iter().filter_map(|worker| unpinned_execution(Some(worker))).collect()
}

fn unpinned_execution(execution: Option<&Execution>) -> Option<Execution> {
    execution.cloned().map(|execution| Execution { command_hash: Digest::default(), ..execution })
}

impl Run {
    /// The tasks whose verification was of another contract, or rests on one that was.
    pub fn outdated_by_plan(&self) -> Vec<TaskId> {
        let mut outdated = vec![false; self.tasks.len()];
        for &task in self.plan.graph().order() {
            let upstream = self.plan.graph().dependencies(task).iter().any(|&dependency| outdated[dependency]);
            outdated[task] = self.verification(task).is_some() && (upstream || self.amended_since_verified(task));
        }
        self.tasks.iter().zip(outdated).filter(|(_, outdated)| *outdated).map(|(record, _)| record.id.clone()).collect()
    }

    /// `previous_plan` is the present plan's JSON.
    pub fn amend(&mut self, plan: Plan, reason: String, previous_plan: Blob, now: Time) -> Result<(), Refusal> {
        ensure(plan.id == self.id, Refusal::OtherPlan)?;
        for (index, old) in self.plan.tasks.iter().enumerate() {
            if self.phase(index).is_some_and(Phase::is_active) {
                let same = |new: &Task| {
                    let same_paths = new.scope == old.scope && new.shared == old.shared;
                    same_paths && new.scopeless == old.scopeless && worker(new) == worker(old)
                };
                ensure(plan.task(&old.id).is_some_and(same), Refusal::AmendsActive(old.id.clone()))?;
            }
        }
        let removed = self.tasks.iter().filter(|record| plan.task(&record.id).is_none()).cloned().collect();
        self.tasks = (plan.tasks.iter())
            .map(|task| match self.plan.graph().index_of(&task.id) {
                Some(old) => self.tasks[old].clone(),
                None => Arc::new(Record::new(task.id.clone())),
            })
            .collect();
        self.amendments.push(Amendment { at: now, reason, previous_plan, removed });
        self.plan_hash = Digest::of_json(&plan);
        self.plan = Arc::new(plan);
        self.reopen_checkpoints();
        Ok(())
    }

    /// Takes up the plan that `generator`'s list has [grown](Plan::grown), as an edition of its own.
    pub fn grow(&mut self, generator: &TaskId, plan: Plan, previous_plan: Blob, now: Time) -> Result<(), Refusal> {
        let added: Vec<_> = plan.tasks.iter().map(|task| &task.id).filter(|id| self.plan.task(id).is_none()).collect();
        let reason = format!("Task {generator} generated {}.", named(&added));
        self.amend(plan, reason, previous_plan, now)
    }
}

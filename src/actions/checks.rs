//! The check engine: how a task's checks are run, for `verify`, `check` and `gate` alike.
//!
//! A task's list of checks is one unit. A later check may rely on what an earlier one built,
//! so the list is always run whole and in order, and is shared or sharded only as a whole.

use std::collections::HashMap;

use rayon::prelude::*;
use uuid::Uuid;

use super::project::Project;
use super::site::Site;
use crate::error::{Error, Result};
use crate::ledger::{CheckReceipt, Refusal, Stale};
use crate::plan::{Invocation, Plan, RunId, Task};
use crate::runner::{Job, Lease};
use crate::workspace::Scanner;

/// A task's checks, with their programs found and compared with their pins.
pub(super) struct CheckList {
    jobs: Vec<Job>,
}

impl CheckList {
    /// They are set up to run in the project, which is also where their programs are pinned.
    pub fn new(project: &Project, plan: &Plan, scanner: &Scanner, task: &Task) -> Result<Self, Refusal> {
        project.runner.mask_secrets_of(plan);
        let mut jobs = Vec::new();
        for check in &task.checks {
            match scanner.program(check.invocation()) {
                Ok((program, digest)) if digest == check.command_hash => {
                    jobs.push(Job::check(check, program, project.workspace.root()));
                }
                _ => return Err(Refusal::Stale(Stale::Resources(vec![check.command.clone()]))),
            }
        }
        Ok(Self { jobs })
    }

    pub fn redirected(&self, site: &Site) -> Result<Self> {
        Ok(Self { jobs: self.jobs.iter().map(|job| site.redirect(job.clone())).collect::<Result<_>>()? })
    }

    /// A worker that calls nexus from its own tree means the files there. It is confined already.
    fn move_to_callers_tree(&mut self, project: &Project) {
        let Some(tree) = &project.tree else { return };
        for path in self.jobs.iter_mut().flat_map(|job| [&mut job.cwd, &mut job.program]) {
            if let Ok(inside) = path.strip_prefix(project.workspace.root()) {
                *path = tree.directory.join(inside);
            }
        }
    }

    /// Runs them in order, up to the first that fails.
    pub fn run(&self, task: &Task, site: &mut Site, lease: Option<&Lease>) -> Vec<CheckReceipt> {
        let mut receipts = Vec::new();
        for (check, job) in task.checks.iter().zip(&self.jobs) {
            let ending = site.run(Job { lease: lease.cloned(), ..job.clone() }).ending;
            let passed = ending.succeeded();
            receipts.push(CheckReceipt { id: check.id.clone(), ending });
            if !passed {
                break;
            }
        }
        receipts
    }

    /// Runs them on the project's own files, outside any attempt.
    pub fn run_in_project(
        mut self,
        project: &Project,
        run: &RunId,
        task: &Task,
        follow_caller: bool,
    ) -> Result<Vec<CheckReceipt>> {
        if follow_caller {
            self.move_to_callers_tree(project);
        }
        // A guard on another machine has only a lease to tell it whether we live.
        let mut held = None;
        if project.runner.is_remote() {
            let lease = Lease::new(project.store.folder(), run, &task.id, Uuid::new_v4());
            held = Some(lease.hold()?.ok_or(Refusal::Alive)?);
        }
        let lease = held.as_ref().map(|held| &held.lease);
        let mut site = Site::Project(project.runner.guard()?);
        let mut receipts = if follow_caller && project.tree.is_some() {
            self.run(task, &mut site, lease)
        } else {
            site.run_without_claimed_trees(project, task, |site| Ok(self.redirected(site)?.run(task, site, lease)))?
        };
        // The output of thousands of passing checks is of no use to anyone, and would fill memory.
        for receipt in receipts.iter_mut().filter(|receipt| receipt.ending.succeeded()) {
            receipt.ending.stdout = Default::default();
            receipt.ending.stderr = Default::default();
        }
        Ok(receipts)
    }
}

/// Groups the tasks whose lists of checks are identical, so that each list is run once. The order is kept.
pub(super) fn group_by_checks<'p>(tasks: impl IntoIterator<Item = &'p Task>) -> Vec<Vec<&'p Task>> {
    let mut positions: HashMap<Vec<(Invocation, u32)>, usize> = HashMap::new();
    let mut groups: Vec<Vec<&Task>> = Vec::new();
    for task in tasks {
        let list = task.checks.iter().map(|check| (check.invocation(), check.timeout_ms)).collect();
        let position = *positions.entry(list).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(task);
    }
    groups
}

/// Does `work` for each item, at most `jobs` at a time, and gives the results in the items' order.
pub(super) fn run_jobs<T: Sync, R: Send>(items: &[T], jobs: usize, work: impl Fn(&T) -> R + Sync) -> Result<Vec<R>> {
    if jobs.min(items.len()) <= 1 {
        return Ok(items.iter().map(work).collect());
    }
    // These threads only wait for programs, so their number has nothing to do with the number of cores.
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(jobs.min(items.len())).build().map_err(Error::unavailable)?;
    Ok(pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()))
}

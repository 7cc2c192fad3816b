//! The check engine: how a task's checks are run, for `verify`, `check` and `gate` alike.
//!
//! A task's list of checks is one unit. A later check may rely on what an earlier one built,
//! so the list is always run whole and in order, and is shared or sharded only as a whole.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rayon::prelude::*;
use uuid::Uuid;

use super::check_locks::{Clash, Running, take_named};
use super::project::Project;
use super::site::Site;
use crate::error::{Error, Result};
use crate::ledger::{CheckReceipt, Refusal, Stale};
use crate::plan::{Check, CheckId, LockName, Plan, RelPath, RunId, SETUP_ID, Task};
use crate::runner::{Job, Lease};
use crate::workspace::Scanner;

/// A task's checks, with their programs found and compared with their pins.
#[derive(Clone)]
pub(super) struct CheckList<'a> {
    project: &'a Project,
    checks: Vec<ReadyCheck>,
    /// The task's own lock.
    lock: Option<LockName>,
    /// No other checks may run beside these.
    alone: bool,
    clash: Option<Clash>,
    /// The later checks run even after one has failed.
    keep_going: bool,
}

#[derive(Clone)]
struct ReadyCheck {
    id: CheckId,
    job: Job,
    /// The files that a tree lacks until this check runs.
    hidden_files: Vec<RelPath>,
    lock: Option<LockName>,
}

/// One run of a list of checks.
pub(super) struct CheckRun {
    /// In order, up to the first that failed.
    pub receipts: Vec<CheckReceipt>,
    /// Other checks ran at the same time.
    pub overlapped: bool,
    /// Nothing was run, because the result was known.
    pub is_reused: bool,
}

impl<'a> CheckList<'a> {
    /// They are set up to run in the project, which is also where their programs are pinned.
    pub fn new(project: &'a Project, plan: &Plan, scanner: &Scanner, task: &Task) -> Result<Self, Refusal> {
        let list = Self::of(project, plan, scanner, &task.checks)?;
        // A worker that runs its own checks holds the task's lock already.
        let is_own_worker = std::env::var_os("NEXUS_TASK").is_some_and(|worker| worker == task.id.as_str());
        let lock = if is_own_worker { None } else { task.lock.clone() };
        let mut list = Self { lock, clash: Some(Clash::of(project, &plan.id, task.checks_digest())), ..list };
        for check in list.checks.iter_mut().filter(|check| check.lock == task.lock) {
            check.lock = None;
        }
        Ok(list)
    }

    /// The plan's setup, as a list of one. Only one at a time may run in the project itself.
    pub fn for_setup(project: &'a Project, plan: &Plan, site: &Site) -> Result<Self, Refusal> {
        let program = plan.setup.as_ref().map_or(&[][..], |setup| std::slice::from_ref(&setup.program));
        let lock = if site.is_tree() { None } else { SETUP_ID.parse().ok() };
        Ok(Self { lock, ..Self::of(project, plan, &project.workspace.scanner(), program)? })
    }

    fn of(project: &'a Project, plan: &Plan, scanner: &Scanner, planned: &[Check]) -> Result<Self, Refusal> {
        project.mask_secrets_of(plan);
        let mut checks = Vec::new();
        for check in planned {
            match scanner.program(check.invocation()) {
                Ok((program, digest)) if digest == check.command_hash => {
                    let job = Job::check(check, program, project.workspace.root());
                    let hidden_files = hidden_files(check).to_vec();
                    checks.push(ReadyCheck { id: check.id.clone(), job, hidden_files, lock: check.lock.clone() });
                }
                _ => return Err(Refusal::Stale(Stale::Resources(vec![check.command.clone()]))),
            }
        }
        Ok(Self { project, checks, lock: None, alone: false, keep_going: false, clash: None })
    }

    pub fn alone_if(self, alone: bool) -> Self {
        Self { alone, ..self }
    }

    pub fn keeping_going_if(self, keep_going: bool) -> Self {
        Self { keep_going, ..self }
    }

    /// From now on, these checks run alone wherever the run has them.
    pub fn note_clash(&self) {
        if let Some(clash) = &self.clash {
            clash.note();
        }
    }

    pub fn redirected(&self, site: &Site) -> Result<Self> {
        let mut list = self.clone();
        for check in &mut list.checks {
            check.job = site.redirect(check.job.clone())?;
        }
        Ok(list)
    }

    /// A worker that calls nexus from its own tree means the files there. It is confined already.
    fn move_to_callers_tree(&mut self) {
        let project = self.project;
        let Some(tree) = &project.tree else { return };
        for path in self.checks.iter_mut().flat_map(|check| [&mut check.job.cwd, &mut check.job.program]) {
            if let Ok(inside) = path.strip_prefix(project.workspace.root()) {
                *path = tree.directory.join(inside);
            }
        }
    }

    /// Runs them in order, up to the first that fails.
    pub fn run(&self, site: &mut Site, lease: Option<&Lease>) -> CheckRun {
        // Every lock is taken first, and in order of name, so that no two lists can wait for each other.
        let project = self.project;
        let names: BTreeSet<_> = self.lock.iter().chain(self.checks.iter().flat_map(|check| &check.lock)).collect();
        let mut locks: BTreeMap<_, _> =
            names.into_iter().map(|name| (name, take_named(project, name, lease))).collect();
        let running = Running::begin(project, self.alone || self.clash.as_ref().is_some_and(Clash::is_known), lease);

        let mut receipts = Vec::new();
        for (position, check) in self.checks.iter().enumerate() {
            let job = Job { lease: lease.cloned(), ..check.job.clone() };
            let ending = if job.is_hidden { site.run_hidden(job, &check.hidden_files) } else { site.run(job).ending };
            let goes_on = ending.succeeded() || (self.keep_going && !ending.was_stopped_by_nexus());
            receipts.push(CheckReceipt { id: check.id.clone(), ending });
            if !goes_on {
                break;
            }
            let later = self.checks[position + 1..].iter().flat_map(|check| &check.lock);
            locks.retain(|&name, _| self.lock.iter().chain(later.clone()).any(|needed| needed == name));
        }
        CheckRun { receipts, overlapped: running.is_some_and(|running| running.had_company()), is_reused: false }
    }

    /// Runs them on the project's own files, outside any attempt.
    pub fn run_in_project(mut self, run: &RunId, task: &Task, follow_caller: bool) -> Result<Vec<CheckReceipt>> {
        let project = self.project;
        if follow_caller {
            self.move_to_callers_tree();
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
            self.run(&mut site, lease).receipts
        } else {
            site.run_without_claimed_trees(project, task, |site| Ok(self.redirected(site)?.run(site, lease).receipts))?
        };
        // The output of thousands of passing checks is of no use to anyone, and would fill memory.
        for receipt in receipts.iter_mut().filter(|receipt| receipt.ending.succeeded()) {
            receipt.ending.stdout = Default::default();
            receipt.ending.stderr = Default::default();
            receipt.ending.hidden = None;
        }
        Ok(receipts)
    }
}

fn hidden_files(check: &Check) -> &[RelPath] {
    if check.hidden { &check.resources } else { &[] }
}

/// Groups the tasks whose lists of checks are identical, so that each list is run once. The order is kept.
pub(super) fn group_by_checks<'p>(tasks: impl IntoIterator<Item = &'p Task>) -> Vec<Vec<&'p Task>> {
    let mut positions: HashMap<Vec<_>, usize> = HashMap::new();
    let mut groups: Vec<Vec<&Task>> = Vec::new();
    for task in tasks {
        let list = task
            .checks
            .iter()
            .map(|check| (check.invocation(), check.timeout_ms, check.hidden, hidden_files(check)))
            .collect();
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

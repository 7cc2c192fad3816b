//! The runner: it starts guards, keeps the idle ones for the next job, and hangs up on them.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::confine::{self, Sandbox};
use super::guard::Order;
use super::handle::{Guard, GuardHandle, OrderPipe};
use super::signals::Interruption;
use super::{Fingerprint, Mask};
use super::{Job, agents};
use crate::error::{Doing, Error, Result};
use crate::ledger::Blob;
use crate::plan::Plan;
use crate::sys::{Confinement, TreeAccess};

pub struct Runner {
    /// This program, to be started again as a guard.
    pub(super) nexus: PathBuf,
    /// The `--via` command, if any.
    pub(super) launcher: Vec<String>,
    idle: Mutex<Vec<Guard>>,
    /// The pipe to every guard that lives, busy or idle.
    pipes: Arc<Mutex<Vec<Weak<OrderPipe>>>>,
    interruption: Interruption,
    /// The variables whose secrets are masked in the output of every job.
    masked: Mutex<BTreeSet<String>>,
    /// The same for secrets that workers have written into files.
    fingerprints: Mutex<Vec<Fingerprint>>,
    /// Set if every job is confined. It is how those outside a private tree see the project.
    in_project: Option<TreeAccess>,
}

impl Runner {
    pub fn new(nexus: PathBuf, launcher: Vec<String>) -> Self {
        Self {
            nexus,
            launcher,
            idle: Mutex::default(),
            pipes: Arc::default(),
            interruption: Interruption::new(),
            masked: Mutex::default(),
            fingerprints: Mutex::default(),
            in_project: None,
        }
    }

    /// From now on, jobs in the project are confined too, and `writable` takes the place of every task's own.
    /// This is for a caller that is in a sandbox while nexus is not, and that may have written the plan.
    pub fn confine_every_job(&mut self, project: &Path, writable: &[PathBuf]) {
        // The user's own tools run what these hold, so a job that may write the project still may not write them.
        let run_by_the_user = agents::setting_names().chain([".git"]);
        self.in_project = Some(TreeAccess {
            tree: project.to_owned(),
            project: project.to_owned(),
            visible: run_by_the_user.map(|name| project.join(name)).collect(),
            writable: writable.to_vec(),
            ..TreeAccess::default()
        });
    }

    /// What confines the jobs that run in the project itself.
    pub fn confinement_in_project(&self) -> Confinement {
        if self.in_project.is_some() { self.confinement() } else { Confinement::None }
    }

    /// Whether jobs go through a launcher, and so may run on another machine.
    pub fn is_remote(&self) -> bool {
        !self.launcher.is_empty()
    }

    /// From now on, a secret that the plan passes to any program is masked in the output of every program.
    /// A check may well print a file into which a worker wrote its key. Call this before running a plan's jobs.
    /// It also gives their mask, for text that no program has printed, such as a diff.
    pub fn mask_secrets_of(&self, plan: &Plan, written: Vec<Fingerprint>) -> Mask {
        let mut mask = Mask::default();
        let mut fingerprints = self.fingerprints.lock().unwrap();
        for fingerprint in written {
            if !fingerprints.contains(&fingerprint) {
                fingerprints.push(fingerprint);
            }
        }
        mask.hide_by_fingerprints(&fingerprints);
        let mut masked = self.masked.lock().unwrap();
        masked.extend(plan.passed_variables().iter().cloned());
        masked.extend(agents::variables_from_user_settings(plan, &mut mask));
        mask.hide_variables(masked.iter());
        mask
    }

    pub(super) fn fingerprints(&self) -> Vec<Fingerprint> {
        self.fingerprints.lock().unwrap().clone()
    }

    pub(super) fn masked_variables(&self) -> Vec<String> {
        self.masked.lock().unwrap().iter().cloned().collect()
    }

    /// From now on, Ctrl-C and its kin stop our programs rather than us, so that this can be recorded.
    /// A second signal ends us at once, and the guards finish alone.
    pub fn catch_signals(&self) {
        let pipes = self.pipes.clone();
        self.interruption.listen(move || close_all(&pipes));
    }

    /// Stops the programs that are running on this machine now.
    pub fn hang_up(&self) {
        self.idle.lock().unwrap().clear();
        close_all(&self.pipes);
    }

    /// The signal that was caught, if one was.
    pub fn interrupted(&self) -> Option<u8> {
        self.interruption.signal()
    }

    /// Somewhere to run jobs on the project's own files.
    pub fn guard(&self) -> Result<GuardHandle<'_>> {
        if self.is_remote() {
            // The launcher starts a guard for each job.
            return Ok(GuardHandle::new(self, None));
        }
        if let Some(access) = &self.in_project {
            return self.stand_in_guard(access);
        }
        let idle = self.idle.lock().unwrap().pop();
        let guard = match idle {
            Some(guard) => guard,
            None => self.start_guard()?,
        };
        Ok(GuardHandle::new(self, Some(guard)))
    }

    /// Somewhere to run jobs on a copy of the project, which are confined only if those in the project are.
    pub fn stand_in_guard(&self, access: &TreeAccess) -> Result<GuardHandle<'_>> {
        if self.in_project.is_none() {
            return self.guard();
        }
        Ok(GuardHandle::new(self, Some(self.start_confined_guard(self.sandbox(access), None)?)))
    }

    fn sandbox(&self, access: &TreeAccess) -> Sandbox {
        let mut sandbox = Sandbox::new(self.confinement(), access);
        if let Some(in_project) = &self.in_project {
            sandbox.access.writable.clone_from(&in_project.writable);
            sandbox.distrusts_jobs = true;
        }
        sandbox
    }

    /// The first line that the program prints for `--version`, or else how it ended.
    pub fn version_of(&self, program: &Path, folder: &Path) -> Result<String, String> {
        let mut job = Job::probe(program.to_owned(), &["--version"], folder);
        job.pass_env.push("HOME".to_owned());
        let ending = self.guard().map_err(|error| format!("was not started: {error}"))?.run(job).ending;
        match &ending.stdout.text {
            Blob::Text(printed) if ending.succeeded() => Ok(printed.trim().lines().next().unwrap_or_default().into()),
            Blob::Text(_) | Blob::Sha256(_) => Err(ending.describe()),
        }
    }

    /// The strongest confinement that works here. It is tried on a real program, once for the process.
    pub fn confinement(&self) -> Confinement {
        static FOUND: OnceLock<Confinement> = OnceLock::new();
        if self.is_remote() {
            return Confinement::None;
        }
        *FOUND.get_or_init(|| {
            confine::strongest(|sandbox, job| {
                let mut guard = self.start_confined_guard(sandbox, None).map_err(io::Error::other)?;
                guard.run_trial(job)
            })
        })
    }

    /// Somewhere to run jobs that are confined to a private tree. `leases` is the folder of their leases.
    /// A job's folder is under `access.project` with `bind`, and under `access.tree` without.
    pub fn tree_guard(&self, access: &TreeAccess, leases: &Path) -> Result<GuardHandle<'_>> {
        if self.is_remote() {
            return Err(Error::unavailable("private trees do not apply with --via"));
        }
        std::fs::create_dir_all(leases).doing("create", leases)?;
        let guard = self.start_confined_guard(self.sandbox(access), Some(leases))?;
        Ok(GuardHandle::new(self, Some(guard)))
    }

    fn start_confined_guard(&self, sandbox: Sandbox, leases: Option<&Path>) -> Result<Guard> {
        let mut guard = self.start_guard()?;
        guard.enter(&Order::Confine { sandbox: Box::new(sandbox), leases: leases.map(Path::to_owned) })?;
        Ok(guard)
    }

    fn start_guard(&self) -> Result<Guard> {
        let guard = Guard::start(&self.nexus)?;
        let mut pipes = self.pipes.lock().unwrap();
        pipes.retain(|pipe| pipe.strong_count() > 0);
        pipes.push(guard.order_pipe());
        Ok(guard)
    }

    pub(super) fn keep_idle(&self, guard: Guard) {
        self.idle.lock().unwrap().push(guard);
    }
}

fn close_all(pipes: &Mutex<Vec<Weak<OrderPipe>>>) {
    for pipe in pipes.lock().unwrap().iter().filter_map(Weak::upgrade) {
        pipe.close();
    }
}

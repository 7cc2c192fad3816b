//! `verify`: note what the work is, run its checks, and see that it is still the same.

use std::collections::BTreeMap;
use std::sync::Arc;

use uuid::Uuid;

use super::private::Site;
use super::project::position;
use super::transact::{Look, Prelude};
use super::{Failure, OpenRun};
use crate::error::{Error, Result};
use crate::ledger::{
    ChangedFile, CheckReceipt, Findings, Listing, Liveness, Place, Refusal, Run, Stale, Status, VerificationStart,
};
use crate::plan::json::compact;
use crate::plan::{RelPath, Task, TaskId};
use crate::runner::{HeldLease, Job, standard_environment};
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::{Depth, Scanner};

#[derive(Clone, Copy, Default)]
pub struct VerifyOptions {
    pub allow_stray: bool,
    /// Accept the work if it passes.
    pub accept: bool,
    /// A failure does not count if this process's other tasks were changing the tree meanwhile.
    pub free_repeat: bool,
}

pub struct Verified {
    pub run: Arc<Run>,
    pub task: usize,
    /// Why work that passed was not accepted, if that was asked for.
    pub unaccepted: Option<Error>,
}

impl Verified {
    pub fn passed(&self) -> bool {
        self.run.verification(self.task).is_some_and(|verification| verification.status == Status::Passed)
    }
}

/// The task's files at one moment.
struct Files {
    scope: Listing,
    shared: BTreeMap<RelPath, Listing>,
}

impl Files {
    fn of(scanner: &Scanner, task: &Task, depth: Depth) -> Result<Self> {
        let shared = task.shared.iter().filter_map(|path| {
            scanner.shared(path, depth).map(|found| found.map(|snapshot| (path.clone(), snapshot.listing))).transpose()
        });
        Ok(Self { shared: shared.collect::<Result<_>>()?, scope: scanner.scope(task, depth)?.listing })
    }

    fn differences(&self, later: &Self) -> Vec<String> {
        let none = Listing::default();
        let shared =
            self.shared.iter().flat_map(|(path, before)| before.differences(later.shared.get(path).unwrap_or(&none)));
        self.scope.differences(&later.scope).into_iter().chain(shared).collect()
    }
}

struct ReadyToVerify<'a> {
    found: VerificationStart,
    liveness: Liveness,
    allowed: Vec<ChangedFile>,
    task: Task,
    files: Files,
    jobs: Vec<Job>,
    room: Site<'a>,
    lease: HeldLease,
}

impl<'a> OpenRun<'a> {
    pub fn verify(&self, task: &TaskId, options: VerifyOptions) -> Result<Verified> {
        self.verify_after(task, options, None, &NewBlobs::default())
    }

    /// Why the verification did not pass, and the new files that it saw outside every scope.
    pub fn findings(&self, verified: &Verified) -> (Option<Failure>, Vec<String>) {
        let failure = verified
            .run
            .attempt(verified.task)
            .filter(|_| !verified.passed())
            .and_then(|attempt| self.failure(attempt));
        (failure, verified.run.verification(verified.task).map(|it| self.lines(&it.new_files)).unwrap_or_default())
    }

    /// `prelude` is recorded with the start of the verification, or not at all.
    pub(super) fn verify_after(
        &self,
        id: &TaskId,
        options: VerifyOptions,
        prelude: Option<Prelude>,
        keep: &NewBlobs,
    ) -> Result<Verified> {
        if self.finish_publishing()?.contains(id) {
            return self.conclude(id, options);
        }
        let calm = self.project.activity.mark();
        let prepare = |look: &mut Look| self.prepare_verification(look, options);
        let (_, ready) = self.change(id).after(prelude, keep).prepare_and_apply(prepare, |run, ready, at| {
            if !ready.allowed.is_empty() {
                run.allow_strays(ready.allowed.clone(), at.now);
            }
            run.begin_verification(at.task, ready.found.clone(), ready.liveness, at.situation(), at.now)
        })?;
        let ReadyToVerify { found, task, files, jobs, mut room, lease, .. } = ready;

        let (mut findings, mut keep) = (Findings::default(), NewBlobs::default());
        for (check, job) in task.checks.iter().zip(jobs) {
            let mut ending = room.run(Job { lease: Some(lease.lease.clone()), ..job }).ending;
            keep.output(&mut ending);
            let passed = ending.succeeded();
            findings.checks.push(CheckReceipt { id: check.id.clone(), ending });
            if !passed {
                break;
            }
        }
        if findings.checks.iter().all(|check| check.ending.stop.is_none()) {
            let scanner = room.scanner(&self.project.workspace);
            let after = Files::of(&scanner, &task, Depth::Cached);
            findings.changed = after.map_or_else(|error| vec![error.to_string()], |after| files.differences(&after));
            findings.changed.extend(match &room {
                Site::Project(_) => scanner.changed_resources(&task, Depth::Cached),
                Site::Tree(tree) => tree.changed_resources(&task),
            });
        }
        findings.disturbed = options.free_repeat && (calm.is_none() || calm != self.project.activity.mark());
        let in_place = matches!(room, Site::Project(_));
        drop(room);

        let ended_at = sys::now();
        let end =
            |run: &mut Run, index| run.end_verification(index, found.id, task.checks.len(), findings.clone(), ended_at);
        // One commit for both, in the usual case. If acceptance is refused, the result is recorded alone.
        let promising = options.accept && in_place && findings.checks.iter().all(|check| check.ending.succeeded());
        if promising && let Ok(run) = self.accept_after(id, Some(&end), &keep) {
            return Ok(Verified { task: position(&run.plan, id)?, run, unaccepted: None });
        }
        self.change(id).recording(keep).apply(|run, at| end(run, at.task))?;
        drop(lease);
        self.publish(id)?;
        self.conclude(id, options)
    }

    fn conclude(&self, id: &TaskId, options: VerifyOptions) -> Result<Verified> {
        let (run, task) = self.load_task(id)?;
        let mut verified = Verified { run, task, unaccepted: None };
        if let Some(Place::Conflict(paths)) = verified.run.attempt(task).map(|attempt| &attempt.place) {
            return Err(self.explain(Refusal::Conflict(paths.clone()).into(), &verified.run, task, None));
        }
        if options.accept && verified.passed() {
            match self.accept(id) {
                Ok(run) => (verified.task, verified.run) = (position(&run.plan, id)?, run),
                Err(error) => verified.unaccepted = Some(error),
            }
        }
        Ok(verified)
    }

    fn prepare_verification(&self, look: &mut Look, options: VerifyOptions) -> Result<ReadyToVerify<'a>> {
        let (run, index, workspace) = (look.run, look.task, &self.project.workspace);
        let (task, liveness, id) = (run.task(index), self.liveness(run, index), Uuid::new_v4());
        // A pass may be stale by its shared paths alone, which taking them would hide.
        let has_evidence = run.attempt(index).is_some_and(|attempt| attempt.evidence().is_some());
        run.may_verify(index, liveness, look.observe(Depth::EveryByte, !has_evidence)?)?;
        let attempt = run.attempt(index).ok_or(Refusal::NotVerifiable)?;
        let hold = || self.lease(&task.id, id).hold()?.ok_or(Error::from(Refusal::Alive));
        let (lease, room) = if attempt.place.in_project() {
            // Starting the guard now lets it get ready while we read files.
            (None, Site::Project(self.project.runner.guard()?))
        } else {
            let lease = hold()?;
            let change = workspace.work(attempt.id).finish()?.within(|path| task.may_write(path));
            let confinement = self.project.runner.confinement();
            (
                Some(lease),
                Site::Tree(Box::new(
                    workspace.checks_tree(task, &[], &change, confinement, |access| self.enter(access))?,
                )),
            )
        };
        let in_tree = match &room {
            Site::Project(_) => None,
            Site::Tree(tree) => Some(tree.scanner()),
        };
        let scanner = in_tree.as_ref().unwrap_or(&look.scanner);
        // Where there was evidence to compare with, every byte has just been read.
        let files = Files::of(scanner, task, if has_evidence { Depth::Cached } else { Depth::EveryByte })?;
        self.project.runner.mask_secrets_of(&run.plan);
        let jobs = task.checks.iter().map(|check| {
            let pinned =
                look.scanner.program(check.invocation()).ok().filter(|(_, digest)| *digest == check.command_hash);
            let (program, _) = pinned.ok_or_else(|| Refusal::Stale(Stale::Resources(vec![check.command.clone()])))?;
            room.redirected(Job::check(check, program, workspace.root()))
        });
        let jobs = jobs.collect::<Result<_>>()?;
        let strays = if run.minds_strays(index) { self.strays(run, &look.scanner) } else { Default::default() };
        let (allowed, standing) =
            if options.allow_stray { (strays.files, Vec::new()) } else { (Vec::new(), strays.files) };
        let found = VerificationStart {
            id,
            owner: self.project.owner(),
            revision: strays.head.or_else(|| workspace.git()?.head()),
            missing_artifacts: scanner.missing_artifacts(task),
            environment: look.keep.text(compact(&standard_environment())),
            scope: look.keep.text(files.scope.0.clone()),
            shared: files
                .shared
                .iter()
                .map(|(path, listing)| (path.clone(), look.keep.text(listing.0.clone())))
                .collect(),
            unreadable: files.shared.values().chain([&files.scope]).flat_map(Listing::unreadable).collect(),
            strays: standing.into_iter().map(|stray| stray.path).collect(),
            new_files: look.keep.lines(&strays.new_files),
        };
        found.require_sound()?;
        drop(in_tree);
        let lease = lease.map_or_else(hold, Ok)?;
        Ok(ReadyToVerify { found, liveness, allowed, task: task.clone(), files, jobs, room, lease })
    }
}

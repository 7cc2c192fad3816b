//! Getting ready to verify: what is to be judged, and where its checks will run.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::blame::{TreeRecipe, Variation, unfinished_files};
use super::checks::CheckList;
use super::dependencies::set_up;
use super::facts::TaskFiles;
use super::history::landed_change;
use super::judge::explain_empty_work;
use super::lineage::Occasion;
use super::merging::{Joined, QueuedWork, join_queue};
use super::private::can_use_trees;
use super::reader::RunReader;
use super::site::Site;
use super::strays::{EarlierVersions, Search, renew_restored_files, search_and_renew};
use super::transaction::{Preparation, SharedPaths};
use crate::error::Result;
use crate::ledger::{Attempt, BackendKind, Listing, Liveness, Phase, Refusal, Run, StrayPolicy, Strays};
use crate::ledger::{CheckReceipt, Hindrance, Place, Situation, VerificationStart, named};
use crate::plan::json::compact;
use crate::plan::{RelPath, Task};
use crate::runner::{HeldLease, Lease, standard_environment};
use crate::workspace::{Change, Depth};

#[derive(Clone, Copy, Default)]
pub struct VerifyOptions {
    pub allow_stray: bool,
    /// Accept the work if it passes.
    pub accept: bool,
    /// The checks may be run more than once, to tell the task's own failure from one that others caused.
    /// The mirrored `verify` does not do that for work in place, so a stray refuses it.
    pub extra_runs: bool,
    /// A reviewer whose program is gone is taken to be updating itself, and raises no doubt.
    pub waits_for_agents: bool,
}

/// What came of getting ready. The lease is held until that is on record.
pub(super) struct Prepared<'a> {
    pub outcome: Result<Box<ReadyToVerify<'a>>, Hindrance>,
    pub liveness: Liveness,
    pub lease: HeldLease,
}

/// All that is needed to run the checks, once their start is on record.
pub(super) struct ReadyToVerify<'a> {
    pub start: VerificationStart,
    pub subject: Subject<'a>,
    pub site: Site<'a>,
    /// The plan's setup, if it has failed at that site.
    pub failed_setup: Option<CheckReceipt>,
}

/// The work that is being judged.
pub(super) struct Subject<'a> {
    pub index: usize,
    pub task: Task,
    pub checks: CheckList<'a>,
    /// `None` if the checks run in the project itself.
    pub recipe: Option<TreeRecipe<'a>>,
    /// `None` unless the work is private.
    pub queued: Option<Box<QueuedWork<'a>>>,
    /// The task's paths as the pass will record them.
    pub files: TaskFiles,
}

impl Subject<'_> {
    /// The task's files that have been edited, where the work was done, since the checks began.
    pub fn edited_since(&self, reader: &RunReader, run: &Run) -> Result<Vec<String>> {
        let Some(queued) = &self.queued else {
            return Ok(self
                .files
                .differences(&self.files.listed_again(&reader.project.workspace.scanner(), &self.task)?));
        };
        // A worker has stopped by now, but a host can go on editing its tree.
        if run.attempt(self.index).is_none_or(|attempt| attempt.backend.kind == BackendKind::Process) {
            return Ok(Vec::new());
        }
        let now = queued.work.change()?.within(|path| self.task.may_write(path));
        let paths: BTreeSet<_> = queued.own.files.keys().chain(now.files.keys()).collect();
        Ok(paths.into_iter().filter(|&path| queued.own.files.get(path) != now.files.get(path)).cloned().collect())
    }
}

pub(super) fn prepare<'a>(
    reader: &RunReader<'a>,
    preparation: &mut Preparation,
    options: VerifyOptions,
) -> Result<Prepared<'a>> {
    let Preparation { run, task: index, .. } = *preparation;
    let liveness = reader.liveness(run, index);

    // A pass may be stale by its shared paths alone, which taking them would hide.
    let has_evidence = run.attempt(index).and_then(Attempt::evidence).is_some();
    let shared_paths = if has_evidence { SharedPaths::Leaving } else { SharedPaths::Taking };
    let situation = preparation.observe(Occasion::Verification, shared_paths)?.clone();
    run.may_verify(index, liveness, &situation)?;

    renew_restored_files(reader, run);

    let id = Uuid::new_v4();
    let take_lease =
        || -> Result<HeldLease> { Ok(reader.lease(&run.task(index).id, id).hold()?.ok_or(Refusal::Alive)?) };
    let attempt = run.attempt(index).ok_or(Refusal::NotVerifiable)?;
    let preparer = Preparer { reader, run, index, attempt, options, id };
    if attempt.place.in_project() {
        // The lease comes last, so that a refusal leaves nothing on disk.
        let ready = preparer.in_project(preparation)?;
        return Ok(Prepared { outcome: Ok(Box::new(ready)), liveness, lease: take_lease()? });
    }
    let lease = wait_for_lease(reader, run, index, id)?;
    let outcome = preparer.private(preparation, &situation, &lease.lease)?;
    Ok(Prepared { outcome, liveness, lease })
}

/// Private work is merged and set up before anything is on record, so only the lease shows that another command is
/// doing that, or that the setup of a killed one has yet to stop. If the other gets further, this one is refused.
fn wait_for_lease(reader: &RunReader, run: &Run, index: usize, id: Uuid) -> Result<HeldLease> {
    let task = &run.task(index).id;
    // `run` may have a transition in it that is not on record yet, but none that changes these.
    let stage = |run: &Run, index| run.attempt(index).map(|it| (it.id, it.place.clone(), it.verifications().count()));
    let has_moved_on = || !reader.load_task(task).is_ok_and(|(now, at)| stage(&now, at) == stage(run, index));
    loop {
        let lease = reader.lease(task, id);
        reader.project.wait_until(|| !lease.is_taken() || has_moved_on())?;
        let held = lease.hold()?;
        if has_moved_on() {
            return Err(Refusal::Alive.into());
        }
        if let Some(held) = held {
            return Ok(held);
        }
    }
}

struct Preparer<'a, 'r> {
    reader: &'r RunReader<'a>,
    run: &'r Run,
    index: usize,
    attempt: &'r Attempt,
    options: VerifyOptions,
    id: Uuid,
}

impl<'a> Preparer<'a, '_> {
    fn in_project(&self, preparation: &mut Preparation) -> Result<ReadyToVerify<'a>> {
        let Self { reader, run, index, attempt, options, .. } = *self;
        let task = run.task(index);
        // The guard is started first, so that it gets ready while the files are read.
        let in_project = Site::project(reader)?;
        let checks = self.checks(preparation)?;
        let mut search = None;
        if run.minds_strays(index) {
            search = Some(search_and_renew(reader, run, || preparation.search_for_strays()));
        } else if run.has_unjudged_work(index) {
            search = Some(preparation.search_for_strays());
        }

        // The work is listed before any tree is copied from it, so that an edit in between is noticed afterwards.
        // Where there was evidence to compare with, every byte has just been read.
        let depth = if attempt.evidence().is_some() { Depth::Cached } else { Depth::EveryByte };
        let files = TaskFiles::list(&preparation.scanner, task, self.changed_files(&[])?.as_deref(), depth)?;

        let mut recipe = TreeRecipe::default();
        if options.extra_runs && task.isolate != Some(false) {
            recipe.strays = self.strays_to_set_aside(search.as_ref());
            // It is first judged beside neighbours who are still at work, since a tree takes time to make.
            let is_abandoned = |other: usize| other != index && run.tasks[other].has_abandoned_work_in_place();
            let has_abandoned_neighbour = run.has_unjudged_work(index) && (0..run.tasks.len()).any(is_abandoned);
            if attempt.phase() == Phase::AwaitingRepeat || has_abandoned_neighbour {
                recipe.neighbours = unfinished_files(reader, run, task)?;
            }
        }
        let (site, recipe) = choose_site(reader, task, recipe, in_project);
        let missing_artifacts = preparation.scanner.missing_artifacts(task);
        let subject = Subject { index, task: task.clone(), checks, recipe, queued: None, files };
        let start = self.start(preparation, &subject, search, missing_artifacts)?;
        Ok(ReadyToVerify { start, subject, site, failed_setup: None })
    }

    fn private(
        &self,
        preparation: &mut Preparation,
        situation: &Situation,
        lease: &Lease,
    ) -> Result<Result<Box<ReadyToVerify<'a>>, Hindrance>> {
        let Self { reader, run, index, attempt, .. } = *self;
        let workspace = &reader.project.workspace;
        let task = run.task(index);
        let checks = self.checks(preparation)?;
        can_use_trees(reader)?;
        let work = workspace.work(attempt.work_id());
        let whole = match attempt.backend.kind {
            BackendKind::Process => work.finish()?,
            // The host keeps its tree, for a repair.
            BackendKind::Host => work.submit()?,
        };
        let own = whole.within(|path| task.may_write(path));
        let (mut queued, ahead, merged) = match join_queue(reader, run, index, work, own, situation)? {
            Joined::Queued { queued, ahead, merged } => (queued, *ahead, merged),
            Joined::Hindered(hindrance) => return Ok(Err(hindrance)),
        };

        let search = preparation.search_for_strays();
        let strays = self.strays_to_set_aside(Some(&search));
        let mut recipe =
            TreeRecipe { work: whole, ahead, merged, strays, neighbours: unfinished_files(reader, run, task)? };
        let mut site = recipe.make(reader, task, Variation::default())?;

        // Whatever the setup does to the lock files is judged, so it is also what arrives.
        let locks_before = site.scanner(workspace).store_source(&queued.lock_files)?;
        let failed_setup = set_up(reader, &run.plan, &recipe.change(), &mut site, Some(lease))?;
        let regenerated = Change::between(&locks_before, &site.scanner(workspace).store_source(&queued.lock_files)?);
        if failed_setup.is_some() {
            queued.place.mark_dropped();
        } else if !regenerated.is_empty() {
            recipe.merged = recipe.merged.followed_by(&regenerated);
            queued.work.keep_candidate(&queued.own, &recipe.merged)?;
        }
        queued.place.settle(&recipe.merged)?;

        let scanner = site.scanner(workspace);
        let changed = self.changed_files(&[&queued.own, &queued.intended, &recipe.merged])?;
        let files = TaskFiles::list(&scanner, task, changed.as_deref(), Depth::EveryByte)?;
        let missing_artifacts = scanner.missing_artifacts(task);
        let subject = Subject { index, task: task.clone(), checks, recipe: Some(recipe), queued: Some(queued), files };
        let start = self.start(preparation, &subject, Some(search), missing_artifacts)?;
        Ok(Ok(Box::new(ReadyToVerify { start, subject, site, failed_setup })))
    }

    fn checks(&self, preparation: &Preparation) -> Result<CheckList<'a>> {
        let checks =
            CheckList::new(self.reader.project, &self.run.plan, &preparation.scanner, self.run.task(self.index))?;
        Ok(checks.alone_if(self.attempt.needs_checks_alone()))
    }

    fn strays_to_set_aside(&self, search: Option<&Search>) -> Option<EarlierVersions> {
        if self.options.allow_stray {
            None
        } else {
            search?.earlier_versions(self.reader, self.run, self.run.task(self.index))
        }
    }

    /// The files outside its scope that the task answers for: those of `arriving`, and those that it has put into the
    /// project before. `None` if its work is not merged, so that it answers for its shared paths as a whole.
    fn changed_files(&self, arriving: &[&Change]) -> Result<Option<Vec<String>>> {
        if self.attempt.place == Place::InPlace {
            return Ok(None);
        }
        let reader = self.reader;
        let task = self.run.task(self.index);
        let mut paths: BTreeSet<_> = arriving.iter().flat_map(|change| change.files.keys().cloned()).collect();
        paths.extend(task.artifacts.iter().map(ToString::to_string));
        for attempt in &self.run.tasks[self.index].attempts {
            let recorded = attempt.verifications().next_back().and_then(|last| last.basis.changed.as_ref());
            let recorded = recorded.and_then(|blob| reader.project.store.listing(&reader.id, blob).ok());
            let work = reader.project.workspace.work(attempt.work_id());
            match (&attempt.place, recorded) {
                (Place::Published, Some(listing)) => paths.extend(listing.paths().map(str::to_owned)),
                (Place::Published | Place::Applied, _) if work.exists() => {
                    paths.extend(landed_change(&work, task, attempt)?.files.into_keys())
                }
                _ => {}
            }
        }
        paths.retain(|path| task.merges(path));
        let merges_nothing = paths.is_empty() && !task.scopeless && task.merged.is_empty();
        Ok(if merges_nothing { None } else { Some(paths.into_iter().collect()) })
    }

    /// Describes the work for the ledger, and refuses it if it cannot be judged.
    fn start(
        &self,
        preparation: &mut Preparation,
        subject: &Subject,
        search: Option<Search>,
        missing_artifacts: Vec<RelPath>,
    ) -> Result<VerificationStart> {
        let Self { reader, run, index, options, id, .. } = *self;
        let Subject { task, recipe, files, .. } = subject;
        let project = reader.project;
        let stray_policy = if options.allow_stray {
            StrayPolicy::Allow
        } else if recipe.as_ref().is_some_and(|recipe| recipe.strays.is_some()) {
            StrayPolicy::SetAside
        } else {
            StrayPolicy::Refuse
        };
        let set_aside = recipe.as_ref().map(TreeRecipe::set_aside).unwrap_or_default();
        let left_out: Vec<_> = recipe.iter().flat_map(|it| it.work.edits_outside(task)).collect();
        let unreadable: Vec<_> = files.listings().flat_map(Listing::unreadable).collect();
        let mut new_files = search.as_ref().map(|search| search.new_files.clone()).unwrap_or_default();
        new_files.retain(|path| !task.may_write(path));
        let blobs = &mut preparation.blobs;
        let head = search.as_ref().and_then(|search| search.head.clone());
        let start = VerificationStart {
            id,
            owner: project.owner(),
            revision: head.or_else(|| project.workspace.git()?.head()),
            environment: blobs.text(compact(&standard_environment())),
            scope: blobs.text(files.scope.0.clone()),
            shared: files.shared.iter().map(|(path, listing)| (path.clone(), blobs.text(listing.0.clone()))).collect(),
            changed: files.changed.as_ref().map(|listing| blobs.text(listing.0.clone())),
            missing_artifacts,
            unreadable_before: were_unreadable_before(reader, run, index, &unreadable),
            unreadable,
            new_files: blobs.lines(&new_files),
            strays: search.map(|search| search.strays),
            stray_policy,
            judges: options.extra_runs,
            isolated: recipe.is_some(),
            set_aside: blobs.lines(&set_aside),
            left_out: blobs.lines(&left_out),
        };
        if !start.missing_artifacts.is_empty()
            && let Some(why) = explain_empty_work(reader, run, subject)
        {
            project.note(format_args!("Task {}: {why}", task.id));
        }
        run.require_sound(index, &start)?;

        if options.allow_stray
            && let Some(Strays::Files(allowed)) = &start.strays
        {
            // If one of them changes again, checks can be run on what was allowed.
            project.workspace.keep_contents(allowed.iter().map(|file| (&file.path, file.entry)));
        }
        if !set_aside.is_empty() {
            project.note(format_args!("Task {} is judged without others' changes to {}", task.id, named(&set_aside)));
        }
        Ok(start)
    }
}

/// Work in place is judged in the project after all if no tree can be had. Strays then refuse it.
fn choose_site<'a>(
    reader: &RunReader<'a>,
    task: &Task,
    recipe: TreeRecipe<'a>,
    in_project: Site<'a>,
) -> (Site<'a>, Option<TreeRecipe<'a>>) {
    if recipe.strays.is_none() && recipe.neighbours.is_empty() {
        return (in_project, None);
    }
    match can_use_trees(reader).and_then(|()| recipe.make(reader, task, Variation::default())) {
        Ok(tree) => (tree, Some(recipe)),
        Err(error) => {
            reader.project.note(format_args!("Task {} cannot be judged in a private tree: {error}", task.id));
            (in_project, None)
        }
    }
}

/// Whether the task's first attempt found all of these paths unreadable already.
fn were_unreadable_before(reader: &RunReader, run: &Run, task: usize, paths: &[String]) -> bool {
    if paths.is_empty() {
        return false;
    }
    let Some(first) = run.tasks[task].attempts.first() else { return false };
    let before = Listing(reader.text(&first.baseline)).unreadable();
    paths.iter().all(|path| before.binary_search(path).is_ok())
}

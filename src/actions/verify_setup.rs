//! Getting ready to verify: what is to be judged, and where its checks will run.

use uuid::Uuid;

use super::blame::{TreeRecipe, Variation, unfinished_files};
use super::checks::CheckList;
use super::facts::TaskFiles;
use super::private::can_use_trees;
use super::reader::RunReader;
use super::site::Site;
use super::strays::Search;
use super::transaction::{Preparation, SharedPaths};
use crate::error::Result;
use crate::ledger::{Attempt, BackendKind, Listing, Liveness, Phase, Refusal, Run, StrayPolicy, Strays};
use crate::ledger::{VerificationStart, named};
use crate::plan::Task;
use crate::plan::json::compact;
use crate::runner::{HeldLease, standard_environment};
use crate::workspace::Depth;

#[derive(Clone, Copy, Default)]
pub struct VerifyOptions {
    pub allow_stray: bool,
    /// Accept the work if it passes.
    pub accept: bool,
    /// The checks may be run more than once, to tell the task's own failure from one that others caused.
    /// The mirrored `verify` does not do that for work in place, so a stray refuses it.
    pub extra_runs: bool,
}

/// All that is needed to run the checks, once their start is on record.
pub(super) struct ReadyToVerify<'a> {
    pub start: VerificationStart,
    pub liveness: Liveness,
    pub subject: Subject<'a>,
    pub site: Site<'a>,
    pub lease: HeldLease,
}

/// The work that is being judged.
pub(super) struct Subject<'a> {
    pub task: Task,
    pub checks: CheckList,
    /// `None` if the checks run in the project itself.
    pub recipe: Option<TreeRecipe<'a>>,
    pub is_private: bool,
    /// The task's paths as the pass will record them.
    files: TaskFiles,
}

impl Subject<'_> {
    /// The task's files that have been edited, where the work was done, since the checks began.
    pub fn edited_since(&self, reader: &RunReader, run: &Run) -> Result<Vec<String>> {
        let workspace = &reader.project.workspace;
        if !self.is_private {
            return Ok(self.files.differences(&TaskFiles::list(&workspace.scanner(), &self.task, Depth::Cached)?));
        }
        // A worker has stopped by now, but a host can go on editing its tree.
        let attempt = run.plan.graph().index_of(&self.task.id).and_then(|task| run.attempt(task));
        let (Some(attempt), Some(recipe)) = (attempt, &self.recipe) else { return Ok(Vec::new()) };
        if attempt.backend.kind == BackendKind::Process {
            return Ok(Vec::new());
        }
        let now = workspace.work(attempt.work_id()).change()?;
        let mut edited: Vec<_> = recipe.work.files.keys().chain(now.files.keys()).cloned().collect();
        edited.retain(|path| self.task.may_write(path) && recipe.work.files.get(path) != now.files.get(path));
        edited.sort();
        edited.dedup();
        Ok(edited)
    }
}

pub(super) fn prepare<'a>(
    reader: &RunReader<'a>,
    preparation: &mut Preparation,
    options: VerifyOptions,
) -> Result<ReadyToVerify<'a>> {
    let Preparation { run, task: index, .. } = *preparation;
    let project = reader.project;
    let task = run.task(index);
    let liveness = reader.liveness(run, index);

    // A pass may be stale by its shared paths alone, which taking them would hide.
    let has_evidence = run.attempt(index).and_then(Attempt::evidence).is_some();
    let shared_paths = if has_evidence { SharedPaths::Leaving } else { SharedPaths::Taking };
    run.may_verify(index, liveness, preparation.observe(Depth::EveryByte, shared_paths)?)?;
    let attempt = run.attempt(index).ok_or(Refusal::NotVerifiable)?;
    let is_private = !attempt.place.in_project();

    let id = Uuid::new_v4();
    let take_lease = || -> Result<HeldLease> { Ok(reader.lease(&task.id, id).hold()?.ok_or(Refusal::Alive)?) };
    // Private work is written to the store while it is prepared. A refusal of work in place leaves nothing on disk.
    let early_lease = if is_private { Some(take_lease()?) } else { None };

    // The guard is started first, so that it gets ready while the files are read.
    let in_project = if is_private { None } else { Some(Site::project(reader)?) };
    let checks = CheckList::new(project, &run.plan, &preparation.scanner, task)?;
    let search = if run.has_unjudged_work(index) { Some(preparation.search_for_strays()) } else { None };

    // Work in place is listed before any tree is copied from it, so that an edit in between is noticed afterwards.
    let mut files = None;
    if !is_private {
        // Where there was evidence to compare with, every byte has just been read.
        let depth = if has_evidence { Depth::Cached } else { Depth::EveryByte };
        files = Some(TaskFiles::list(&preparation.scanner, task, depth)?);
    }
    let recipe = recipe(reader, run, index, search.as_ref(), options)?;
    let (site, recipe) = choose_site(reader, task, recipe, in_project)?;
    let (files, missing_artifacts) = match files {
        Some(files) => (files, preparation.scanner.missing_artifacts(task)),
        None => {
            let scanner = site.scanner(&project.workspace);
            (TaskFiles::list(&scanner, task, Depth::EveryByte)?, scanner.missing_artifacts(task))
        }
    };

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
    let blobs = &mut preparation.blobs;
    let head = search.as_ref().and_then(|search| search.head.clone());
    let start = VerificationStart {
        id,
        owner: project.owner(),
        revision: head.or_else(|| project.workspace.git()?.head()),
        environment: blobs.text(compact(&standard_environment())),
        scope: blobs.text(files.scope.0.clone()),
        shared: files.shared.iter().map(|(path, listing)| (path.clone(), blobs.text(listing.0.clone()))).collect(),
        missing_artifacts,
        unreadable_before: were_unreadable_before(reader, run, index, &unreadable),
        unreadable,
        new_files: search.as_ref().map(|search| blobs.lines(&search.new_files)).unwrap_or_default(),
        strays: search.map(|search| search.strays),
        stray_policy,
        isolated: recipe.is_some(),
        set_aside: blobs.lines(&set_aside),
        left_out: blobs.lines(&left_out),
    };
    run.require_sound(index, &start)?;
    let lease = match early_lease {
        Some(lease) => lease,
        None => take_lease()?,
    };

    if options.allow_stray
        && let Some(Strays::Files(allowed)) = &start.strays
    {
        // If one of them changes again, checks can be run on what was allowed.
        project.workspace.keep_contents(allowed.iter().map(|file| &file.path));
    }
    if !set_aside.is_empty() {
        project.note(format_args!("Task {} is judged without others' changes to {}", task.id, named(&set_aside)));
    }
    let subject = Subject { task: task.clone(), checks, recipe, is_private, files };
    Ok(ReadyToVerify { start, liveness, subject, site, lease })
}

/// `None` if the project itself shows just what is to be judged.
fn recipe<'a>(
    reader: &RunReader<'a>,
    run: &Run,
    index: usize,
    search: Option<&Search>,
    options: VerifyOptions,
) -> Result<Option<TreeRecipe<'a>>> {
    let task = run.task(index);
    let attempt = run.attempt(index).ok_or(Refusal::NotVerifiable)?;
    let is_private = !attempt.place.in_project();
    let mut recipe = TreeRecipe::default();
    if is_private {
        let work = reader.project.workspace.work(attempt.work_id());
        recipe.work = match attempt.backend.kind {
            BackendKind::Process => work.finish()?,
            // The host keeps its tree, for a repair.
            BackendKind::Host => work.submit()?,
        };
    }

    if is_private || (options.extra_runs && task.isolate != Some(false)) {
        if let Some(search) = search
            && !options.allow_stray
        {
            recipe.strays = search.earlier_versions(reader, run, task);
        }
        // Work in place is first judged beside neighbours who are still at work, since a tree takes time to make.
        let has_abandoned_neighbour =
            (0..run.tasks.len()).any(|other| other != index && run.tasks[other].has_abandoned_work_in_place());
        let is_first_judged = run.has_unjudged_work(index);
        if is_private || attempt.phase() == Phase::AwaitingRepeat || (is_first_judged && has_abandoned_neighbour) {
            recipe.neighbours = unfinished_files(reader, run, task)?;
        }
    }
    let differs_from_project = is_private || recipe.strays.is_some() || !recipe.neighbours.is_empty();
    Ok(if differs_from_project { Some(recipe) } else { None })
}

/// Work in place is judged in the project after all if no tree can be had. Strays then refuse it.
fn choose_site<'a>(
    reader: &RunReader<'a>,
    task: &Task,
    recipe: Option<TreeRecipe<'a>>,
    in_project: Option<Site<'a>>,
) -> Result<(Site<'a>, Option<TreeRecipe<'a>>)> {
    let Some(recipe) = recipe else { return Ok((in_project.ok_or(Refusal::NotVerifiable)?, None)) };
    let tree = can_use_trees(reader).and_then(|()| recipe.make(reader, task, Variation::default()));
    match (tree, in_project) {
        (Ok(tree), _) => Ok((tree, Some(recipe))),
        (Err(error), None) => Err(error),
        (Err(error), Some(in_project)) => {
            reader.project.note(format_args!("Task {} cannot be judged in a private tree: {error}", task.id));
            Ok((in_project, None))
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

//! `diff`: what an attempt, a task or a whole run has changed, apart from everyone else's edits.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::history::{Landed, landed_since, unjudged_work};
use super::logs::attempt_index;
use super::onto_head::onto_head;
use super::private::{later_edits, rescue_if_gone};
use super::reader::RunReader;
use crate::error::{Error, Result};
use crate::ledger::{Attempt, Commit, Liveness, Place, Record, Refusal, Run, Tick};
use crate::plan::TaskId;
use crate::workspace::{Change, ChangedFile, Differ, ReplacedFile, Work};

#[derive(Default)]
pub struct Diff {
    /// In the order of their paths. A [`Differ`] reads their contents.
    pub files: Vec<ChangedFile>,
    pub remarks: DiffRemarks,
}

/// What a reader must know besides the files.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffRemarks {
    /// How many changed files git ignores. They are not shown.
    pub ignored: usize,
    /// The files that lie outside the task's paths, and so are not published.
    pub left_out: Vec<String>,
    /// What the host changed in its tree after it had handed in the published work. It is not shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub later_edits: Vec<String>,
    /// Where the store has the contents of those edits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub later_contents: Vec<ReplacedFile>,
    /// The tasks whose work a run's diff lacks, because it has not reached the project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unpublished: Vec<TaskId>,
    /// The commits that were read, because the run is closed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
    /// Those commits hold the work of other tasks too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub squashed: bool,
    /// The work has been taken out of the project again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undone: bool,
}

/// Without a `task`, this is the whole run's. `attempt` is counted from 1.
pub fn diff(reader: &RunReader, task: Option<&TaskId>, attempt: Option<usize>) -> Result<Diff> {
    rescue_if_gone(reader);
    let Some(task) = task else { return DiffFinder::new(reader, &*reader.load()?).of_run() };
    let (run, index) = reader.load_task(task)?;
    let mut finder = DiffFinder::new(reader, &run);
    let found = match attempt {
        Some(_) => finder.of_attempt(index, attempt_index(reader, &run, index, attempt)?),
        None => finder.of_task(index),
    };
    found.map_err(|error| reader.explain(error, &run, index, None))
}

pub(super) struct DiffFinder<'a> {
    reader: &'a RunReader<'a>,
    run: &'a Run,
    pub differ: Differ<'a>,
    /// The run's commits that git still has. It is asked about all of them when the first is needed.
    commits: Option<HashMap<String, Vec<ChangedFile>>>,
    /// How many tasks have work in each commit.
    tasks_in_commit: HashMap<&'a str, usize>,
}

impl<'a> DiffFinder<'a> {
    pub fn new(reader: &'a RunReader<'a>, run: &'a Run) -> Self {
        let mut tasks_in_commit = HashMap::new();
        for record in &run.tasks {
            for commit in commit_ids(record.commits()) {
                *tasks_in_commit.entry(commit).or_default() += 1;
            }
        }
        Self { reader, run, differ: reader.project.workspace.differ(), commits: None, tasks_in_commit }
    }

    /// All that the run has put into the project, or is writing there now.
    pub fn of_run(&mut self) -> Result<Diff> {
        let run = self.run;
        if run.closed.is_some() {
            return self.of_commits(&commit_ids(run.tasks.iter().flat_map(|record| record.commits())));
        }
        let mut arrivals = landed_since(self.reader, run, Tick::default())?;
        let recorded: BTreeSet<TaskId> = arrivals.iter().map(|landed| landed.task.clone()).collect();
        let mut diff = Diff::default();
        for (index, record) in run.tasks.iter().enumerate().filter(|(index, _)| !run.is_undone(*index)) {
            let Some(attempt) = record.attempts.last() else { continue };
            if run.is_accepted(index) && !recorded.contains(&record.id) {
                return Err(not_on_record(&record.id).hint("Read this run's work with git diff."));
            }
            arrivals.extend(unjudged_work(self.reader, run, index)?);
            if !attempt.place.in_project() {
                diff.remarks.unpublished.push(record.id.clone());
            }
        }
        for landed in &arrivals {
            diff.add(&landed.work, &landed.change)?;
        }
        diff.files = match self.as_it_would_be_committed(&arrivals) {
            Some(files) => files,
            None => self.differ.combine(diff.files),
        };
        Ok(diff)
    }

    /// Work that was merged with a person's uncommitted edits has those as its context, and they may have changed
    /// since. Against HEAD the patch is sure to apply. It is `None` if there were no such edits, or that cannot be had.
    fn as_it_would_be_committed(&self, arrivals: &[Landed]) -> Option<Vec<ChangedFile>> {
        let workspace = &self.reader.project.workspace;
        workspace.git()?;
        let by_workers = arrivals.first()?.work.written_by_workers();
        if !arrivals.iter().any(|landed| landed.work.met_edits(&by_workers).unwrap_or(false)) {
            return None;
        }
        let plan = onto_head(self.reader, &self.run.plan, &[arrivals.iter().collect()]).ok()?.ok()?;
        let commit = workspace.preview(&plan).ok()??;
        workspace.committed_files(&[&commit]).ok()?.remove(&commit)
    }

    /// The task's latest work, on top of any that it has in the project from earlier attempts.
    pub fn of_task(&mut self, index: usize) -> Result<Diff> {
        let record = &self.run.tasks[index];
        if self.is_cleared_away(record) {
            return self.of_committed_task(record);
        }
        let has_change = |attempt: &Attempt| attempt.place != Place::InPlace || self.work(attempt).exists();
        let Some(latest) = record.attempts.iter().rposition(has_change) else {
            return Err(if record.attempts.is_empty() {
                Refusal::NotStarted.into()
            } else {
                not_on_record(&record.id)
            });
        };

        let mut diff = Diff::default();
        for (position, attempt) in record.attempts[..latest].iter().enumerate() {
            // Private work that did not arrive is carried into the next tree, and so is part of the next change.
            if is_still_in_project(attempt) && !is_continued(record, position) && self.work(attempt).exists() {
                self.add_attempt(&mut diff, index, position)?;
            }
        }
        self.add_attempt(&mut diff, index, latest)?;
        diff.files = self.differ.combine(diff.files);
        diff.remarks.left_out.sort();
        diff.remarks.left_out.dedup();
        Ok(diff)
    }

    /// The change as this attempt left it. `position` is counted from 0.
    fn of_attempt(&mut self, index: usize, position: usize) -> Result<Diff> {
        let record = &self.run.tasks[index];
        if self.is_cleared_away(record) {
            let diff = self.reader.project.command(format_args!("diff {} {}", self.run.id, record.id));
            let message = format!("Run {} is closed, and the changes of single attempts are deleted.", self.run.id);
            return Err(Error::unavailable(message).hint(format!("{diff} shows what was committed.")));
        }
        let mut diff = Diff::default();
        self.add_attempt(&mut diff, index, position)?;
        diff.files = self.differ.combine(diff.files);
        Ok(diff)
    }

    fn add_attempt(&self, diff: &mut Diff, index: usize, position: usize) -> Result<()> {
        let record = &self.run.tasks[index];
        let attempt = &record.attempts[position];
        let work = self.work(attempt);
        let task = self.run.task(index);
        let mut change = self.own_change(index, position)?;
        if attempt.place == Place::InPlace {
            // In the project itself, a change outside the task's paths may be anyone's.
            change = change.within(|path| task.may_write(path));
        }
        diff.add(&work, &change)?;
        diff.remarks.left_out.extend(change.edits_outside(task));
        diff.remarks.undone = self.run.is_undone(index);

        // A later attempt takes these edits up, so only the last attempt's are still missing.
        let later = later_edits(self.reader, attempt)?;
        diff.remarks.later_contents = work.kept_files(&later);
        diff.remarks.later_edits = later.files.into_keys().collect();
        Ok(())
    }

    fn own_change(&self, index: usize, position: usize) -> Result<Change> {
        let record = &self.run.tasks[index];
        let attempt = &record.attempts[position];
        let work = self.work(attempt);
        if is_continued(record, position) {
            let missing = format!("What attempt {} of task {} left is not on record.", position + 1, record.id);
            return work.stage(attempt.id)?.ok_or_else(|| Error::unavailable(missing));
        }
        // Reading a private tree can alter the modes of its files, which must not happen under a worker.
        let awaits_worker = attempt.place != Place::InPlace && attempt.process.is_some() && attempt.receipt().is_none();
        let is_current = position + 1 == record.attempts.len();
        if awaits_worker && is_current && self.reader.liveness(self.run, index) == Liveness::Alive {
            return Err(Refusal::Alive.into());
        }
        // If a crash came before accepted work was made final, its files may have been edited since.
        let is_unreliable = !work.exists() || (attempt.was_accepted() && !work.is_finished());
        if attempt.place == Place::InPlace && is_unreliable {
            return Err(not_on_record(&record.id));
        }
        if attempt.place == Place::Published { work.submitted() } else { work.change() }
    }

    /// Whether closing the run has deleted the task's stored changes.
    fn is_cleared_away(&self, record: &Record) -> bool {
        self.run.closed.is_some() && record.attempts.iter().any(|attempt| !self.work(attempt).exists())
    }

    fn of_committed_task(&mut self, record: &Record) -> Result<Diff> {
        let commits = commit_ids(record.commits());
        if commits.is_empty() {
            let why = if record.undone.is_some() { "it was undone" } else { "git's history had all of it already" };
            let message =
                format!("Run {} is closed, and no commit has the work of task {}: {why}.", self.run.id, record.id);
            return Err(Error::unavailable(message));
        }
        let mut diff = self.of_commits(&commits)?;
        diff.remarks.squashed = commits.iter().any(|commit| self.tasks_in_commit[commit] > 1);
        Ok(diff)
    }

    fn of_commits(&mut self, commits: &[&str]) -> Result<Diff> {
        if self.commits.is_none() {
            let all = Vec::from_iter(self.tasks_in_commit.keys().copied());
            self.commits = Some(self.reader.project.workspace.committed_files(&all)?);
        }
        let mut files = Vec::new();
        for &commit in commits {
            let Some(changed) = self.commits.as_ref().and_then(|known| known.get(commit)) else {
                let message = format!("Run {} is closed, and git no longer has its commit {commit:.12}.", self.run.id);
                return Err(Error::unavailable(message).hint("If it was rebased or amended, git log has the new one."));
            };
            files.extend_from_slice(changed);
        }
        let remarks = DiffRemarks { commits: commits.iter().map(|&id| id.into()).collect(), ..DiffRemarks::default() };
        Ok(Diff { files: self.differ.combine(files), remarks })
    }

    fn work(&self, attempt: &Attempt) -> Work<'a> {
        self.reader.project.workspace.work(attempt.work_id())
    }
}

impl Diff {
    fn add(&mut self, work: &Work, change: &Change) -> Result<()> {
        let files = work.changed_files(change)?;
        self.remarks.ignored += change.files.len() - files.len();
        self.files.extend(files);
        Ok(())
    }
}

/// The ids of these commits, each once, in the order in which their work arrived.
fn commit_ids<'c>(commits: impl Iterator<Item = &'c Commit>) -> Vec<&'c str> {
    let mut commits = Vec::from_iter(commits);
    commits.sort_by_key(|commit| commit.up_to);
    let ids: indexmap::IndexSet<_> = commits.into_iter().filter_map(|commit| commit.id.as_deref()).collect();
    ids.into_iter().collect()
}

/// Whether the next attempt went on in the same files, and so added to the same change.
fn is_continued(record: &Record, position: usize) -> bool {
    let next = record.attempts.get(position + 1);
    next.is_some_and(|next| next.work_id() == record.attempts[position].work_id())
}

/// Work in place is in the project even if it never passed. Undoing work takes away the mark of its arrival.
fn is_still_in_project(attempt: &Attempt) -> bool {
    attempt.landed.is_some() || (attempt.place == Place::InPlace && !attempt.was_accepted())
}

/// Release 0.1.0 did not record work in place, and a power cut can tear that record.
fn not_on_record(task: &TaskId) -> Error {
    Error::unavailable(format!("The change of task {task} is not on record."))
}

//! Turning changes into commits that have those changes alone.
//!
//! A change began from the work tree, which may have held a person's uncommitted edits. So it is merged onto what
//! HEAD has, and also onto what the person has staged, which then differs from the new HEAD just as it did from the old.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;

use super::contents::{Contents, Located};
use crate::error::{Doing, Error, Result};
use crate::ledger::Kind;
use crate::sys;
use crate::workspace::change::plan::Found;
use crate::workspace::change::store::Content;
use crate::workspace::change::{Change, FileChange, Version};
use crate::workspace::git::{Made, Staging, top_path};
use crate::workspace::source::{below, is_folder};
use crate::workspace::{Git, TreeStatus, Workspace};

/// A commit that is ready to be made.
pub struct PlannedCommit {
    /// `None` if HEAD will have all of its changes already.
    tree: Option<String>,
    /// What the person's index must then have at `paths`.
    staged_tree: String,
    /// What it has there before.
    staged_before: String,
    paths: Vec<String>,
}

/// Files in which a change cannot be told from a person's own edits.
pub struct Inseparable {
    /// The position of the commit.
    pub commit: usize,
    pub paths: Vec<String>,
}

/// The commits that a list of changes makes.
pub struct CommitPlan {
    /// The commit that the first of them is to follow. `None` in a new repository.
    pub head: Option<String>,
    pub commits: Vec<PlannedCommit>,
    /// The files that they would change although the work tree has them as HEAD does, as after `git stash`.
    pub missing: Vec<String>,
    /// For each file of the changes, whether the last commit has it as the work tree does.
    matches_work_tree: HashMap<String, bool>,
}

impl CommitPlan {
    /// Whether this is a file of the changes, and the last commit has it as the work tree does.
    pub fn matches_work_tree(&self, path: &str) -> bool {
        self.matches_work_tree.get(path) == Some(&true)
    }

    /// The tree of the last commit. `None` if there is nothing to commit.
    pub fn last_tree(&self) -> Option<&str> {
        self.commits.iter().rev().find_map(|commit| commit.tree.as_deref())
    }
}

impl Workspace {
    /// Each of `commits` has the changes for one commit, in order. Only objects are written to the repository.
    pub fn plan_commits(&self, commits: &[Vec<&Change>]) -> Result<Result<CommitPlan, Inseparable>> {
        let git = self.require_git()?;
        let files =
            commits.iter().flatten().flat_map(|change| &change.files).filter(|(_, file)| file.ignored.is_none());
        let paths: HashSet<&str> = files.map(|(path, _)| path.as_str()).collect();

        // It is read first, so that a move of HEAD during the planning is noticed too.
        let parent = git.head();

        // Usually nothing is staged, and then one target serves for both.
        let mut head = git.staging()?;
        let mut index = None;
        let mut last_tree = head.tree()?;
        let mut staged_before = last_tree.clone();
        if git.head_tree()?.as_ref() != Some(&last_tree) {
            index = Some(Target::new(self, head, &last_tree, &paths)?);
            head = git.staging()?;
            head.read_tree(parent.as_deref())?;
            last_tree = head.tree()?;
        }
        let mut head = Target::new(self, head, &last_tree, &paths)?;

        let mut unedited = Vec::new();
        let mut in_work_tree = Vec::new();
        for &path in &paths {
            let committed = head.version(path)?;
            let present = plain(Found::at(self.root(), path).doing("read", path)?);
            if committed == present {
                unedited.push((path, committed));
            }
            in_work_tree.push((path, present));
        }

        let mut planned = Vec::new();
        for (position, changes) in commits.iter().enumerate() {
            let mut inseparable = Vec::new();
            let tree = head.take(changes, &mut inseparable)?;
            let staged_tree = match &mut index {
                Some(index) => index.take(changes, &mut inseparable)?,
                None => tree.clone(),
            };
            if !inseparable.is_empty() {
                inseparable.sort();
                inseparable.dedup();
                return Ok(Err(Inseparable { commit: position, paths: inseparable }));
            }
            let files = changes.iter().flat_map(|change| &change.files).filter(|(_, file)| file.ignored.is_none());
            let paths = files.map(|(path, _)| top_path(self.prefix(), path).into_owned()).collect();
            let new_tree = if tree == last_tree { None } else { Some(tree.clone()) };
            planned.push(PlannedCommit { tree: new_tree, staged_tree: staged_tree.clone(), staged_before, paths });
            staged_before = staged_tree;
            last_tree = tree;
        }
        let mut missing = Vec::new();
        for (path, committed) in unedited {
            if head.version(path)? != committed {
                missing.push(path.to_owned());
            }
        }
        missing.sort();
        let mut matches_work_tree = HashMap::new();
        for (path, present) in in_work_tree {
            matches_work_tree.insert(path.to_owned(), head.version(path)? == present);
        }
        Ok(Ok(CommitPlan { head: parent, commits: planned, missing, matches_work_tree }))
    }

    /// The files that would still differ from HEAD after the plan's commits. Submodules and other folders are left out.
    pub fn left_uncommitted(&self, plan: &CommitPlan, status: TreeStatus) -> BTreeSet<String> {
        let mut paths: BTreeSet<_> = status.dirty.into_iter().chain(status.untracked).collect();
        paths.retain(|path| !plan.matches_work_tree(path) && !is_folder(&below(self.root(), path)));
        paths
    }

    /// `parent` is the commit that it was planned to follow.
    pub fn make_commit(
        &self,
        parent: Option<&str>,
        planned: &PlannedCommit,
        message: &str,
        edit: bool,
    ) -> Result<Made> {
        let git = self.require_git()?;
        let index = git.lock_index()?;
        if git.head().as_deref() != parent || git.has_staged(&planned.staged_before, &planned.paths)? {
            return Ok(Made::Overtaken);
        }
        let made = match &planned.tree {
            Some(tree) => git.commit_tree(parent, tree, message, edit)?,
            None => Made::Nothing,
        };
        // With nothing staged, the index follows the commit, whatever a hook has made of it.
        let staged = match &made {
            Made::Overtaken => return Ok(made),
            Made::AlteredCommit(commit) if planned.tree.as_ref() == Some(&planned.staged_tree) => commit,
            Made::Nothing | Made::Commit(_) | Made::AlteredCommit(_) => &planned.staged_tree,
        };
        let mut paths = planned.paths.clone();
        if let (Made::AlteredCommit(commit), Some(tree)) = (&made, &planned.tree) {
            let altered = git.changed_between(Some(tree), Some(commit))?;
            paths.extend(altered.iter().map(|path| top_path(self.prefix(), path).into_owned()));
        }
        git.stage_from(&index, staged, &paths).map_err(|error| {
            Error::unavailable(format!(
                "The index lacks the last commit, so a git commit now would take it out again. {error}"
            ))
        })?;
        Ok(made)
    }

    /// A commit on top of HEAD, which no branch has, with all that the plan would commit. `None` if that is nothing.
    pub fn preview(&self, plan: &CommitPlan) -> Result<Option<String>> {
        let Some(tree) = plan.last_tree() else { return Ok(None) };
        self.require_git()?.loose_commit(tree).map(Some)
    }

    pub fn require_git(&self) -> Result<&Git> {
        self.git().ok_or_else(|| {
            Error::unavailable("The project is not in a git repository.").hint("Make one with git init.")
        })
    }
}

/// HEAD or the index, as changes are merged onto it.
struct Target<'a> {
    workspace: &'a Workspace,
    staging: Staging<'a>,
    contents: Contents<'a>,
    /// The files that it has as the work tree does, and so with every change in them already.
    complete: HashSet<String>,
}

impl<'a> Target<'a> {
    fn new(workspace: &'a Workspace, staging: Staging<'a>, tree: &str, paths: &HashSet<&str>) -> Result<Self> {
        staging.check_out(tree, &paths.iter().map(|path| top_path(workspace.prefix(), path).into_owned()).collect())?;
        let contents = Contents::new(workspace, workspace.store().unsynced_writer()?);
        let mut target = Self { workspace, staging, contents, complete: HashSet::new() };
        for &path in paths {
            let present = target.version(path)?;
            if present.is_some() && present == plain(Found::at(workspace.root(), path).doing("read", path)?) {
                target.complete.insert(path.to_owned());
            }
        }
        Ok(target)
    }

    fn place(&self, path: &str) -> std::path::PathBuf {
        below(&self.staging.top(), &top_path(self.workspace.prefix(), path))
    }

    fn version(&self, path: &str) -> Result<Option<Version>> {
        Ok(plain(Found::at(&self.staging.top(), &top_path(self.workspace.prefix(), path)).doing("read", path)?))
    }

    /// Merges the changes in, and gives the tree that it then holds.
    fn take(&mut self, changes: &[&Change], inseparable: &mut Vec<String>) -> Result<String> {
        let mut written = Vec::new();
        for change in changes {
            // Deletions come first, since a file may be taking the place of a folder.
            let mut files: Vec<_> = change.files.iter().filter(|(_, file)| file.ignored.is_none()).collect();
            files.sort_by_key(|(_, file)| file.after.is_some());
            inseparable.extend(self.uncommitted_files_moved(&files)?);

            for (path, file) in files {
                let present = self.version(path)?;
                match self.merged(path, file, present)? {
                    None => inseparable.push(path.clone()),
                    Some(result) if result == present => {}
                    Some(result) => {
                        self.write(path, result)?;
                        written.push(top_path(self.workspace.prefix(), path).into_owned());
                    }
                }
            }
        }
        self.staging.add(&written)?;
        self.staging.tree()
    }

    /// A change that moves a file which was never committed would commit that file's content.
    fn uncommitted_files_moved(&self, files: &[(&String, &FileChange)]) -> Result<Vec<String>> {
        let mut arriving = HashSet::new();
        for (path, file) in files {
            if let (None, Some(after)) = (file.before, file.after)
                && self.version(path)?.is_none()
            {
                arriving.insert(after.entry.digest);
            }
        }
        let mut moved = Vec::new();
        for (path, file) in files {
            if let (Some(before), None) = (file.before, file.after)
                && arriving.contains(&before.entry.digest)
                && self.version(path)?.is_none()
            {
                moved.push(path.to_string());
            }
        }
        Ok(moved)
    }

    /// What the file becomes, or `None` if the change cannot be made to it.
    fn merged(&mut self, path: &str, file: &FileChange, present: Option<Version>) -> Result<Option<Option<Version>>> {
        // git keeps no permission but that to run a file.
        let [before, after] =
            [file.before, file.after].map(|version| version.map(|version| Version::plain(version.entry)));
        if present == before {
            return Ok(Some(after));
        }
        if present == after || self.complete.contains(path) {
            return Ok(Some(present));
        }
        let (Some(before), Some(present), Some(after)) = (before, present, after) else { return Ok(None) };
        let content = Content::at(self.place(path), present.is_link()).doing("read", path)?;
        self.contents.writer.put(&[content])?;
        let [before, first, after] = [before, present, after].map(|version| Located { path, version });
        let merged = self.contents.merge(path, Some(before), first, after)?;
        self.contents.flush()?;
        Ok(merged.ok().map(Some))
    }

    fn write(&mut self, path: &str, version: Option<Version>) -> Result<()> {
        self.complete.remove(path);
        let place = self.place(path);
        let object =
            version.map(|version| self.contents.writer.store.intact_object(&version.entry.digest, path)).transpose()?;
        let write = || {
            if is_folder(&place) {
                sys::remove_tree(&place)?;
            } else {
                sys::if_present(sys::remove_file(&place))?;
            }
            let (Some(version), Some(object)) = (version, object) else { return Ok(()) };
            fs::create_dir_all(place.parent().unwrap_or(&place))?;
            if version.entry.kind == Kind::Link {
                return sys::symlink(sys::unescape(&sys::escape(&fs::read(object)?)), &place);
            }
            fs::copy(object, &place)?;
            sys::set_mode(&place, version.mode)
        };
        write().doing("stage", path)
    }
}

fn plain(found: Found) -> Option<Version> {
    match found {
        Found::File(version) => Some(Version::plain(version.entry)),
        Found::Nothing | Found::Folder | Found::Obstacle(_) => None,
    }
}

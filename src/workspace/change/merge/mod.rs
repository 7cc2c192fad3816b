//! Merging a change with what other tasks and people have done to its files since its attempt began.
//!
//! This decides which file is merged with which. [`crate::workspace::merge`] merges their contents.

mod commits;
mod contents;
mod project;
mod renames;

use std::collections::{BTreeMap, BTreeSet};

pub use commits::{CommitPlan, Inseparable};
use contents::{Contents, Located};
use project::{Project, Versions};
use renames::Renames;

use super::{Change, Conflict, ConflictKind, FileChange, Version, Work};
use crate::error::{Error, Result};
use crate::ledger::named;
use crate::plan::enclosing;

/// A merge is made again if someone saves one of its files meanwhile, but not for ever.
const MOST_TRIES: usize = 10;

pub struct Merged {
    /// The change as it must now be applied: each `before` is what the project has with the changes ahead, and each
    /// `after` is the merged result. It lacks the paths that conflict, and the files that already have the result.
    pub change: Change,
    /// A rename that conflicts has both its ends here.
    pub conflicts: Vec<Conflict>,
    /// The paths that both sides had changed, and that merged.
    pub combined: Vec<String>,
}

/// What a file of the change comes to. A renamed file has two paths, which merge or conflict together.
struct Outcome {
    /// Its paths in the change.
    paths: Vec<String>,
    result: Result<Vec<(String, FileChange)>, ConflictKind>,
    /// Where it is in the end, if both sides changed it.
    combined: Option<String>,
}

struct Merger<'a> {
    change: &'a Change,
    /// What the project has at the change's paths, and where the others moved those files.
    present: &'a Versions,
    their_renames: &'a Renames,
    may_write: &'a dyn Fn(&str) -> bool,
    contents: Contents<'a>,
}

impl Work<'_> {
    /// Merges `change`, which is this work's or a part of it, with the project as it is now and `ahead` on top of that.
    ///
    /// `ahead` has other tasks' merged changes in order, whether or not they have been published meanwhile.
    /// `may_write` says where an edit may follow a file that was renamed. Both versions of every merged file go into
    /// the store, and nothing is written into the project.
    pub fn merge(&self, change: &Change, ahead: &[Change], may_write: &dyn Fn(&str) -> bool) -> Result<Merged> {
        let project = Project { root: &self.workspace.root, ahead };
        let mut tries = 0;
        loop {
            let mut present = project.versions(change.files.keys())?;
            let emptied = project.emptied_folders(change)?;
            let is_untouched = change.files.iter().all(|(path, file)| present[path] == file.before);
            if is_untouched && emptied.is_empty() && project.blocked_files(change)?.is_empty() {
                let change = project.without_blocked_folders(change.clone())?;
                return Ok(Merged { change, conflicts: Vec::new(), combined: Vec::new() });
            }
            let merged = self.merge_touched(change, &project, &mut present, &emptied, may_write);
            tries += 1;
            let now = project.versions(present.keys())?;
            let saved = Vec::from_iter(present.keys().filter(|path| now[*path] != present[*path]));
            if saved.is_empty() {
                return merged;
            }
            // A file that changes while it is read looks like a conflict, and its content may not have been stored.
            if tries == MOST_TRIES {
                return Err(Error::unavailable(format!(
                    "Something keeps writing {}. Repeat the command when it has stopped; the work is kept.",
                    named(&saved)
                )));
            }
        }
    }

    /// Adds to `present` the paths that the change's files were moved to.
    fn merge_touched(
        &self,
        change: &Change,
        project: &Project,
        present: &mut Versions,
        emptied: &BTreeSet<&str>,
        may_write: &dyn Fn(&str) -> bool,
    ) -> Result<Merged> {
        let mut contents = Contents::new(self.workspace, self.store.writer()?);
        let own_renames = renames::within(change, &contents)?;
        let has_gone = |path: &String, file: &FileChange| file.before.is_some() && present[path].is_none();
        let mut their_renames = Renames::new();
        if !emptied.is_empty() || change.files.iter().any(|(path, file)| file.ignored.is_none() && has_gone(path, file))
        {
            their_renames = self.renames_by_others(change, project, &contents)?;
        }
        let moved_to = Vec::from_iter(change.files.keys().filter_map(|path| their_renames.get(path)));
        present.extend(project.versions(moved_to.iter().copied())?);

        let is_edited = |path: &&String| present[*path].is_some() && present[*path] != change.files[*path].before;
        let edited = change.files.keys().filter(is_edited).map(|path| own_renames.get(path).unwrap_or(path));
        contents.learn_drivers(&Vec::from_iter(edited.chain(moved_to).map(String::as_str)))?;

        let mut merger = Merger { change, present, their_renames: &their_renames, may_write, contents };
        let mut outcomes = merger.all_files(&own_renames)?;
        let moved_from = their_renames.keys().flat_map(|path| enclosing(path).skip(1));
        let moved_folders: BTreeSet<&str> = moved_from.filter(|folder| emptied.contains(folder)).collect();
        // A new file would be left behind in a folder that has moved, where nothing may look for it.
        refuse(&mut outcomes, ConflictKind::Renamed, |path, file| {
            let is_new = file.before.is_none() && file.ignored.is_none();
            is_new && enclosing(path).any(|folder| moved_folders.contains(folder))
        });
        loop {
            let merged = sum_up(change, &outcomes);
            let blocked = BTreeSet::from_iter(project.blocked_files(&merged.change)?);
            if blocked.is_empty() {
                merger.contents.store(change, &merged.change)?;
                return Ok(Merged { change: project.without_blocked_folders(merged.change)?, ..merged });
            }
            // A rename that is refused leaves its old file, which may block another.
            refuse(&mut outcomes, ConflictKind::InTheWay, |path, _| blocked.contains(path));
        }
    }
}

/// Turns into a conflict each outcome that would write a file which `is_refused` picks.
fn refuse(outcomes: &mut [Outcome], kind: ConflictKind, is_refused: impl Fn(&str, &FileChange) -> bool) {
    for outcome in outcomes {
        if outcome.result.iter().flatten().any(|(path, file)| file.after.is_some() && is_refused(path, file)) {
            outcome.result = Err(kind);
        }
    }
}

fn sum_up(original: &Change, outcomes: &[Outcome]) -> Merged {
    let change = Change { files: BTreeMap::new(), ..original.clone() };
    let mut merged = Merged { change, conflicts: Vec::new(), combined: Vec::new() };
    for outcome in outcomes {
        match &outcome.result {
            Ok(files) => {
                merged.change.files.extend(files.iter().filter(|(_, file)| file.before != file.after).cloned());
                merged.combined.extend(outcome.combined.clone());
            }
            &Err(kind) => {
                merged.conflicts.extend(outcome.paths.iter().map(|path| Conflict { path: path.clone(), kind }))
            }
        }
    }
    merged.conflicts.sort();
    merged.combined.sort();
    merged
}

impl<'a> Merger<'a> {
    fn all_files(&mut self, own_renames: &'a Renames) -> Result<Vec<Outcome>> {
        let new_names: BTreeSet<&String> = own_renames.values().collect();
        let mut outcomes = Vec::new();
        for path in self.change.files.keys().filter(|path| !new_names.contains(path)) {
            outcomes.push(match (own_renames.get(path), self.their_renames.get(path)) {
                (Some(new), _) => self.renamed_by_worker(path, new)?,
                (None, Some(new)) => self.renamed_by_others(path, new)?,
                (None, None) => self.in_place(path)?,
            });
        }
        Ok(outcomes)
    }

    fn in_place(&mut self, path: &'a str) -> Result<Outcome> {
        let file = self.change.files[path];
        let present = self.present[path];
        let after = match self.present_at(path).zip(self.after_at(path)) {
            Some((first, second)) if file.ignored.is_none() => {
                self.contents.merge(path, self.before_at(path), first, second)?.map(Some)
            }
            _ => file.applied_to(present),
        };
        let is_combined = present != file.before && present != file.after;
        Ok(Outcome {
            paths: vec![path.to_owned()],
            result: after.map(|after| vec![self.leading_to(path, after)]),
            combined: if is_combined { Some(path.to_owned()) } else { None },
        })
    }

    /// The other side's edit follows the file to its new path.
    fn renamed_by_worker(&mut self, old: &'a str, new: &'a str) -> Result<Outcome> {
        let base = self.before_at(old);
        let second = self.after_at(new).expect("a rename ends at a file");
        let their_name = self.their_renames.get(old).map(String::as_str);
        let is_old_untouched = self.present[old] == self.change.files[old].before;
        let first = match (self.present_at(old), self.present_at(new)) {
            (Some(edited), None) => Ok(edited),
            (Some(_), Some(added)) if is_old_untouched && added.version == second.version => Ok(added),
            (Some(_), Some(_)) => Err(ConflictKind::Added),
            (None, _) if their_name.is_some_and(|name| name != new) => Err(ConflictKind::Renamed),
            (None, Some(moved)) if their_name.is_some() || moved.version == second.version => Ok(moved),
            (None, Some(_)) => Err(ConflictKind::Added),
            (None, None) => Err(ConflictKind::Deleted),
        };
        let after = match first {
            Ok(first) => self.contents.merge(new, base, first, second)?,
            Err(kind) => Err(kind),
        };
        let first = first.ok().map(|first| first.version);
        let is_combined = first != self.change.files[old].before && first != Some(second.version);
        Ok(Outcome {
            paths: vec![old.to_owned(), new.to_owned()],
            result: after.map(|after| vec![self.leading_to(old, None), self.leading_to(new, Some(after))]),
            combined: if is_combined { Some(new.to_owned()) } else { None },
        })
    }

    /// The worker's edit follows the file to its new path.
    fn renamed_by_others(&mut self, old: &'a str, new: &'a str) -> Result<Outcome> {
        let mut result = Err(ConflictKind::Renamed);
        if (self.may_write)(new)
            && !self.change.files.contains_key(new)
            && let Some((first, second)) = self.present_at(new).zip(self.after_at(old))
            && let Ok(after) = self.contents.merge(new, self.before_at(old), first, second)?
        {
            result = Ok(vec![self.leading_to(new, Some(after))]);
        }
        Ok(Outcome { paths: vec![old.to_owned()], result, combined: Some(new.to_owned()) })
    }

    /// The change from what the project has at `path` to `after`.
    fn leading_to(&self, path: &str, after: Option<Version>) -> (String, FileChange) {
        let mut file = FileChange::new(self.present[path], after);
        if let Some(original) = self.change.files.get(path) {
            file.committed = original.committed && original.before == file.before;
            file.ignored = original.ignored;
        }
        (path.to_owned(), file)
    }

    fn before_at(&self, path: &'a str) -> Option<Located<'a>> {
        Some(Located { path, version: self.change.files[path].before? })
    }

    fn after_at(&self, path: &'a str) -> Option<Located<'a>> {
        Some(Located { path, version: self.change.files[path].after? })
    }

    fn present_at(&self, path: &'a str) -> Option<Located<'a>> {
        Some(Located { path, version: self.present[path]? })
    }
}

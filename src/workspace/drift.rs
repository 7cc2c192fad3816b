//! Which tracked files differ from a baseline, whether the change was committed, staged or neither.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::git::{Version, records};
use super::hashing::entry_at;
use super::{Git, Scanner};
use crate::error::{Doing, Result};
use crate::ledger::{Baseline, ChangedFile, Entry, Kind};
use crate::sys;

/// What `git status` says now.
#[derive(Default)]
pub struct TreeStatus {
    pub head: Option<String>,
    /// Tracked files that may differ from `head`.
    dirty: BTreeSet<String>,
    untracked: BTreeSet<String>,
}

impl Git {
    pub fn status(&self) -> Result<TreeStatus> {
        let options =
            ["--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=untracked"];
        let (changes, index) = std::thread::scope(|scope| {
            let index = scope.spawn(|| self.ask(["ls-files", "-v", "-z"]));
            (self.ask(["status", "-z", "-uall"].into_iter().chain(options).chain(["--", "."])), index.join())
        });
        let mut status = TreeStatus::default();
        let folder = sys::child(self.prefix(), "");
        for record in records(&changes?) {
            let path =
                |fields: usize| Some(record.splitn(fields + 1, ' ').nth(fields)?.strip_prefix(&folder)?.to_owned());
            match record.as_bytes()[0] {
                b'1' => status.dirty.extend(path(8)),
                b'u' => status.dirty.extend(path(10)),
                b'?' => status.untracked.extend(path(1)),
                _ => {
                    let head = record.strip_prefix("# branch.oid ").filter(|id| *id != "(initial)");
                    status.head = head.map(str::to_owned).or(status.head);
                }
            }
        }
        // `git status` says nothing of files marked assume-unchanged or skip-worktree.
        let index = index.expect("asking git does not panic")?;
        let hidden = index.split(|&byte| byte == 0).filter(|record| matches!(record.first(), Some(b'S' | b'a'..=b'z')));
        status.dirty.extend(hidden.map(|record| sys::escape(&record[2..])));
        Ok(status)
    }

    /// The commits before and after each `git pull` since `base`, oldest first.
    fn pulls_since(&self, base: &str) -> Vec<(String, String)> {
        let log = self.ask(["reflog", "show", "-z", "-n2000", "--format=%H %gs", "HEAD"]).unwrap_or_default();
        let mut steps: Vec<_> = records(&log)
            .filter_map(|step| Some(step.split_once(' ')?).map(|(id, why)| (id.to_owned(), why.to_owned())))
            .collect();
        // The oldest sighting of the base: a pull that rebases may pass through it again.
        steps.truncate(steps.iter().rposition(|(id, _)| id == base).map_or(0, |at| at + 1));
        steps.reverse();
        let mut pulls: Vec<(String, String)> = Vec::new();
        for [(before, _), (after, message)] in steps.array_windows() {
            let (action, subject) = message.split_once(": ").unwrap_or_default();
            if is_pull(action) {
                // One pull that rebases is several steps, and only its net effect came from outside.
                match pulls.last_mut().filter(|_| action.ends_with("(pick)") || action.ends_with("(finish)")) {
                    Some((_, end)) => end.clone_from(after),
                    None => pulls.push((before.clone(), after.clone())),
                }
            } else if action == "commit (merge)" && subject.contains("' of ") {
                // A pull that stopped at a conflict. Only the other side's changes came from outside.
                let theirs = format!("{after}^2");
                let fork = self.ask(["merge-base", before, &theirs]).ok();
                pulls.extend(fork.map(|fork| (String::from_utf8_lossy(&fork).trim().to_owned(), theirs)));
            }
        }
        pulls
    }
}

/// Whether a step in the reflog is a pull from another repository. To git, `.` is this one.
fn is_pull(action: &str) -> bool {
    let mut words = action.split(' ');
    words.next() == Some("pull") && words.all(|word| !matches!(word, "." | "./"))
}

impl Scanner<'_> {
    fn entry(&self, path: &str) -> Result<Option<Entry>> {
        entry_at(&self.at(path)).doing("read", path)
    }

    pub fn baseline(&self, status: TreeStatus) -> Result<Baseline> {
        let dirty = status.dirty.into_iter().map(|path| self.entry(&path).map(|entry| (path, entry)));
        let project = sys::escape_os(&self.root);
        Ok(Baseline { project, head: status.head, dirty: dirty.collect::<Result<_>>()?, untracked: status.untracked })
    }

    /// The strays, and the new files outside every scope, both sorted.
    /// `open` says that a path may change freely, and `excused` that some bytes of it are accounted for.
    pub fn drift(
        &self,
        git: &Git,
        baseline: &Baseline,
        status: &TreeStatus,
        open: impl Fn(&str) -> bool,
        mut excused: impl FnMut(&ChangedFile) -> bool,
    ) -> Result<(Vec<ChangedFile>, Vec<String>)> {
        let mut suspects: BTreeSet<String> = status.dirty.iter().chain(baseline.dirty.keys()).cloned().collect();
        match (&baseline.head, &status.head) {
            (Some(then), Some(now)) if then != now => {
                suspects.extend(records(&git.ask([
                    "diff-tree",
                    "-r",
                    "-z",
                    "--name-only",
                    "--relative",
                    then,
                    now,
                ])?));
            }
            (Some(only), None) | (None, Some(only)) => suspects.extend(git.tree(only)?.into_keys()),
            _ => {}
        }
        let mut accounted_for =
            |drift: &ChangedFile| baseline.dirty.get(&drift.path) == Some(&drift.entry) || excused(drift);
        let mut unsure = Vec::new();
        for path in suspects.into_iter().filter(|path| !open(path)) {
            let drift = ChangedFile { entry: self.entry(&path)?, path };
            if !accounted_for(&drift) {
                unsure.push(drift);
            }
        }
        let (mut strays, mut new_files) = (Vec::new(), status.untracked.clone());
        let mut suspects = git.suspects(baseline, status, unsure)?;
        if suspects.iter().any(Suspect::is_unexplained) {
            git.follow_pulls(baseline, &mut suspects, accounted_for)?;
        }
        suspects.retain(Suspect::is_unexplained);
        let (new, old): (Vec<_>, Vec<_>) = suspects.into_iter().partition(|suspect| suspect.acceptable == [None]);
        strays.extend(old.into_iter().map(|suspect| suspect.drift));
        // A file that was first committed since the baseline is new, and tracked from then on.
        let added = match status.head.as_ref().filter(|_| !new.is_empty() && status.head != baseline.head) {
            Some(head) => git.added(baseline.head.as_deref(), head)?,
            None => BTreeMap::new(),
        };
        for Suspect { drift, present, .. } in new {
            match added.get(&drift.path) {
                Some(first) if Some(first) != present.as_ref() => strays.push(drift),
                _ => _ = new_files.insert(drift.path),
            }
        }
        strays.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((strays, new_files.into_iter().filter(|path| !baseline.untracked.contains(path)).collect()))
    }
}

/// A file that may have changed, in git's terms. `None` is no file.
struct Suspect {
    drift: ChangedFile,
    acceptable: Vec<Option<Version>>,
    present: Option<Version>,
}

impl Suspect {
    fn is_unexplained(&self) -> bool {
        !self.acceptable.contains(&self.present)
    }
}

impl Git {
    fn suspects(&self, baseline: &Baseline, status: &TreeStatus, files: Vec<ChangedFile>) -> Result<Vec<Suspect>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let tree = |commit: Option<&String>| commit.map_or(Ok(BTreeMap::new()), |commit| self.tree(commit));
        let base = tree(baseline.head.as_ref())?;
        let moved = (status.head != baseline.head).then(|| tree(status.head.as_ref())).transpose()?;
        let head = moved.as_ref().unwrap_or(&base);
        let suspect = |drift: ChangedFile| {
            let path = &drift.path;
            // What differed from the commit at the start is not restored by going back to the commit.
            let acceptable = Vec::from_iter((!baseline.dirty.contains_key(path)).then(|| base.get(path).cloned()));
            let present = match status.dirty.contains(path) || status.untracked.contains(path) {
                true => drift.entry.map(|entry| Version { kind: entry.kind, object: String::new() }),
                false => head.get(path).cloned(),
            };
            Suspect { drift, acceptable, present }
        };
        let mut suspects: Vec<_> = files.into_iter().map(suspect).collect();
        let mut unnamed = Vec::new();
        for Suspect { drift, acceptable, present } in &mut suspects {
            match present.as_mut().filter(|version| version.object.is_empty()) {
                Some(Version { kind: Kind::File | Kind::Executable, object }) => {
                    unnamed.push((sys::unescape(&drift.path), object));
                }
                // `hash-object` would follow a link.
                Some(link @ Version { kind: Kind::Link, .. }) => {
                    let same = acceptable.iter().flatten().find(|version| self.entry(version) == drift.entry);
                    same.into_iter().for_each(|version| link.clone_from(version));
                }
                _ => {}
            }
        }
        // Through git, so that its filters and line-ending rules apply.
        for batch in unnamed.chunks_mut(200) {
            let names = batch.iter().map(|(name, _)| name.clone());
            let ids = self.ask(["hash-object", "--"].map(OsString::from).into_iter().chain(names))?;
            batch.iter_mut().zip(String::from_utf8_lossy(&ids).lines()).for_each(|((_, id), found)| id.push_str(found));
        }
        Ok(suspects)
    }

    /// Makes what each pull brought acceptable. A pull builds on what was there, so it cannot make a stray good.
    fn follow_pulls(
        &self,
        baseline: &Baseline,
        suspects: &mut [Suspect],
        mut accounted_for: impl FnMut(&ChangedFile) -> bool,
    ) -> Result<()> {
        for (before, after) in baseline.head.iter().flat_map(|base| self.pulls_since(base)) {
            let (before, after) = (self.tree(&before)?, self.tree(&after)?);
            for Suspect { drift: ChangedFile { path, .. }, acceptable, .. } in &mut *suspects {
                let (was, became) = (before.get(path).cloned(), after.get(path).cloned());
                let on_disk =
                    || ChangedFile { path: path.clone(), entry: was.as_ref().and_then(|was| self.entry(was)) };
                if was != became && (acceptable.contains(&was) || accounted_for(&on_disk())) {
                    acceptable.push(became);
                }
            }
        }
        Ok(())
    }
}

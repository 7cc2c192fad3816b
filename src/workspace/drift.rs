//! Which tracked files differ from a baseline, whether the change was committed, staged or neither.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use super::git::{Version, records};
use super::hashing::entry_at;
use super::{Git, Survey};
use crate::error::{Doing, Result};
use crate::ledger::{Baseline, Drift, Entry, Kind};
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
        // One pull that rebases is several steps, and only its net effect came from outside.
        let mut pulls: Vec<(String, String)> = Vec::new();
        for pair in steps.windows(2).filter(|pair| pair[1].1.starts_with("pull")) {
            let continues = ["(pick)", "(finish)"]
                .iter()
                .any(|step| pair[1].1.split(':').next().is_some_and(|why| why.ends_with(step)));
            match pulls.last_mut().filter(|_| continues) {
                Some((_, after)) => after.clone_from(&pair[1].0),
                None => pulls.push((pair[0].0.clone(), pair[1].0.clone())),
            }
        }
        pulls
    }
}

impl Survey<'_> {
    fn entry(&self, path: &str) -> Result<Option<Entry>> {
        entry_at(&self.at(path)).doing("read", path)
    }

    pub fn baseline(&self, status: TreeStatus) -> Result<Baseline> {
        let dirty = status.dirty.into_iter().map(|path| self.entry(&path).map(|entry| (path, entry)));
        Ok(Baseline { head: status.head, dirty: dirty.collect::<Result<_>>()?, untracked: status.untracked })
    }

    /// The strays, and the new files outside every scope, both sorted.
    /// `open` says that a path may change freely, and `excused` that some bytes of it are accounted for.
    pub fn drift(
        &self,
        git: &Git,
        baseline: &Baseline,
        status: &TreeStatus,
        open: impl Fn(&str) -> bool,
        mut excused: impl FnMut(&Drift) -> bool,
    ) -> Result<(Vec<Drift>, Vec<String>)> {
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
        let (mut strays, mut unsure) = (Vec::new(), Vec::new());
        for path in suspects.into_iter().filter(|path| !open(path)) {
            let drift = Drift { entry: self.entry(&path)?, path };
            match baseline.dirty.get(&drift.path) {
                Some(before) if *before == drift.entry => {}
                _ if excused(&drift) => {}
                Some(_) => strays.push(drift),
                None => unsure.push(drift),
            }
        }
        let mut new_files: BTreeSet<_> = status.untracked.clone();
        if !unsure.is_empty() {
            for (drift, acceptable, present) in self.versions(git, baseline, status, unsure)? {
                if acceptable == [None] {
                    new_files.extend(drift.entry.map(|_| drift.path));
                } else if !acceptable.contains(&present) {
                    strays.push(drift);
                }
            }
        }
        strays.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((strays, new_files.into_iter().filter(|path| !baseline.untracked.contains(path)).collect()))
    }

    /// For each file, in git's terms: the versions that it may have, and the one that it has.
    fn versions(&self, git: &Git, baseline: &Baseline, status: &TreeStatus, files: Vec<Drift>) -> Result<Vec<Judged>> {
        let tree = |commit: Option<&String>| commit.map_or(Ok(BTreeMap::new()), |commit| git.tree(commit));
        let base = tree(baseline.head.as_ref())?;
        let head = if status.head == baseline.head { base.clone() } else { tree(status.head.as_ref())? };
        let mut judged: Vec<Judged> = (files.into_iter())
            .map(|drift| {
                let (before, committed) = (base.get(&drift.path).cloned(), head.get(&drift.path).cloned());
                (drift, vec![before], committed)
            })
            .collect();
        for (before, after) in baseline.head.iter().flat_map(|base| git.pulls_since(base)) {
            let (before, after) = (git.tree(&before)?, git.tree(&after)?);
            for (drift, acceptable, _) in &mut judged {
                // A pull builds on what was there, so it cannot make a stray good.
                let (was, became) = (before.get(&drift.path).cloned(), after.get(&drift.path).cloned());
                if was != became && acceptable.contains(&was) {
                    acceptable.push(became);
                }
            }
        }
        let mut regular = Vec::new();
        for (drift, _, present) in judged
            .iter_mut()
            .filter(|(drift, ..)| status.dirty.contains(&drift.path) || status.untracked.contains(&drift.path))
        {
            let mode = |kind| if kind == Kind::Executable { "100755" } else { "100644" };
            *present = drift.entry.map(|entry| (mode(entry.kind).to_owned(), String::new()));
            if let (Some(Kind::File | Kind::Executable), Some((_, id))) = (drift.entry.map(|entry| entry.kind), present)
            {
                regular.push((sys::unescape(&drift.path), id));
            }
        }
        // Through git, so that its filters and line-ending rules apply.
        for batch in regular.chunks_mut(200) {
            let names = batch.iter().map(|(name, _)| name.clone());
            let ids = git.ask(["hash-object", "--"].map(OsString::from).into_iter().chain(names))?;
            batch.iter_mut().zip(String::from_utf8_lossy(&ids).lines()).for_each(|((_, id), found)| id.push_str(found));
        }
        Ok(judged)
    }
}

type Judged = (Drift, Vec<Option<Version>>, Option<Version>);

//! Patches for an agent's prompt. They hold no secret, and nothing of a file that its settings forbid it to read.

use std::collections::{BTreeSet, HashSet};

use ignore::WalkBuilder;

use super::reader::RunReader;
use crate::ecosystem::is_dependency_folder;
use crate::error::Result;
use crate::ledger::Doubt;
use crate::plan::{Plan, STATE_FOLDER, Task};
use crate::runner::{Mask, Unreadable};
use crate::sys;
use crate::workspace::{Change, Contents, FileDiff};

/// What lies in these was made from the source, so source that resembles it is no copy of it.
const MADE_FOLDERS: [&str; 5] = [".git", "build", "dist", "out", "target"];
/// Shorter lines, such as a closing bracket, are in every file.
const SHORTEST_TELLING_LINE: usize = 6;

pub(super) struct PromptPatches<'a> {
    reader: &'a RunReader<'a>,
    unreadable: Unreadable,
    mask: Mask,
}

pub(super) struct PromptPatch {
    pub text: String,
    /// The changed files into which the work has copied or moved a forbidden one.
    pub copies: BTreeSet<String>,
}

impl<'a> PromptPatches<'a> {
    /// For any of the task's agents.
    pub fn new(reader: &'a RunReader, plan: &Plan, task: &Task) -> Result<Self> {
        let unreadable = Unreadable::to(task.executions(), &reader.folders())?;
        Ok(Self { reader, unreadable, mask: reader.project.mask_secrets_of(plan) })
    }

    pub fn of(&self, files: &[FileDiff]) -> PromptPatch {
        let copies = self.copies_among(files);
        let mut text = String::new();
        for file in files {
            if self.unreadable.covers(&file.path) {
                text += &format!("{} was changed or deleted. The settings forbid showing it.\n", file.path);
            } else if copies.contains(&file.path) {
                text += &format!("{} now holds much of a file that the settings forbid showing.\n", file.path);
            } else {
                text += &file.patch();
            }
        }
        PromptPatch { text: self.mask.text(&text), copies }
    }

    /// The doubt about this change. It goes without its message if that may quote a forbidden file.
    pub fn doubt(&self, doubt: &Doubt, change: &Change) -> String {
        match change.files.keys().find(|path| self.unreadable.covers(path) && doubt.message.contains(*path)) {
            Some(path) => format!("{}: It is about {path}. The settings forbid showing that.", doubt.kind),
            None => doubt.to_string(),
        }
    }

    fn copies_among(&self, files: &[FileDiff]) -> BTreeSet<String> {
        let mut copies = BTreeSet::new();
        if self.unreadable.is_empty() {
            return copies;
        }
        let mut forbidden = Vec::new();
        let mut additions = Vec::new();
        for file in files {
            let Contents::Known { old, new } = &file.contents else { continue };
            if self.unreadable.covers(&file.path) {
                forbidden.push(old);
            } else {
                additions.push((&file.path, added_lines(&as_text(old), &as_text(new))));
            }
        }
        let longest = additions.iter().map(|(_, added)| added.len()).max().unwrap_or(0);
        if longest == 0 {
            return copies;
        }
        // This leaves room for repeated and short lines, and for two bytes to a letter.
        let in_project = self.forbidden_files(8 * longest as u64);
        for original in forbidden.into_iter().map(|bytes| as_text(bytes)).chain(in_project) {
            let holders = additions.iter().filter(|(_, added)| holds_much_of(added, &original));
            copies.extend(holders.map(|(path, _)| (*path).clone()));
        }
        copies
    }

    /// The texts of the project's forbidden files of up to this size, also of those that git ignores.
    fn forbidden_files(&self, most_bytes: u64) -> impl Iterator<Item = String> {
        let root = self.reader.project.workspace.root();
        let state = root.join(STATE_FOLDER);
        let mut walk = WalkBuilder::new(root);
        walk.standard_filters(false).filter_entry(move |entry| {
            let name = entry.file_name().to_string_lossy();
            !MADE_FOLDERS.contains(&&*name) && !is_dependency_folder(&name) && entry.path() != state
        });
        walk.build().flatten().filter_map(move |entry| {
            if !self.unreadable.covers(&sys::portable(entry.path().strip_prefix(root).ok()?)) {
                return None;
            }
            Some(as_text(&sys::read_regular(entry.path(), true, most_bytes).ok()?))
        })
    }
}

fn as_text(bytes: &[u8]) -> String {
    sys::text_of(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())
}

fn added_lines(old: &str, new: &str) -> String {
    let known: HashSet<_> = old.lines().collect();
    new.lines().filter(|line| !known.contains(line)).flat_map(|line| [line, "\n"]).collect()
}

/// Whether the text has half of the original, which is also what git takes for a rename.
fn holds_much_of(text: &str, original: &str) -> bool {
    let lines: HashSet<_> =
        original.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_TELLING_LINE).collect();
    if lines.is_empty() {
        return !original.trim().is_empty() && text.trim() == original.trim();
    }
    let whole: usize = lines.iter().map(|line| line.len()).sum();
    let mut missing = 0;
    for line in lines.into_iter().filter(|line| !text.contains(line)) {
        missing += line.len();
        if 2 * missing > whole {
            return false;
        }
    }
    true
}

//! An attempt's changes, as before and after.

use std::fs;
use std::path::Path;

use super::Work;
use super::changes::Node;
use super::conflict::Found;
use crate::error::Result;
use crate::ledger::{Entry, Kind};
use crate::plan::Task;
use crate::sys;

/// A larger file is named but not compared.
const MOST_BYTES: u64 = 4 << 20;

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileDiff {
    pub path: String,
    pub before: Option<Kind>,
    pub after: Option<Kind>,
    /// The old and new text, unless one is binary or too large.
    pub texts: Option<(String, String)>,
    /// The project's file has changed since the work began, and the old text is the project's.
    pub base_moved: bool,
}

impl Work<'_> {
    /// The changed files that are evidence, and how many ignored ones there are besides.
    /// It leaves the view whole, since a worker that is not proved stopped may yet write more.
    pub fn diff(&self, task: &Task) -> Result<(Vec<FileDiff>, usize)> {
        let _turn = self.turn_to_harvest()?;
        let (changes, project) = (self.changes_so_far()?.within(task.writable()), self.workspace.scanner());
        let files = changes.paths.into_iter().filter(|(_, change)| change.is_of_file());
        let (ignored, files): (Vec<_>, Vec<_>) = files.partition(|(_, change)| change.ignored);
        let diffs = files.into_iter().map(|(path, change)| {
            let place = project.at(&path);
            let present = Found::at(&project.root, &path).ok().and_then(Found::entry);
            let kept = change.base.map(|base| self.replaced(&path, &base)).filter(|kept| kept.exists());
            let base_moved = kept.is_none() && change.is_overtaken_by(present);
            let before = match (kept, present.filter(|_| base_moved || change.base.is_some())) {
                (Some(kept), _) => text_of(&kept),
                (None, Some(Entry { kind: Kind::Link, .. })) => fs::read_link(&place).ok().map(sys::escape_os),
                (None, Some(_)) => text_of(&place),
                (None, None) => Some(String::new()),
            };
            let after = match &change.new {
                Node::File { entry, .. } => text_of(&self.object(entry)),
                Node::Link { target, .. } => Some(target.clone()),
                _ => Some(String::new()),
            };
            let [old, new] = [change.base, change.new.entry()].map(|entry| entry.map(|entry| entry.kind));
            FileDiff { path, before: old, after: new, texts: before.zip(after), base_moved }
        });
        Ok((diffs.collect(), ignored.len()))
    }
}

fn text_of(file: &Path) -> Option<String> {
    String::from_utf8(sys::read_regular(file, false, MOST_BYTES).ok()?).ok().filter(|text| !text.contains('\0'))
}

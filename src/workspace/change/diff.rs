//! A change as text, before and after.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::plan::Found;
use super::record::is_outside_project;
use super::work::Delivery;
use super::{Change, FileChange, Version, Work};
use crate::error::Result;
use crate::ledger::Kind;
use crate::plan::Digest;
use crate::sys;

/// A larger file is named but not compared.
const MOST_BYTES: u64 = 4 << 20;

/// After this long on one file, the comparison settles for a diff that is correct but not the shortest.
const TIME_PER_FILE: Duration = Duration::from_secs(1);

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileDiff {
    pub path: String,
    pub before: Option<Kind>,
    pub after: Option<Kind>,
    /// The old and new text, unless one is binary, too large or lost.
    pub texts: Option<(String, String)>,
    /// The work is unpublished, and someone else has changed the project's file since it began.
    pub base_moved: bool,
}

impl FileDiff {
    /// In the form of `git diff`.
    pub fn patch(&self) -> String {
        let path = &self.path;
        let mut text = format!("diff --git a/{path} b/{path}\n{}", mode_lines(self.before, self.after));
        let old_name = if self.before.is_some() { format!("a/{path}") } else { "/dev/null".into() };
        let new_name = if self.after.is_some() { format!("b/{path}") } else { "/dev/null".into() };
        if let Some((before, after)) = &self.texts {
            let lines = TextDiff::configure().timeout(TIME_PER_FILE).diff_lines(before, after);
            text += &lines.unified_diff().header(&old_name, &new_name).to_string();
        } else {
            text += &format!("Binary files {old_name} and {new_name} differ\n");
        }
        text
    }
}

fn mode_lines(before: Option<Kind>, after: Option<Kind>) -> String {
    match (before, after) {
        (None, Some(new)) => format!("new file mode {}\n", mode(new)),
        (Some(old), None) => format!("deleted file mode {}\n", mode(old)),
        (Some(old), Some(new)) if old != new => format!("old mode {}\nnew mode {}\n", mode(old), mode(new)),
        (Some(_), Some(_)) | (None, None) => String::new(),
    }
}

fn mode(kind: Kind) -> &'static str {
    match kind {
        Kind::Executable => "100755",
        Kind::Link => "120000",
        Kind::File | Kind::Unreadable => "100644",
    }
}

impl Work<'_> {
    /// The source files of `change`, which is this work's or a part of it, and how many ignored ones it has besides.
    pub fn diff(&self, change: &Change) -> Result<(Vec<FileDiff>, usize)> {
        let is_unpublished = self.attempt()?.private && self.delivery()? != Some(Delivery::Published);
        let mut diffs = Vec::new();
        for (path, file) in change.files.iter().filter(|(_, file)| file.ignored.is_none()) {
            diffs.push(FileDiff {
                path: path.clone(),
                before: file.before.map(|version| version.entry.kind),
                after: file.after.map(|version| version.entry.kind),
                texts: self.text(file.before).zip(self.text(file.after)),
                base_moved: is_unpublished && is_overtaken(&self.workspace.root, path, file),
            });
        }
        let ignored = change.files.len() - diffs.len();
        Ok((diffs, ignored))
    }

    fn text(&self, version: Option<Version>) -> Option<String> {
        let Some(version) = version else { return Some(String::new()) };
        let digest = version.entry.digest;
        let bytes = sys::read_regular(&self.store.any_object(&digest)?, false, MOST_BYTES).ok()?;
        if Digest::of(&bytes) != digest {
            return None;
        }
        String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
    }
}

fn is_overtaken(project: &Path, path: &str, file: &FileChange) -> bool {
    if is_outside_project(path) {
        return false;
    }
    match Found::at(project, path) {
        Ok(Found::File(present)) => file.applied_to(Some(present)).is_err(),
        Ok(Found::Nothing | Found::Folder | Found::Obstacle(_)) => file.applied_to(None).is_err(),
        Err(_) => false,
    }
}

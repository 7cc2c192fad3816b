//! Finding where a change throws away edits that no commit has, as `git reset --hard` and `git clean` do.

use std::collections::HashSet;

use super::store::Store;
use super::{Change, Version, Work};
use crate::error::Result;
use crate::plan::Digest;
use crate::sys;
use crate::workspace::git::Git;

/// A larger file is compared only as a whole.
const MOST_BYTES: u64 = 4 << 20;
/// With more paths than this, listing a whole commit is quicker than naming them.
const FEW_PATHS: usize = 200;
/// A line that is this much like a lost one is taken for that line, edited.
const SIMILAR: f64 = 0.75;
/// This many lines in a row are an edit of their own, whatever becomes of the file's other edits.
const PASSAGE_LINES: usize = 3;
/// No more pairs of lines than this are compared for one file.
const MOST_PAIRS: usize = 10_000;

/// A file whose uncommitted content a change does away with.
pub struct Discard {
    pub path: String,
    /// The commit has the file, and the change gives it that very content again.
    pub is_reverted: bool,
    /// What the file held.
    pub digest: Option<Digest>,
    /// How many lines its uncommitted edits added or removed. `None` for a whole file, or for one that is not text.
    pub lines: Option<usize>,
}

impl Discard {
    /// Whether all of these together are no more than a person takes out by hand, such as a line for debugging.
    pub fn are_slight(discards: &[Self]) -> bool {
        let lines: Option<usize> = discards.iter().map(|discard| discard.lines).sum();
        lines.is_some_and(|lines| lines < PASSAGE_LINES)
    }
}

impl Git {
    /// Whether `git reset` or `git stash` has been run since then. The reflog's times are in whole seconds.
    pub fn was_reset_since(&self, seconds: i64) -> Result<bool> {
        let since = format!("--max-age={seconds}");
        Ok(!self.ask(["reflog", "show", "-n1", "--grep-reflog=^reset:", &since, "HEAD", "--"])?.is_empty())
    }
}

impl Work<'_> {
    /// `commit` is what HEAD was when the work began.
    pub fn discards(&self, change: &Change, commit: &str) -> Result<Vec<Discard>> {
        let workspace = self.workspace;
        let suspects: Vec<_> =
            change.files.iter().filter(|(_, file)| !file.committed && file.ignored.is_none()).collect();
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let from_top = |path: &str| sys::child(workspace.prefix(), path);
        let wanted: HashSet<_> = suspects.iter().map(|(path, _)| from_top(path)).collect();
        let listed =
            workspace.commit(Some(commit.to_owned()), if wanted.len() <= FEW_PATHS { Some(&wanted) } else { None })?;

        let mut uncommitted = Vec::new();
        let mut tracked = Vec::new();
        for (path, file) in suspects {
            let bytes = file.before.and_then(|version| read(&self.store, version));
            let blob = bytes.map(|bytes| workspace.object_format().blob_id(&bytes));
            match listed.files.get(&from_top(path)) {
                Some(committed) if blob == Some(committed.blob) => continue,
                Some(_) => tracked.push(path.clone()),
                None if file.before.is_none() => continue,
                None => {}
            }
            uncommitted.push((path, file));
        }
        if uncommitted.is_empty() {
            return Ok(Vec::new());
        }

        let committed = workspace.as_committed(&self.store.unsynced_writer()?, commit, &tracked)?;
        let results = Results::of(&self.store, change);
        let mut discards = Vec::new();
        for (path, file) in uncommitted {
            let original = committed.files.get(path).and_then(|file| file.after);
            if results.lose_edit(original, file.before, file.after) {
                let digest = file.before.map(|version| version.entry.digest);
                let is_reverted =
                    original.zip(file.after).is_some_and(|(original, after)| original.same_content(&after));
                let is_whole_file = original.is_none() || file.before.is_none() || file.after.is_none();
                let lines = if is_whole_file { None } else { results.edited_lines(original, file.before) };
                discards.push(Discard { path: path.clone(), is_reverted, digest, lines });
            }
        }
        Ok(discards)
    }
}

/// All that a change writes, to which an edit may have been moved.
struct Results<'a> {
    store: &'a Store<'a>,
    digests: HashSet<Digest>,
    /// The digests of the lines that it adds to any file.
    added_lines: HashSet<Digest>,
}

impl<'a> Results<'a> {
    fn of(store: &'a Store<'a>, change: &Change) -> Self {
        let mut results = Self { store, digests: HashSet::new(), added_lines: HashSet::new() };
        for file in change.files.values().filter(|file| file.ignored.is_none()) {
            results.digests.extend(file.after.map(|version| version.entry.digest));
            let added = &results.lines(file.after) - &results.lines(file.before);
            results.added_lines.extend(added.iter().map(Digest::of));
        }
        results
    }

    /// Whether nothing is left of the edit that led from `original` to `edited`, or of a passage that it added, once the file holds `result`.
    fn lose_edit(&self, original: Option<Version>, edited: Option<Version>, result: Option<Version>) -> bool {
        let digest = |version: Option<Version>| version.map(|version| version.entry.digest);
        // The two differ only by git's filters or by their mode, or the file has merely been moved.
        if digest(original) == digest(edited) || digest(edited).is_some_and(|digest| self.digests.contains(&digest)) {
            return false;
        }
        // Writing over an untracked file is how it is edited. A clean would delete it.
        if original.is_none() && result.is_some() {
            return false;
        }
        let is_reverted = digest(result) == digest(original);
        let is_deleted = result.is_none();
        let in_order = self.lines_in_order(edited);
        let [original, edited, result] = [original, edited, result].map(|version| self.lines(version));
        let is_kept = |line: &String| result.contains(line) || self.added_lines.contains(&Digest::of(line));
        let [old_words, result_words] = [&original, &result].map(words);
        let is_lost = |passage: &[String]| {
            let new_words = &words(passage) - &old_words;
            // A passage that has been rewritten keeps most of its names. Any text may share a few by chance.
            !passage.iter().any(is_kept) && 2 * new_words.intersection(&result_words).count() < new_words.len()
        };
        let mut passages = in_order.split(|line| original.contains(line));
        if passages.any(|passage| passage.len() >= PASSAGE_LINES && is_lost(passage)) {
            return true;
        }

        let added = &edited - &original;
        let removed = &original - &edited;
        if added.iter().any(is_kept) {
            return false;
        }
        if is_reverted || is_deleted {
            return true;
        }
        // Where the lines that the edit replaced have not come back, the work has built on it.
        if !removed.is_subset(&result) {
            return false;
        }
        if added.is_empty() {
            return !removed.is_empty();
        }
        if !(&words(&added) - &old_words).is_disjoint(&result_words) {
            return false;
        }
        let written = &(&result - &edited) - &original;
        let pairs = added.iter().flat_map(|lost| written.iter().map(move |line| (lost, line)));
        !pairs.take(MOST_PAIRS).any(|(lost, line)| strsim::sorensen_dice(lost, line) >= SIMILAR)
    }

    /// The size of an edit, in which a changed line counts once. `None` if lines do not measure it.
    fn edited_lines(&self, original: Option<Version>, edited: Option<Version>) -> Option<usize> {
        let original = self.lines(original);
        let edited = self.lines(edited);
        let count = edited.difference(&original).count().max(original.difference(&edited).count());
        let is_binary = edited.iter().any(|line| line.contains('\0'));
        if count == 0 || is_binary { None } else { Some(count) }
    }

    fn lines(&self, version: Option<Version>) -> HashSet<String> {
        HashSet::from_iter(self.lines_in_order(version))
    }

    /// The lines that say something. A brace or a blank line could be anyone's.
    fn lines_in_order(&self, version: Option<Version>) -> Vec<String> {
        let bytes = version.and_then(|version| read(self.store, version)).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).map(str::to_owned).collect()
    }
}

fn words<'a>(lines: impl IntoIterator<Item = &'a String>) -> HashSet<&'a str> {
    let words =
        lines.into_iter().flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    words.filter(|word| !word.is_empty()).collect()
}

fn read(store: &Store, version: Version) -> Option<Vec<u8>> {
    sys::read_regular(&store.any_object(&version.entry.digest)?, false, MOST_BYTES).ok()
}

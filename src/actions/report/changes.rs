//! Each task's diff, cut so that the report stays small however much the run has changed.

use crate::actions::diff::{Diff, DiffFinder};
use crate::error::Result;
use crate::ledger::Kind;
use crate::runner::Mask;
use crate::workspace::READABLE_BYTES;

/// The tasks share this many bytes of changed lines. Those that are asked for first are served first.
const RUN_BYTES: usize = 3 << 20;
const TASK_BYTES: usize = 200 << 10;
/// This keeps a lock file from taking all of a task's room.
const FILE_BYTES: usize = 40 << 10;
/// The same for the number of files that are compared and listed.
const RUN_FILES: usize = 5000;
const TASK_FILES: usize = 200;
/// Every task gets this much, even when the run's share is used up.
const LEAST_TASK_BYTES: usize = 1000;
const LEAST_TASK_FILES: usize = 5;

pub struct TaskChanges {
    /// All of the task's files, without their lines.
    pub diff: Diff,
    /// The first of them, with their lines.
    pub files: Vec<FileChanges>,
}

pub struct FileChanges {
    pub path: String,
    pub before: Option<Kind>,
    pub after: Option<Kind>,
    /// It lies outside the task's paths.
    pub is_left_out: bool,
    pub added: usize,
    pub removed: usize,
    /// The first lines of its hunks, or why there are none, as for a binary file.
    pub lines: Result<String, &'static str>,
    /// How many more lines its hunks have.
    pub omitted: usize,
}

impl TaskChanges {
    pub fn unlisted(&self) -> usize {
        self.diff.files.len() - self.files.len()
    }

    pub fn is_whole(&self) -> bool {
        self.unlisted() == 0 && self.files.iter().all(|file| file.omitted == 0)
    }
}

pub(super) struct Reader<'a> {
    finder: DiffFinder<'a>,
    /// A worker may have written its key into a file, and reports are passed around.
    mask: Mask,
    bytes_left: usize,
    files_left: usize,
}

impl<'a> Reader<'a> {
    pub fn new(finder: DiffFinder<'a>, mask: Mask) -> Self {
        Self { finder, mask, bytes_left: RUN_BYTES, files_left: RUN_FILES }
    }

    pub fn of_task(&mut self, task: usize) -> Result<TaskChanges> {
        let mut diff = self.finder.of_task(task)?;
        // These files are marked one by one, so no remark is needed.
        let left_out = std::mem::take(&mut diff.remarks.left_out);
        let mut room = self.bytes_left.clamp(LEAST_TASK_BYTES, TASK_BYTES);
        let mut files = Vec::new();
        for file in diff.files.iter().take(self.files_left.clamp(LEAST_TASK_FILES, TASK_FILES)) {
            let file = self.finder.differ.read(file, READABLE_BYTES);
            let mut changes = FileChanges {
                path: file.path.clone(),
                before: file.before,
                after: file.after,
                is_left_out: left_out.binary_search(&file.path).is_ok(),
                added: 0,
                removed: 0,
                lines: Err(file.contents.why_no_lines()),
                omitted: 0,
            };
            if let Some(hunks) = file.hunks() {
                let fitting = &hunks.text[..hunks.text.len().min(room).min(FILE_BYTES)];
                let (shown, rest) = hunks.text.split_at(memchr::memrchr(b'\n', fitting).map_or(0, |end| end + 1));
                room -= shown.len();
                self.bytes_left = self.bytes_left.saturating_sub(shown.len());
                changes.added = hunks.added;
                changes.removed = hunks.removed;
                changes.lines = Ok(self.mask.text(&String::from_utf8_lossy(shown)));
                changes.omitted = memchr::memchr_iter(b'\n', rest).count();
            }
            files.push(changes);
        }
        self.files_left = self.files_left.saturating_sub(files.len());
        Ok(TaskChanges { diff, files })
    }
}

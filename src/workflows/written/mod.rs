//! Work that is already written down, read as tasks without a model. Nothing that a file says is ever run.

mod checklist;
mod issues;
mod markdown;
mod order;
mod spec_kit;
mod stories;
#[cfg(test)]
mod tests;
mod words;

use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Doing, Error, Result};
use crate::plan::{MAX_PLAN_BYTES, MAX_TASKS, TaskId};
use crate::sys;
use markdown::Document;

const KINDS: &str = "--from takes a Markdown checklist (- [ ] Add CSV export), a spec-kit tasks.md, \
    BMAD stories, or the output of gh issue list --json number,title,body,state.";

#[derive(Debug)]
pub struct Written {
    /// Words to name the run after, such as the document's title or the spec's folder.
    pub name: String,
    /// What is left to do, each item after those that it depends on. It is empty if everything is finished.
    pub items: Vec<Item>,
    /// How many items were skipped because they are finished or were given up.
    pub finished: usize,
    /// What was passed over that the user should know of, in sentences.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub id: TaskId,
    /// Its first line is the item's own title, which becomes the subject of its commit.
    pub objective: String,
    /// What its worker should know besides, and its commit should not say.
    pub context: String,
    pub acceptance: Vec<String>,
    pub depends_on: Vec<TaskId>,
}

/// Reads a file, a folder, or standard input for `-`. Objectives name their files by paths from `root`.
pub fn read(path: &Path, root: &Path) -> Result<Written> {
    if path.is_dir() {
        let tasks = path.join("tasks.md");
        if tasks.is_file() {
            return read(&tasks, root);
        }
        return stories::read_folder(path, root);
    }
    if path.ends_with(stories::SPRINT_STATUS) && path.is_file() {
        let file = dunce::canonicalize(path).doing("read", path)?;
        return stories::read_folder(file.parent().unwrap_or(root), root);
    }
    recognise(Source::read(path, root)?)
}

fn recognise(source: Source) -> Result<Written> {
    if issues::is_json(&source) {
        return issues::read(&source);
    }
    let document = Document::parse(&source.text);
    if let Some(written) = spec_kit::read(&source, &document)? {
        return Ok(written);
    }
    // A story has check boxes too, but they are the steps of one piece of work.
    if let Some(written) = stories::read_one(&source, &document)? {
        return Ok(written);
    }
    checklist::read(&source, &document)
}

/// A text, and where it came from.
#[derive(Default)]
struct Source {
    text: String,
    /// What messages call it.
    label: String,
    /// Its absolute path, unless it is standard input.
    file: Option<PathBuf>,
    /// Its path from the project's root, if a worker can read it there.
    in_project: Option<String>,
}

impl Source {
    fn read(path: &Path, root: &Path) -> Result<Self> {
        let mut source = Self::default();
        let bytes = if path == Path::new("-") {
            source.label = "standard input".to_owned();
            sys::read_limited(io::stdin().lock(), 0, MAX_PLAN_BYTES)
        } else {
            let file = dunce::canonicalize(path).doing("read", path)?;
            let root = dunce::canonicalize(root).doing("read", root)?;
            source.label = path.display().to_string();
            source.in_project = file.strip_prefix(root).ok().map(sys::portable);
            source.file = Some(file);
            sys::read_regular(path, true, MAX_PLAN_BYTES)
        };
        source.text = bytes.and_then(|bytes| sys::text_of(&bytes)).doing("read", &source.label)?;

        Ok(source)
    }

    /// The file's name without its extension.
    fn stem(&self) -> Option<&str> {
        self.file.as_ref()?.file_stem()?.to_str()
    }

    fn folder(&self) -> Option<&Path> {
        self.file.as_ref()?.parent()
    }

    fn folder_name(&self) -> Option<&str> {
        self.folder()?.file_name()?.to_str()
    }
}

fn nothing_to_read(label: &str) -> Error {
    Error::input(format!("Found no work written down in {label}.")).hint(KINDS)
}

/// Readers call this before they write objectives, each of which may repeat a long introduction.
fn require_room(label: &str, tasks: usize) -> Result<()> {
    if tasks > MAX_TASKS {
        let message = format!("There are {tasks} unfinished items in {label}, and a run holds at most {MAX_TASKS}.");
        return Err(Error::input(message).hint("Split the work, and make a run of each part."));
    }
    Ok(())
}

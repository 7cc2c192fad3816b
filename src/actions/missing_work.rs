//! Noticing that accepted work has left the project altogether, as after `git stash`.
//!
//! Its tests have gone with it, so the checks would pass again on the files as they were before any work was done.

use std::cell::OnceCell;

use super::history::{self, Landed};
use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Entry, Place, Refusal, Run, Tick};
use crate::workspace::{Change, Depth, Scanner, Version};

pub(super) struct MissingWork<'a> {
    reader: &'a RunReader<'a>,
    run: &'a Run,
    scanner: &'a Scanner<'a>,
    /// All of the run's work. It is read only once some of it is seen to be gone.
    history: OnceCell<Vec<Landed<'a>>>,
}

impl<'a> MissingWork<'a> {
    pub fn new(reader: &'a RunReader<'a>, run: &'a Run, scanner: &'a Scanner<'a>) -> Self {
        Self { reader, run, scanner, history: OnceCell::new() }
    }

    /// The refusal to check the task again, if every file that it changed is as it was at some time before that.
    pub fn of(&self, task: usize) -> Result<Option<Refusal>> {
        let own = self.work_of(task);
        let Some(first) = own.first() else { return Ok(None) };
        let mut change = own.iter().fold(Change::default(), |so_far, landed| so_far.followed_by(&landed.change));
        change.files.retain(|_, file| entry(file.before) != entry(file.after));

        let paths = Vec::from_iter(change.files.keys().cloned());
        let present = self.scanner.files(&paths, Depth::Cached)?;
        let others = Vec::from_iter(change.files.iter().filter(|(path, file)| present.get(path) != entry(file.before)));
        if others.len() == paths.len() {
            return Ok(None);
        }
        // A changelog, for one, has lost the lines of earlier tasks too.
        let are_all_older = others.iter().all(|(path, _)| self.was_before(first.tick, path, present.get(path)));
        Ok(if are_all_older { Some(Refusal::WorkGone(paths)) } else { None })
    }

    /// Whether work that arrived before `tick` found the file with this content.
    fn was_before(&self, tick: Tick, path: &str, content: Option<Entry>) -> bool {
        let read = || (0..self.run.tasks.len()).flat_map(|task| self.work_of(task)).collect();
        let earlier = self.history.get_or_init(read).iter().filter(|landed| landed.tick < tick);
        earlier.filter_map(|landed| landed.change.files.get(path)).any(|file| entry(file.before) == content)
    }

    fn work_of(&self, task: usize) -> Vec<Landed<'a>> {
        // Until work in place is final, its change is whatever the project holds, and looking at it stores that.
        let in_place = self.run.attempt(task).filter(|attempt| attempt.place == Place::InPlace);
        if in_place.is_some_and(|attempt| !self.reader.project.workspace.work(attempt.work_id()).is_finished()) {
            return Vec::new();
        }
        // A record that cannot be read is for `commit` and `diff` to report. It must not make `status` fail.
        history::landed_by(self.reader, self.run, task, Tick::default()).unwrap_or_default()
    }
}

fn entry(version: Option<Version>) -> Option<Entry> {
    version.map(|version| version.entry)
}

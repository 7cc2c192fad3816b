//! A whole run with its stored texts, for the JSON of the twelve actions.

use std::path::Path;
use std::sync::Arc;

use super::reader::RunReader;
use crate::ledger::{Blob, Run};
use crate::plan::Plan;

pub struct RunExport<'a> {
    pub run: &'a Run,
    pub project: &'a Path,
    /// Every plan that the run has had, by edition.
    pub editions: Vec<Arc<Plan>>,
    /// Gives a stored text. A run's texts can be far larger than memory, so each is fetched when it is written out.
    pub text: Box<dyn Fn(&Blob) -> String + 'a>,
}

pub fn export<'a>(reader: &'a RunReader, run: &'a Run) -> RunExport<'a> {
    RunExport {
        run,
        project: reader.project.workspace.root(),
        editions: reader.editions(run),
        text: Box::new(|blob| reader.text(blob)),
    }
}

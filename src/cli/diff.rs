//! `diff`: a patch for a person or for `git apply`, or only its counts.

use std::io::{self, IsTerminal};

use super::context::Context;
use super::options::RunAndTask;
use crate::actions::{self, Project};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::named;

use crate::render::diff::{self, FileSummary};
use crate::workspace::{Contents, READABLE_BYTES};

/// Comparing a file takes several times its size in memory.
const MOST_BYTES_COUNTED: u64 = 64 << 20;
const MOST_BYTES_PATCHED: u64 = 512 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: RunAndTask,
    /// The change as this attempt left it, counted from 1 [default: all attempts together]
    #[arg(long, value_name = "N")]
    attempt: Option<usize>,
    /// Only count the changed lines of each file
    #[arg(long)]
    stat: bool,
}

#[derive(serde::Serialize)]
struct Summary<'a> {
    files: Vec<FileSummary>,
    #[serde(flatten)]
    remarks: &'a actions::DiffRemarks,
}

pub fn perform(args: &Args, project: &Project, context: &Context) -> Result<()> {
    let (reader, task) = args.target.resolve(project)?;
    if args.attempt.is_some() && task.is_none() {
        return Err(Error::usage("nexus diff --attempt needs <TASK>."));
    }
    let found = actions::diff(&reader, task.as_ref(), args.attempt)?;
    for remark in diff::remarks(&found) {
        project.note(remark);
    }
    let mut differ = project.workspace.differ();
    if args.stat || context.json {
        let mut files = Vec::new();
        for file in &found.files {
            files.push(if args.stat {
                FileSummary::without_texts(&differ.read(file, MOST_BYTES_COUNTED))
            } else {
                FileSummary::with_texts(&differ.read(file, READABLE_BYTES))
            });
        }
        return context.reply(&Summary { files, remarks: &found.remarks }, |summary| diff::stat(&summary.files));
    }

    // Each file is printed before the next is read, so memory does not grow with their number.
    let is_for_person = io::stdout().is_terminal();
    let mask = project.mask_secrets_of(&reader.load()?.plan);
    let mut lost = Vec::new();
    let mut too_large = Vec::new();
    for file in &found.files {
        let file = differ.read(file, if is_for_person { READABLE_BYTES } else { MOST_BYTES_PATCHED });
        if is_for_person {
            context.print(&mask.text(&diff::for_terminal(&file)))?;
        } else {
            context.print_bytes(&differ.exact_patch(&file))?;
        }
        match file.contents {
            Contents::Lost => lost.push(file.path),
            Contents::TooLarge if !is_for_person => too_large.push(file.path),
            Contents::TooLarge | Contents::Known { .. } => {}
        }
    }
    let error = if !lost.is_empty() {
        Error::from(ErrorKind::Damaged(format!("the kept copy of {}", named(&lost))))
    } else if !too_large.is_empty() {
        Error::unavailable(format!("A patch cannot hold a file of over 512 MiB: {}", named(&too_large)))
    } else {
        return Ok(());
    };
    Err(error.hint("The diff is incomplete, and git apply refuses it."))
}

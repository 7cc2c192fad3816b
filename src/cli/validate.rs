//! `validate`: the checks that autopilot's plans use.

use std::path::PathBuf;

use super::context::{Context, Exit};
use crate::actions;
use crate::error::Result;
use crate::plan::{RelPath, RunId, TaskId};
use crate::render::json::object;
use crate::workflows::autopilot;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

// Stored plans hold these command lines, so they must stay as they are.
#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Subject {
    /// Check that a Markdown document has text under each heading
    Document {
        /// The document
        #[arg(long, value_name = "FILE")]
        file: PathBuf,
        /// It must say whether to ship
        #[arg(long)]
        verdict: bool,
        /// The headings
        sections: Vec<String>,
    },
    /// Check that the tasks in a list could join the run
    Tasks {
        /// The run
        run: RunId,
        /// The task that generates them
        task: TaskId,
        /// The list
        #[arg(long, value_name = "FILE")]
        from: RelPath,
    },
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    match &args.subject {
        Subject::Document { file, verdict, sections } => autopilot::check_document(file, sections, *verdict)?,
        Subject::Tasks { run, task, from } => {
            let project = context.project()?;
            let run = project.run(run.clone()).load()?;
            actions::validate_listed_tasks(&project, &run.plan, task, from)?;
        }
    }
    context.reply_with_text(&object! { "valid": true }, "Valid.\n".into())?;
    Ok(Exit::SUCCESS)
}

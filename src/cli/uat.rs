//! `uat`: human acceptance.

use std::path::PathBuf;

use super::context::{Context, Exit};
use crate::actions::uat::{record, sheet, write_page};
use crate::error::Result;
use crate::plan::RunId;
use crate::render::json::object;
use crate::render::uat;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Write a page on which a person answers the tasks' acceptance statements
    #[command(after_help = "Example: nexus uat page release")]
    Page {
        /// The run [default: the only open one]
        run: Option<RunId>,
        /// Where to write it [default: uat/uat-RUN.html under output_folder]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Store the results that the page saved
    #[command(after_help = "Example: nexus uat record release --input ~/Downloads/uat-release-20270104-153000.json")]
    Record {
        /// The run [default: the only open one]
        run: Option<RunId>,
        /// The results, or - for standard input
        #[arg(long, value_name = "FILE")]
        input: PathBuf,
    },
    /// Judge the stored results
    #[command(after_help = "Exit 0 passed, 1 failed, 2 awaiting, 3 stale.\nExample: nexus uat gate release")]
    Gate {
        /// The run [default: the only open one]
        run: Option<RunId>,
    },
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    let reader =
        |run: &Option<RunId>| run.clone().map_or_else(|| project.only_open_run(), Ok).map(|id| project.run(id));
    match &args.command {
        Command::Page { run, out } => {
            let reader = reader(run)?;
            let page = uat::page(&sheet(&reader)?);
            let file = write_page(&reader, &page, out.as_deref())?;
            let file = file.to_string_lossy();
            let next = project.command(format!("uat record {} --input FILE", reader.id));
            context.reply_with_text(&object! { "page": &file, "next": &next }, uat::written(&file, &next))?;
            Ok(Exit::SUCCESS)
        }
        Command::Record { run, input } => {
            let reader = reader(run)?;
            record(&reader, input)?;
            context.reply(&sheet(&reader)?, uat::verdict)?;
            Ok(Exit::SUCCESS)
        }
        Command::Gate { run } => {
            let sheet = sheet(&reader(run)?)?;
            context.reply(&sheet, uat::verdict)?;
            Ok(Exit::from(sheet.status))
        }
    }
}

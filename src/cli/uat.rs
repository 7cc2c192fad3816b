//! `uat`: human acceptance.

use std::path::PathBuf;

use super::context::{Context, Exit};
use super::options::OptionalRun;
use crate::actions::uat::{record, sheet, write_page};
use crate::error::Result;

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
        #[command(flatten)]
        run: OptionalRun,
        /// Where to write it [default: uat/uat-RUN.html under output_folder]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Store the results that the page saved
    #[command(after_help = "Example: nexus uat record release --input ~/Downloads/uat-release-20270104-153000.json")]
    Record {
        #[command(flatten)]
        run: OptionalRun,
        /// The results, or - for standard input
        #[arg(long, value_name = "FILE")]
        input: PathBuf,
    },
    /// Judge the stored results
    #[command(after_help = "Exit 0 passed, 1 failed, 2 awaiting, 3 stale.\nExample: nexus uat gate release")]
    Gate {
        #[command(flatten)]
        run: OptionalRun,
    },
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    match &args.command {
        Command::Page { run, out } => {
            let reader = run.reader(&project)?;
            let page = uat::page(&sheet(&reader)?);
            let file = write_page(&reader, &page, out.as_deref())?;
            let file = file.to_string_lossy();
            let next = project.command(format!("uat record {} --input FILE", reader.id));
            context.reply_with_text(&object! { "page": &file, "next": &next }, uat::written(&file, &next))?;
            Ok(Exit::SUCCESS)
        }
        Command::Record { run, input } => {
            let reader = run.reader(&project)?;
            record(&reader, input)?;
            context.reply(&sheet(&reader)?, uat::verdict)?;
            Ok(Exit::SUCCESS)
        }
        Command::Gate { run } => {
            let sheet = sheet(&run.reader(&project)?)?;
            context.reply(&sheet, uat::verdict)?;
            Ok(Exit::from(sheet.status))
        }
    }
}

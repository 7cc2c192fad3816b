//! `demo`: writes a small project, and really runs it.

use std::fs;
use std::path::{Path, PathBuf};

use super::context::{Context, Exit};
use super::report::write_file;
use super::run::supervise;
use crate::actions::Project;
use crate::error::{Doing, Error, Result};
use crate::render::safe;
use crate::supervisor::Options;

const PLAN: &str = "nexus-plan.json";

/// Each file of the sample project, with its text.
const FILES: [(&str, &str); 5] = [
    (PLAN, include_str!("project/nexus-plan.json")),
    ("README.md", include_str!("project/README.md")),
    ("data/orders.csv", include_str!("project/data/orders.csv")),
    ("checks/check.sh", include_str!("project/checks/check.sh")),
    ("workers/work.sh", include_str!("project/workers/work.sh")),
];

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the project [default: a temporary one]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let folder = match args.folder.as_ref().or(context.directory.as_ref()) {
        Some(folder) => folder.clone(),
        None => temporary_folder()?,
    };
    write_project(&folder)?;
    let project = Project::open(&folder, context.setup()?)?;
    let root = project.workspace.root();
    let root_name = root.to_string_lossy();

    let introduction = format!(
        "A sample project is in {root_name}.\n\
         Four scripted workers build a sales report. One will claim success with a wrong total.\n\n"
    );
    narrate(&introduction, context)?;
    let reader = project.create_or_resume_file(&root.join(PLAN))?;
    let exit = supervise(&reader, Options::default(), None, context)?;

    let quoted_root = shlex::try_quote(&root_name).unwrap_or_default();
    let suggestions = format!(
        "\nTo explore it:\n  cd {quoted_root}\n  nexus status demo total\n  \
         echo 0 > out/total.txt; nexus status\n  nexus refresh demo\n"
    );
    narrate(&suggestions, context)?;
    Ok(exit)
}

/// Prints words for a person. Under `--json` the output holds only the run's events.
fn narrate(text: &str, context: &Context) -> Result<()> {
    if context.json {
        return Ok(());
    }
    context.print(&safe::text(text))
}

/// The folder outlives the command, so that the user can explore it.
fn temporary_folder() -> Result<PathBuf> {
    let created = tempfile::Builder::new().prefix("nexus-demo-").tempdir();
    let folder = created.doing("create a folder in", std::env::temp_dir())?;
    Ok(folder.keep())
}

fn write_project(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).doing("create", folder)?;
    let mut entries = fs::read_dir(folder).doing("list", folder)?;
    if entries.next().is_some() {
        let refusal = Error::input(format!("{} is not empty.", folder.display()));
        return Err(refusal.hint("Name a new folder, or none for a temporary one."));
    }
    fs::create_dir(folder.join("out")).doing("write in", folder)?;
    for (name, text) in FILES {
        write_file(&folder.join(name), text)?;
    }
    Ok(())
}

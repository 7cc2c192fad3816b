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
const CHANGELOG: &str = "CHANGELOG.md";

/// Each file of the sample project, with its text.
const FILES: [(&str, &str); 8] = [
    (PLAN, include_str!("project/nexus-plan.json")),
    ("README.md", include_str!("project/README.md")),
    (CHANGELOG, include_str!("project/CHANGELOG.md")),
    ("orders.csv", include_str!("project/orders.csv")),
    ("shop.sh", include_str!("project/shop.sh")),
    ("tests/run.sh", include_str!("project/tests/run.sh")),
    ("tests/test_total.sh", include_str!("project/tests/test_total.sh")),
    ("worker.sh", include_str!("project/worker.sh")),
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
         Scripts stand in for agents. Three edit the same files at once, each in a private copy.\n\
         One gets its sum wrong, and edits the test to agree.\n\n"
    );
    narrate(&introduction, context)?;
    let reader = project.create_or_resume_file(&root.join(PLAN))?;
    let exit = supervise(&reader, Options::default(), None, context)?;

    if exit.0 == Exit::SUCCESS.0 {
        let changelog = root.join(CHANGELOG);
        let merged = fs::read_to_string(&changelog).doing("read", &changelog)?;
        let entries: String =
            merged.lines().filter(|line| line.starts_with('-')).map(|line| format!("  {line}\n")).collect();
        let outcome = format!(
            "\nThe edited test never reached the project. Every worker added to the end of {CHANGELOG},\n\
             and nexus merged their lines:\n{entries}"
        );
        narrate(&outcome, context)?;
    }

    let quoted_root = crate::sys::quoted(&root_name);
    let suggestions = format!(
        "\nTo explore it:\n  cd {quoted_root}\n  nexus diff demo total --attempt 1\n  nexus diff demo\n  \
         nexus report demo --out report.html\n"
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
    for (name, text) in FILES {
        write_file(&folder.join(name), text)?;
    }
    Ok(())
}

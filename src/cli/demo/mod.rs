//! `demo`: writes a small project, and really runs it.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Context, Exit, run};
use crate::actions::Project;
use crate::error::{Doing, Error, Result};
use crate::render::safe;
use crate::supervisor::Options;

const PLAN: &str = "nexus-plan.json";

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("project/", $path)))),*] };
}
const FILES: [(&str, &str); 5] =
    embedded!("nexus-plan.json", "README.md", "data/orders.csv", "checks/check.sh", "workers/work.sh");

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the project [default: a temporary one]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let folder = match args.folder.as_ref().or(context.directory.as_ref()) {
        Some(folder) => folder.clone(),
        None => tempfile::Builder::new()
            .prefix("nexus-demo-")
            .tempdir()
            .doing("create a folder in", std::env::temp_dir())?
            .keep(),
    };
    write_project(&folder)?;
    let project = Project::open(&folder, context.setup()?)?;
    let tell = |text: String| if context.json { Ok(()) } else { context.print(&safe::text(&text)) };
    tell(format!(
        "A sample project is in {}.\nFour scripted workers build a sales report. One will claim success with a wrong total.\n\n",
        project.workspace.root().display()
    ))?;
    let reader = project.create_or_resume_file(&project.workspace.root().join(PLAN))?;
    let exit = run::supervise(&reader, Options::default(), context)?;
    let root = project.workspace.root().to_string_lossy();
    tell(format!(
        "\nTo explore it:\n  cd {}\n  nexus status demo total\n  echo 0 > out/total.txt; nexus status\n  nexus refresh demo\n",
        shlex::try_quote(&root).unwrap_or_default()
    ))?;
    Ok(exit)
}

fn write_project(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).doing("create", folder)?;
    if fs::read_dir(folder).doing("list", folder)?.next().is_some() {
        return Err(Error::input(format!("{} is not empty.", folder.display()))
            .hint("Name a new folder, or none for a temporary one."));
    }
    fs::create_dir(folder.join("out")).doing("write in", folder)?;
    FILES.into_iter().try_for_each(|(name, text)| {
        let file = folder.join(name);
        file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, text)).doing("write", &file)
    })
}

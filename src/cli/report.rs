//! `report`, and the `--junit` files of `check` and `gate`.

use std::path::{Path, PathBuf};

use super::{Context, Exit};
use crate::actions::{self, CheckReport, Gate, RunDetails};
use crate::error::{Doing, Result};
use crate::plan::RunId;
use crate::render::json::object;
use crate::render::report::{Report, html, junit, markdown};
use crate::render::safe;

#[derive(clap::Args)]
pub struct Args {
    /// The run
    run: RunId,
    /// The format [default: html for --out *.html, junit for *.xml, else markdown]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file rather than standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    Markdown,
    Junit,
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    let RunDetails { plan, status, tasks } = actions::run_details(&project.run(args.run.clone()))?;
    let report = Report { plan: &plan, status: &status, tasks: &tasks };
    let out = args.out.as_deref().filter(|file| *file != Path::new("-"));
    let text = match (args.format, out.and_then(|file| file.extension()?.to_str())) {
        (Some(Format::Html), _) | (None, Some("html" | "htm")) => html::page(&report),
        (Some(Format::Junit), _) | (None, Some("xml")) => junit::run(&report),
        _ => markdown::summary(&report),
    };
    match out {
        Some(file) => {
            write(file, &text)?;
            let name = file.to_string_lossy();
            context.reply(&object! { "written": &name }, |_| format!("Wrote {}\n", safe::line(&name)))
        }
        None => context.reply(&object! { "report": &text }, |_| text.clone()),
    }
    .map(|()| Exit::SUCCESS)
}

pub fn write_check_junit(file: &Path, checks: &CheckReport) -> Result<()> {
    write(file, &junit::checks(checks))
}

pub fn write_gate_junit(file: &Path, gate: &Gate) -> Result<()> {
    write(file, &junit::gate(gate))
}

fn write(file: &Path, text: &str) -> Result<()> {
    file.parent().map(|folder| std::fs::create_dir_all(folder).doing("create", folder)).transpose()?;
    std::fs::write(file, text).doing("write", file)
}

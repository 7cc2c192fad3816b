//! `report`, and the `--junit` files of `check` and `gate`.

use std::path::{Path, PathBuf};

use super::context::{Context, Exit};
use super::options::OptionalRun;
use crate::actions;
use crate::error::{Doing, Result};

use crate::render::json::object;
use crate::render::report::{html, junit, markdown};
use crate::render::safe;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: OptionalRun,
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

impl Format {
    fn for_file(file: &Path) -> Self {
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("html" | "htm") => Self::Html,
            Some("xml") => Self::Junit,
            _ => Self::Markdown,
        }
    }
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    let reader = args.run.reader(&project)?;
    // `--out -` means standard output.
    let file = args.out.as_deref().filter(|file| *file != Path::new("-"));
    let default_format = file.map_or(Format::Markdown, Format::for_file);
    let report = match args.format.unwrap_or(default_format) {
        Format::Html => html::page(&actions::run_report(&reader)?),
        Format::Junit => junit::run(&actions::run_details(&reader)?),
        Format::Markdown => markdown::summary(&actions::run_report(&reader)?),
    };
    if let Some(file) = file {
        write_file(file, &report)?;
        let name = file.to_string_lossy();
        context.reply_with_text(&object! { "written": &name }, format!("Wrote {}\n", safe::line(&name)))?;
    } else {
        context.reply_with_text(&object! { "report": &report }, report.clone())?;
    }
    Ok(Exit::SUCCESS)
}

/// Writes a file, and first creates any folders above it that are missing.
pub fn write_file(file: &Path, text: &str) -> Result<()> {
    if let Some(folder) = file.parent() {
        std::fs::create_dir_all(folder).doing("create", folder)?;
    }
    std::fs::write(file, text).doing("write", file)
}

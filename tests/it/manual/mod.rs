//! The docs say what the program does.

mod guide;
mod released;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Scratch, nexus_path};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Puts a stand-in for a program where [`shell`] finds it first.
fn install(scratch: &Scratch, name: &str, script: &Path) {
    scratch.write(&format!("../bin/{name}"), fs::read(script).unwrap());
    scratch.chmod(&format!("../bin/{name}"), 0o755);
}

/// A shell that stops at the first failure, and in which `nexus` is the binary under test.
fn shell(scratch: &Scratch, commands: &str) -> Command {
    let link = scratch.outside("bin/nexus");
    if !link.exists() {
        std::os::unix::fs::symlink(nexus_path(), link).unwrap();
    }
    let mut shell = scratch.program("sh");
    shell.env("PATH", format!("{}:{}", scratch.outside("bin").display(), std::env::var("PATH").unwrap()));
    shell.args(["-ec", commands]);
    shell
}

/// The options that every command has are shown only for nexus itself.
fn describe(command: &mut clap::Command, name: &str, page: &mut String) {
    let help = command.render_help().to_string();
    let mut lines: Vec<_> = help.lines().map(str::trim_end).collect();
    if name != "nexus" {
        lines.retain(|line| {
            !["-d, --directory ", "--json ", "-h, --help "].iter().any(|it| line.trim().starts_with(it))
        });
    }
    let help = (lines.join("\n") + "\n").replace("Options:\n\n", "");
    write!(page, "\n## {name}\n\n```text\n{help}```\n").unwrap();
    for below in command.get_subcommands_mut().filter(|below| !below.is_hide_set() && below.get_name() != "help") {
        let name = format!("{name} {}", below.get_name());
        describe(below, &name, page);
    }
}

#[test]
fn the_command_reference_is_what_help_prints() {
    let mut page =
        "# Commands\n\nThis is `--help`, command by command. Every command also takes `-d`, `--json` and `--help`.\n\
         `UPDATE_DOCS=1 cargo test manual` rewrites this page.\n"
            .to_owned();
    let mut nexus = nexus::internals::cli::command().term_width(110);
    nexus.build();
    describe(&mut nexus, "nexus", &mut page);
    let file = repository().join("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &page).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == page,
        "docs/commands.md is out of date: UPDATE_DOCS=1 cargo test manual"
    );
}

/// The names that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |character: char| !character.is_alphanumeric() && !" -_".contains(character);
    headings.map(|heading| heading.replace(is_dropped, "").replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> = docs.filter(|page| page.is_file()).collect();
    let readme = repository().join("README.md");
    for page in pages.iter().chain([&readme, &repository().join("CHANGELOG.md")]) {
        let text = fs::read_to_string(page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let is_there = file.exists() && (anchor.is_empty() || anchors(&file).iter().any(|it| it == anchor));
            assert!(is_there, "{} links to {target}", page.display());
        }
    }
    let index = fs::read_to_string(readme).unwrap();
    for name in pages.iter().map(|page| page.file_name().unwrap().to_str().unwrap()) {
        assert!(index.contains(&format!("(docs/{name})")), "the README does not list {name}");
    }
}

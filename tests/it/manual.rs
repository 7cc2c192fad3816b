//! The docs say what the program does.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn describe(command: &mut clap::Command, name: &str, page: &mut String) {
    let help = command.render_help().to_string();
    let help: Vec<_> = help.lines().map(str::trim_end).collect();
    write!(page, "\n## {name}\n\n```text\n{}\n```\n", help.join("\n")).unwrap();
    for below in command.get_subcommands_mut().filter(|below| !below.is_hide_set() && below.get_name() != "help") {
        let name = format!("{name} {}", below.get_name());
        describe(below, &name, page);
    }
}

#[test]
fn the_command_reference_is_what_help_prints() {
    let mut page =
        "# Commands\n\nThis is `--help`, command by command. `UPDATE_DOCS=1 cargo test manual` rewrites it.\n"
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

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> = docs.filter(|page| page.is_file()).collect();
    let readme = repository().join("README.md");
    for page in pages.iter().chain([&readme]) {
        let text = fs::read_to_string(page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.parent().unwrap().join(target).exists(), "{} links to {target}", page.display());
        }
    }
    let index = fs::read_to_string(readme).unwrap();
    for name in pages.iter().map(|page| page.file_name().unwrap().to_str().unwrap()) {
        assert!(index.contains(&format!("(docs/{name})")), "the README does not list {name}");
    }
}

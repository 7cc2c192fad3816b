//! The guide's transcript is what its commands print, with a scripted agent.
//!
//! Tasks run side by side, so lines may come in any order. In the guide, a line `...` stands for lines that are
//! left out, and ` ...` at the end of a line for the rest of it.

use std::fs;

use regex_lite::Regex;

use super::{install, repository, shell};
use crate::support::{Ran, Scratch};

/// A command in a `console` block, and the lines below it.
struct Step<'a> {
    command: &'a str,
    shown: Vec<&'a str>,
}

fn steps(guide: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for rest in guide.split("```console\n").skip(1) {
        for line in rest.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step { command, shown: Vec::new() }),
                None => steps.last_mut().unwrap().shown.push(line),
            }
        }
    }
    steps
}

/// Leaves out what differs from one run to the next: commit ids, durations, and which task was accepted first.
fn steady(line: &str) -> String {
    let varying = Regex::new(r"^[0-9a-f]{12} |Took [0-9.]+ m?s|accepted \(\d of").unwrap();
    varying.replace_all(line.trim_end(), "*").into_owned()
}

#[test]
fn the_transcript_is_true() {
    let scratch = Scratch::new();
    scratch.git_init();
    fs::remove_dir_all(scratch.path(".git")).unwrap();
    install(&scratch, "codex", &repository().join("fixtures/guide/codex"));
    let guide = fs::read_to_string(repository().join("docs/guide.md")).unwrap();
    let steps = steps(&guide);
    assert!(steps.iter().any(|step| step.command == "nexus commit"));

    let mut folder = scratch.root.clone();
    for Step { command, shown } in steps {
        if let Some(inner) = command.strip_prefix("cd ") {
            folder.push(inner);
            continue;
        }
        let output = shell(&scratch, &format!("exec 2>&1; {command}")).current_dir(&folder).output().unwrap();
        let printed = Ran::from(output).exits(if command.starts_with("nexus do ") { 2 } else { 0 }).stdout;
        let mut unshown: Vec<_> = printed.lines().map(steady).collect();
        for line in shown.iter().filter(|line| **line != "...").map(|line| steady(line)) {
            let found = unshown.iter().position(|printed| match line.strip_suffix(" ...") {
                Some(start) => printed.starts_with(start),
                None => *printed == line,
            });
            unshown.remove(found.unwrap_or_else(|| panic!("{command} did not print {line:?}:\n{printed}")));
        }
        assert!(unshown.is_empty() || shown.contains(&"..."), "{command} also printed {unshown:#?}");
    }
}

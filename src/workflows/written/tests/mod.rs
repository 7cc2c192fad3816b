//! Small samples of each kind of file, written in the shapes that real ones have.

mod checklist;

mod issues;
mod spec_kit;
mod stories;

use std::fs;

use super::{Item, Written};
use crate::error::Result;

/// Reads `path` in a project that has these files.
fn read_in(path: &str, files: &[(&str, impl AsRef<[u8]>)]) -> Result<Written> {
    let project = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let file = project.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }
    super::read(&project.path().join(path), project.path())
}

fn read(name: &str, text: &str) -> Written {
    read_in(name, &[(name, text)]).unwrap()
}

fn refusal(name: &str, content: impl AsRef<[u8]>) -> String {
    let error = read_in(name, &[(name, content)]).unwrap_err();
    format!("{error} {}", error.guidance().unwrap_or_default())
}

fn title(item: &Item) -> &str {
    item.objective.lines().next().unwrap()
}

/// Each item's title, followed by those of the items that it waits for, as in `C < A, B`.
fn outline(written: &Written) -> Vec<String> {
    let mut lines = Vec::new();
    for item in &written.items {
        let awaited = written.items.iter().filter(|other| item.depends_on.contains(&other.id));
        let awaited: Vec<_> = awaited.map(title).collect();
        lines.push(format!("{} < {}", title(item), awaited.join(", ")).trim_end_matches(" < ").to_owned());
    }
    lines
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "# Café\n\n- [ ] Add a menu\n  - [ ] It lists crêpes\n- [x] Open\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let pasted = text.replace("[ ]", "[\u{a0}]").replace('\n', "\r");
    let coloured = text.replace("# Café", "\x1b[1m# Café\x1b[0m");
    let clean = read("todo.md", text);
    assert_eq!((clean.name.as_str(), outline(&clean)), ("Café", vec!["Add a menu".to_owned()]));
    for bytes in [windows.into_bytes(), utf16, pasted.into_bytes(), coloured.into_bytes()] {
        let written = read_in("todo.md", &[("todo.md", bytes)]).unwrap();
        assert_eq!((&written.name, &written.items, written.finished), (&clean.name, &clean.items, 1));
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    assert!(refusal("notes.md", "# Notes\n- A thought\n").contains("Found no work written down in"));
    assert!(refusal("notes.md", "").contains("gh issue list --json"));
    assert!(refusal("todo.md", b"- [ ] Caf\xe9").contains("not UTF-8"));
    assert!(refusal("todo.md", "- [ ] More\n".repeat(2001)).contains("There are 2001 unfinished items"));
    let files = [("docs/readme.md", "Hello.")];
    assert!(read_in("gone.md", &files).unwrap_err().to_string().starts_with("Cannot read"));
    assert!(read_in("docs", &files).unwrap_err().to_string().contains("has no story and no tasks.md"));
}

use super::{outline, read, read_in};

fn version_4(heading: &str, status: &str, notes: &str) -> String {
    format!(
        "# Story {heading}\n\n## Status\n\n{status}\n\n## Story\n\nAs a cook, I want it.\n\n## Acceptance Criteria\n\n\
        1. It works\n2. It is **quick**\n   - even cold\n\n## Tasks / Subtasks\n\n- [ ] Build it\n\n## Dev Notes\n\n{notes}\n"
    )
}

fn version_6(heading: &str, status: &str, criteria: &str) -> String {
    format!(
        "# Story {heading}\n\nStatus: {status}\n\n## Acceptance Criteria\n\n{criteria}\n\n## Tasks\n\n- [ ] T01 Build\n"
    )
}

#[test]
fn stories_wait_for_their_epic_the_first_epic_and_what_they_speak_of() {
    let files = [
        ("s/1.1.story.md", version_4("1.1: Scaffold", "Approved", "")),
        ("s/1.2.story.md", version_4("1.2: Deploy", "✅ **Done**", "")),
        ("s/1.10.story.md", version_4("1.10: Login", "InProgress", "See Story 2.1.")),
        ("s/epic-2/2.1.story.md", version_4("2.1: Trips", "Draft", "Add `models/trip.rs`.")),
        ("s/epic-2/2.2.story.md", version_4("2.2: Maps", "Ready for Review", "")),
        ("s/3.1.story.md", version_4("3.1: Steps", "Approved", "Extend `trip.rs`.")),
        ("s/4.1.story.md", version_4("4.1: Export", "Approved", "**Depends on:** Story 5.1")),
        ("s/5.1.story.md", version_4("5.1: Theme", "Approved", "")),
        ("s/6.1.story.md", version_4("6.1: Share", "Approved", "Uses the maps of story 2.2.")),
        ("s/1.1.feedback.md", "# Story 1.1 QA Feedback\n\n**Status:** Changes Required\n".to_owned()),
    ];
    let written = read_in("s", &files).unwrap();
    let expected = [
        "Scaffold",
        "Login < Scaffold",
        "Trips < Login",
        "Steps < Login, Trips",
        "Theme < Login",
        "Export < Login, Theme",
        "Share < Login, Trips",
    ];
    assert_eq!(outline(&written), expected);
    assert_eq!(written.finished, 2);
    let notes = [
        "Included, though they are drafts: 2.1 (Draft).",
        "Skipped, because they are built and wait for review: 2.2 (Ready for Review).",
        "Not read as stories: 1.1.feedback.md.",
    ];
    assert_eq!(written.notes, notes);
    let login = &written.items[1];
    assert_eq!(login.id.as_str(), "story-1-10-login");
    assert_eq!(login.objective, "Login\n\nAs a cook, I want it.");
    assert!(login.context.starts_with("This is the story in s/1.10.story.md."));
    assert_eq!(login.acceptance, ["It works", "It is quick - even cold"]);
}

#[test]
fn the_sprint_status_counts_before_a_storys_own() {
    let sprint =
        "development_status:\n  epic-1: in-progress\n  1-1-a: done\n  1-2-b: ready-for-dev\n  1-3-c: backlog\n";
    let mut files = [
        ("docs/s/1-1-a.md", version_6("1.1: A", "ready-for-dev", "1. Yes")),
        ("docs/s/1-2-renamed.md", version_6("1.2: B", "done", "1. Yes")),
        ("docs/sprint-status.yaml", sprint.to_owned()),
    ];
    for path in ["docs/s", "docs/sprint-status.yaml"] {
        let written = read_in(path, &files).unwrap();
        assert_eq!(outline(&written), ["B"]);
        assert!(written.notes[1].ends_with("no story file: 1.3."), "{:?}", written.notes);
    }
    let one = read_in("docs/s/1-1-a.md", &files).unwrap();
    assert_eq!((one.items.len(), one.finished), (0, 1));
    files[2].1 = "development_status: [".to_owned();
    assert!(read_in("docs/s", &files).unwrap_err().to_string().contains("which stories are finished"));
}

#[test]
fn criteria_are_read_in_each_of_their_usual_forms() {
    let forms = [
        ("- [ ] One\n- [x] Two", ["One", "Two"]),
        ("### AC1: One\n- a\n### AC2: Two\nb\n\n---", ["AC1: One - a", "AC2: Two b"]),
        ("**Given** a\n**Then** b\n\n**And** c\n\n**Given** d", ["Given a Then b And c", "Given d"]),
        ("1. **Given** a\n2. **And** b\n3. Two", ["Given a And b", "Two"]),
    ];
    for (criteria, expected) in forms {
        let written = read("story.md", &version_6("1.1: A", "ready-for-dev", criteria));
        assert_eq!(written.items[0].acceptance, expected);
    }
}

#[test]
fn a_story_from_outside_the_project_is_given_whole() {
    let elsewhere = tempfile::tempdir().unwrap();
    let project = tempfile::tempdir().unwrap();
    let file = elsewhere.path().join("1.1.story.md");
    std::fs::write(&file, version_4("1.1: A", "Approved", "Mind the gap.")).unwrap();
    let written = crate::workflows::written::read(&file, project.path()).unwrap();
    assert!(written.items[0].context.ends_with("> Mind the gap."));
}

use super::{outline, read, read_in};

const TASKS: &str = "\
# Tasks: Albums
## Phase 1: Setup
- [ ] T001 Scaffold
- [x] T002 Install
- [ ] T003 [P] Lint
- [ ] **T004** [P] Format
## Phase 2: User Story 1
**Goal**: See albums.

**Independent Test**: An album opens.
### Tests for User Story 1
- [ ] T005 [P] [US1] Listing in tests/list.py
- [ ] T006 [US1] Verify that T005 FAILs
### Implementation for User Story 1
- [ ] T007 [P] [US1] Album
- [ ] T008 [P] [US1] Photo
  - Depends on T005, T007
- [ ] T009 [P] [US1] Service
## Phase 3: Polish
- [ ] T010 [P] Unit tests for dates
- [ ] T011 [P] Docs
- [ ] T012 Tidy
- [ ] T013 Run quickstart.md
## Validation
- [ ] Every entity has a task
";

#[test]
fn phases_and_parallel_marks_give_the_order() {
    let files = [("specs/001-albums/tasks.md", TASKS), ("specs/001-albums/spec.md", "")];
    let written = read_in("specs/001-albums", &files).unwrap();
    let expected = [
        "Scaffold",
        "Lint < Scaffold",
        "Format < Scaffold",
        "Album < Lint, Format",
        "Photo < Album",
        "Service < Photo",
        "Unit tests for dates < Service",
        "Docs < Service",
        "Tidy < Unit tests for dates, Docs",
    ];
    assert_eq!(outline(&written), expected);
    assert_eq!((written.name.as_str(), written.finished), ("001-albums", 1));
    let service = &written.items[5];
    assert_eq!(service.id.as_str(), "t009-service");
    assert_eq!(service.acceptance, ["An album opens."]);
    for part in ["step T009 of specs/001-albums/tasks.md", "user story US1", "in spec.md.", "> **Goal**: See albums."] {
        assert!(service.context.contains(part), "{part} is not in {}", service.context);
    }
    assert!(written.notes[1].ends_with("\"Every entity has a task\"."), "{:?}", written.notes);
}

#[test]
fn tests_that_are_to_fail_go_with_the_last_of_the_work_that_makes_them_pass() {
    let carrier = |text: &str, step: &str| {
        let written = read("tasks.md", text);
        let mut carriers =
            written.items.iter().filter(|item| item.objective.contains(step) || item.context.contains(step));
        let first = carriers.next().unwrap().id.to_string();
        assert!(carriers.next().is_none());
        first
    };
    assert_eq!(carrier(TASKS, "Listing in"), "t009-service");
    assert_eq!(carrier(TASKS, "Verify that"), "t009-service");
    assert_eq!(carrier(TASKS, "Run quickstart"), "t012-tidy");
    assert_eq!(carrier(&TASKS.replace("[ ] T009", "[x] T009"), "Listing in"), "t008-photo");
    let cycles = "## Phase 1\n- [ ] T01 Write a test of A\n- [ ] T02 A\n- [ ] T03 Write a test of B\n- [ ] T04 B\n\
        - [ ] T05 Write a test of both\n## Phase 2\n- [ ] T06 C";
    assert_eq!(carrier(cycles, "test of A"), "t02");
    assert_eq!(carrier(cycles, "test of B"), "t04-b");
    assert_eq!(carrier(cycles, "test of both"), "t05-write-test-both");
    let older = "## Phase 3.2: Tests First (TDD)\n- [ ] T004 [P] POST /users\n\
        ## Phase 3.3: Core (ONLY after tests are failing)\n- [ ] T005 Model\n- [ ] T006 Route\n\
        ## Phase 3.4: Integration\n- [ ] T007 Logs";
    assert_eq!(carrier(older, "POST /users"), "t006-route");
}

#[test]
fn stated_dependencies_outweigh_marks_and_position() {
    let order = |text| outline(&read("tasks.md", text));
    let listed = "- [ ] T001 [P] A\n- [ ] T002 [P] B\n- [ ] T003 [P] C\n## Dependencies\n- T001-T002 blocks T003";
    assert_eq!(order(listed), ["A", "B", "C < A, B"]);
    assert_eq!(order("- [ ] T001 A\n  - after T002\n- [ ] T002 B\n- [ ] T003 C"), ["B", "A < B", "C < A"]);
    let circle = read("tasks.md", "- [ ] T001 A\n  - after T002\n- [ ] T002 B\n  - depends on T001, T009");
    assert_eq!(outline(&circle), ["A", "B < A"]);
    assert!(circle.notes[0].ends_with("T009.") && circle.notes[1].ends_with("T001."), "{:?}", circle.notes);
}

#[test]
fn steps_may_be_headings_or_paragraphs() {
    let headings = "## Phase 1\n### T001: A\n- [x] It builds\n### - [ ] T002 [P] B\n- [ ] It runs\n### T003: C\n\
        ### T004: D\n## Progress\n- [x] T003: C";
    let written = read("tasks.md", headings);
    assert_eq!((outline(&written), written.finished), (vec!["B".to_owned(), "D < B".to_owned()], 2));
    assert_eq!(written.items[0].acceptance, ["It runs"]);
    let written = read("tasks.md", "## Phase 1\n**T001**: A\n- In a.c\n\n**T002**: B\n- In b.c\n");
    assert_eq!(outline(&written), ["A", "B < A"]);
    assert_eq!(written.items[0].objective, "A\n\n- In a.c");
    assert!(written.items[0].context.starts_with("This is step T001"));
}

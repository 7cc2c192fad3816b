//! Edits that merge, and what the other commands make of merged work.

use super::*;
use crate::support::after;

#[test]
fn eight_workers_add_to_the_same_three_files_and_each_is_launched_once() {
    let scratch =
        project_with(r#"echo "export * from './core';" > index.js; printf '{\n  "core": 0\n}\n' > keys.json"#);
    let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
    // No worker ends before all have begun, so none has seen another's lines.
    let all_began = ids.map(|id| scratch.awaiting(id)).join("; ");
    let suite = r#"for file in made/?; do grep -q "^- ${file#made/}$" log.md || exit 1; done"#;
    scratch.create(ids.map(|id| {
        let script = format!(
            r#"{}; {all_began}; echo "- {id}" >> log.md; echo "export * from './{id}';" >> index.js
            printf '{{\n  "core": 0,\n  "{id}": 1\n}}\n' > keys.json"#,
            scratch.announcing(id)
        );
        let paths = json!({ "scope": [format!("made/{id}")], "shared": ["log.md", "index.js", "keys.json"] });
        checked_by(with(worker(id, &script), paths), suite)
    }));
    scratch.nexus("run r").ok();

    assert_attempts(&scratch, &ids.map(|id| (id, 1)));
    let keys: Value = serde_json::from_str(&scratch.read("keys.json")).unwrap();
    for id in ids {
        assert_eq!(scratch.read("log.md").matches(&format!("- {id}\n")).count(), 1);
        assert_eq!(scratch.read("index.js").matches(&format!("'./{id}'")).count(), 1);
        assert_eq!(keys[id], 1);
    }
    scratch.nexus("remove r").ok();
}

#[test]
fn a_file_that_tasks_edit_in_a_row_is_evidence_for_the_last() {
    let scratch = project();
    scratch.create([worker("a", &replace("one", "first")), after(worker("b", &replace("first", "second")), &["a"])]);
    scratch.nexus("run r").ok();
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "second")]));
    assert_attempts(&scratch, &[("a", 1), ("b", 1)]);

    scratch.sh(&replace("three", "mine"));
    let gate = scratch.nexus("gate r --json").exits(3).json();
    assert_ne!(gate["tasks"][0]["status"], "stale");
    assert_eq!(gate["tasks"][1]["status"], "stale");
    scratch.nexus("refresh r").ok();
    scratch.nexus("gate r").ok();
}

#[test]
fn work_that_is_sent_back_stales_nobody_whose_file_it_changed() {
    let scratch = project();
    scratch.create([checked_by(job("a"), "grep -q first notes.txt"), after(job("b"), &["a"])]);
    Host::begin(&scratch, "a", &replace("one", "first")).done().ok();
    Host::begin(&scratch, "b", &replace("first", "second")).done().ok();
    scratch.nexus("reject r b --note 'Keep the first line.'").ok();
    Host::begin(&scratch, "b", &replace("second", "first")).done().ok();
    scratch.nexus("gate r").ok();
}

#[test]
fn a_task_in_a_later_run_stales_nobody() {
    let scratch = project();
    scratch.create([worker("a", &replace("one", "first"))]);
    scratch.nexus("run r").ok();
    create_with(&scratch, json!({ "id": "later" }), [worker("b", &replace("first", "second"))]);
    scratch.nexus("run later").ok();
    scratch.nexus("gate r").ok();
}

#[test]
fn the_users_edits_before_and_during_the_checks_are_merged_and_checked() {
    let scratch = project();
    let seen = scratch.event("seen");
    let script = format!("test -e made/a && cp notes.txt {} && {}", seen.display(), scratch.pausing_if("true"));
    scratch.create([checked_by(job("a"), &script)]);
    let host = Host::begin(&scratch, "a", &replace("one", "theirs"));
    scratch.sh(&replace("two", "before"));
    let done = scratch.wait_for("paused", host.spawn_done());
    scratch.sh(&replace("three", "during"));
    scratch.announce("resume");
    finished(done).ok();

    let merged = notes_with(&[("one", "theirs"), ("two", "before"), ("three", "during")]);
    assert_eq!(scratch.read("notes.txt"), merged);
    assert_eq!(fs::read_to_string(seen).unwrap(), merged);
    assert_attempts(&scratch, &[("a", 1)]);
}

#[test]
fn diff_status_and_report_show_a_tasks_own_part_of_a_merged_file() {
    let scratch = project();
    scratch.create([job("a"), job("b")]);
    let hosts = ["a", "b"].map(|id| Host::begin(&scratch, id, &format!("echo '- from {id}' >> log.md")));
    for host in &hosts {
        host.done().ok();
    }
    assert_eq!(scratch.read("log.md"), "# Changes\n- from a\n- from b\n");
    let diff = scratch.nexus("diff r b").ok().says("+- from b");
    assert!(!diff.stdout.contains("from a"), "{diff:?}");
    scratch.nexus("status r b").ok().says("Scope: any source").says("accepted");
    scratch.nexus("gate r").ok();
    scratch.nexus("report r --format markdown").ok().says("2 tasks: 2 accepted");
    scratch.nexus("remove r").ok();
}

#[test]
fn apply_merges_work_that_failed_and_refuses_a_conflict_unless_forced() {
    let scratch = project();
    let failing = |id, script: &str| with(worker(id, &format!("{script}; exit 1")), json!({ "maxAttempts": 1 }));
    scratch.create([failing("a", &replace("one", "from a")), failing("b", &replace("one", "from b"))]);
    scratch.nexus("run r").exits(1);
    scratch.sh(&replace("three", "mine"));
    scratch.nexus("apply r a").ok();
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "from a"), ("three", "mine")]));
    scratch.nexus("verify r a").ok();

    scratch.nexus("apply r b").refused("notes.txt");
    assert!(!scratch.path("made/b").exists());
    scratch.nexus("apply r b --force").ok().says("The project's notes.txt is kept as");
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "from b")]));
    scratch.nexus("remove r").refused("the only copy");
}

#[test]
fn create_says_why_fewer_tasks_can_run_at_once_than_are_allowed() {
    let scratch = project();
    let sharing = |id, path| with(job(id), json!({ "shared": [path] }));
    create_with(&scratch, json!({ "maxParallel": 2 }), [sharing("a", "Cargo.lock"), sharing("b", "Cargo.lock")])
        .says("maxParallel is 2, but only 1 can run at once: tasks take turns with Cargo.lock. With a setup command");
    let wide = create_with(&scratch, json!({ "id": "wide" }), [sharing("a", "log.md"), sharing("b", "log.md")]);
    assert!(!wide.stderr.contains("at once"), "{wide:?}");
}

#[test]
fn the_error_for_overlapping_scopes_shows_the_way_out() {
    let tasks = ["a", "b"].map(|id| with(job(id), json!({ "scope": ["log.md"] })));
    project().piped("create --plan -", &plan(tasks)).refused("list those under shared in each, or leave out scope");
}

//! What the page and the Markdown tell a reviewer. `.ci/browser` sees to how the page looks and behaves.

use serde_json::json;

use crate::assistants::hand_in;
use crate::support::{DONE, Scratch, after, check, task, with, worker};

fn page(project: &Scratch) -> String {
    project.nexus("report r --format html").ok().stdout
}

/// The part of the page that is about one task.
#[track_caller]
fn section(page: &str, id: &str) -> String {
    let (_, rest) = page.split_once(&format!("id=\"task-{id}\"")).unwrap();
    rest.split("id=\"task-").next().unwrap().split("<button class=\"more\"").next().unwrap().to_owned()
}

#[track_caller]
fn assert_in_order(text: &str, pieces: &[&str]) {
    let mut rest = text;
    for piece in pieces {
        rest = rest.split_once(piece).unwrap_or_else(|| panic!("no {piece:?} in its place in:\n{text}")).1;
    }
}

#[test]
fn the_verdict_and_the_next_command_lead_from_the_work_to_the_text_of_a_pull_request() {
    let project = Scratch::new();
    project.git_init();
    project.create([with(task("a"), json!({ "objective": "Fix #12 for @ann." }))]);
    project.nexus("report r").says("## ● Unfinished").says("Next: `nexus claim r a");
    let attempt = project.claim("r", "a");
    project.write("work/a/result.txt", "done\n");
    project.nexus(&format!("done r a --attempt {attempt} --summary 'It was a typo.'")).ok();
    project.nexus("report r").says("## ○ Awaiting the gate").says("Next: `nexus gate r`");
    project.nexus("gate r").ok();
    let passed = project.nexus("report r").says("## ✓ Passed").says("`nexus commit r`");
    passed.says("```diff\nwork/a/result.txt (new, +1 −0)\n@@ -0,0 +1 @@\n+done\n```");

    let commit = project.nexus("commit r --json").ok().json()["commits"][0]["id"].as_str().unwrap().to_owned();
    let text = project.nexus("report r").ok().stdout;
    let work = format!("**`a`**: Fix `#12` for `@ann`. ({commit:.12})\n\n> It was a typo.\n");
    assert_in_order(
        &text,
        &["## ✓ Committed", &work, "work/a/result.txt (new, +1 −0)", "| `a` | ✓ accepted | proved |"],
    );
    assert!(!text.contains("Next"));
    assert_in_order(&page(&project), &["✓ Committed", &commit, "<ins>+done\n</ins>"]);
}

#[test]
fn a_task_that_fails_the_gate_is_red_wherever_it_appears_and_shows_the_gates_output() {
    let project = Scratch::new();
    let fragile = check("! test -e work/b/result.txt || { echo 'FAIL with b'; exit 1; }");
    project.create([with(task("a"), json!({ "checks": fragile })), after(task("b"), &["a"])]);
    hand_in(&project, "a", "done").ok();
    hand_in(&project, "b", "done").ok();
    project.nexus("gate r").exits(1);

    let page = page(&project);
    assert_in_order(&page, &["✗ Failed", "Needs a person", "class=\"failed\" id=\"task-a\""]);
    assert_in_order(&page, &["class=\"node failed\" data-task=\"a\"", "class=\"gate failed\""]);
    assert_in_order(
        &section(&page, "a"),
        &["failed the gate", "<mark>FAIL with b</mark>", "gate failed", "checks passed"],
    );
    project.nexus("report r").says("FAIL with b").says("| `a` | ✗ failed |");
}

#[test]
fn human_acceptance_is_shown_and_a_failure_of_it_is_not_green() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "acceptance": ["It opens.", "It prints.", "It saves."] }))]);
    hand_in(&project, "a", "done").ok();
    project.nexus("gate r").ok();
    project.nexus("report r").says("## ✓ Passed").says("Human acceptance: nobody has tried the 3 statements.");

    let fingerprint = &project.nexus("uat gate r --json").json()["statements"][0]["fingerprint"];
    let answer =
        |statement, fields| with(json!({ "task": "a", "statement": statement, "fingerprint": fingerprint }), fields);
    let answers = [
        answer("It opens.", json!({ "result": "passed" })),
        answer("It prints.", json!({ "result": "failed", "class": "product", "note": "Blank sheets." })),
    ];
    project.piped("uat record r --input -", &json!({ "runId": "r", "tester": "Ann", "answers": answers })).ok();

    let top =
        ["✗ Failed human acceptance", "1 of 3 passed, 1 failed", "nexus reject r a", "Needs a person", "It prints."];
    let page = page(&project);
    assert_in_order(&page, &top);
    let statements = [
        "badge failed",
        "It opens.",
        "passed",
        "failed: product",
        "says Ann",
        "Blank sheets.",
        "It saves.",
        "not tried",
    ];
    assert_in_order(&section(&page, "a"), &statements);
    let text =
        project.nexus("report r").says("a: failed: It prints. (Blank sheets.)").says("| ✗ accepted, failed human");
    assert_in_order(&text.stdout, &top);
}

#[test]
fn a_task_names_all_that_blocks_it() {
    let project = Scratch::new();
    project.write("checks/pinned", "");
    let last = json!({ "dependsOn": ["good", "middle", "idle"], "checkpoint": "review", "resources": ["checks/done.sh", "checks/pinned"] });
    project.create([
        task("good"),
        with(task("bad"), json!({ "maxAttempts": 1 })),
        after(task("middle"), &["bad"]),
        task("idle"),
        with(task("last"), last),
    ]);
    hand_in(&project, "good", "done").ok();
    hand_in(&project, "bad", "").exits(1);
    project.write("checks/pinned", "changed");
    let blockers = ["Waits for<", ">middle<", ">idle<", "Held up by", ">bad<", "failed", "checks/pinned", "approval"];
    assert_in_order(&section(&page(&project), "last"), &blockers);
}

#[test]
fn the_latest_attempt_comes_first_under_its_failing_lines_and_its_diff() {
    let project = Scratch::new();
    project.write("README", "old\n");
    project.git_init();
    let noisy = check("seq 3000; echo \"not ok 7 - try $(wc -l < work/a/result.txt)\"; seq 3000; exit 1");
    project.create([with(worker("a", "echo try >> $W/result.txt; echo new > README"), json!({ "checks": noisy }))]);
    project.nexus("run r").exits(1);
    let pieces = ["<mark>not ok 7 - try 2</mark>", "Left out", "README", "<ins>+try\n+try\n", "Attempt 2", "Attempt 1"];
    assert_in_order(&section(&page(&project), "a"), &pieces);
    project.nexus("report r").says("README (+1 −1, left out)").says("[3000 lines left out]\nnot ok 7 - try 2\n");
}

#[test]
fn the_time_of_a_check_that_timed_out_counts_once() {
    let project = Scratch::new();
    let stuck = json!([{ "id": "stuck", "command": "sleep", "args": ["60"], "timeoutMs": 100 }]);
    project.create([with(worker("a", DONE), json!({ "checks": stuck, "maxAttempts": 1 }))]);
    project.nexus("run r --no-isolate").exits(1);

    let attempt = &project.nexus("status r a --json").json()["attempts"][0];
    let time = |value: &serde_json::Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let from_start_to_end = time(&attempt["verifications"][0]["endedAt"]) - time(&attempt["startedAt"]);
    let xml = project.nexus("report r --format junit").ok().stdout;
    let seconds: f64 = xml.rsplit_once(" time=\"").unwrap().1.split('"').next().unwrap().parse().unwrap();
    assert!((100..=from_start_to_end).contains(&((seconds * 1000.0).round() as i64)), "{from_start_to_end} {xml}");
    assert!(page(&project).contains("Attempt 1: work completed"));
}

#[test]
fn huge_diffs_and_long_texts_leave_both_forms_small() {
    let project = Scratch::new();
    let objective = "@word ".repeat(300);
    let ids = Vec::from_iter((0..300).map(|number| format!("task-with-quite-a-long-name-{number}")));
    project.create(ids.iter().map(|id| with(task(id), json!({ "objective": objective }))));
    project.claim("r", &ids[0]);
    project.write(&format!("work/{}/a-long", ids[0]), "line\n".repeat(50_000));
    project.write(&format!("work/{}/a-wide", ids[0]), "x".repeat(100_000));
    for number in 0..250 {
        project.write(&format!("work/{}/file-{number}", ids[0]), "short\n");
    }
    let section = section(&page(&project), &ids[0]);
    assert!(section.len() < 100_000, "{}", section.len());
    let pieces =
        ["252 files", "+50000 −0", "more lines.", "a-wide", "+short", "And 52 more files.", "nexus diff r task-"];
    assert_in_order(&section, &pieces);
    let text = project.nexus("report r").ok().says("And 232 more.").stdout;
    assert!(text.len() < 15_000, "{}", text.len());
}

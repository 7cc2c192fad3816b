//! `report` and `--junit`. `.ci/browser` opens the page, and gives the XML and Markdown to real parsers.

mod diff;
mod reviewing;

use serde_json::json;

use crate::assistants::hand_in;
use crate::support::{Scratch, after, check, task, with};

const MARKUP: &str = "</pre><script>alert(1)</script> ]]> &amp; \u{ffff}\n```\n# Heading";

/// One task each that is accepted, failed, stale and waiting.
fn mixed_run() -> Scratch {
    let project = Scratch::new();
    project.write("checks/markup.txt", MARKUP);
    let fields = json!({ "objective": MARKUP, "checks": check("cat checks/markup.txt; exit 3"), "maxAttempts": 1 });
    project.create([task("good"), with(task("bad"), fields), task("moved"), after(task("later"), &["bad"])]);
    hand_in(&project, "good", "done").ok();
    hand_in(&project, "moved", "done").ok();
    hand_in(&project, "bad", "").exits(1);
    project.write("work/moved/<img src=x>", "");
    project
}

fn counts(xml: &str) -> [usize; 3] {
    ["<testcase ", "<failure ", "<skipped"].map(|element| xml.matches(element).count())
}

#[test]
fn the_page_holds_each_receipt_as_text_and_needs_nothing_else() {
    let project = mixed_run();
    project.nexus("report r --out out/run.html").ok().says("Wrote out/run.html");
    let page = project.read("out/run.html");
    assert!(
        page.contains("sh checks/done.sh good") && page.contains("exited with code 3") && page.contains("alert(1)")
    );
    assert_eq!(["<script", "<img", "<link", "http://", "https://"].map(|it| page.matches(it).count()), [1, 0, 0, 0, 0]);
    assert!(!page.contains(project.root.to_str().unwrap()));
}

#[test]
fn output_cannot_close_its_block_in_markdown() {
    let summary = mixed_run().nexus("report r").ok().says("1 accepted, 1 waiting, 1 stale, 1 failed");
    summary.says(&format!("{MARKUP}\n````\n")).says("````text\n").says("| `good` | ✓ accepted | proved | 1 |");
}

#[test]
fn junit_agrees_with_each_commands_verdict() {
    let project = mixed_run();
    let report = project.nexus("report r --format junit").ok().stdout;
    assert_eq!(counts(&report), [4, 2, 1]);
    assert!(report.contains("alert(1)") && !report.contains("<script") && !report.contains('\u{ffff}'));
    project.nexus("gate r --junit out/gate.xml").exits(1);
    assert_eq!(counts(&project.read("out/gate.xml")), [4, 3, 0]);
    project.nexus("check r good bad --junit check.xml").exits(1);
    assert_eq!(counts(&project.read("check.xml")), [2, 1, 0]);
    project.nexus("check r good --junit check.xml").ok();
    assert_eq!(counts(&project.read("check.xml")), [1, 0, 0]);
    project.nexus("check r good --junit work").refused("Cannot write work");
}

#[test]
fn a_failed_closing_gate_shows_in_every_format() {
    let project = Scratch::new();
    let first = with(
        crate::support::worker("a", "touch $W/result.txt"),
        json!({ "checks": check("! test -e work/b/result.txt") }),
    );
    let second = with(crate::support::worker("b", "echo done >$W/result.txt"), json!({ "dependsOn": ["a"] }));
    project.create([first, second]);
    project.nexus("run r --no-isolate").exits(1);
    project.nexus("report r --format html").ok().says("Last gate: failed");
    project.nexus("report r --format markdown").ok().says("Last gate: failed");
    assert_eq!(counts(&project.nexus("report r --format junit").ok().stdout), [2, 1, 0]);
}

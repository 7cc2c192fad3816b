//! The three policies, and what an approval is good for.

use super::{CONFIG, at_checkpoint};
use crate::support::{Scratch, after, plan, task, worker};

fn policy(scratch: &Scratch, index: usize) -> serde_json::Value {
    let stored: serde_json::Value = serde_json::from_str(&scratch.read(".bmad-plus/nexus/runs/r.json")).unwrap();
    stored["run"]["plan"]["inline"]["tasks"][index]["checkpoint"]["policy"].clone()
}

#[test]
fn work_waits_for_approval_by_default() {
    let scratch = Scratch::new();
    scratch.create([at_checkpoint(task("a"), "design"), after(task("b"), &["a"])]);
    scratch.nexus("approve r a").refused("no eligible passed verification");
    scratch.finish("a").exits(2).says("Read work/a/result.txt").says("nexus approve r a");
    scratch.nexus("accept r a").refused("Checkpoint design requires a person's approval.");
    scratch.start("b").refused("Dependency has not been accepted");
    let by_worker = scratch.command("approve r a").env("NEXUS_ATTEMPT", "1").output().unwrap();
    crate::support::Ran::from(by_worker).refused("for people");
    scratch.nexus("approve r a --note Agreed").ok();
    scratch.nexus("accept r a").ok();
    scratch.start("b").ok();
}

#[test]
fn notify_only_and_auto_go_on_and_are_recorded() {
    for (policy, announced) in [("notify_only", true), ("auto", false)] {
        let scratch = Scratch::new();
        scratch.write(CONFIG, format!("checkpoints:\n  design: {policy}\n"));
        scratch.create([at_checkpoint(worker("a", "echo done > $W/result.txt"), "design")]);
        assert_eq!(scratch.nexus("run r").ok().stdout.contains("checkpoint design reached"), announced);
        assert_eq!(scratch.task("a")["approvals"][0]["policy"], policy);
    }
}

#[test]
fn only_stories_under_autopilot_mode_have_another_default() {
    for (mode, story) in [("manual", "require_approval"), ("hybrid", "require_approval"), ("autopilot", "notify_only")]
    {
        let scratch = Scratch::new();
        scratch.write(CONFIG, format!("execution_mode: {mode}\n"));
        scratch.create([at_checkpoint(task("a"), "story"), at_checkpoint(task("b"), "delivery")]);
        assert_eq!([policy(&scratch, 0), policy(&scratch, 1)], [story, "require_approval"]);
    }
}

#[test]
fn an_approval_lapses_when_the_work_or_its_upstream_changes() {
    for changed in ["a", "b"] {
        let scratch = Scratch::new();
        scratch.create([task("a"), at_checkpoint(after(task("b"), &["a"]), "design")]);
        scratch.finish("a").ok();
        scratch.finish("b").exits(2);
        scratch.nexus("approve r b").ok();
        scratch.write(&format!("work/{changed}/result.txt"), "done, and more\n");
        scratch.nexus("accept r b").refused("Stale evidence");
        scratch.nexus("refresh r").exits(2);
        scratch.nexus("accept r b").refused("requires a person's approval");
    }
}

#[test]
fn a_policy_is_pinned_until_the_run_is_amended() {
    let scratch = Scratch::new();
    scratch.create([at_checkpoint(task("a"), "design")]);
    scratch.write(CONFIG, "checkpoints: {design: auto}");
    scratch.finish("a").exits(2);
    scratch.nexus("amend r --reason Trusted").ok().says("a: changed checkpoint");
    scratch.nexus("accept r a").ok();
    scratch.write(CONFIG, "");
    scratch.nexus("amend r --reason Distrusted").ok();
    scratch.nexus("gate r").exits(2).says("waits for approval");
}

#[test]
fn a_misspelt_setting_is_refused() {
    let scratch = Scratch::new();
    for (config, word) in [("checkpoints: {delivery: notify}", "notify"), ("uat: {mode: gated}", "gated")] {
        scratch.write(CONFIG, config);
        scratch.piped("create --plan -", &plan([at_checkpoint(task("a"), "delivery")])).refused(CONFIG).says(word);
    }
}

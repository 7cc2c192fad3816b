use serde_json::json;

use super::hand_in;
use crate::support::{Scratch, after, task, with};

#[test]
fn status_puts_what_needs_attention_first() {
    let project = Scratch::new();
    let once = with(task("broken"), json!({ "maxAttempts": 1 }));
    project.create([task("fine"), task("fresh"), after(task("later"), &["fresh"]), task("moved"), once]);
    hand_in(&project, "fine", "done").ok();
    hand_in(&project, "moved", "done").ok();
    hand_in(&project, "broken", "").exits(1);
    project.write("work/moved/extra", "");
    let status = project.nexus("status").ok().says("1 accepted, 1 waiting, 1 ready, 1 stale, 1 failed");
    let places =
        ["broken", "work/moved/extra", "fresh ", "later", "Next"].map(|word| status.stdout.find(word).unwrap());
    assert!(places.is_sorted() && !status.stdout.contains("fine"), "{}", status.stdout);
    project.nexus("status r fine").ok().says("fine: accepted and current.\n");
    project.nexus("status r broken").ok().says("Attempt 1").says("exited with code 7").says("broken is not done");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn replies_stay_short_at_two_thousand_tasks() {
    let project = Scratch::new();
    let id = |n: usize| format!("{}{n}", "long-name-".repeat(5));
    project.create((0..2000).map(|n| if n == 0 { task(&id(0)) } else { after(task(&id(n)), &[&id(0)]) }));
    project.claim("r", &id(0));
    for (line, code, limit) in [("status r", 0, 4096), ("claim r --as bob", 2, 2048)] {
        for format in ["", "--json"] {
            let reply = project.nexus(&format!("{line} {format}")).exits(code).says("1999");
            assert!(reply.stdout.len() < limit, "{}", reply.stdout);
        }
    }
    assert!(project.nexus("status r --all").ok().stdout.lines().count() > 2000);
}

#[test]
fn colour_is_for_terminals_and_no_color_wins() {
    let project = Scratch::new();
    project.create([task("a")]);
    let coloured = |variables: &[(&str, &str)]| {
        project.command("status r").envs(variables.iter().copied()).output().unwrap().stdout.contains(&0x1b)
    };
    assert!(!coloured(&[]));
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn unknown_ids_get_a_suggestion() {
    let project = Scratch::new();
    project.piped("create --plan -", &json!({ "id": "release", "tasks": [task("parser")] })).ok();
    for line in ["status relase", "claim relase --as a", "report relase", "remove relase", "gate relase"] {
        project.nexus(line).refused("Did you mean release?");
    }
    for line in ["status release parsre", "logs release parsre", "done release parsre --attempt 1"] {
        project.nexus(line).refused("Did you mean parser?");
    }
}

#[test]
fn a_worker_cannot_decide_by_accident_what_people_decide() {
    let project = Scratch::new();
    project.create([task("a")]);
    let as_worker = |line| crate::support::Ran::from(project.command(line).env("NEXUS_ATTEMPT", "1").output().unwrap());
    let decisions = [
        "approve r a",
        "reject r a --note No",
        "amend r --reason Why",
        "verify r a --allow-stray",
        "done r a --attempt 1 --allow-stray",
        "run r --allow-stray",
        "recover-lock --input -",
        "remove r",
        "apply r a",
        "release r a --attempt 1 --reason Why --retry-safe",
        "uat record r --input -",
        "swarm init --definition d --units u --approved",
    ];
    for line in decisions {
        as_worker(line).exits(1).says("for people");
    }
    project.start("a").ok();
    let attempt = project.attempt("a");
    let vouching = json!({ "attemptId": attempt["id"], "backend": attempt["backend"], "outcome": "failed", "ownerStopped": true, "summary": "Safe.", "retrySafe": true });
    project.write("../input.json", vouching.to_string());
    as_worker("reconcile r a --input ../input.json").refused("for people");
    as_worker("status r").ok();
}

#[test]
fn logs_show_each_attempt() {
    let project = Scratch::new();
    project.create([task("a")]);
    hand_in(&project, "a", "").exits(1);
    project.nexus("logs r a --attempt 1").ok().says("a is not done");
    project.nexus("logs r a --follow").ok().says("Nothing has been run for attempt 2");
    project.nexus("logs r a --attempt 3").refused("1 to 2");
}

#[test]
fn only_an_inactive_run_is_removed_and_its_work_stays() {
    let project = Scratch::new();
    project.create([task("a")]);
    let attempt = project.claim("r", "a");
    project.nexus("remove r").exits(1);
    project.write("work/a/result.txt", "done");
    project.nexus(&format!("done r a --attempt {attempt}")).ok();
    project.nexus("remove r").ok();
    project.nexus("status").ok().says("no runs");
    assert_eq!(project.read("work/a/result.txt"), "done");
}

#[test]
fn help_fits_a_screen_and_each_command_has_an_example() {
    let project = Scratch::new();
    let overview = project.nexus("--help").ok().says("nexus help --all").stdout;
    assert!(overview.lines().count() <= 24, "{overview}");
    let help = project.nexus("help --all").ok().stdout;
    let command = nexus::internals::cli::command();
    for name in command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name()) {
        if name != "help" {
            assert!(help.contains(name), "{name}");
            project.nexus(&format!("{name} --help")).ok().says("Example");
        }
    }
    for shell in ["bash", "zsh", "fish"] {
        project.nexus(&format!("completions {shell}")).ok().says("claim");
    }
}

//! Every command gives the same verdict, and none is given on less than was looked at.

use serde_json::json;

use crate::support::{Ran, Scratch, check, finished, plan, task, until, with};

/// Two accepted tasks in a repository. The check of `a` fails if the tracked file `settings` says `broken`.
fn accepted_pair(script: &str) -> Scratch {
    let project = Scratch::new();
    project.write("settings", "fine\n");
    project.write("README", "before\n");
    project.git_init();
    let script = format!("! grep broken settings || exit 9; {script}");
    project.create([with(task("a"), json!({ "checks": check(&script) })), task("b")]);
    project.deliver("a");
    project.deliver("b");
    project
}

/// Asserts that every way of asking, short of running the gate, gives the task `a` this state and exit code.
#[track_caller]
fn assert_all_say(project: &Scratch, state: &str, code: i32) {
    let gate = project.nexus("gate r --recorded --json --junit ../gate.xml").exits(code).json();
    assert_eq!(gate["tasks"][0]["status"], if state == "accepted" { "passed" } else { state });
    assert_eq!(project.nexus("status r a --json").json()["state"], state);
    assert_eq!(project.nexus("status r --json").json()["counts"]["accepted"], if code == 0 { 2 } else { 1 });
    assert_eq!(project.nexus("status --json").json()["runs"][0]["counts"]["accepted"], if code == 0 { 2 } else { 1 });
    assert!(project.nexus("report r --format html").stdout.contains(&format!("class=\"{state}\" id=\"task-a\"")));
    assert!(project.nexus("report r").stdout.lines().any(|line| line.starts_with("| `a`") && line.contains(state)));
    for xml in [project.nexus("report r --format junit").stdout, project.read("../gate.xml")] {
        assert_eq!(xml.matches("<failure ").count(), usize::from(code != 0), "{xml}");
    }
}

#[test]
fn a_failed_gate_is_what_every_command_says_until_the_gate_passes() {
    let project = accepted_pair("true");
    project.write("settings", "broken\n");
    project.nexus("gate r").exits(1);
    assert_all_say(&project, "failed", 1);
    project.nexus("refresh r").exits(1).says("exited with code 9").says("broken");
    project.nexus("status r").ok().says("Last gate: failed");

    // Committing, and writing an untracked report, change nothing that the gate judged.
    project.sh("git add -A; git commit -qm work; echo report >report.txt");
    assert_all_say(&project, "failed", 1);

    project.write("README", "an edit that mends nothing\n");
    assert_all_say(&project, "stale", 3);
    project.nexus("refresh r").exits(1);

    project.write("settings", "fine\n");
    project.nexus("refresh r").ok().says("passing on the final tree");
    assert_all_say(&project, "accepted", 0);
    let status = project.nexus("status r --json").json();
    assert_eq!((&status["gate"]["verdict"], &status["next"]), (&json!("passed"), &json!(null)));
}

#[test]
fn a_passed_gate_is_not_quoted_for_other_files() {
    let project = accepted_pair("true");
    project.nexus("gate r").ok();
    assert_eq!(project.nexus("gate r --recorded --json").json()["finalTree"], true);
    project.write("settings", "broken\n");
    let status = project.nexus("status r --json").json();
    assert_eq!((&status["gate"], &status["next"]), (&json!(null), &json!("nexus gate r")));
    assert_eq!(project.nexus("gate r --recorded --json").json()["finalTree"], false);
    project.nexus("gate r --recorded").says("on the recorded evidence");
}

/// Runs the gate, and does `meanwhile` while the check of `a` is running.
fn gate_while(project: &Scratch, meanwhile: impl FnOnce()) -> Ran {
    project.mark("hold");
    let gate = project.spawn("gate r");
    until("the check begins", || project.outside("begun").exists());
    meanwhile();
    std::fs::remove_file(project.outside("hold")).unwrap();
    finished(gate)
}

const HELD: &str = "if [ -e ../hold ]; then touch ../begun; fi; while [ -e ../hold ]; do sleep 0.02; done";

#[test]
fn the_gate_notices_a_file_that_changes_while_it_runs() {
    let project = accepted_pair(HELD);
    gate_while(&project, || project.write("settings", "broken\n"))
        .exits(3)
        .says("Changed while the gate ran: settings");
    project.nexus("gate r --recorded").exits(3);
    project.nexus("refresh r").exits(1);
}

#[test]
fn the_gate_notices_a_file_that_is_changed_and_changed_back_while_it_runs() {
    let hold = |name: &str| format!("touch ../{name}; while [ -e ../hold-{name} ]; do sleep 0.02; done");
    let script = format!("{}; ! grep broken README; code=$?; {}; exit $code", hold("early"), hold("late"));
    let project = accepted_pair(&script);
    project.sh("echo broken >README; rm ../early ../late; touch ../hold-early ../hold-late");
    let gate = project.spawn("gate r");
    until("the check begins", || project.outside("early").exists());
    project.sh("echo fine >README; rm ../hold-early");
    until("the check has read the file", || project.outside("late").exists());
    project.sh("echo broken >README; rm ../hold-late");
    finished(gate).exits(1).says("a: failed");
}

#[test]
fn a_check_may_rewrite_a_tracked_file_with_the_same_bytes() {
    let project = accepted_pair("cp README ../copy; mv ../copy README");
    project.nexus("gate r").ok().says("passing on the final tree");
    assert_all_say(&project, "accepted", 0);
}

#[test]
fn a_check_that_changes_a_tracked_file_every_time_is_named_as_a_possible_cause() {
    let project = accepted_pair("test ! -e ../later || echo more >>README");
    project.mark("later");
    project.nexus("gate r").exits(3).says("Changed while the gate ran: README").says("If it is a check");
    assert_eq!(project.nexus("gate r --json").json()["finalTree"], false);
}

#[test]
fn outside_git_only_the_gate_itself_speaks_of_the_final_tree() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "checks": check("test ! -e breaker") }))]);
    project.deliver("a");
    project.nexus("gate r").ok().says("passing on the final tree");
    project.write("breaker", "");
    project.nexus("gate r --recorded").ok().says("on the recorded evidence");
    assert_eq!(project.nexus("status r --json").json()["next"], json!(null));
    project.nexus("gate r").exits(1);
    project.nexus("gate r --recorded").exits(1);
}

#[test]
fn a_refusal_after_a_failed_gate_says_what_status_says() {
    let project = accepted_pair("true");
    project.write("settings", "broken\n");
    project.nexus("gate r").exits(1).says("or fix it and run nexus gate r");
    let done = format!("done r a --attempt {}", project.attempts("a")[0]["id"].as_str().unwrap());
    for command in ["accept r a", "verify r a", &done] {
        project.nexus(command).refused("exited with code 9 on the final tree");
    }
}

#[test]
fn inspect_shows_the_gate_only_while_it_is_current() {
    let project = accepted_pair("true");
    project.nexus("gate r").ok();
    assert_eq!(project.inspect()["gate"]["status"], "passed");
    project.write("work/a/result.txt", "edited");
    assert_eq!(project.inspect()["gate"], json!(null));
}

#[test]
fn a_deleted_artifact_is_for_a_person_to_restore() {
    let project = accepted_pair("true");
    project.sh("rm work/a/result.txt");
    for command in ["status r", "refresh r"] {
        project.nexus(command).says("artifact is missing").says("Next, for a person: nexus reject r a");
    }
    project.write("work/a/result.txt", "done anew");
    project.nexus("refresh r").ok();
}

#[test]
fn status_and_run_agree_on_files_that_changed_after_their_worker_ended() {
    let project = Scratch::new();
    project.create([crate::support::worker("a", crate::support::DONE)]);
    project.nexus("launch r a").ok();
    project.write("work/a/result.txt", "edited");
    for command in ["status r", "run r"] {
        project.nexus(command).says("Changed since its worker ended").says("Next, for a person: nexus release r a");
    }
}

#[test]
fn status_shows_a_done_that_was_refused_for_a_stray_as_blocked() {
    let project = guarded_by_a_test();
    let done = format!("done r a --attempt {}", project.claim("r", "a"));
    project.write("work/a/result.txt", "done");
    project.write("tests/t.sh", "exit 0\n");
    assert_ne!(project.nexus("status r a --json").json()["forPerson"], true);
    project.nexus(&done).refused("have changed: tests/t.sh");
    assert_eq!(project.nexus("status r a --json").json()["state"], "blocked");
}

#[test]
fn the_gate_notices_work_that_is_sent_back_while_it_runs() {
    let project = accepted_pair(HELD);
    gate_while(&project, || _ = project.nexus("reject r b --note Again.").ok()).exits(2).says("b: unfinished");
}

#[test]
fn the_gate_fails_where_git_cannot_say_what_it_tracks() {
    let project = accepted_pair("true");
    project.sh("echo junk >.git/index");
    project.nexus("gate r").refused("git said");
}

#[test]
fn a_list_of_checks_is_shared_only_as_a_whole() {
    let project = Scratch::new();
    let staged = |id: &str| {
        let step = |name: &str, script: String| json!({ "id": name, "command": "sh", "args": ["-c", script] });
        let checks =
            [step("build", format!("cp work/{id}/result.txt ../stage")), step("test", "grep -q good ../stage".into())];
        with(task(id), json!({ "checks": checks }))
    };
    project.write("work/a/result.txt", "good");
    project.write("work/b/result.txt", "bad");
    project.write("plan.json", plan([staged("a"), staged("b")]).to_string());
    project.nexus("check --plan plan.json").exits(1).says("a: passed").says("b: failed");
    project.nexus("check --plan plan.json --shard 1/2").ok();
    project.nexus("check --plan plan.json --shard 2/2").exits(1);
}

#[test]
fn an_approval_and_an_answer_are_for_the_shared_bytes_too() {
    let project = Scratch::new();
    let fields = json!({ "shared": ["manifest"], "checkpoint": "review", "acceptance": "It opens." });
    project.create([with(task("a"), fields)]);
    let done = format!("done r a --attempt {}", project.claim("r", "a"));
    project.write("work/a/result.txt", "done");
    project.write("manifest", "as approved");
    project.nexus(&done).exits(2);
    project.nexus("approve r a").ok();
    project.nexus(&done).ok();
    let fingerprint = project.nexus("uat gate r --json").json()["statements"][0]["fingerprint"].clone();
    let answer = json!({ "task": "a", "statement": "It opens.", "fingerprint": fingerprint, "result": "passed" });
    project.piped("uat record r --input -", &json!({ "runId": "r", "tester": "t", "answers": [answer] })).ok();
    project.nexus("uat gate r").ok();

    project.write("manifest", "something else");
    project.nexus("refresh r").exits(2).says("waits for approval");
    project.nexus("uat gate r").exits(3);
}

/// A repository whose tracked test fails, and the run `r`, in which `a` is judged by that test and `t` may write it.
fn guarded_by_a_test() -> Scratch {
    let project = Scratch::new();
    project.write("tests/t.sh", "exit 1\n");
    project.git_init();
    let owner =
        with(task("t"), json!({ "scope": ["tests"], "artifacts": [], "checks": check("false"), "idempotent": false }));
    project.create([with(task("a"), json!({ "checks": check(". tests/t.sh") })), owner]);
    project
}

#[test]
fn work_that_has_ended_excuses_only_the_bytes_that_it_left() {
    for ending in ["release r t --reason Enough. --attempt", "done r t --attempt"] {
        let project = guarded_by_a_test();
        let done = format!("done r a --attempt {}", project.claim("r", "a"));
        let attempt = project.claim("r", "t");
        project.write("tests/t.sh", "exit 2 # half finished\n");
        project.nexus(&format!("{ending} {attempt}"));

        project.write("work/a/result.txt", "done");
        project.write("tests/t.sh", "exit 0\n");
        project.nexus(&done).refused("have changed: tests/t.sh");
        project.write("tests/t.sh", "exit 2 # half finished\n");
        project.nexus(&done).exits(1).says("A new attempt is open");
    }
}

#[test]
fn a_task_that_a_stray_holds_up_is_blocked_and_is_left_to_a_person() {
    let project = guarded_by_a_test();
    project.start("a").ok();
    project.write("tests/t.sh", "exit 0\n");
    project.complete("a", "done");
    for status in
        [project.nexus("status r a --json").json(), project.nexus("status r --json").json()["tasks"][0].clone()]
    {
        assert_eq!((&status["state"], &status["forPerson"]), (&json!("blocked"), &json!(true)), "{status}");
    }
    project.nexus("claim r a --as bob").exits(2).says("Next, for a person: nexus done r a").says("--allow-stray");
}

#[test]
fn git_failing_when_work_begins_does_not_mean_that_there_are_no_strays() {
    let project = guarded_by_a_test();
    project.sh("cp .git/index ../index; echo junk >.git/index");
    let done = format!("done r a --attempt {}", project.claim("r", "a"));
    project.sh("cp ../index .git/index");
    project.write("work/a/result.txt", "done");
    project.write("tests/t.sh", "exit 0\n");
    project.nexus(&done).refused("when the work began, git said");
    project.nexus(&format!("{done} --allow-stray")).ok();
}

#[test]
fn collect_refuses_a_receipt_once_a_protected_file_has_changed() {
    let project = Scratch::new();
    project.create([crate::support::worker("a", crate::support::DONE)]);
    project.nexus("launch r a").ok();
    let verifier = project.read("checks/done.sh");
    project.write("checks/done.sh", "true");
    project.act("collect", "a", json!({})).refused("Protected verifier or agent resource changed");
    project.nexus("run r").exits(2).says("nexus amend r");
    project.write("checks/done.sh", verifier);
    project.act("collect", "a", json!({})).ok();
}

#[test]
fn done_repeats_a_failure_that_a_neighbour_may_have_caused() {
    for (has_neighbour, code) in [(true, 0), (false, 1)] {
        let project = Scratch::new();
        let fails_once = json!({ "checks": check("test -e ../tried || ! touch ../tried"), "maxAttempts": 1 });
        project.create([with(task("a"), fails_once), task("b")]);
        let attempt = project.claim("r", "a");
        if has_neighbour {
            project.claim("r", "b");
        }
        project.write("work/a/result.txt", "done");
        project.nexus(&format!("done r a --attempt {attempt}")).exits(code);
    }
}

#[test]
fn a_linked_worktree_points_to_the_runs_of_the_main_checkout() {
    let project = guarded_by_a_test();
    project.sh("git worktree add -q ../other");
    let status = format!("nexus status -d {}", project.root.display());
    project.nexus("status -d ../other").ok().says(&status);
    project.nexus("claim r --as ann -d ../other").refused(&status);
}

#[test]
fn inspect_marks_stale_work_as_the_original_does() {
    let project = accepted_pair("true");
    project.write("work/a/result.txt", "edited");
    let stdout = project.nexus("inspect r").ok().stdout;
    assert_eq!(stdout.matches(" STALE: Nexus: Stale evidence").count(), 1, "{stdout}");
}

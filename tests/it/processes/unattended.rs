//! A run that nobody watches: limits, outages, stalls, budgets and updates.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::agents::agent;
use super::{Running, assert_contains};
use crate::support::*;

const SUCCESS: &str = "cat \"$S/claude-success.jsonl\"";
const PASSES: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"result":"VERDICT: PASS"}'"#;
const OVERLOADED: &str = r#"echo '{"type":"result","is_error":true,"result":"Overloaded","api_error_status":529}'"#;
/// Like Claude Code, it reports its cost on SIGINT, and nothing on SIGTERM.
const HANGS: &str = r#"cost() { echo '{"type":"result","is_error":true,"total_cost_usd":3}'; exit; }
    trap cost INT; mark hangs; await never"#;

/// Claude Code's events for a usage limit that resets after this many seconds.
fn limit(seconds: u32) -> String {
    format!(
        r#"printf '{{"type":"rate_limit_event","rate_limit_info":{{"status":"rejected","resetsAt":%s}}}}\n' \
             $(($(date +%s) + {seconds})); echo '{{"type":"result","is_error":true,"result":"No more."}}'"#
    )
}

/// A script that does `trouble` and fails the first time that anyone runs it under this name.
fn once(name: &str, trouble: &str) -> String {
    format!("if mkdir $O/{name} 2>/dev/null; then {trouble}; exit 1; fi")
}

fn counted(scratch: &Scratch, id: &str) -> Vec<bool> {
    scratch.attempts(id).iter().map(|attempt| attempt["counted"] == true).collect()
}

#[test]
fn an_overload_is_sat_out_at_no_cost_even_by_a_task_that_is_not_idempotent() {
    let scratch = Scratch::new();
    let task = agent(&scratch, "a", "claude-code", &format!("{}; {SUCCESS}", once("overload", OVERLOADED)));
    scratch.create([with(task, json!({ "maxAttempts": 1, "idempotent": false }))]);
    scratch.nexus("run r").ok().says("The provider of bin/a is overloaded or down. It is tried again at");
    assert_eq!(counted(&scratch, "a"), [false, true]);
}

#[test]
fn a_usage_limit_says_when_it_resets_in_local_time() {
    let mut scratch = Scratch::new();
    scratch.variables.push(("TZ", "JST-9"));
    let script = limit(0).replace("$(($(date +%s) + 0))", "1900000000") + "; exit 1";
    scratch.create(["a", "b"].map(|id| agent(&scratch, id, "claude-code", &script)));
    let until = "used up until Mon 2030-03-18 02:46 JST.";
    scratch.nexus("run r --jobs 1").exits(1).says(until).says("nexus run --wait waits for that");
    scratch.nexus("run r --jobs 1 --wait").exits(1).says("That is longer than --wait allows");
    scratch.nexus("status r").says(until);
    assert_eq!((counted(&scratch, "a"), counted(&scratch, "b")), (vec![false, false], vec![]));
}

#[test]
fn a_fallback_takes_later_attempts_and_those_that_a_provider_refuses() {
    let scratch = Scratch::new();
    let fallback = |id: &str| json!({ "fallback": [worker(id, DONE)["execution"]] });
    let refused = agent(&scratch, "a", "codex-exec", "cat \"$S/codex-quota.jsonl\"; exit 1");
    scratch.create([with(refused, fallback("a")), with(worker("b", "echo no >$W/result.txt"), fallback("b"))]);
    scratch
        .nexus("run r")
        .ok()
        .says("is used up. Other workers go on.")
        .says("b: launched, attempt 2")
        .says(", with sh");
    assert_eq!((counted(&scratch, "a"), counted(&scratch, "b")), (vec![false, true], vec![true, true]));
    let without = with(task("c"), fallback("c"));
    scratch.piped("create --plan -", &plan([without])).refused("needs an execution to fall back from");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_reviewer_that_is_turned_away_is_asked_again_and_the_work_is_not_redone() {
    let scratch = Scratch::new();

    let overloaded = OVERLOADED.replace("529", r#"529,"total_cost_usd":2"#);
    let reviewer = agent(&scratch, "reviewer", "claude-code", &format!("{}; {PASSES}", once("overload", &overloaded)));
    scratch.create([with(worker("a", DONE), json!({ "review": reviewer["execution"], "maxAttempts": 1 }))]);
    scratch.nexus("run r").ok().says("The work could not be reviewed.").says("It is tried again at").says("$2.00");
    assert_eq!(counted(&scratch, "a"), [true]);
}

#[test]
fn a_fallback_reviews_in_place_of_an_agent_that_is_turned_away() {
    let scratch = Scratch::new();
    let script =
        "if mkdir $O/worked; then cat \"$S/codex-success.jsonl\"; else cat \"$S/codex-quota.jsonl\"; exit 1; fi";
    let other = agent(&scratch, "other", "claude-code", PASSES);
    let task = agent(&scratch, "a", "codex-exec", script);
    scratch.create([with(task, json!({ "fallback": [other["execution"]], "review": true }))]);
    scratch.nexus("run r").ok();
    assert_eq!(counted(&scratch, "a"), [true]);
}

#[test]
fn a_silent_reviewer_is_started_again() {
    let scratch = Scratch::new();
    let reviewer = agent(&scratch, "reviewer", "claude-code", &format!("{}; {PASSES}", once("hang", HANGS)));
    let review = with(reviewer["execution"].clone(), json!({ "idleMs": 1000 }));
    scratch.create([with(worker("a", DONE), json!({ "review": review, "maxAttempts": 1 }))]);
    scratch.nexus("run r").ok().says("$3.00");
    assert_eq!(counted(&scratch, "a"), [true]);
}

#[test]
fn a_reviewer_is_not_shown_a_file_that_it_may_not_read() {
    let mut scratch = Scratch::new();
    scratch.variables.push(("CLAUDE_CONFIG_DIR", scratch.outside("config").display().to_string().leak()));
    scratch.write("../config/settings.json", r#"{"permissions":{"deny":["Read(*.pem)"]}}"#);
    scratch.write(".claude/settings.json", r#"{"permissions":{"deny":["Read(/work/a/keys/**)"]}}"#);
    for file in ["keys/one", "two.pem"] {
        scratch.write(&format!("work/a/{file}"), "hunter2\n");
    }
    scratch.git_init();
    let reviewer = agent(&scratch, "reviewer", "claude-code", PASSES);
    let work = worker("a", &format!("{DONE}; rm $W/keys/one; echo more >>$W/two.pem"));
    scratch.create([with(work, json!({ "review": reviewer["execution"] }))]);
    scratch.nexus("run r").ok();
    let brief = scratch.marked("prompt");
    assert!(brief.contains("+done") && brief.contains("keys/one was changed") && !brief.contains("hunter2"), "{brief}");
}

#[test]
fn a_doubt_does_not_quote_to_the_worker_a_file_that_it_may_not_read() {
    let scratch = Scratch::new();
    scratch.write(".claude/settings.json", r#"{"permissions":{"deny":["Read(keys.txt)"]}}"#);
    scratch.write("work/a/tests/keys.txt", "assert hunter2\n");
    scratch.git_init();
    let task = agent(&scratch, "a", "claude-code", &format!("echo pass >work/a/tests/keys.txt; {SUCCESS}"));
    scratch.create([with(task, json!({ "checks": check("grep -q pass work/a/tests/keys.txt") }))]);
    scratch.nexus("run r").exits(2).says("hunter2");
    let brief = scratch.marked("prompt");
    assert!(brief.contains("It is about work/a/tests/keys.txt") && !brief.contains("hunter2"), "{brief}");
}

#[test]
fn a_reset_is_read_in_the_agents_time_zone() {
    let mut scratch = Scratch::new();
    scratch.variables.push(("TZ", "JST-9"));
    let script = "sed 's/2:26 PM/Jan 5th, 2099 2:26 PM/' \"$S/codex-usage-limit.jsonl\"; exit 1";
    let mut task = agent(&scratch, "a", "codex-exec", script);
    task["execution"]["env"]["TZ"] = json!("UTC");
    scratch.create([task]);
    scratch.nexus("run r").exits(1).says("2099-01-05 23:27 JST");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_run_that_waits_outlasts_an_update_that_takes_the_agent_away() {
    let scratch = Scratch::new();
    let mut task = agent(&scratch, "a", "claude-code", SUCCESS);
    scratch.sh("mv bin/a ../claude");
    task["execution"]["command"] = json!(scratch.outside("claude"));
    scratch.create([task]);
    scratch.sh("mv ../claude ../old");
    let mut run = Running::start(&mut scratch.command("run r --wait --json"));
    run.reaches("turned-away");
    scratch.sh("mv ../old ../claude");
    run.exits(0);
    assert_eq!(counted(&scratch, "a"), [true]);
}

#[test]
fn a_budget_stops_launches_across_resumes_until_it_is_raised() {
    let scratch = Scratch::new();
    let tasks = ["a", "b", "c"].map(|id| agent(&scratch, id, "codex-exec", "cat \"$S/codex-success.jsonl\""));
    let planned = |budget: Value| with(plan(tasks.clone()), json!({ "maxParallel": 1, "budget": budget }));
    scratch.piped("create --plan -", &planned(json!({ "tokens": 0 }))).refused("must be more than 0");
    scratch.piped("create --plan -", &planned(json!({ "tokens": 400, "usd": 5 }))).ok();
    scratch.nexus("run r").exits(2).says("reports no cost, so budget.usd does not count it").says("480 of 400 tokens");
    scratch.nexus("run r").exits(2).says("Launching no more workers. The run's budget is spent");
    scratch.nexus("launch r c").refused("budget is spent");
    assert_eq!(counted(&scratch, "c"), [false; 0]);
    scratch.piped("amend r --plan - --reason More", &planned(json!({ "tokens": 500 }))).ok().says("changed budget");
    scratch.nexus("run r").ok();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn a_budget_counts_the_tokens_of_a_worker_whose_run_was_killed() {
    let scratch = Scratch::new();
    let call = r#"{"type":"assistant","message":{"content":[{"type":"tool_use"}],"usage":{"input_tokens":500}}}"#;
    let task = agent(&scratch, "a", "claude-code", &format!("echo '{call}'; await never"));
    scratch.piped("create --plan -", &with(plan([task]), json!({ "budget": { "tokens": 200 } }))).ok();
    let run = scratch.spawn("run r");
    until("status shows the tokens", || scratch.nexus("status r").stdout.contains("500 tokens"));
    signal(&run, Signal::KILL);
    finished(run);
    scratch.nexus("run r").says("500 of 200 tokens");
    assert_eq!(counted(&scratch, "a"), [false]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn a_budget_counts_the_cost_of_a_worker_or_a_reviewer_that_is_stopped() {
    for (stop, as_reviewer) in [(Signal::INT, false), (Signal::KILL, false), (Signal::KILL, true)] {
        let scratch = Scratch::new();
        let mut task = agent(&scratch, "a", "claude-code", &format!("{}; {PASSES}", once("first", HANGS)));
        if as_reviewer {
            task = with(worker("a", DONE), json!({ "review": task["execution"] }));
        }
        let later = with(worker("b", DONE), json!({ "dependsOn": ["a"] }));
        scratch.piped("create --plan -", &with(plan([task, later]), json!({ "budget": { "usd": 1 } }))).ok();
        let run = scratch.spawn("run r");
        scratch.marked("hangs");
        signal(&run, stop);
        finished(run);
        scratch.nexus("run r").says("$3.0000 of $1");
    }
}

#[test]
fn a_run_that_waits_outlasts_an_update_that_takes_the_reviewer_away() {
    let scratch = Scratch::new();
    let mut reviewer = agent(&scratch, "reviewer", "claude-code", PASSES)["execution"].take();
    scratch.sh("mv bin/reviewer ../claude");
    reviewer["command"] = json!(scratch.outside("claude"));
    scratch.create([with(worker("a", DONE), json!({ "review": reviewer, "maxAttempts": 1 }))]);
    scratch.sh("mv ../claude ../old");
    let mut run = Running::start(&mut scratch.command("run r --wait --json"));
    run.reaches("turned-away");
    scratch.sh("echo '# newer' >>../old; mv ../old ../claude");
    run.exits(0);
}

#[test]
fn a_task_has_not_failed_while_a_run_sleeps_for_its_provider() {
    let scratch = Scratch::new();
    scratch.create([agent(&scratch, "a", "claude-code", &format!("{}; echo A notice. >&2; exit 1", limit(3600)))]);
    let mut run = scratch.supervise("--wait");
    assert_eq!(run.reaches("worker-ended a")["failure"]["output"], "");
    run.reaches("turned-away");
    scratch.nexus("status r").says("1 waiting").says("A nexus run is still at work.");
    drop(run);
    let given_up = scratch.nexus("run r").exits(1).says("is used up until").stdout.clone();
    assert!(!given_up.contains("still at work"), "{given_up}");
}

#[test]
fn a_model_that_the_provider_lacks_stops_launches_and_costs_no_attempt() {
    let scratch = Scratch::new();
    let script = OVERLOADED.replace("Overloaded", "No.").replace("529", "404");
    scratch.create(["a", "b"].map(|id| agent(&scratch, id, "claude-code", &script)));
    scratch.nexus("run r --jobs 1 --wait").exits(1).says("does not have that model");
    assert_eq!((counted(&scratch, "a"), counted(&scratch, "b")), (vec![false], vec![]));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn status_says_why_a_retry_is_open() {
    let scratch = Scratch::new();
    let mut task =
        worker("a", &scratch.script(&format!("[ $NEXUS_ATTEMPT = 1 ] || {{ mark again; await never; }}; {DONE}")));
    task["checks"] = check("sleep 100");
    task["checks"][0]["timeoutMs"] = json!(100);
    scratch.create([task]);
    let _run = scratch.supervise("");
    scratch.marked("again");
    scratch.nexus("status r").says("The attempt before: ").says("timed out");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn a_silent_worker_shows_in_status_and_is_stopped_for_free_only_twice() {
    let scratch = Scratch::new();
    let mut hung = worker("a", &scratch.script("await never"));
    hung["execution"]["idleMs"] = json!(100);
    scratch.create([
        with(hung, json!({ "maxAttempts": 1 })),
        worker("b", &scratch.script(&format!("echo Compiling; await go; {DONE}"))),
    ]);
    let run = scratch.spawn("run r");
    until("status shows what b did last", || scratch.nexus("status r b").stdout.contains(", last: Compiling"));
    scratch.nexus("status r").says("quiet for 0:");
    scratch.set_mark("go");
    finished(run).exits(1).says("went silent for longer than its idleMs").says("nexus retry r a");
    assert_eq!(counted(&scratch, "a"), [false, false, true]);
}

#[test]
fn a_retry_goes_on_with_the_session_and_counts_only_its_own_use() {
    let scratch = Scratch::new();
    let script = "case $NEXUS_ATTEMPT$* in \
          1*) echo wrong >work/a/result.txt; cat \"$S/codex-success.jsonl\" ;; \
          2*resume*) echo wrong >work/a/result.txt; sed s/:200,/:500,/ \"$S/codex-success.jsonl\" ;; \
          3*resume*) exit 1 ;; \
          3*) cat \"$S/codex-success.jsonl\" ;; \
        esac";
    scratch.create([with(agent(&scratch, "a", "codex-exec", script), json!({ "maxAttempts": 3 }))]);
    scratch.nexus("run r --no-isolate").ok().says("3 attempts in all; 700 tokens in, 80 out");
    let resumed = Vec::from_iter(scratch.attempts("a").iter().map(|it| it["process"]["receipt"]["resumed"] == true));
    assert_eq!(resumed, [false, true, false], "a session that is gone costs nothing");
}

#[test]
fn only_an_agent_outside_the_project_may_update_itself() {
    let scratch = Scratch::new();
    let inside = agent(&scratch, "a", "claude-code", SUCCESS);
    let mut outside = agent(&scratch, "b", "claude-code", SUCCESS);
    scratch.sh("mv bin/b ../claude");
    outside["execution"]["command"] = json!(scratch.outside("claude"));
    scratch.create([inside, outside]);
    scratch.sh("echo '# newer' | tee -a bin/a >>../claude");
    scratch.nexus("run r").exits(2).says("has been updated, and is pinned again").says("protected file changed: bin/a");
    assert_eq!(scratch.task("b")["integration"], "accepted");
    assert_contains(&scratch.inspect()["agentUpdates"][0]["command"], "/claude");
}

#[test]
#[ignore = "long"]
fn thirty_tasks_outlast_every_mishap_with_one_command() {
    let scratch = Scratch::new();
    let script = format!(
        "rm -r work/agent; W=work/$NEXUS_TASK; mkdir -p $W; {DONE}; case $NEXUS_TASK in \
           t3) {} ;; t8) {} ;; t12) {} ;; t14) {SUCCESS}; await never ;; \
           t17) cp $O/claude $O/newer; echo '# newer' >>$O/newer; mv $O/newer $O/claude ;; \
           t24) {} ;; esac; {SUCCESS}",
        once("overload", OVERLOADED),
        once("limit", &limit(3)),
        once("hang", "await never"),
        once("kill", "await never"),
    );
    let mut execution = agent(&scratch, "agent", "claude-code", &script)["execution"].take();
    scratch.sh("mv bin/agent ../marks/claude");
    execution = with(execution, json!({ "command": scratch.outside("marks/claude"), "idleMs": 5000 }));
    let ids = Vec::from_iter((0..30).map(|number| format!("t{number}")));
    scratch.create(ids.iter().map(|id| with(task(id), json!({ "execution": execution, "maxAttempts": 1 }))));

    let command = "run r --wait --jobs 2";
    let first = scratch.spawn(command);
    until("the task to be killed has begun", || {
        scratch.outside("marks/kill").exists() && scratch.attempts("t12").len() > 1
    });
    signal(&first, Signal::KILL);
    finished(first).says("is overloaded").says("is used up until").says("went silent");
    Running::start(&mut scratch.command(&format!("{command} --json"))).exits(0);
    for id in &ids {
        assert_eq!(counted(&scratch, id).iter().filter(|&&counted| counted).count(), 1, "{id}");
    }
    assert_eq!(scratch.inspect()["agentUpdates"].as_array().unwrap().len(), 1);
}

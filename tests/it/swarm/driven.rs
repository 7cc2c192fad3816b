//! A fanout that `nexus run` drives, with scripts that stand in for the agents.

use super::*;

/// Knows nothing but what its brief says. Writes an empty page for the unit called contact.
const WORK: &str = r#"
brief=$(cat)
page=$(echo "$brief" | sed -n 's/^Write ".*" in \([^,]*\),.*/\1/p')
mkdir -p "$page"
if [ "$NEXUS_TASK" = contact ]; then : > "$page/index.html"; else echo words > "$page/index.html"; fi
echo "{\"id\": \"$NEXUS_TASK\", \"done\": true, \"words\": 1}" > "$(echo "$brief" | sed -n 's/^Answer in //p')"
"#;

const CODEX: &str = r#"
case "$* $CODEX_API_KEY" in *"--sandbox workspace-write"*dummy-for-codex) ;; *) exit 9 ;; esac
echo '{"type": "thread.started", "thread_id": "t"}'
echo '{"type": "turn.completed"}'
"#;

const CLAUDE: &str = r#"
case "$* $ANTHROPIC_API_KEY" in *acceptEdits*dummy-for-claude) ;; *) exit 9 ;; esac
echo '{"type": "result", "subtype": "success", "is_error": false, "session_id": "s", "result": "Done."}'
"#;

#[test]
fn either_agent_takes_every_unit_to_acceptance() {
    for (agent, stream, ignored) in [("codex", CODEX, ""), ("claude", CLAUDE, ".bmad-plus\n")] {
        let project = site();
        project.write(".gitignore", ignored);
        project.git_init();
        let run = init(&project);
        project.nexus(&format!("swarm plan {run} --agent {agent}")).ok().says("Next: nexus run --plan /");
        let line = format!("run --plan {}", file(&run, "nexus-plan.json"));
        with_stand_in(&project, agent, &format!("{WORK}{stream}"), &line).ok();
        assert_eq!(project.read("site/pricing/index.html"), "words\n");
        project.nexus(&format!("swarm check {run}")).ok().says("3 of 3 valid answers.");
        project.nexus(&format!("swarm tally {run}")).ok().says("Accepted by nexus: 3 of the 3 counted.");
        project.nexus(&format!("swarm plan {run} --agent {agent}")).ok();
        project.nexus(&format!("gate {run}")).ok();
    }
}

#[test]
fn a_valid_answer_is_not_accepted_when_the_work_fails_its_check() {
    let project = site();
    project.write("checks/page.sh", "test -s \"$1/index.html\"\n");
    let run = init(&project);
    project.nexus(&format!("swarm plan {run} --agent codex --check 'sh checks/page.sh {{{{card.scope}}}}'")).ok();
    let line = format!("run --no-isolate --plan {}", file(&run, "nexus-plan.json"));
    with_stand_in(&project, "codex", &format!("{WORK}{CODEX}"), &line).exits(1);
    project.nexus(&format!("swarm tally {run}")).ok().says("Accepted by nexus: 2 of the 3 counted.");
}

#[test]
fn a_checks_files_are_protected_unless_they_are_the_units_own() {
    let project = site();
    project.write("site/data/prices.json", "{}");
    let run = init(&project);
    let plan = |check: &str| project.nexus(&format!("swarm plan {run} --check '{check}'"));
    plan("sh checks/done.sh {{card.scope}} --title={{card.title}}").ok();
    let tasks = &read_json(&project, &run, "nexus-plan.json")["tasks"];
    assert_eq!(tasks[0]["checks"][1]["args"], json!(["checks/done.sh", "site/about", "--title=About us"]));
    assert_eq!(tasks[1]["artifacts"], json!([file(&run, "answers/pricing.json"), "site/data/prices.json"]));
    assert!(tasks[1]["resources"].to_string().contains("checks/done.sh"));

    plan("no-such-program").exits(1).says("\"no-such-program\" is not on PATH");
    plan("true {{card.team}}").exits(1).says("--check: the placeholder {{card.team}}");
    plan("cat site/data/prices.json").exits(1).says("lies in a worker write scope");
    assert_eq!(&read_json(&project, &run, "nexus-plan.json")["tasks"], tasks);
}

#[test]
fn the_built_in_check_gives_the_reasons_that_swarm_check_gives() {
    let project = site();
    let run = init(&project);
    project.nexus(&format!("swarm plan {run}")).ok();
    answer(&project, &run, json!({ "id": "about", "done": null, "words": 1 }));
    let mut check = project.command(&format!("check --plan {} about", file(&run, "nexus-plan.json")));
    Ran::from(check.env("PATH", "").output().unwrap())
        .exits(1)
        .says("swarm answer check: about: done must be true or false");
}

#[test]
fn exporting_again_after_the_work_gives_the_same_plan() {
    let project = site();
    project.write("site/about/index.html", "old");
    let run = init(&project);
    let export = format!("swarm plan {run} --check 'ls {{{{card.scope}}}}/index.html site/shared.css'");
    project.write("site/shared.css", "");
    project.nexus(&export).ok();
    let first = project.read(&file(&run, "nexus-plan.json"));
    project.nexus(&format!("create --plan {}", file(&run, "nexus-plan.json"))).ok();
    project.write("site/contact/index.html", "new");
    project.nexus(&export).ok();
    assert_eq!(project.read(&file(&run, "nexus-plan.json")), first);
}

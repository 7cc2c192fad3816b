//! A task whose artifact lists more tasks.

use serde_json::{Value, json};

use super::CONFIG;
use crate::support::{Ran, Scratch, after, check, plan, task, with};

const LIST: &str = "list.json";

fn tasks() -> [Value; 2] {
    let generates = json!({
        "from": LIST,
        "objective": "Follow the house style.",
        "resources": ["checks/done.sh"],
        "checks": check("true"),
        "checkpoint": "story",
    });
    let lister = json!({ "scope": [LIST], "artifacts": [LIST], "checks": check("true"), "generates": generates });
    [with(task("list"), with(lister, json!({ "maxAttempts": 10 }))), after(task("last"), &["list"])]
}

fn story(id: &str) -> Value {
    json!({ "id": id, "objective": format!("Build {id}."), "acceptance": "It works.", "scope": [format!("work/{id}")] })
}

impl Scratch {
    fn listing(&self, list: Value) -> Ran {
        self.by_hand("r", "list", || self.write(LIST, list.to_string()))
    }

    fn ids(&self) -> Value {
        self.inspect()["tasks"].as_array().unwrap().iter().map(|task| task["id"].clone()).collect()
    }
}

fn grown() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(CONFIG, "checkpoints: {story: auto}");
    scratch.create(tasks());
    scratch.listing(json!([story("a"), with(story("b"), json!({ "dependsOn": ["a"] }))])).ok();
    scratch
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn listed_tasks_join_between_their_generator_and_its_dependents() {
    let scratch = grown();
    assert_eq!(scratch.ids(), json!(["list", "a", "b", "last"]));
    scratch.start("b").refused("Dependency has not been accepted: a");
    scratch.finish("a").ok();
    scratch.start("last").refused("Dependency has not been accepted: b");
    scratch.finish("b").ok();
    scratch.finish("last").ok();
    scratch.nexus("gate r").ok();
    scratch.piped("run --plan -", &plan(tasks())).ok();
}

#[test]
fn they_join_with_the_acceptance_and_with_the_pins_of_the_plan() {
    let scratch = Scratch::new();
    let [lister, last] = tasks();
    scratch.create([with(lister, json!({ "resources": [] })), last]);
    scratch.write("checks/done.sh", "exit 0\n");
    scratch.start("list").ok();
    scratch.write(LIST, json!([story("a")]).to_string());
    scratch.act("record", "list", json!({ "outcome": "completed", "summary": "Listed." })).ok();
    scratch.nexus("verify r list").ok();

    scratch.write(LIST, json!([story("swapped")]).to_string());
    scratch.nexus("accept r list").refused("Stale evidence");
    assert_eq!(scratch.ids(), json!(["list", "last"]));
    scratch.write(LIST, json!([story("a")]).to_string());
    let before = scratch.inspect()["sequence"].as_u64().unwrap();
    scratch.nexus("accept r list").ok();
    assert_eq!(scratch.inspect()["sequence"], before + 1);
    scratch.start("a").refused("Protected verifier").says("checks/done.sh");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_list_that_cannot_join_fails_its_check() {
    let scratch = Scratch::new();
    scratch.create(tasks());
    let one = |fields| json!([with(story("a"), fields)]);
    let cases = [
        (one(json!({ "checks": check("true") })), "checks: is not a field"),
        (one(json!({ "scope": ["checks"] })), "Verifier/resource lies in a worker write scope"),
        (one(json!({ "scope": ["work"] })), "Overlapping exclusive write scopes"),
        (one(json!({ "scope": ["../elsewhere"] })), "must not contain .."),
        (one(json!({ "scope": [".git/hooks"] })), "git's own"),
        (one(json!({ "id": "last" })), "is used by another task too"),
        (one(json!({ "dependsOn": ["last"] })), "forms a cycle"),
        (one(json!({ "acceptance": [] })), "at least one statement"),
        (json!([]), "must list 1 to 2000 tasks"),
        (json!({ "stories": [] }), "must be a JSON list"),
    ];
    scratch.start("list").ok();
    for (list, fault) in cases {
        scratch.write(LIST, list.to_string());
        let attempt = scratch.attempt("list")["id"].clone();
        scratch.nexus(&format!("done r list --attempt {}", attempt.as_str().unwrap())).exits(1).says(fault);
    }
    assert_eq!(scratch.ids(), json!(["list", "last"]));
}

#[test]
fn a_second_list_may_add_tasks_but_not_change_those_that_joined() {
    let scratch = grown();
    let b = with(story("b"), json!({ "dependsOn": ["a"] }));
    scratch.finish("a").ok();
    scratch.nexus("reject r list --note 'One more.'").ok();
    scratch
        .listing(json!([story("b"), story("c")]))
        .exits(1)
        .says("task \"a\": has joined")
        .says("task \"b\": has joined");
    scratch.write(LIST, json!([story("c"), story("a"), b]).to_string());
    scratch.nexus(&format!("done r list --attempt {}", scratch.attempt("list")["id"].as_str().unwrap())).ok();
    assert_eq!(scratch.ids(), json!(["list", "c", "a", "b", "last"]));
    scratch.nexus("refresh r").exits(2);
    assert_eq!(scratch.nexus("status r --json").json()["counts"]["accepted"], 2);
}

#[test]
fn amend_keeps_the_tasks_and_takes_the_list_as_a_person_edited_it() {
    let scratch = grown();
    scratch.finish("a").ok();
    scratch.nexus("amend r --reason None").ok().says("already has this plan");
    scratch.piped("amend r --plan - --reason None", &plan(tasks())).ok().says("already has this plan");

    scratch.write(LIST, json!([with(story("a"), json!({ "scope": ["work/a", "docs"] }))]).to_string());
    scratch.nexus("amend r --reason Wider").ok().says("a: changed scope").says("removed task b");
    scratch.nexus("refresh r").exits(2);
    scratch.finish("last").ok();
    scratch.nexus("gate r").ok();
}

#[test]
fn a_template_is_judged_with_its_plan() {
    let scratch = Scratch::new();
    let cases = [
        (json!({ "from": "other.json", "checks": check("true") }), "must be one of the task's artifacts"),
        (json!({ "from": LIST }), "generates.checks: is required"),
        (json!({ "from": LIST, "checks": [{ "id": "x", "command": "no-such-tool" }] }), "not on PATH"),
        (json!({ "from": LIST, "checks": check("true"), "scope": ["src"] }), "is not a field"),
    ];
    for (generates, fault) in cases {
        let [lister, _] = tasks();
        scratch.piped("create --plan -", &plan([with(lister, json!({ "generates": generates }))])).refused(fault);
    }
}

#[test]
fn a_test_script_that_a_story_writes_does_not_stand_in_the_way_of_new_pins() {
    let scratch = Scratch::new();
    let [lister, _] = tasks();
    let checks = json!([{ "id": "tests", "command": "sh", "args": ["work/a/test.sh"] }]);
    scratch.create([with(lister, json!({ "generates": { "from": LIST, "checks": checks } }))]);
    scratch.listing(json!([story("a")])).ok();
    scratch.by_hand("r", "a", || scratch.write("work/a/test.sh", "true\n")).ok();
    scratch.nexus("amend r --reason Upgraded").ok().says("already has this plan");
}

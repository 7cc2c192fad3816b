use super::*;

fn changed(fields: &[&'static str], repinned: &[&str]) -> Vec<Change> {
    vec![Change::Changed { task: id("a"), fields: fields.into(), repinned: strings(repinned) }]
}

/// What `edit` changes in the plan of the first run.
fn changes_by(mut world: World, edit: impl FnOnce(&mut World) -> Ruling) -> Vec<Change> {
    let old = world.runs[0].plan.clone();
    edit(&mut world).unwrap();
    changes(&old, &world.runs[0].plan)
}

fn generator(template: Value) -> Value {
    json!({"artifacts": ["a/out"], "generates": template})
}

fn template(attempts: u32) -> Value {
    json!({"from": "a/out", "checks": [{"id": "lint", "command": "lint"}], "maxAttempts": attempts})
}

#[test]
fn each_field_is_named_when_it_changes_and_only_those_of_the_contract_stale_a_pass() {
    let cases = [
        ("objective", json!("Other."), false),
        ("acceptance", json!("It opens."), false),
        ("maxAttempts", json!(5), false),
        ("deadlineMs", json!(500), false),
        ("idempotent", json!(false), false),
        ("authorizations", json!(["Push."]), false),
        ("execution", worker(), false),
        ("isolate", json!(false), false),
        ("checkpoint", json!("auto"), false),
        ("dependsOn", json!(["b"]), true),
        ("scope", json!(["a", "more"]), true),
        ("shared", json!(["lock"]), true),
        ("artifacts", json!(["a/out"]), true),
        ("resources", json!([]), true),
        ("checks", json!([{"id": "test", "command": "test", "args": ["-v"]}]), true),
    ];
    let mut done = World::of(vec![task("a", json!({})), task("b", json!({}))]);
    done.reach("b", Step::Done);
    done.reach("a", Step::Done);
    for (field, value, stales) in cases {
        let mut world = done.clone();
        world.set("a", field, value).unwrap();
        assert_eq!(changes(&done.runs[0].plan, &world.runs[0].plan), changed(&[field], &[]));
        assert_eq!((world.stale("a"), world.stale("b")), (stales.then_some(Stale::Amended), None), "{field}");
    }
}

#[test]
fn new_pins_are_named_apart_from_fields() {
    for file in ["verifier", "test", "work", "lint"] {
        let mut fields = generator(template(2));
        fields["execution"] = worker();
        let mut world = alone(fields);
        world.write(file, "a new version");
        assert_eq!(changes_by(world, |world| world.amend(0, |_| {})), changed(&[], &[file]));
    }
}

#[test]
fn a_change_to_a_template_is_a_change_to_generates() {
    let world = || alone(generator(template(2)));
    assert_eq!(changes_by(world(), |world| world.set("a", "generates", template(3))), changed(&["generates"], &[]));
    let dropped = changes_by(world(), |world| world.set("a", "generates", Value::Null));
    assert_eq!(dropped, changed(&["checks", "generates"], &[]));
}

#[test]
fn settings_and_tasks_that_come_and_go_are_named() {
    assert_eq!(changes_by(chain(), |world| world.amend(0, |_| {})), []);
    let found = changes_by(chain(), |world| {
        world.amend(0, |plan| {
            (plan["maxParallel"], plan["config"]) = (json!(9), json!({"mode": 1}));
            plan["tasks"][2] = task("d", json!({"checkpoint": "delivery"}));
        })
    });
    let settings = ["maxParallel", "config", "uat.mode"].map(|field| Change::Setting { field });
    assert_eq!(found, [&settings[..], &[Change::Added { task: id("d") }, Change::Removed { task: id("c") }]].concat());
}

#[test]
fn records_follow_their_tasks_and_removed_ones_are_kept() {
    let mut world = chain();
    world.finish();
    let before = world.runs[0].clone();
    world.amend(0, |plan| plan["tasks"] = json!([task("d", json!({})), plan["tasks"][1], plan["tasks"][0]])).unwrap();
    assert_eq!(["a", "b", "d"].map(|id| world.step(id)), [Step::Done, Step::Done, Step::Act(Action::Start)]);
    let run = &world.runs[0];
    assert_eq!((run.edition(), &run.amendments[0].removed[..]), (1, &before.tasks[2..]));
    assert_ne!(run.plan_hash, before.plan_hash);
}

#[test]
fn an_active_task_keeps_its_paths_and_its_worker() {
    let mut world = needing(Step::Wait(Wait::Process), json!({"execution": worker()}));
    let refused = Err(Refusal::AmendsActive(id("a")));
    for (field, value) in
        [("id", json!("b")), ("scope", json!(["b"])), ("shared", json!(["lock"])), ("execution", Value::Null)]
    {
        assert_eq!(world.set("a", field, value), refused, "{field}");
    }
    world.write("work", "a new version");
    assert_eq!(world.set("a", "maxAttempts", json!(5)), Ok(()));
    assert_eq!(world.amend(0, |plan| plan["id"] = json!("other")), Err(Refusal::OtherPlan));
}

#[test]
fn checks_that_are_amended_while_they_run_prove_nothing() {
    let mut world = needing(Step::Wait(Wait::Process), json!({}));
    world.set("a", "checks", json!([{"id": "strict", "command": "test"}])).unwrap();
    world.end_checks("a", None, false).unwrap();
    assert_eq!(world.accept("a"), Err(Refusal::Stale(Stale::Amended)));
}

#[test]
fn an_amendment_outdates_the_verified_tasks_downstream() {
    let mut world = chain();
    world.reach("a", Step::Done);
    world.reach("b", Step::Done);
    assert_eq!(world.runs[0].outdated_by_plan(), []);
    world.set("a", "shared", json!(["lock"])).unwrap();
    assert_eq!(world.runs[0].outdated_by_plan(), [id("a"), id("b")]);
}

#[test]
fn generated_tasks_join_as_an_edition_that_stales_nothing() {
    let mut world = needing(Step::Done, generator(template(2)));
    let list = json!([{"id": "g", "objective": "Write it.", "acceptance": "It opens.", "scope": ["g"]}]);
    let grown = world.runs[0].plan.grown(&id("a"), &list.to_string(), &world.disk).unwrap();
    world.change("a", |run, _, now| run.grow(&id("a"), grown, Blob::default(), now)).unwrap();
    assert_eq!(world.runs[0].amendments[0].reason, "Task a generated g.");
    assert_eq!((world.step("a"), world.step("g")), (Step::Done, Step::Act(Action::Start)));
}

#[test]
fn a_new_setup_command_is_told_from_a_new_version_of_the_same() {
    let mut world = alone(json!({}));
    let pinned = |world: &World, argument| {
        let mut source = world.sources[0].clone();
        source["setup"] = json!({"command": "install", "args": [argument], "when": ["manifest"]});
        world.pin(&source)
    };
    let old = pinned(&world, "all");
    assert_eq!(changes(&old, &pinned(&world, "some")), [Change::Setting { field: "setup" }]);
    world.write("install", "a new version");
    assert_eq!(changes(&old, &pinned(&world, "all")), [Change::Repinned { program: "install".into() }]);
}

#[test]
fn a_new_fallback_is_named_as_a_change() {
    let mut world = alone(json!({"execution": worker()}));
    let old = world.runs[0].plan.clone();
    world.set("a", "fallback", json!([worker()])).unwrap();
    let expected = Change::Changed { task: id("a"), fields: vec!["fallback"], repinned: Vec::new() };
    assert_eq!(changes(&old, &world.runs[0].plan), [expected]);
}

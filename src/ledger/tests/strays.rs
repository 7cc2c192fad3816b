use std::rc::Rc;

use super::world::entry;
use super::*;

fn watch(opened: u64) -> Watch {
    Watch { opened: Tick(opened), baseline: Ok(Blob::default()) }
}

fn drift(path: &str, text: Option<&str>) -> ChangedFile {
    ChangedFile { path: path.into(), entry: text.map(entry) }
}

/// Whether the first run, watching since `since`, takes the file's content for no stray.
fn covered(world: &World, since: u64, path: &str, text: Option<&str>) -> bool {
    let read =
        |_: &Run, blob: &Blob| if let Blob::Text(text) = blob { Some(Rc::new(Listing(text.clone()))) } else { None };
    ExpectedChanges::new(&world.runs[0], &world.runs[1..], &watch(since)).covers(&drift(path, text), read)
}

fn is_open(world: &World, path: &str) -> bool {
    ExpectedChanges::new(&world.runs[0], &world.runs[1..], &watch(0)).is_open(path)
}

#[test]
fn paths_are_open_only_while_an_attempt_in_place_is_active_in_any_run() {
    let mut world = alone(json!({}));
    world.create(plan("two", vec![task("x", json!({"shared": ["lock"]}))]));
    let open = |world: &World| ["x/deep/file", "lock", "xy", "a/out"].map(|path| is_open(world, path));
    assert_eq!(open(&world), [false; 4]);
    world.start("x").unwrap();
    assert_eq!(open(&world), [true, true, false, false]);
    world.work("x", "half");
    world.record("x", Outcome::Failed).unwrap();
    assert_eq!(open(&world), [false; 4]);
    assert!(covered(&world, 0, "x/out", Some("half")) && covered(&world, 0, "lock", Some("x half")));
    assert!(!covered(&world, 0, "x/out", Some("weakened")) && !covered(&world, 0, "x/out", None));
    world.reach("x", Step::Done);
    assert_eq!(open(&world), [false; 4]);
}

#[test]
fn a_private_attempt_opens_its_paths_only_to_publish() {
    let mut world = needing(Step::Act(Action::Verify), json!({"execution": worker(), "isolate": true}));
    assert!(!is_open(&world, "a/out"));
    world.verify("a").unwrap();
    assert!(is_open(&world, "a/out"));
}

#[test]
fn a_private_retry_does_not_close_what_an_attempt_in_place_opened() {
    let mut world = failed(json!({"execution": worker()}));
    world.runs[0].keep_watch(Some(&watch(0)));
    world.open("a", true).unwrap();
    assert!(world.runs[0].minds_strays(0));
}

#[test]
fn a_submodule_that_holds_a_scope_and_a_file_that_was_given_are_known() {
    let mut world = alone(json!({"scope": ["vendor/lib"]}));
    world.runs[0].given.insert("plan.json".into());
    let excuses = ExpectedChanges::new(&world.runs[0], [], &watch(0));
    assert_eq!(["vendor", "vend"].map(|path| excuses.is_open(path)), [true, false]);
    assert_eq!(["vendor", "vendor/lib/new", "vendor/new"].map(|path| excuses.in_any_scope(path)), [true, true, false]);
    assert_eq!(["plan.json", "other.json"].map(|path| excuses.is_given(path)), [true, false]);
}

#[test]
fn only_the_very_bytes_that_were_allowed_or_pinned_are_excused() {
    let mut world = alone(json!({}));
    world.runs[0].allow_strays(Strays::Files(vec![drift("gone", None), drift("notes", Some("one"))]), Time(0));
    for (path, excused, other) in
        [("gone", None, Some("back")), ("notes", Some("one"), None), ("verifier", Some("v0"), Some("v1"))]
    {
        assert!(covered(&world, 0, path, excused) && !covered(&world, 0, path, other), "{path}");
    }
}

#[test]
fn only_what_the_first_acceptance_delivered_during_the_watch_is_excused() {
    let mut world = needing(Step::Done, json!({"shared": ["lock"]}));
    let delivered = world.history("a").changed.0;
    world.write("a/out", "edited");
    world.finish();
    assert!(covered(&world, delivered, "a/out", Some("good")) && covered(&world, delivered, "lock", Some("a good")));
    assert!(covered(&world, delivered, "a/deleted", None));
    assert!(!covered(&world, delivered, "a/out", Some("edited")) && !covered(&world, delivered, "a/out", None));
    assert!(!covered(&world, delivered + 1, "a/out", Some("good")));
}

#[test]
fn a_watch_keeps_its_first_baseline_until_no_work_and_no_stray_is_left() {
    let mut world = World::of(vec![task("a", json!({})), task("b", json!({})), task("c", json!({}))]);
    world.git = true;
    world.start("a").unwrap();
    let first = world.runs[0].watch.clone().unwrap();
    world.reach("b", Step::Done);
    world.reach("a", Step::Act(Action::Accept));
    assert_eq!([0, 2].map(|task| world.runs[0].is_last_watched(task)), [true, false]);
    world.write("notes", "stray");
    world.accept("a").unwrap();
    assert_eq!(world.runs[0].watch, Some(first));

    world.reach("c", Step::Ask(Decision::AllowStrays(Strays::Files(vec![drift("notes", Some("stray"))]))));
    world.disk.files.remove("notes");
    world.reach("c", Step::Done);
    assert_eq!(world.runs[0].watch, None);
}

#[test]
fn not_having_looked_for_strays_neither_starts_the_checks_nor_ends_the_watch() {
    let mut world = alone(json!({}));
    world.git = true;
    world.reach("a", Step::Act(Action::Verify));
    let unsearched = VerificationStart { strays: None, ..world.examine("a") };
    assert_eq!(world.runs[0].require_sound(0, &unsearched), Err(Refusal::Stale(Stale::Unobserved)));

    world.verify("a").unwrap();
    let facts = Facts { strays: None, ..world.facts(&world.runs[0]) };
    world.change("a", |run, task, now| run.accept(task, &Situation::new(run, &facts, &[], None), now)).unwrap();
    assert!(world.runs[0].watch.is_some());
}

#[test]
fn a_failed_search_stands_in_the_way_until_that_very_failure_is_allowed() {
    let mut run = alone(json!({})).runs.remove(0);
    let unknown = |why: &str| Strays::Unknown(why.into());
    assert!(unknown("git said: no").against(run.task(0), &run).is_some());
    run.allow_strays(unknown("git said: no"), Time(0));
    assert!(unknown("git said: no").against(run.task(0), &run).is_none());
    assert!(unknown("the repository has gone").against(run.task(0), &run).is_some());
}

#[test]
fn a_run_joins_the_oldest_watch_that_is_at_work_or_younger_than_itself() {
    let run = Run { created: Tick(10), ..alone(json!({})).runs.remove(0) };
    let other = |opened_at, at_work| Footprint { watch: Some(watch(opened_at)), at_work, ..run.footprint() };
    let joined = |others: &[Footprint]| run.watch_to_join(others).map(|(_, watch)| watch.opened.0);
    assert_eq!(joined(&[other(9, false)]), None);
    assert_eq!(joined(&[other(12, true), other(10, false), other(3, false)]), Some(10));
    assert_eq!(joined(&[other(10, false), other(3, true)]), Some(3));
}

#[test]
fn a_run_is_at_work_while_work_in_place_may_yet_be_accepted() {
    let at_work = |world: World| world.runs[0].footprint().at_work;
    let needs = [
        Step::Act(Action::Start),
        Step::Wait(Wait::Host),
        Step::Act(Action::Verify),
        Step::Act(Action::Accept),
        Step::Done,
    ];
    assert_eq!(needs.map(|step| at_work(needing(step, json!({})))), [false, true, true, true, false]);
    assert!(!at_work(failed(json!({}))));
    assert!(!at_work(needing(Step::Wait(Wait::Process), json!({"execution": worker(), "isolate": true}))));
}

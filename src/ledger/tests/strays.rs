use std::rc::Rc;

use super::world::entry;
use super::*;

fn watch(opened_at: i64) -> Watch {
    Watch { opened_at: Time(opened_at), baseline: Blob::default() }
}

fn drift(path: &str, text: Option<&str>) -> ChangedFile {
    ChangedFile { path: path.into(), entry: text.map(entry) }
}

/// Whether the first run, watching since `since`, takes the file's content for no stray.
fn covered(world: &World, since: i64, path: &str, text: Option<&str>) -> bool {
    let read =
        |_: &Run, blob: &Blob| if let Blob::Text(text) = blob { Some(Rc::new(Listing(text.clone()))) } else { None };
    ExpectedChanges::new(&world.runs[0], &world.runs[1..], &watch(since)).covers(&drift(path, text), read)
}

fn is_open(world: &World, path: &str) -> bool {
    ExpectedChanges::new(&world.runs[0], &world.runs[1..], &watch(0)).is_open(path)
}

#[test]
fn paths_are_open_from_the_first_attempt_in_place_until_acceptance_in_any_run() {
    let mut world = alone(json!({}));
    world.create(plan("two", vec![task("x", json!({"shared": ["lock"]}))]));
    let open = |world: &World| ["x/deep/file", "lock", "xy", "a/out"].map(|path| is_open(world, path));
    assert_eq!(open(&world), [false; 4]);
    world.start("x").unwrap();
    world.record("x", Outcome::Failed).unwrap();
    assert_eq!(open(&world), [true, true, false, false]);
    world.reach("x", Need::Nothing);
    assert_eq!(open(&world), [false; 4]);
}

#[test]
fn a_private_attempt_opens_its_paths_only_to_publish() {
    let mut world = needing(Need::Verify, json!({"execution": worker(), "isolate": true}));
    assert!(!is_open(&world, "a/out"));
    world.verify("a").unwrap();
    assert!(is_open(&world, "a/out"));
}

#[test]
fn a_private_retry_does_not_close_what_an_attempt_in_place_opened() {
    let mut world = failed(json!({"execution": worker()}));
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
    world.runs[0].allow_strays(vec![drift("gone", None), drift("notes", Some("one"))], Time(0));
    for (path, excused, other) in
        [("gone", None, Some("back")), ("notes", Some("one"), None), ("verifier", Some("v0"), Some("v1"))]
    {
        assert!(covered(&world, 0, path, excused) && !covered(&world, 0, path, other), "{path}");
    }
}

#[test]
fn only_what_the_first_acceptance_delivered_during_the_watch_is_excused() {
    let mut world = needing(Need::Nothing, json!({"shared": ["lock"]}));
    let delivered = world.history("a").accepted_at.unwrap().0;
    world.write("a/out", "edited");
    world.finish();
    assert!(covered(&world, delivered, "a/out", Some("good")) && covered(&world, delivered, "lock", Some("a good")));
    assert!(covered(&world, delivered, "a/deleted", None));
    assert!(!covered(&world, delivered, "a/out", Some("edited")) && !covered(&world, delivered, "a/out", None));
    assert!(!covered(&world, delivered + 1, "a/out", Some("good")));
}

#[test]
fn a_watch_keeps_its_first_baseline_until_no_work_and_no_stray_is_left() {
    let mut world = World::of(vec![task("a", json!({})), task("b", json!({}))]);
    assert!(!world.runs[0].is_last_watched(0));
    world.start("a").unwrap();
    let run = &mut world.runs[0];
    [Some(&watch(1)), Some(&watch(2)), None].into_iter().for_each(|offered| run.keep_watch(offered));
    assert_eq!([0, 1].map(|task| run.is_last_watched(task)), [true, false]);
    run.release_watch(false);
    world.finish();
    let run = &mut world.runs[0];
    run.release_watch(true);
    assert_eq!(run.watch, Some(watch(1)));
    run.release_watch(false);
    assert_eq!(run.watch, None);
}

#[test]
fn a_run_joins_the_oldest_watch_that_is_at_work_or_younger_than_itself() {
    let run = Run { created_at: Time(10), ..alone(json!({})).runs.remove(0) };
    let other = |opened_at, at_work| Footprint { watch: Some(watch(opened_at)), at_work, ..run.footprint() };
    let joined = |others: &[Footprint]| run.watch_to_join(others).map(|(_, watch)| watch.opened_at.0);
    assert_eq!(joined(&[other(9, false)]), None);
    assert_eq!(joined(&[other(12, true), other(10, false), other(3, false)]), Some(10));
    assert_eq!(joined(&[other(10, false), other(3, true)]), Some(3));
}

#[test]
fn a_run_is_at_work_while_work_in_place_may_yet_be_accepted() {
    let at_work = |world: World| world.runs[0].footprint().at_work;
    let needs = [Need::Start, Need::Report, Need::Verify, Need::Accept, Need::Nothing];
    assert_eq!(needs.map(|need| at_work(needing(need, json!({})))), [false, true, true, true, false]);
    assert!(!at_work(failed(json!({}))));
    assert!(!at_work(needing(Need::Finish, json!({"execution": worker(), "isolate": true}))));
}

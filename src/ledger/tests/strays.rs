use std::rc::Rc;

use super::merging::scopeless;
use super::world::entry;
use super::*;

fn watch(opened: u64) -> Watch {
    Watch { opened: Tick(opened), baseline: Ok(Blob::default()) }
}

fn drift(path: &str, text: Option<&str>) -> ChangedFile {
    ChangedFile { path: path.into(), entry: text.map(entry) }
}

fn read(_: &Run, blob: &Blob) -> Option<Rc<Listing>> {
    if let Blob::Text(text) = blob { Some(Rc::new(Listing(text.clone()))) } else { None }
}

/// Whether the first run, watching since `since`, takes the file's content for no stray.
fn covered(world: &World, since: u64, path: &str, text: Option<&str>) -> bool {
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

#[test]
fn a_stray_is_put_back_to_what_was_allowed_or_else_to_what_a_task_left_last() {
    let mut world = World::of(vec![scopeless("a", json!({})), task("b", json!({"shared": ["log"]}))]);
    let earlier = |world: &World| ExpectedChanges::new(&world.runs[0], [], &watch(0)).last_expected("log", read);
    assert_eq!(earlier(&world), None);

    let mut merged_last = world.clone();
    merged_last.reach("b", Step::Done);
    merged_last.land("a", "log");
    assert_eq!(earlier(&merged_last), Some(drift("log", Some("a"))));
    assert!(covered(&merged_last, 0, "log", Some("a")) && !covered(&merged_last, 0, "log", Some("edited")));

    world.land("a", "log");
    world.reach("b", Step::Done);
    assert_eq!(earlier(&world), Some(drift("log", Some("b good"))));
    world.runs[0].allow_strays(Strays::Files(vec![drift("file", None), drift("log", Some("mine"))]), Time(0));
    assert_eq!(earlier(&world), Some(drift("log", Some("mine"))));
}

#[test]
fn merging_into_a_shared_path_excuses_only_the_files_that_were_merged() {
    let mut world = World::of(vec![task("a", json!({"execution": worker(), "shared": ["docs"]}))]);
    world.land("a", "docs/new");
    assert!(covered(&world, 0, "docs/new", Some("a")) && covered(&world, 0, "a/deleted", None));
    assert!(!covered(&world, 0, "docs/deleted", None));
}

#[test]
fn each_version_that_a_task_left_is_noted_once() {
    // The work is good, then bad, and then good again.
    let mut world = failed(json!({}));
    world.finish();
    assert_eq!(world.history("a").left.len(), 2);
    assert!(covered(&world, 0, "a/out", Some(BAD)) && covered(&world, 0, "a/out", Some("good")));
}

#[test]
fn work_that_a_person_applies_is_put_down_to_its_task() {
    let mut world = needing(Step::Act(Action::Verify), json!({"execution": worker(), "isolate": true}));
    assert!(!covered(&world, 0, "a/out", Some("good")));
    world.apply("a").unwrap();
    assert!(covered(&world, 0, "a/out", Some("good")));
}

#[test]
fn work_in_place_is_abandoned_only_once_it_has_ended_without_a_pass() {
    let is_abandoned = |world: World| world.history("a").has_abandoned_work_in_place();
    assert!(is_abandoned(failed(json!({}))));
    assert!(!is_abandoned(failed(json!({"execution": worker(), "isolate": true}))));
    for step in [Step::Wait(Wait::Host), Step::Act(Action::Accept)] {
        assert!(!is_abandoned(needing(step, json!({}))));
    }
}

#[test]
fn a_host_is_watched_even_in_a_private_tree_and_a_worker_only_in_place() {
    for (fields, private, is_watched) in [
        (json!({}), true, true),
        (json!({"execution": worker()}), false, true),
        (json!({"execution": worker()}), true, false),
    ] {
        let mut world = alone(fields);
        world.git = true;
        world.open_anywhere("a", private).unwrap();
        let run = &world.runs[0];
        assert_eq!([run.tasks[0].needs_watching(), run.watch.is_some()], [is_watched; 2]);
        assert_eq!(run.has_own_watch(0, run.backend_kind(0)), run.backend_kind(0) == BackendKind::Process);
    }
}

#[test]
fn a_message_about_strays_names_them() {
    let strays = Strays::Files(vec![drift("notes", None)]);
    assert_eq!(strays.to_string(), "Tracked files outside every open scope have changed: notes");
}

#[test]
fn strays_matter_only_to_watched_work_that_has_never_been_accepted() {
    let mut world = needing(Step::Act(Action::Verify), json!({}));
    let unsearched = VerificationStart { strays: None, ..world.examine("a") };
    assert_eq!((world.runs[0].minds_strays(0), world.runs[0].require_sound(0, &unsearched)), (false, Ok(())));
    world.finish();
    world.runs[0].keep_watch(Some(&watch(0)));
    assert!(!world.runs[0].minds_strays(0));
}

#[test]
fn what_checks_saw_is_put_down_to_the_task_only_if_it_stayed_the_same_meanwhile() {
    for (changed, is_excused) in [(&[][..], true), (&["a/out"], false)] {
        let mut world = needing(Step::Act(Action::Verify), json!({}));
        world.work("a", BAD);
        world.begin_checks("a").unwrap();
        // What is on disk when the checks end is noted in any case.
        world.work("a", "later");
        let (running, findings) = (world.runs[0].verification(0).unwrap().id, Findings::of(exit(1)));
        let findings = Findings { changed: strings(changed), ..findings };
        world.change("a", |run, task, now| run.end_verification(task, running, 1, findings, now)).unwrap();
        assert_eq!(covered(&world, 0, "a/out", Some(BAD)), is_excused);
    }
}

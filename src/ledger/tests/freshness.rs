use super::*;

fn finished_chain() -> World {
    let mut world = chain();
    world.finish();
    world
}

#[test]
fn a_change_stales_everything_downstream_and_undoing_it_heals() {
    let mut world = finished_chain();
    world.write("b/new", "text");
    let expected = [None, Some(files("b/new")), Some(upstream("b", files("b/new")))];
    assert_eq!(["a", "b", "c"].map(|id| world.stale(id)), expected);
    world.disk.files.remove("b/new");
    assert_eq!(["a", "b", "c"].map(|id| world.verdict(id)), [Verdict::Passed; 3]);
}

#[test]
fn each_dependent_stays_stale_until_it_is_verified_again_and_names_the_first_cause() {
    let mut world = finished_chain();
    world.write("a/out", "formatted");
    assert_eq!(world.stale("c"), Some(upstream("a", files("a/out"))));
    world.verify("a").unwrap();
    assert_eq!(world.stale("c"), Some(upstream("a", Stale::Unaccepted)));
    world.accept("a").unwrap();
    let reverified = Stale::Reverified(Some("changed: a/out".into()));
    assert_eq!(world.stale("b"), Some(upstream("a", reverified.clone())));
    world.reach("b", Step::Done);
    assert_eq!(world.stale("c"), Some(upstream("b", reverified)));
}

#[test]
fn work_that_is_redone_stales_its_dependents_only_if_it_differs() {
    for (text, stale) in [("good", None), ("better", Some(upstream("a", Stale::Reverified(None))))] {
        let mut world = finished_chain();
        world.reject("a").unwrap();
        world.reach("a", Step::Act(Action::Verify));
        world.work("a", text);
        world.reach("a", Step::Done);
        assert_eq!(world.stale("b"), stale);
    }
}

#[test]
fn a_changed_resource_is_restored_or_pinned_afresh() {
    let mut world = finished_chain();
    world.write("verifier", "v1");
    assert_eq!(world.step("a"), Step::Ask(Decision::Repin(strings(&["verifier"]))));
    world.set("a", "id", json!("a")).unwrap();
    assert_eq!(world.step("a"), Step::Act(Action::VerifyAgain));
}

#[test]
fn evidence_that_is_damaged_or_was_not_looked_at_does_not_count() {
    type Loss = fn(&mut Facts);
    let losses: [(Loss, _); 4] = [
        (|facts| facts.tasks.clear(), Stale::Unobserved),
        (|facts| facts.tasks.get_mut(&0).unwrap().scope = None, Stale::Unobserved),
        (|facts| facts.tasks.get_mut(&0).unwrap().shared.clear(), Stale::Unobserved),
        (|facts| facts.tasks.get_mut(&0).unwrap().damaged = true, Stale::Damaged),
    ];
    let world = needing(Step::Act(Action::Accept), json!({"shared": ["lock"]}));
    for (lose, stale) in losses {
        let (run, mut facts) = (&world.runs[0], world.facts(&world.runs[0]));
        lose(&mut facts);
        let situation = Situation::new(run, &facts, &[], None);
        assert_eq!(run.may_accept(0, &situation), Err(Refusal::Stale(stale)));
        assert!(!situation.is_eligible(run, 0));
    }
    assert!(
        !needing(Step::Act(Action::Verify), json!({}))
            .ask("a", |run, task, situation| situation.is_eligible(run, task))
    );
}

#[test]
fn facts_fit_only_the_records_and_the_plan_that_they_were_gathered_for() {
    let mut started = chain();
    let mut amended = started.clone();
    let mut reads = Reads::of_plan(&started.runs[0]);
    reads.records(&started.runs[0], 0..3);
    assert!(reads.still_hold(&started.runs[0], &[]));
    started.start("a").unwrap();
    amended.amend(0, |plan| plan["tasks"] = json!([task("a", json!({}))])).unwrap();
    assert!(!reads.still_hold(&started.runs[0], &[]) && !reads.still_hold(&amended.runs[0], &[]));
}

#[test]
fn the_order_of_dependencies_is_no_part_of_a_fingerprint() {
    let mut world =
        World::of(vec![task("a", json!({})), task("b", json!({})), task("c", json!({"dependsOn": ["a", "b"]}))]);
    world.finish();
    world.set("c", "dependsOn", json!(["b", "a"])).unwrap();
    assert_eq!(world.stale("c"), None);
    world.set("c", "dependsOn", json!(["b"])).unwrap();
    assert_eq!(world.stale("c"), Some(Stale::Amended));
}

#[test]
fn a_refusal_for_staleness_has_the_originals_sentence_and_then_the_cause() {
    let said = |stale| Refusal::Stale(stale).to_string();
    assert_eq!(said(files("a/out")), "Stale evidence: checked artifacts or write scope changed.\n  changed: a/out");
    assert_eq!(
        said(upstream("a", Stale::Resources(strings(&["verifier"])))),
        "Protected verifier or agent resource changed since the plan was created.\n  \
         upstream task a: protected file changed: verifier"
    );
}

#[test]
fn work_that_is_gone_must_be_restored_before_it_is_verified_again() {
    let mut world = needing(Step::Done, json!({}));
    world.disk.files.remove("a/out");
    let (run, gone) = (&world.runs[0], Refusal::MissingArtifacts(vec!["a/out".parse().unwrap()]));
    let mut facts = world.facts(run);
    facts.tasks.get_mut(&0).unwrap().unverifiable = Some(gone.clone());
    let step = run.next_step(0, Liveness::Stopped, &Situation::new(run, &facts, &[], None));
    assert_eq!(step, Step::Ask(Decision::Restore(gone)));
}

#[test]
fn files_outside_the_scopes_are_covered_only_where_git_tracks_them() {
    let world = alone(json!({}));
    let covers = |tracked: Option<&Listing>| {
        let facts = Facts { other_files: Some(OtherFiles::of(tracked)), ..Facts::default() };
        Situation::new(&world.runs[0], &facts, &[], None).covers_other_files()
    };
    assert!(covers(Some(&Listing::default())) && !covers(None));
}

#[test]
fn work_that_is_being_published_is_stale_once_its_verifier_changes() {
    let mut world = needing(Step::Act(Action::Publish), json!({"execution": worker(), "isolate": true}));
    assert_eq!(world.verdict("a"), Verdict::Unfinished);
    world.write("verifier", "edited");
    assert_eq!(world.verdict("a"), Verdict::Stale);
}

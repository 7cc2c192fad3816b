use super::*;
use crate::plan::UatMode;

/// `b` delivers `a`, and waits at its checkpoint. `c` is no part of that delivery.
fn delivery(mode: UatMode) -> World {
    let mut world = World::default();
    world.disk.uat = mode;
    let tasks = vec![
        task("a", json!({"acceptance": ["It opens.", "It closes.", "It opens."], "checkpoint": "review"})),
        task("b", json!({"acceptance": "It ships.", "dependsOn": ["a"], "checkpoint": "delivery"})),
        task("c", json!({"acceptance": "It shines."})),
    ];
    world.create(plan("one", tasks));
    world.reach("a", Step::Done);
    world.reach("b", Step::Ask(Decision::Approve));
    world
}

fn tally(world: &World) -> Tally {
    world.ask("b", Run::delivered_tally)
}

#[test]
fn only_the_gate_mode_holds_up_a_delivery() {
    assert_eq!(delivery(UatMode::Advisory).approve("b"), Ok(()));
    assert_eq!(delivery(UatMode::Off).try_out("b", Mark::Passed), Err(Refusal::UatOff));
    let mut world = delivery(UatMode::Gate);
    let untried = Err(Refusal::Untried(Tally { unanswered: 3, ..Tally::default() }));
    assert_eq!((world.approve("b"), world.accept("b")), (untried.clone(), untried));
    world.try_out("b", Mark::Passed).unwrap();
    assert_eq!((world.approve("b"), world.accept("b")), (Ok(()), Ok(())));
}

#[test]
fn a_later_trial_that_fails_takes_the_delivery_back() {
    for mark in [Mark::Failed, Mark::Blocked] {
        let mut world = delivery(UatMode::Gate);
        world.finish();
        world.try_out("b", mark).unwrap();
        assert_eq!((world.step("a"), world.step("b")), (Step::Done, Step::Ask(Decision::Approve)));
        assert_eq!(tally(&world), Tally { failed: 3, ..Tally::default() });
    }
}

#[test]
fn an_answer_is_about_the_work_that_was_tried() {
    let mut world = delivery(UatMode::Gate);
    world.try_out("b", Mark::Passed).unwrap();
    world.work("b", "edited");
    let one_stale = Tally { passed: 2, stale: 1, ..Tally::default() };
    assert_eq!(tally(&world), one_stale);
    world.verify("b").unwrap();
    assert_eq!(world.approve("b"), Err(Refusal::Untried(one_stale)));
}

/// The result of each statement of the run, and who gave it.
fn results(world: &World) -> Vec<Option<(Mark, String)>> {
    world.ask("b", |run, _, situation| {
        let questions = run.questions(0..run.tasks.len(), situation);
        questions.iter().map(|question| Some((question.answer?.result, question.trial?.tester.clone()))).collect()
    })
}

fn record(world: &mut World, tester: &str, answers: &[Answer]) {
    world.runs[0].record_trial(Trial { at: Time(0), tester: tester.into(), answers: answers.to_vec() }).unwrap();
}

#[test]
fn a_copy_of_a_recorded_answer_replaces_no_later_one() {
    let mut world = delivery(UatMode::Gate);
    let given = |world: &World, mark, at| [Answer { at: Some(Time(at)), ..world.answers("b", mark)[0].clone() }];
    let (first, failure, anew) =
        (given(&world, Mark::Passed, 1), given(&world, Mark::Failed, 2), given(&world, Mark::Passed, 3));
    record(&mut world, "ann", &first);
    record(&mut world, "bob", &failure);
    record(&mut world, "ann", &first);
    assert_eq!(results(&world)[0], Some((Mark::Failed, "bob".to_owned())));
    assert_eq!(world.runs[0].failed_trial().map(|tally| tally.failed), Some(1));
    record(&mut world, "ann", &anew);
    assert_eq!(results(&world)[0], Some((Mark::Passed, "ann".to_owned())));
}

#[test]
fn an_unanswered_statement_never_replaces_an_answer() {
    let mut world = delivery(UatMode::Gate);
    let failed = world.answers("b", Mark::Failed);
    let passed = world.answers("b", Mark::Passed);
    record(&mut world, "ann", &failed[..2]);
    record(&mut world, "bob", &passed[1..]);
    record(&mut world, "cat", &[]);
    let by = |mark, tester: &str| Some((mark, tester.to_owned()));
    assert_eq!(results(&world), [by(Mark::Failed, "ann"), by(Mark::Passed, "bob"), by(Mark::Passed, "bob"), None]);
    assert_eq!(world.approve("b"), Err(Refusal::Untried(Tally { passed: 2, failed: 1, ..Tally::default() })));
    record(&mut world, "cat", &passed[..1]);
    assert_eq!(world.approve("b"), Ok(()));
}

#[test]
fn an_answer_about_other_work_never_replaces_one_about_this() {
    let mut world = delivery(UatMode::Gate);
    let outdated = world.answers("b", Mark::Passed);
    world.work("b", "edited");
    world.verify("b").unwrap();
    world.try_out("b", Mark::Failed).unwrap();
    record(&mut world, "bob", &outdated[2..]);
    assert_eq!(tally(&world), Tally { failed: 3, ..Tally::default() });
}

#[test]
fn a_closed_run_takes_answers_and_stays_finished() {
    let mut world = delivery(UatMode::Gate);
    world.finish();
    let failed = world.answers("b", Mark::Failed);
    world.runs[0].close(Time(0)).unwrap();
    record(&mut world, "bob", &failed);
    assert_eq!(tally(&world), Tally { failed: 3, ..Tally::default() });
    assert!(world.runs[0].is_finished());
}

#[test]
fn a_bad_answer_is_refused_by_its_position() {
    type Slip = fn(&mut Answer);
    let slips: [(Slip, _); 4] = [
        (|answer| answer.task = id("b"), "is not about one of the run's statements"),
        (|answer| answer.statement = "It opens.".into(), "answers a statement for the second time"),
        (|answer| answer.class = None, "needs a class: product, recipe or data"),
        (|answer| answer.note = Some(" ".into()), "needs a note that says what happened"),
    ];
    let mut world = delivery(UatMode::Gate);
    for (slip, fault) in slips {
        let mut answers = world.answers("b", Mark::Failed);
        slip(&mut answers[1]);
        let task = answers[1].task.clone();
        let recorded = world.runs[0].record_trial(Trial { at: Time(0), tester: "ann".into(), answers });
        assert_eq!(recorded, Err(Refusal::BadAnswer { index: 1, task, fault }));
    }
}

#[test]
fn a_tally_passes_only_when_there_are_statements_and_all_passed() {
    let cases = [
        ([0, 0, 0, 0], Verdict::Unfinished, "no task has an acceptance statement"),
        ([2, 0, 0, 0], Verdict::Passed, "2 of 2 passed"),
        ([2, 0, 0, 1], Verdict::Unfinished, "2 of 3 passed, 1 unanswered"),
        ([2, 1, 0, 1], Verdict::Failed, "2 of 4 passed, 1 failed or blocked, 1 unanswered"),
        ([1, 2, 3, 0], Verdict::Stale, "1 of 6 passed, 2 failed or blocked, 3 stale"),
    ];
    for ([passed, failed, stale, unanswered], verdict, text) in cases {
        let tally = Tally { passed, failed, stale, unanswered };
        assert_eq!((tally.verdict(), &*tally.to_string()), (verdict, text));
    }
}

#[test]
fn a_run_names_each_tester_once_and_has_a_failed_trial_only_if_a_statement_failed() {
    let mut world = needing(Step::Done, json!({"acceptance": ["It opens.", "It closes."]}));
    world.try_out("a", Mark::Passed).unwrap();
    world.ask("a", |run, task, situation| assert_eq!(testers(&run.questions([task], situation)), ["ann"]));
    assert_eq!(world.runs[0].failed_trial(), None);
    world.try_out("a", Mark::Failed).unwrap();
    assert_eq!(world.runs[0].failed_trial(), Some(Tally { failed: 2, ..Tally::default() }));
}

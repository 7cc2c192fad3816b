use std::collections::HashSet;

use serde_json::json;

use super::{follow, hand_in};
use crate::support::{Scratch, after, task, until, with, worker};

#[test]
fn a_task_takes_two_commands_and_each_reply_names_the_next() {
    let project = Scratch::new();
    project.create([after(task("b"), &["a"]), task("a")]);
    let mut reply = project.nexus("claim r --as 'Ann B'").ok();
    for id in ["a", "b"] {
        reply = reply.says(&format!("Write work/{id}/result.txt."));
        project.write(&format!("work/{id}/result.txt"), "done");
        let done = follow(&project, &reply).ok().says(&format!("{id}: accepted"));
        assert_eq!(project.attempt(id)["backend"]["id"], "Ann B");
        if id == "b" {
            project.nexus("claim r --as ann").exits(2).says("Every task is accepted.").says("nexus gate r");
        }
        reply = follow(&project, &done).ok();
    }
    reply.says("Gate passed");
    assert_eq!(project.nexus("claim r --as ann").exits(2).stdout, "Every task is accepted.\n");
}

#[test]
fn with_nothing_ready_claim_says_what_it_waits_for() {
    let project = Scratch::new();
    project.create([task("a"), after(task("b"), &["a"]), worker("c", "true")]);
    project.claim("r", "a");
    project.nexus("claim r --as bob").exits(2).says("Claimed by ann").says("Waits for a");
    project.nexus("claim r b --as bob").exits(2).says("Waits for a");
    project.nexus("claim r c --as bob").exits(1).says("nexus run r");
}

#[test]
fn a_claimant_is_not_handed_the_command_that_finishes_anothers_work() {
    let project = Scratch::new();
    project.create([task("a")]);
    let attempt = project.claim("r", "a");
    for line in ["claim r --as bob", "claim r a --as bob", "claim r --as bob --json"] {
        let reply = project.nexus(line).exits(2);
        assert!(!reply.stdout.contains(&attempt[..8]), "{}", reply.stdout);
    }
    project.nexus("claim r --as ann").exits(2).says(&attempt[..8]);
}

#[test]
fn work_on_a_stale_dependency_is_not_handed_out() {
    let project = Scratch::new();
    project.create([task("a"), after(task("b"), &["a"])]);
    hand_in(&project, "a", "done").ok();
    project.write("work/a/result.txt", "done differently");
    let waiting = project.nexus("claim r --as ann").exits(2).says("work/a/result.txt");
    follow(&project, &waiting).says("accepted again");
    project.nexus("claim r --as ann").ok().says("Task b");
}

#[test]
fn a_released_task_goes_to_the_next_claimant_with_the_reason() {
    let project = Scratch::new();
    project.create([task("a"), with(task("b"), json!({ "idempotent": false }))]);
    let first = project.claim("r", "a");
    project.nexus(&format!("release r a --attempt {first} --reason 'Out of context'")).ok();
    project.nexus("claim r a --as bob").ok().says("Out of context");
    project.nexus(&format!("done r a --attempt {first}")).exits(1);

    let release = format!("release r b --attempt {} --reason Stuck", project.claim("r", "b"));
    project.nexus(&release).ok().says("not idempotent");
    project.nexus("claim r b --as bob").exits(2);
    project.nexus(&format!("{release} --retry-safe")).ok();
    project.nexus("claim r b --as bob").ok();
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn sixteen_loops_finish_two_hundred_tasks_and_none_is_claimed_twice() {
    let project = Scratch::new();
    let needs = |n: usize| if n < 40 { vec![] } else { vec![format!("t{}", n - 40), format!("t{}", n % 20)] };
    let needs = |n| Vec::from_iter(needs(n).into_iter().collect::<HashSet<_>>());
    project.create((0..200).map(|n| with(task(&format!("t{n}")), json!({ "dependsOn": needs(n), "isolate": false }))));
    let work = |name: usize| {
        let mut claimed = Vec::new();
        loop {
            let mut reply = json!(null);
            until("a task is ready or all are done", || {
                let ran = project.nexus(&format!("claim r --as loop{name} --json"));
                assert_ne!(ran.code, 1, "{ran:?}");
                reply = ran.json();
                reply["status"] != "waiting"
            });
            let Some(id) = reply["taskId"].as_str() else { return claimed };
            assert!(reply.to_string().len() < 2048 + reply["brief"].to_string().len());
            project.write(&format!("work/{id}/result.txt"), "done");
            let done = project.nexus(&reply["done"].as_str().unwrap()["nexus ".len()..]).ok();
            assert!(done.stdout.len() < 2048);
            claimed.push(id.to_owned());
        }
    };
    let claimed: Vec<_> = std::thread::scope(|scope| {
        let loops: Vec<_> = (0..16).map(|name| scope.spawn(move || work(name))).collect();
        loops.into_iter().flat_map(|each| each.join().unwrap()).collect()
    });
    assert_eq!((claimed.len(), claimed.iter().collect::<HashSet<_>>().len()), (200, 200));
    project.nexus("gate r --recorded").ok();
}

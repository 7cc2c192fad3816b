//! `nexus run`: its overhead beside ninja, its cost while it waits, and what a private view adds.

use std::fmt::Write;

use serde_json::Value;

use crate::measure::{alternate, compare, heading, row};
use crate::project::{Bench, Shape, with_worker};

fn workers(bench: &Bench, count: usize, shape: Shape, script: &str) -> Vec<Value> {
    let worker = |task| {
        let script = script.replace("{}", &format!("work/t{task}/result.txt"));
        with_worker(bench.task(&format!("t{task}"), "sh", shape.dependencies(task)), &script)
    };
    (0..count).map(worker).collect()
}

/// The same worker, check and gate commands, in the same order. ninja runs each through `sh -c` itself.
fn ninja_file(count: usize, shape: Shape) -> String {
    let mut file =
        "rule work\n  command = echo done > work/$t/result.txt\nrule check\n  command = sh checks/done.sh $t\n"
            .to_owned();
    let all: String = (0..count).map(|task| format!(" check-t{task}")).collect();
    let _ = writeln!(file, "build accepted: phony{all}");
    for task in 0..count {
        let after: String = shape.dependencies(task).iter().map(|dependency| format!(" check-{dependency}")).collect();
        let _ = writeln!(
            file,
            "build work-t{task}: work{after}\n  t = t{task}\nbuild check-t{task}: check work-t{task}\n  t = t{task}"
        );
        let _ = writeln!(file, "build gate-t{task}: check accepted\n  t = t{task}");
    }
    file
}

pub fn supervisor() {
    heading("run --jobs 2, trivial tasks");
    let cases = [
        ("200 side by side", 200, Shape::Wide, false, "--no-isolate"),
        ("200 in a chain", 200, Shape::Chain, false, "--no-isolate"),
        ("200 in a dense diamond", 200, Shape::Diamond, false, "--no-isolate"),
        ("200 side by side, in git", 200, Shape::Wide, true, "--no-isolate"),
        ("200 side by side, in private views", 200, Shape::Wide, false, ""),
        ("2,000 side by side", 2000, Shape::Wide, false, "--no-isolate"),
    ];
    for (name, count, shape, in_git, flag) in cases {
        let bench = Bench::new();
        let tasks = workers(&bench, count, shape, "echo done > {}");
        bench.write("build.ninja", ninja_file(count, shape));
        in_git.then(|| bench.commit());
        bench.create("r", &tasks, 0);
        let afresh = || bench.remove_state();
        let run = bench.nexus(&format!("run --plan ../plan.json --jobs 2 {flag}")).after(&afresh);
        compare(name, if count > 200 { 1 } else { 5 }, &run, bench.other("ninja -j2").as_ref(), "ninja -j2");
    }

    heading("Waiting and printing");
    for (name, count, script, beside) in [
        ("32 workers that sleep 2 s", 32, "sleep 2", "sleep 2"),
        ("32 workers that sleep 6 s", 32, "sleep 6", "sleep 6"),
        (
            "a worker that prints 1 GB",
            1,
            "yes | head -c 1000000000",
            "sh -c 'yes | head -c 1000000000 | cat >/dev/null'",
        ),
    ] {
        let bench = Bench::new();
        bench.create("r", &workers(&bench, count, Shape::Wide, script), 0);
        let afresh = bench.checkpoint();
        let run = bench.nexus("run r --no-isolate").after(&afresh);
        compare(name, 1, &run, bench.other(beside).as_ref(), beside);
        run.usage("%U %S")
            .inspect(|seconds| println!("  processor time, all processes: {:.2} s", seconds[0] + seconds[1]));
    }
}

/// Ten attempts with views less ten without, so that what a run pays once counts for little.
pub fn views() {
    const ATTEMPTS: usize = 10;
    heading("A private view: 100-file scopes in a project of 100,000 files");
    let (repository, plain) = (Bench::new(), Bench::new());
    for bench in [&repository, &plain] {
        (0..ATTEMPTS).for_each(|task| bench.fill(&format!("work/t{task}"), 99, 4096));
        bench.create("r", &workers(bench, ATTEMPTS, Shape::Wide, "echo $$ > {}"), 0);
    }
    repository.fill("other", 99_000, 256);
    repository.commit();
    let (in_repository, in_plain) = (|| repository.remove_state(), || plain.remove_state());
    let isolated = repository.nexus("run --plan ../plan.json --jobs 1 --isolate").after(&in_repository);
    // Outside git, because work in place there would pay for the stray rule instead.
    let in_place = plain.nexus("run --plan ../plan.json --jobs 1 --no-isolate").after(&in_plain);
    let tidy = || repository.sh("rm -rf ../tree; git worktree prune; sync");
    let worktree = repository.other("git worktree add -q --detach ../tree").map(|add| add.after(&tidy));
    let [with, without, git] = alternate(3, [Some(&isolated), Some(&in_place), worktree.as_ref()]);
    row(
        "both views and publishing, per attempt",
        (with - without) / ATTEMPTS as f64,
        git,
        &isolated.peak_mib(),
        "git worktree add",
    );
}

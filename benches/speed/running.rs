//! `nexus run`: its overhead beside ninja, and its cost while it waits.

use std::fmt::Write;

use serde_json::Value;

use crate::measure::{compare, heading};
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
        ("200 side by side, in private trees", 200, Shape::Wide, false, ""),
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

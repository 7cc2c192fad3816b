//! `nexus run`: its overhead beside ninja, how that grows with the run, and its cost while it waits.

use std::fmt::Write;

use serde_json::Value;

use crate::measure::{Cost, compare, heading, row};
use crate::project::{Bench, Shape, with_worker};

/// Where the work is done and judged.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// `"isolate": false`, which makes no tree at all.
    InPlace,
    /// `--no-isolate`, which still tries the checks on the old code in a tree.
    InPlaceAndTried,
    Private,
}

/// Tasks whose results are missing, so that their checks fail before the work and pass after it.
fn workers(bench: &Bench, count: usize, shape: Shape, script: &str) -> Vec<Value> {
    let mut tasks = Vec::new();
    for task in 0..count {
        let result = format!("work/t{task}/result.txt");
        let planned = bench.task(&format!("t{task}"), "sh", shape.dependencies(task));
        tasks.push(with_worker(planned, &format!("{script}; echo done > {result}")));
        bench.write(&result, "");
    }
    tasks
}

fn plan_trivial_tasks(bench: &Bench, count: usize, shape: Shape, mode: Mode) -> String {
    let mut tasks = workers(bench, count, shape, ":");
    if mode == Mode::InPlace {
        for task in &mut tasks {
            task["isolate"] = false.into();
        }
    }
    bench.create("r", &tasks, 0);
    let flag = if mode == Mode::InPlaceAndTried { "--no-isolate" } else { "" };
    format!("run --plan ../plan.json --jobs 2 {flag}")
}

fn start_afresh(bench: &Bench) {
    bench.sh("truncate -s 0 work/*/result.txt");
    bench.remove_state();
}

/// As many programs as nexus starts, in the same order. ninja runs each through `sh -c` itself.
fn ninja_file(count: usize, shape: Shape, mode: Mode) -> String {
    let mut file = "rule work\n  command = echo done > work/$t/result.txt\n".to_owned();
    file += "rule check\n  command = exec sh checks/done.sh $t\n";
    let all: String = (0..count).map(|task| format!(" done-t{task}")).collect();
    let _ = writeln!(file, "build accepted: phony{all}");
    let trial = if mode == Mode::InPlace { "phony" } else { "check" };
    for task in 0..count {
        let after: String = shape.dependencies(task).iter().map(|dependency| format!(" done-{dependency}")).collect();
        let _ = writeln!(file, "build work-t{task}: work{after}\n  t = t{task}");
        let _ = writeln!(file, "build check-t{task}: check work-t{task}\n  t = t{task}");
        let _ = writeln!(file, "build done-t{task}: {trial} check-t{task}\n  t = t{task}");
        let _ = writeln!(file, "build gate-t{task}: check accepted\n  t = t{task}");
    }
    file
}

pub fn supervisor() {
    heading("run --jobs 2, 200 trivial tasks");
    let cases = [
        ("in place, side by side", Shape::Wide, false, Mode::InPlace),
        ("in place, in a chain", Shape::Chain, false, Mode::InPlace),
        ("in place, in a dense diamond", Shape::Diamond, false, Mode::InPlace),
        ("in place, in git", Shape::Wide, true, Mode::InPlace),
        ("in place, tried on the old code", Shape::Wide, false, Mode::InPlaceAndTried),
        ("in private trees", Shape::Wide, false, Mode::Private),
        ("in private trees, in git", Shape::Wide, true, Mode::Private),
    ];
    for (name, shape, in_git, mode) in cases {
        let bench = Bench::new();
        let line = plan_trivial_tasks(&bench, 200, shape, mode);
        bench.write("build.ninja", ninja_file(200, shape, mode));
        if in_git {
            bench.commit();
        }
        let afresh = || start_afresh(&bench);
        compare(name, 2, &bench.nexus(&line).after(&afresh), bench.other("ninja -j2").as_ref(), "ninja -j2");
    }
}

/// What one task costs a command.
struct Share {
    cost: Cost,
    written_kib: f64,
    peak_mib: f64,
}

fn share_of_a_task(bench: &Bench, line: &str, count: usize) -> Share {
    let (usage, cost) = Cost::of(|| bench.nexus(line).usage("%O %M %x").expect("GNU time is installed"));
    assert_eq!(usage[2], 0.0, "{line} failed");
    let count = count as f64;
    let cost = Cost { elapsed: cost.elapsed / count, processor: cost.processor / count };
    // GNU time counts blocks of 512 bytes.
    Share { cost, written_kib: usage[0] / 2.0 / count, peak_mib: usage[1] / 1024.0 }
}

pub fn growth() {
    heading("One task's share at 2,000 tasks, in place, beside its share at 200");
    for (name, shape) in [("side by side", Shape::Wide), ("a chain", Shape::Chain), ("a diamond", Shape::Diamond)] {
        let [few, many] = [200, 2000].map(|count| {
            let bench = Bench::new();
            let line = plan_trivial_tasks(&bench, count, shape, Mode::InPlace);
            start_afresh(&bench);
            let run = share_of_a_task(&bench, &line, count);
            bench.sh("for result in work/*/result.txt; do echo again >> $result; done; sync");
            [run, share_of_a_task(&bench, "refresh r", count)]
        });
        for (command, (few, many)) in ["run", "refresh"].iter().zip(few.iter().zip(&many)) {
            let beside = format!("{:.0} KiB written, beside {:.0}", many.written_kib, few.written_kib);
            row(&format!("{command}, {name}"), many.cost, few.cost, &format!("{:.1}", many.peak_mib), &beside);
        }
    }
}

pub fn waiting_and_printing() {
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
        let afresh = || start_afresh(&bench);
        let run = bench.nexus("run --plan ../plan.json --no-isolate").after(&afresh);
        compare(name, 1, &run, bench.other(beside).as_ref(), beside);
        run.usage("%U %S")
            .inspect(|seconds| println!("  processor time, all processes: {:.2} s", seconds[0] + seconds[1]));
    }
}

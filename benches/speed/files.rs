//! Large scopes: many files, huge files, a big ignored folder, and the stray rule.

use serde_json::json;

use crate::measure::{Cost, alternate, compare, heading, row};
use crate::project::Bench;

/// Takes the task `big` as far as a passed verification.
fn verified(bench: &Bench) {
    bench.create("r", &[bench.task("big", "sh", Vec::new())], 0);
    reported(bench);
    bench.nexus("verify r big").once();
    bench.sh("sync");
}

fn reported(bench: &Bench) {
    bench.nexus("claim r --as bench").once();
    let (attempt, backend) = bench.identity("big");
    let report = json!({ "attemptId": attempt, "backend": backend, "outcome": "completed", "summary": "So." });
    bench.write("../input.json", report.to_string());
    bench.nexus("record r big --input ../input.json").once();
}

pub fn many() {
    for (count, size) in [(10_000, 4096), (100_000, 4096), (100_000, 16)] {
        heading(&format!("{count} files of {size} bytes in one scope"));
        let bench = Bench::new();
        bench.fill("work/big", count, size);
        verified(&bench);
        let (passed, node) = (bench.checkpoint(), bench.other("node -e 0"));
        compare("accept, outside git", 7, &bench.nexus("accept r big").after(&passed), node.as_ref(), "node -e 0");
        compare("inspect --json", 7, &bench.nexus("inspect r --json"), node.as_ref(), "node -e 0");
        turborepo(&bench);
        bench.commit();
        compare("status", 21, &bench.nexus("status r"), bench.other("git status").as_ref(), "git status");
        if count == 10_000 {
            compare("status", 11, &bench.nexus("status r"), bench.other("turbo run check").as_ref(), "turbo, cached");
        }
    }
    ignored();
    strays();
}

fn turborepo(bench: &Bench) {
    let root = json!({ "name": "root", "packageManager": "npm@10.0.0", "workspaces": ["work/*"] });
    bench.write("package.json", root.to_string());
    bench.write("package-lock.json", json!({ "name": "root", "lockfileVersion": 3, "packages": {} }).to_string());
    bench.write("turbo.json", json!({ "tasks": { "check": { "cache": true } } }).to_string());
    bench.write("work/big/package.json", json!({ "name": "big", "scripts": { "check": "true" } }).to_string());
    bench.write(".gitignore", ".turbo\nnode_modules\n");
    bench.nexus("refresh r").once();
}

fn ignored() {
    heading("100 files in scope, beside 50,000 ignored ones");
    let bench = Bench::new();
    bench.write(".gitignore", "node_modules/\n");
    bench.fill("work/big", 100, 4096);
    bench.fill("work/big/node_modules", 50_000, 16);
    bench.commit();
    verified(&bench);
    let (passed, git) = (bench.checkpoint(), bench.other("git status"));
    compare("accept", 11, &bench.nexus("accept r big").after(&passed), git.as_ref(), "git status");
    compare("status", 11, &bench.nexus("status r"), git.as_ref(), "git status");
}

/// The same actions in a repository and in a copy that is none. The difference is the rule's cost.
fn strays() {
    heading("The stray rule's extra cost in a repository of 10,000 files");
    let benches = [true, false].map(|in_git| {
        let bench = Bench::new();
        bench.fill("other", 10_000, 4096);
        let task = bench.task("big", "sh", Vec::new());
        in_git.then(|| bench.commit());
        bench.create("r", &[task], 0);
        bench
    });
    for line in ["claim r --as bench", "verify r big", "accept r big"] {
        let resets = benches.each_ref().map(Bench::checkpoint);
        let [inside, outside] = [0, 1].map(|which| benches[which].nexus(line).after(&resets[which]));
        let [with, without, git] =
            alternate(21, [Some(&inside), Some(&outside), benches[0].other("git status").as_ref()]);
        row(line.split(' ').next().unwrap(), with - without, git, &inside.peak_mib(), "git status");
        if line.starts_with("claim") {
            resets.iter().for_each(|reset| reset());
            benches.iter().for_each(reported);
        }
    }
}

pub fn huge() {
    heading("2 GB in 8 files");
    let bench = Bench::new();
    bench.sh("mkdir -p work/big; for n in 1 2 3 4 5 6 7 8; do yes $n | head -c 250000000 > work/big/$n.bin; done");
    verified(&bench);
    let passed = bench.checkpoint();
    let accept = bench.nexus("accept r big").after(&passed);
    let cores = std::thread::available_parallelism().unwrap().to_string();
    let speed = std::process::Command::new("openssl")
        .args(["speed", "-seconds", "2", "-bytes", "16384", "-multi", &cores, "sha256"])
        .output();
    // Its last word is thousands of bytes a second, which is also bytes a millisecond.
    let rate = speed.ok().and_then(|speed| {
        String::from_utf8_lossy(&speed.stdout).split_whitespace().last()?.trim_end_matches('k').parse().ok()
    });
    let [ours] = alternate(5, [Some(&accept)]);
    row(
        "accept",
        ours,
        Cost { elapsed: 2e9 / rate.unwrap_or(f64::NAN), ..Cost::UNKNOWN },
        &accept.peak_mib(),
        "2 GB at the rate of openssl speed, all cores",
    );

    heading("The first hashing of an executable");
    let bench = Bench::new();
    bench.create("r", &[bench.task("a", "node", Vec::new())], 0);
    let forget = || bench.sh("rm -rf .bmad-plus/nexus/cache");
    compare(
        "inspect, node not yet hashed",
        7,
        &bench.nexus("inspect r").after(&forget),
        bench.other("node -e 0").as_ref(),
        "node -e 0",
    );
}

//! Eight overlapping features on real projects, from the start to commits, beside a script that uses worktrees.
//!
//! `NEXUS_BENCH_PROJECTS` names a folder that has the projects as `npm/` and `cargo/`. `.ci/bench` downloads them.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::measure::{Cost, alternate, heading, row};
use crate::project::{Bench, nexus, with_worker};

const FEATURES: usize = 8;

struct RealProject {
    name: &'static str,
    ignored: &'static str,
    install: &'static str,
    test: &'static str,
    /// Adds the feature `$NEXUS_TASK`: a module, its test, and a line in the file that lists the modules.
    feature: &'static str,
}

const PROJECTS: [RealProject; 2] = [
    RealProject {
        name: "npm",
        ignored: "node_modules/\ncoverage/\n",
        install: "npm ci --silent --prefer-offline --no-audit --no-fund",
        test: "npm run --silent test:unit",
        feature: r#"
echo "module.exports = () => '$NEXUS_TASK'" > lib/$NEXUS_TASK.js
echo "module.exports.$NEXUS_TASK = require('./lib/$NEXUS_TASK')" >> index.js
echo "require('node:test')('$NEXUS_TASK', t => t.assert.equal(require('..').$NEXUS_TASK(), '$NEXUS_TASK'))" \
  > test/$NEXUS_TASK.test.js"#,
    },
    RealProject {
        name: "cargo",
        ignored: "target/\n",
        install: "cargo fetch --quiet --offline",
        test: "cargo test --quiet --offline",
        feature: r#"
cat > src/$NEXUS_TASK.rs <<RUST
pub fn name() -> &'static str {
    "$NEXUS_TASK"
}

#[cfg(test)]
mod tests {
    #[test]
    fn has_its_name() {
        assert_eq!(super::name(), "$NEXUS_TASK");
    }
}
RUST
echo "pub mod $NEXUS_TASK;" >> src/lib.rs"#,
    },
];

/// git's union merge lets it get past the lines that every feature adds at one place.
const WORKTREES: &str = r#"set -e
echo '* merge=union' > .git/info/attributes
jobs=
for feature in "$@"; do
  git worktree add -q -b $feature ../$feature
  (cd ../$feature; sh ../install; NEXUS_TASK=$feature sh ../worker; sh ../test; git add -A; git commit -qm $feature) &
  jobs="$jobs $!"
done
for job in $jobs; do wait $job; done
for feature in "$@"; do
  git merge -q --no-edit $feature
  sh ../test
done
"#;

impl RealProject {
    /// A copy with its dependencies installed, a warm build, and the scripts beside it.
    fn prepare(&self, downloads: &Path, thinking_seconds: u32) -> Bench {
        let bench = Bench::new();
        bench.sh(&format!("rm -r checks; cp -a '{}'/. .", downloads.join(self.name).display()));
        bench.write(".gitignore", self.ignored);
        bench.write("CHANGELOG.md", "# Changelog\n\n## Unreleased\n\n## Earlier\n");
        let changelog = r#"sed -i "/^## Unreleased/a - Add $NEXUS_TASK." CHANGELOG.md"#;
        let worker = format!("sleep {thinking_seconds}\n{changelog}{}\n", self.feature);
        bench.write("../worker", logged(&bench, &worker));
        bench.write("../test", logged(&bench, self.test));
        bench.write("../install", self.install);
        bench.write("../worktrees", WORKTREES);
        bench.write("../nexus", format!("'{0}' run --plan ../plan.json && '{0}' commit r", nexus().display()));
        bench.commit();
        bench.sh("git tag start; mkdir ../log");
        bench.other("sh ../install").unwrap().once();

        let script = |name: &str| format!(". '{}'", bench.root.with_file_name(name).display());
        let check = json!({
            "id": "test", "command": "sh", "args": ["-c", script("test")], "timeoutMs": 600_000, "passEnv": ["HOME"],
        });
        let mut tasks = Vec::new();
        for id in feature_names() {
            let task = json!({ "id": id, "objective": format!("Add {id}."), "checks": [check] });
            tasks.push(with_worker(task, &script("worker")));
        }
        bench.write("../plan.json", json!({ "id": "r", "maxParallel": FEATURES, "tasks": tasks }).to_string());
        bench
    }
}

fn feature_names() -> Vec<String> {
    (1..=FEATURES).map(|number| format!("feature{number}")).collect()
}

fn log_of(bench: &Bench) -> PathBuf {
    bench.root.with_file_name("log").join("programs")
}

/// The script, made to note when it began and ended.
fn logged(bench: &Bench, script: &str) -> String {
    let note = format!(r#"echo $began $(date +%s%3N) >> "{}""#, log_of(bench).display());
    format!("set -e\nbegan=$(date +%s%3N)\ntrap '{note}' EXIT\n{script}\n")
}

/// When each worker and each run of the tests began and ended, in milliseconds and in order.
fn programs_run(bench: &Bench) -> Vec<(u64, u64)> {
    let mut spans = Vec::new();
    for line in std::fs::read_to_string(log_of(bench)).unwrap().lines() {
        let (began, ended) = line.split_once(' ').unwrap();
        spans.push((began.parse().unwrap(), ended.parse().unwrap()));
    }
    spans.sort_unstable();
    spans
}

/// For how long at least one of them was running.
fn time_covered(spans: &[(u64, u64)]) -> Cost {
    let mut covered = 0;
    let mut until = 0;
    for &(began, ended) in spans {
        covered += ended.saturating_sub(began.max(until));
        until = until.max(ended);
    }
    Cost { elapsed: covered as f64, ..Cost::UNKNOWN }
}

/// Goes back to the first commit with a warm build. nexus's pool of trees goes too.
fn start_afresh(bench: &Bench) {
    bench.sh("rm -rf ../feature* ../state .bmad-plus .git/nexus .git/info/attributes; git worktree prune
        git reset -q --hard start; git clean -qfd
        git for-each-ref --format='delete %(refname)' 'refs/heads/feature*' | git update-ref --stdin");
    bench.other("sh ../test").unwrap().once();
    bench.sh("rm ../log/programs; sync");
}

fn require_every_feature(bench: &Bench) {
    bench.sh(&format!("test $(git show HEAD:CHANGELOG.md | grep -c '^- Add') = {FEATURES}; git diff --quiet HEAD"));
}

fn downloads() -> Option<PathBuf> {
    std::env::var_os("NEXUS_BENCH_PROJECTS").map(PathBuf::from)
}

pub fn beside_worktrees() {
    heading("Eight overlapping features, from the start to commits");
    let Some(downloads) = downloads() else { return };
    for project in &PROJECTS {
        let bench = project.prepare(&downloads, 0);
        let script = format!("sh ../worktrees {}", feature_names().join(" "));
        let [(ours, our_runs), (theirs, their_runs)] = ["sh ../nexus", &script].map(|line| {
            start_afresh(&bench);
            let cost = bench.other(line).unwrap().cost();
            require_every_feature(&bench);
            (cost, programs_run(&bench).len() - FEATURES)
        });
        row(project.name, ours, theirs, "-", "a script with worktrees");
        let [install] = alternate(1, [bench.other("sh ../install").as_ref()]);
        println!("  runs of the tests: {our_runs} and {their_runs}; one install takes {:.0} ms", install.elapsed);
    }
}

pub fn with_slow_workers() {
    heading("The same with workers that take a minute");
    let Some(downloads) = downloads() else { return };
    for project in &PROJECTS {
        let bench = project.prepare(&downloads, 60);
        start_afresh(&bench);
        let cost = bench.other("sh ../nexus").unwrap().cost();
        require_every_feature(&bench);
        row(project.name, cost, time_covered(&programs_run(&bench)), "-", "the time that a worker or a check ran");
    }
}

//! Workers that all change the same files, beside one such worker.

use serde_json::{Value, json};

use crate::measure::{compare, heading};
use crate::project::{Bench, with_worker};

const WORKER: &str = r#"sleep 2
sed -i "/^## Unreleased/a - Add $NEXUS_TASK." CHANGELOG.md
echo "export * from './$NEXUS_TASK.js';" >> index.js
sed -i "s/\"name\": \"app\"/&,\n  \"$NEXUS_TASK\": true/" features.json
echo "export const $NEXUS_TASK = 1;" > "$NEXUS_TASK.js"
"#;

/// Every module must be named in all three files. The tasks have this one check, so they form one queue.
const CHECK: &str = r#"for module in t*.js; do
  for file in CHANGELOG.md index.js features.json; do grep -qw "${module%.js}" "$file" || exit 1; done
done"#;

fn project(workers: usize) -> Bench {
    let bench = Bench::new();
    bench.write("CHANGELOG.md", "# Changelog\n\n## Unreleased\n\n## 1.0.0\n\n- The first release.\n");
    bench.write("index.js", "export * from './core.js';\n");
    bench.write("features.json", "{\n  \"name\": \"app\"\n}\n");
    bench.commit();
    let checks = json!([{ "id": "listed", "command": "sh", "args": ["-c", CHECK] }]);
    let mut tasks: Vec<Value> = Vec::new();
    for number in 0..workers {
        // A task that may not be retried fails the benchmark if it cannot be merged.
        let task =
            json!({ "id": format!("t{number}"), "objective": "Add a module.", "checks": checks, "idempotent": false });
        tasks.push(with_worker(task, WORKER));
    }
    bench.create("r", &tasks, 0);
    bench
}

fn start_afresh(bench: &Bench) {
    bench.sh("git checkout -q .; rm -f t*.js");
    bench.remove_state();
}

pub fn eight_workers() {
    heading("2-second workers that each add a changelog line, an export and a JSON key");
    let eight = project(8);
    let one = project(1);
    let reset_eight = || start_afresh(&eight);
    let reset_one = || start_afresh(&one);
    let run_eight = eight.nexus("run --plan ../plan.json").after(&reset_eight);
    let run_one = one.nexus("run --plan ../plan.json").after(&reset_one);
    compare("8 workers", 5, &run_eight, Some(&run_one), "1 worker");
}

//! What comes after a run: `diff`, `commit` and `undo` in a large project, and the disk that a closed run holds.

use serde_json::{Value, json};

use crate::measure::{alternate, compare, heading, row};
use crate::project::{Bench, with_worker};

fn scopeless(id: &str, worker: &str) -> Value {
    let checks = json!([{ "id": "none", "command": "true" }]);
    with_worker(json!({ "id": id, "objective": "Edit files.", "checks": checks }), worker)
}

pub fn in_a_large_project() {
    heading("100 changed files in a project of 100,000");
    let bench = Bench::new();
    bench.fill("source", 100_000, 256);
    bench.commit();
    bench.create(
        "r",
        &[scopeless("t", "for file in source/d*00/f*0.txt source/d0/f*0.txt; do echo new >> $file; done")],
        0,
    );
    bench.nexus("run r").once();
    bench.sh("test $(git status --short | wc -l) = 100; git diff --name-only > ../changed
        tar -cf ../accepted.tar -T ../changed .bmad-plus .git/nexus; git rev-parse HEAD > ../head");
    let accepted = || {
        bench.sh("git reset -q $(cat ../head); rm -r .bmad-plus .git/nexus; tar -xf ../accepted.tar
            sleep 1.1; git status >/dev/null");
        bench.nexus("status r").once();
        bench.sh("sync");
    };
    accepted();

    let status = bench.other("git status");
    compare("diff", 7, &bench.nexus("diff r"), status.as_ref(), "git status");
    compare("diff --stat", 7, &bench.nexus("diff r --stat"), status.as_ref(), "git status");
    compare("undo", 3, &bench.nexus("undo r t").after(&accepted), status.as_ref(), "git status");
    let commit = bench.nexus("commit r").after(&accepted);
    let git_commit = bench.other("git commit -qam work").map(|it| it.after(&accepted));
    let [ours, git_status, gits] = alternate(3, [Some(&commit), status.as_ref(), git_commit.as_ref()]);
    row("commit, less git commit -a", ours - gits, git_status, &commit.peak_mib(), "git status");
}

pub fn with_a_huge_file() {
    heading("A change with a file of 2 GB");
    let bench = Bench::new();
    bench.commit();
    bench.create("r", &[scopeless("t", "yes | head -c 2000000000 > data.txt")], 0);
    for line in ["run r", "diff r --stat", "report r --format markdown", "undo r t"] {
        let usage = bench.nexus(line).usage("%M %e %x").expect("GNU time is installed");
        assert_eq!(usage[2], 0.0, "{line} failed");
        println!("{line:44} {:9.2} s, peak {:.1} MiB", usage[1], usage[0] / 1024.0);
    }
}

pub fn disk_held() {
    heading("The disk that is held after a run is committed");
    for count in [20, 200] {
        let bench = Bench::new();
        bench.commit();
        let task = |number| scopeless(&format!("t{number}"), &format!("seq {number} 20000 > t{number}.txt"));
        bench.create("r", &Vec::from_iter((0..count).map(task)), 0);
        bench.nexus("run r --jobs 2").once();
        bench.nexus("commit r").once();
        println!("{count} tasks of 100 KB each, in KiB:");
        bench.sh("du -sk .git/nexus .bmad-plus/nexus/* ../state");
    }
}

//! Private trees: how soon one is ready, and what a host pays for one.

use std::cell::Cell;

use nexus::internals::sys::{Confinement, TreeAccess};
use nexus::internals::workspace::NewAttempt;
use uuid::Uuid;

use crate::measure::{Cost, compare, heading, least_of, row};
use crate::project::{Bench, with_worker};

/// 10,000 committed files of 4 KiB, and a run of one task. The dependencies are 100 MB in 10,000 ignored files.
fn project(with_dependencies: bool) -> Bench {
    let bench = Bench::new();
    bench.write(".gitignore", "node_modules/\n");
    bench.fill("other", 10_000, 4096);
    if with_dependencies {
        bench.fill("node_modules", 10_000, 10_000);
    }
    let task = bench.task("t", "sh", Vec::new());
    bench.commit();
    bench.create("r", &[task], 0);
    bench
}

/// Times all that lies between asking for a worker's tree and being able to start the worker in it, with every sync.
/// Then one file of the tree is edited, as a worker would, so that the next use has something to undo.
fn prepare_tree(bench: &Bench, pool: &str, confinement: Confinement) -> Cost {
    let mut project = bench.open_synced();
    project.workspace = project.workspace.with_trees_in(bench.root.with_file_name(pool));
    let run = project.run("r".parse().unwrap()).load().unwrap();
    let new = NewAttempt {
        run: &run.id,
        task: run.task(0),
        id: Uuid::new_v4(),
        earlier: None,
        undone: None,
        aside: &Default::default(),
    };
    let leases = bench.root.join(".bmad-plus/nexus/live/r");
    // The probe is made once in a process, however many trees it uses.
    project.runner.confinement();

    let folder = Cell::new(None);
    let enter = |access: &TreeAccess| {
        folder.set(Some(access.tree.clone()));
        project.runner.tree_guard(access, &leases)
    };
    let (tree, cost) = Cost::of(|| project.workspace.worker_tree(&new, confinement, enter).unwrap());
    assert_eq!(tree.is_bound(), confinement == Confinement::Namespaces);
    std::fs::write(folder.take().unwrap().join("work/t/result.txt"), new.id.to_string()).unwrap();
    drop(tree);
    project.workspace.work(new.id).discard().unwrap();
    project.workspace.save_hashes();
    cost
}

/// It times the backend that this machine has. `NEXUS_CONFINEMENT=landlock` gives copies where there are namespaces.
pub fn readiness() {
    let whole = project(true);
    let source = project(false);
    let confinement = whole.open().runner.confinement();
    let backend = if confinement == Confinement::Namespaces { "overlays" } else { "copies" };
    heading(&format!("A worker's tree, with {backend}: 10,000 source files and 100 MB of dependencies"));

    let status = whole.other("git status").unwrap();
    for (name, bench) in [("a reused tree", &whole), ("a reused tree, source alone", &source)] {
        let [ours, git] = least_of(21, || [prepare_tree(bench, "pool", confinement), status.cost()]);
        row(name, ours, git, "-", "git status");
    }

    // Nothing is deleted between rounds, because ext4 is slow to create files just after others were deleted.
    let first_tree = |bench: &Bench| {
        bench.sh("sync");
        prepare_tree(bench, &Uuid::new_v4().to_string(), confinement)
    };
    let worktree = || {
        source.sh("sync");
        source.other(&format!("git worktree add -q --detach ../{}", Uuid::new_v4())).unwrap().cost()
    };
    let [source_alone, with_dependencies, git] = least_of(5, || [first_tree(&source), first_tree(&whole), worktree()]);
    row("the first tree, source alone", source_alone, git, "-", "git worktree add");
    row("the first tree", with_dependencies, git, "-", "git worktree add");
}

/// Whole commands that use trees.
pub fn claims() {
    heading("A claimed tree, and a private run of one task");
    let small = Bench::new();
    let task = small.task("t", "sh", Vec::new());
    small.commit();
    small.create("r", &[task], 0);
    for (size, bench, rounds) in [("2 files", &small, 21), ("10,000 files and 100 MB", &project(true), 3)] {
        let unclaimed = bench.checkpoint();
        let afresh = || {
            unclaimed();
            bench.sh("sync");
        };
        let claim = bench.nexus("claim r --as bench --private").after(&afresh);
        compare(&format!("claim --private, {size}"), rounds, &claim, bench.other("git status").as_ref(), "git status");

        let task = with_worker(bench.task("t", "sh", Vec::new()), "echo $$ > work/t/result.txt");
        bench.remove_state();
        bench.create("r", &[task], 0);
        let unstarted = bench.checkpoint();
        let run = bench.nexus("run r --isolate").after(&unstarted);
        compare(&format!("run --isolate, {size}"), 7, &run, bench.other("git status").as_ref(), "git status");
    }
}

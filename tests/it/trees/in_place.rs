//! The record of work in the project itself.

use std::fs;

use nexus::internals::plan::Task;
use nexus::internals::sys::Confinement;
use nexus::internals::workspace::{Change, Earlier, PutBack};
use uuid::Uuid;

use super::layer::{repository, run, task, texts, workspace};
use crate::support::Scratch;

const STORE: &str = ".bmad-plus/nexus/in-place";

/// With so many files in the scope, git is asked which of them it has.
fn large_repository() -> Scratch {
    let scratch = repository();
    scratch.sh("for n in $(seq 40); do echo $n > src/$n; done; git add -A; git commit -qm more");
    scratch
}

#[test]
fn of_a_large_scope_only_uncommitted_bytes_are_stored_at_the_start() {
    let scratch = large_repository();
    scratch.sh("echo uncommitted > src/b; echo secret > other");
    let workspace = workspace(&scratch);
    let work = workspace.work(Uuid::new_v4());
    work.begin_in_place(&run(), &task()).unwrap();
    assert_eq!(workspace.stored_bytes(), "uncommitted\n".len() as u64);

    scratch.sh("echo 1 > src/a; rm src/b; echo 2 > other; echo 3 > src/new; echo 4 > src/x.log; git commit -qam later");
    let change = work.finish().unwrap();
    assert_eq!(texts(&workspace, &change), ["src/a: src/a -> 1", "src/b: uncommitted -> none", "src/new: none -> 3"]);

    scratch.write("src/a", "after the end\n");
    assert_eq!(work.change().unwrap(), change);
    workspace.remove_work(&run(), &[]).unwrap();
    assert_eq!(workspace.stored_bytes(), 0);
}

#[test]
fn outside_git_nothing_beside_the_tasks_paths_is_stored() {
    let scratch = Scratch::new();
    scratch.sh("mkdir -p a/b cache; echo own > a/b/own; echo secret | tee .env a/b/beside a/b/x.log > cache/big");
    scratch.sh("printf '*.log\ncache\n' > .gitignore");
    let [scope, shared] = [["a/b/own", "a/new"], ["cache", "lock"]].map(|paths| paths.map(|it| it.parse().unwrap()));
    let task = Task { scope: scope.into(), shared: shared.into(), ..task() };
    let workspace = workspace(&scratch);
    let work = workspace.work(Uuid::new_v4());
    work.begin_in_place(&run(), &task).unwrap();
    scratch.sh("mkdir a/new; echo 1 | tee a/b/own a/new/file a/new/x.log > lock; echo secret 2 | tee .env > cache/big");
    let expected = ["a/b/own: own -> 1", "a/new/file: none -> 1", "lock: none -> 1"];
    assert_eq!(texts(&workspace, &work.finish().unwrap()), expected);
    scratch.sh("! grep -r secret .bmad-plus");
}

#[test]
fn the_base_has_the_bytes_that_were_on_disk_whatever_gits_filters_make_of_them() {
    let scratch = large_repository();
    scratch.sh(r"printf 'src/a eol=crlf\nsrc/b filter=upper\n' > .gitattributes; printf 'mixed\r\nendings\n' > src/a
        git config filter.upper.clean 'tr a-z A-Z'; git add --renormalize . 2> /dev/null; git add -A; git commit -qm filters");
    let workspace = workspace(&scratch);
    let work = workspace.work(Uuid::new_v4());
    work.begin_in_place(&run(), &task()).unwrap();
    scratch.sh("rm src/a src/b");
    let expected = ["src/a: mixed\r\nendings -> none", "src/b: src/b -> none"];
    assert_eq!(texts(&workspace, &work.change().unwrap()), expected);
}

#[test]
fn a_retry_with_a_wider_scope_keeps_what_the_first_attempt_began_from() {
    let scratch = repository();
    let workspace = workspace(&scratch);
    let work = workspace.work(Uuid::new_v4());
    work.begin_in_place(&run(), &Task { scope: vec!["src/a".parse().unwrap()], ..task() }).unwrap();
    scratch.write("src/a", "1\n");
    work.begin_in_place(&run(), &task()).unwrap();
    scratch.sh("echo 2 > src/a; echo 3 > src/b");
    assert_eq!(texts(&workspace, &work.finish().unwrap()), ["src/a: src/a -> 2", "src/b: src/b -> 3"]);
}

#[test]
fn what_a_power_cut_has_torn_reads_as_not_recorded() {
    let scratch = repository();
    let workspace = workspace(&scratch);
    let id = Uuid::new_v4();
    let work = workspace.work(id);
    work.begin_in_place(&run(), &task()).unwrap();
    scratch.write("src/a", "unfinished\n");
    scratch.sh(&format!("for file in {STORE}/objects/*; do : > $file; done"));

    let (diffs, _) = work.diff(&work.change().unwrap()).unwrap();
    assert_eq!((diffs[0].path.as_str(), diffs[0].texts()), ("src/a", None));
    let put_back = [PutBack { paths: vec!["src/a".into()], to: Earlier::Attempt(&work) }];
    let tree = workspace.checks_tree(&task(), &put_back, &Change::default(), Confinement::None, |_| Ok(())).unwrap();
    assert_eq!(fs::read_to_string(tree.directory().join("src/a")).unwrap(), "unfinished\n");

    // A torn content is not taken for a stored one.
    let next = workspace.work(Uuid::new_v4());
    next.begin_in_place(&run(), &task()).unwrap();
    scratch.write("src/b", "1\n");
    assert_eq!(texts(&workspace, &next.finish().unwrap()), ["src/b: src/b -> 1"]);

    scratch.sh(&format!("truncate -s 100 {STORE}/attempts/{id}"));
    assert!(!work.exists());
    assert!(workspace.rescue_unrecorded(&run(), &[]).is_empty());
    workspace.remove_work(&run(), &[id]).unwrap();
    assert_eq!(scratch.sh(&format!("find {STORE}/*/ -type f")).stdout, "");
}

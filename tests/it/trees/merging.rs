//! Merging a change with the project, through the library.

use nexus::internals::workspace::{Change, Merged, Overwrite, Published, Workspace};
use uuid::Uuid;

use super::layer::{claim, repository, workspace};
use crate::support::Scratch;

/// A project whose `src/f` has the numbers from 1 to 20.
struct Project {
    scratch: Scratch,
    workspace: Workspace,
}

/// A finished attempt.
struct Done {
    id: Uuid,
    change: Change,
}

impl Project {
    fn new(set_up: &str) -> Self {
        let scratch = repository();
        scratch.sh(&format!("seq 20 > src/f; {set_up}")).ok();
        scratch.sh("git add -A; git -c user.name=t -c user.email=t@example.com commit -qm more").ok();
        Self { workspace: workspace(&scratch), scratch }
    }

    fn work(&self, script: &str) -> Done {
        let id = Uuid::new_v4();
        let tree = claim(&self.workspace, id);
        self.scratch.sh(&format!("cd '{}'; {script}", tree.display())).ok();
        Done { id, change: self.workspace.work(id).finish().unwrap().within(|_| true) }
    }

    fn merge(&self, done: &Done, ahead: &[Change]) -> Merged {
        self.workspace.work(done.id).merge(&done.change, ahead, &|path| path.starts_with("src/")).unwrap()
    }

    fn publish(&self, done: &Done, change: &Change) {
        let published = self.workspace.work(done.id).publish(change, Overwrite::Never).unwrap();
        assert!(matches!(published, Published::Done { .. }), "{published:?}");
    }

    /// A worker and a person work at the same time. Publishes what merges, and returns the conflicts.
    fn race(&self, worker: &str, person: &str) -> Vec<String> {
        let done = self.work(worker);
        self.scratch.sh(person).ok();
        let merged = self.merge(&done, &[]);
        for (path, file) in &merged.change.files {
            for version in file.before.iter().chain(&file.after) {
                self.workspace.content(version, path, u64::MAX).unwrap();
            }
        }
        self.publish(&done, &merged.change);
        merged.conflicts.iter().map(|conflict| format!("{} {:?}", conflict.path, conflict.kind)).collect()
    }

    fn output(&self, script: &str) -> String {
        self.scratch.sh(script).ok().stdout.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn an_untouched_change_stays_as_it_is() {
    let project = Project::new("");
    let done = project.work("echo w >> src/f; rm src/a; mkdir src/new; echo n > src/new/n");
    let merged = project.merge(&done, &[]);
    assert_eq!(merged.change, done.change);
    assert!(merged.conflicts.is_empty() && merged.combined.is_empty());
}

#[test]
fn changes_ahead_count_whether_or_not_they_are_published_and_one_can_be_undone() {
    let project = Project::new("");
    let tasks = ["x", "y", "z"].map(|line| project.work(&format!("echo {line} >> src/f")));
    let mut ahead = Vec::new();
    for task in &tasks[..2] {
        ahead.push(project.merge(task, &ahead).change);
    }
    let last = project.merge(&tasks[2], &ahead);
    assert_eq!(last.combined, ["src/f"]);
    for (task, change) in tasks.iter().zip(&ahead) {
        project.publish(task, change);
        assert_eq!(project.merge(&tasks[2], &ahead).change, last.change);
    }
    project.publish(&tasks[2], &last.change);
    assert_eq!(project.output("tail -n 4 src/f"), "20 x y z");

    let undo = Done { id: tasks[1].id, change: ahead[1].reversed() };
    project.publish(&undo, &project.merge(&undo, &[]).change);
    assert_eq!(project.output("tail -n 3 src/f"), "20 x z");
}

#[test]
fn edits_and_modes_merge_and_a_conflict_holds_back_only_its_file() {
    let project = Project::new("");
    let worker = "chmod +x src/f; echo w > src/a; echo same > src/b; echo n > src/n";
    assert_eq!(project.race(worker, "echo p >> src/f; echo p > src/a; echo same > src/b"), ["src/a Edited"]);
    assert_eq!(project.output("test -x src/f && tail -n 1 src/f; cat src/a src/b src/n"), "p p same n");
    assert_eq!(project.race("chmod 700 src/f", "chmod 644 src/f"), ["src/f ChangedMode"]);
}

#[test]
fn deletions_links_and_binary_files_conflict_with_edits() {
    let project = Project::new("ln -s a src/link; printf 'a\\n\\0\\nz\\n' > src/bin");
    let worker = "rm src/a src/f; echo w >> src/b; ln -sf b src/link; echo w >> src/bin";
    let person = "rm src/b src/f; echo p >> src/a; ln -sf f src/link; printf 'A\\n\\0\\nz\\n' > src/bin";
    assert_eq!(project.race(worker, person), ["src/a Edited", "src/b Deleted", "src/bin Edited", "src/link Edited"]);
}

#[test]
fn an_edit_follows_a_persons_rename() {
    let commit = "git -c user.name=t -c user.email=t@example.com commit -qam moved";
    for rename in ["mv src/f src/g".to_owned(), format!("git mv src/f src/g; echo p >> src/g; {commit}")] {
        let project = Project::new("");
        assert!(project.race("{ echo w; seq 20; } > src/f", &rename).is_empty());
        assert_eq!(project.output("ls src; head -n 2 src/g"), "a b g w 1");
    }
}

#[test]
fn an_edit_follows_a_rename_ahead() {
    let project = Project::new("");
    let rename = project.work("mv src/f src/g; echo r >> src/g");
    let edit = project.work("echo e >> src/f");
    let merged = project.merge(&edit, std::slice::from_ref(&rename.change));
    assert_eq!(merged.combined, ["src/g"]);
    project.publish(&rename, &rename.change);
    project.publish(&edit, &merged.change);
    assert_eq!(project.output("ls src; tail -n 2 src/g"), "a b g r e");
}

#[test]
fn a_persons_edit_follows_the_workers_rename() {
    let project = Project::new("printf 'a\\0' > src/bin");
    let worker = "mv src/f src/g; echo w >> src/g; mv src/bin src/blob";
    assert!(project.race(worker, "echo p >> src/f; printf 'p\\0' > src/bin").is_empty());
    assert_eq!(project.output("ls src; tail -n 2 src/g; head -c 1 src/blob"), "a b blob g p w p");
    assert!(project.race("mv src/g src/h; echo x >> src/h", "mv src/g src/h").is_empty());
    assert_eq!(project.output("tail -n 1 src/h"), "x");
}

#[test]
fn a_rename_that_conflicts_is_held_back_at_both_ends() {
    for (person, kind) in [
        ("mv src/f src/h", "Renamed"),
        ("rm src/f", "Deleted"),
        ("echo other > src/g", "Added"),
        ("mkdir src/g; echo x > src/g/x", "InTheWay"),
        ("{ echo p; seq 2 20; } > src/f", "Edited"),
    ] {
        let project = Project::new("");
        let conflicts = project.race("rm src/f; { echo w; seq 2 20; } > src/g", person);
        assert_eq!(conflicts, [format!("src/f {kind}"), format!("src/g {kind}")]);
        assert_eq!(project.output("grep -rlx w src | wc -l"), "0");
    }
}

#[test]
fn a_rename_is_not_followed_where_the_task_may_not_write_or_into_a_deletion() {
    assert_eq!(Project::new("").race("echo w >> src/f", "mv src/f elsewhere"), ["src/f Renamed"]);
    assert_eq!(Project::new("").race("rm src/f", "mv src/f src/g"), ["src/f Renamed"]);
}

#[test]
fn a_similar_file_is_no_rename_if_it_was_there_before_or_came_from_another() {
    let project = Project::new("");
    project.scratch.sh("cp src/f src/untracked-copy");
    assert_eq!(project.race("echo w >> src/f", "rm src/f; echo p >> src/untracked-copy"), ["src/f Deleted"]);
    let project = Project::new("seq 22 > src/twin");
    assert_eq!(project.race("echo w >> src/f", "rm src/f; mv src/twin src/g"), ["src/f Deleted"]);
}

#[test]
fn edits_follow_a_moved_folder_and_a_new_file_is_not_left_behind() {
    let project = Project::new("mkdir src/old; for f in x y; do cp src/f src/old/$f; done");
    let conflicts = project.race("echo w >> src/old/y; echo n > src/old/n", "mv src/old src/new");
    assert_eq!(conflicts, ["src/old/n Renamed"]);
    assert_eq!(project.output("ls src; tail -qn 1 src/new/*"), "a b f new 20 w");
}

#[test]
fn a_file_and_a_folder_at_one_path_conflict() {
    let project = Project::new("mkdir src/d; echo d > src/d/d");
    let worker = "mkdir src/x; echo w > src/x/w; echo w > src/y; rm -r src/d; echo file > src/d";
    let person = "echo p > src/x; mkdir src/y; echo p > src/y/p; echo p > src/d/p";
    assert_eq!(project.race(worker, person), ["src/d InTheWay", "src/x/w InTheWay", "src/y InTheWay"]);

    let file = project.work("echo 1 > src/z");
    let folder = project.work("mkdir src/z; echo 2 > src/z/z");
    assert_eq!(project.merge(&folder, std::slice::from_ref(&file.change)).conflicts[0].path, "src/z/z");
    assert_eq!(project.merge(&file, &[folder.change]).conflicts[0].path, "src/z");
}

#[test]
fn attributes_choose_the_driver_and_no_custom_one_is_run() {
    let attributes = "printf 'a merge=union\\nb binary\\nf merge=mine\\n' > src/.gitattributes";
    let project = Project::new(&format!("{attributes}; git config merge.mine.driver 'touch ran'"));
    let edit = |who: &str| format!("echo {who} > src/a; echo {who} >> src/b; echo {who} >> src/f");
    assert_eq!(project.race(&edit("w"), &edit("p")), ["src/b Edited"]);
    assert_eq!(project.output("cat src/a; tail -n 2 src/f; find . -name ran"), "p w p w");
}

#[test]
fn a_very_large_file_is_not_merged() {
    let project = Project::new("");
    project.scratch.write("src/f", "a line of text\n".repeat(1_200_000));
    assert_eq!(project.race("echo w >> src/f", "echo p >> src/f"), ["src/f Edited"]);
}

#[test]
fn an_ignored_file_is_not_merged() {
    let project = Project::new("");
    let mut done = project.work("echo w >> src/f");
    let ignored = serde_json::from_str(r#"{ "modified": 0, "bulky": false }"#).unwrap();
    done.change.files.get_mut("src/f").unwrap().ignored = Some(ignored);
    project.scratch.sh("echo p >> src/f");
    assert_eq!(project.merge(&done, &[]).conflicts[0].path, "src/f");
}

#[test]
fn merging_needs_no_git() {
    let scratch = repository();
    scratch.sh("rm -rf .git; seq 20 > src/f");
    let project = Project { workspace: workspace(&scratch), scratch };
    assert!(project.race("echo w >> src/f", "mv src/f src/g; echo p >> src/g").is_empty());
    assert_eq!(project.output("tail -n 2 src/g"), "p w");
}

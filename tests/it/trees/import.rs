//! Unpublished private work that release 0.1.0 stored opens whole.
//!
//! In the fixture, three workers made the same edits, each in a folder named after its task. One had stopped and
//! was harvested. The others were killed, one in a folder that was copied up whole, and one in a folder that was not.

use std::path::Path;

use nexus::internals::workspace::{Overwrite, Published};
use rustix::fs::{XattrFlags, setxattr};

use super::layer::{run, workspace};
use crate::support::Scratch;

const HARVESTED: &str = "148a3bd5-f6cf-4fac-8e37-1b01ea23e2d8";
const MIXED: &str = "a927d740-d4b7-410f-b66a-89b484ef7d43";
const OPAQUE: &str = "1cf27a62-c1c0-4653-8031-df246876a5c1";

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("for task in harvested mixed opaque; do mkdir $task; echo old | tee $task/edited $task/deleted > $task/same; done");
    scratch.git_init();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/version-2-private");
    scratch.sh(&format!("cp -R '{}' .git/nexus", fixture.display()));
    // A repository cannot hold these on every system. Any special file counts as a deletion, as overlayfs's device does.
    let mixed = format!(".git/nexus/r.e3b0c442/{MIXED}/worker/upper0/mixed");
    let opaque = format!(".git/nexus/r.e3b0c442/{OPAQUE}/worker/upper0/opaque");
    scratch.sh(&format!("mkfifo {mixed}/deleted; ln -s same {mixed}/link; ln -s same {opaque}/link"));
    setxattr(scratch.path(&opaque), "user.overlay.opaque", b"y", XattrFlags::empty()).unwrap();
    scratch
}

#[test]
fn harvested_work_and_upper_layers_are_shown_and_published() {
    let scratch = project();
    let workspace = workspace(&scratch);
    for (task, id) in [("harvested", HARVESTED), ("mixed", MIXED), ("opaque", OPAQUE)] {
        scratch.write(&format!("{task}/mine"), "a person's\n");
        let work = workspace.work(id.parse().unwrap());
        let change = work.finish().unwrap();
        let (diffs, _) = work.diff(&change).unwrap();
        let texts =
            Vec::from_iter(diffs.iter().map(|file| file.texts().unwrap()).map(|(old, new)| format!("{old}>{new}")));
        assert_eq!(texts, [">added\n", "old\n>", "old\n>new\n", ">same"], "{task}");

        assert!(matches!(work.publish(&change, Overwrite::Never), Ok(Published::Done { .. })), "{task}");
        let seen = scratch.sh(&format!("cd {task}; test -x added; ls; cat edited link")).stdout;
        assert_eq!(seen, "added\nedited\nlink\nmine\nsame\nnew\nold\n", "{task}");
    }
    workspace.remove_work(&run(), &[]).unwrap();
    assert_eq!(scratch.sh("find .git/nexus -type f ! -name lock").stdout, "");
}

#[test]
fn an_edit_made_since_is_a_conflict_and_work_without_a_ledger_is_rescued() {
    let scratch = project();
    scratch.write("mixed/edited", "a person's\n");
    let workspace = workspace(&scratch);
    let conflicts = workspace.conflicts(&workspace.work(MIXED.parse().unwrap()).change().unwrap()).unwrap();
    assert_eq!(Vec::from_iter(conflicts.into_iter().map(|conflict| conflict.path)), ["mixed/edited"]);

    let rescued = workspace.rescue_unrecorded(&run(), &[]);
    assert_eq!(rescued.len(), 3);
    for found in rescued.into_iter().map(Result::unwrap) {
        assert_eq!(std::fs::read_to_string(found.folder.join(found.task.as_str()).join("edited")).unwrap(), "new\n");
    }
}

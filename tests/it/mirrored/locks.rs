//! Locks that nexus cannot prove dead, and `recover-lock`.

use std::fs;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, task, with};

const LOCKED: &str = "Another mutation owns writer.lock; inspect before explicit recovery.";

/// An old one, so that nobody waits for it to clear.
fn leave_lock(project: &Scratch, name: &str, text: &str) {
    let path = format!(".bmad-plus/nexus/{name}");
    project.write(&path, text);
    fs::File::open(project.path(&path)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

fn owner(hostname: &str, pid: u32) -> String {
    json!({ "token": "t", "pid": pid, "hostname": hostname, "createdAt": "2026-01-01T00:00:00.000Z" }).to_string()
}

fn recover(project: &Scratch, hash: &Value, fields: Value) -> Ran {
    let input = json!({ "expectedHash": hash, "ownerStopped": true, "note": "It was killed." });
    project.piped("recover-lock --json --input -", &with(input, fields))
}

#[test]
fn a_foreign_lock_blocks_writers_until_it_is_recovered() {
    let foreign = owner("another-host", 1);
    let locks =
        [("writer.lock", "lock", &*foreign), ("writer.lock", "lock", "?"), ("recovery.lock", "recoveryLock", &foreign)];
    for (name, field, text) in locks {
        let project = Scratch::new();
        project.create([task("a")]);
        leave_lock(&project, name, text);
        project.start("a").refused(LOCKED);
        let hash = project.nexus("inspect --json").ok().json()[field]["hash"].clone();
        project.nexus("inspect").ok().says(hash.as_str().unwrap());
        assert_eq!(project.inspect()[field]["hash"], hash);

        recover(&project, &"0".repeat(64).into(), json!({})).refused("expectedHash");
        recover(&project, &hash, json!({ "ownerStopped": false })).refused("ownerStopped");
        recover(&project, &hash, json!({ "note": " " })).refused("note");
        assert_eq!(project.read(&format!(".bmad-plus/nexus/{name}")), text);

        let recovery = recover(&project, &hash, json!({})).ok().json();
        assert_eq!((&recovery["observed"]["hash"], &recovery["note"]), (&hash, &json!("It was killed.")));
        project.sh("cat .bmad-plus/nexus/lock-recovery/*").says(hash.as_str().unwrap());
        project.start("a").ok();
    }
}

#[test]
fn a_live_local_writer_cannot_be_recovered() {
    let project = Scratch::new();
    project.create([task("a")]);
    leave_lock(&project, "writer.lock", &owner(&gethostname::gethostname().to_string_lossy(), std::process::id()));
    recover(&project, &project.inspect()["lock"]["hash"], json!({})).refused("still running");
    project.start("a").refused(LOCKED);
}

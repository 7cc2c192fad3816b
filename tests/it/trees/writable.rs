//! A task's `writable` paths are the only ones in the home folder, besides caches, that its programs may write.

use serde_json::json;

use super::{once, repository};
use crate::support::{check, with};

#[test]
fn a_refused_write_names_the_field_that_allows_it() {
    let write = "echo hello > $HOME/notes/log";
    let mut as_worker = once("a", &format!("{write} && echo done > $W/result.txt"));
    as_worker["execution"]["passEnv"] = json!(["HOME"]);
    let mut as_check = with(once("a", "echo done > $W/result.txt"), json!({ "checks": check(write) }));
    as_check["checks"][0]["passEnv"] = json!(["HOME"]);
    for task in [as_worker, as_check] {
        let scratch = repository();
        scratch.sh("mkdir $HOME/notes");
        scratch.create([task.clone()]);
        scratch.nexus("run r").exits(1).says("writable");
        assert!(!scratch.outside("home/notes/log").exists());

        scratch.nexus("remove r --discard").ok();
        scratch.create([with(task, json!({ "writable": ["~/notes"] }))]);
        scratch.nexus("run r").ok();
        assert!(scratch.outside("home/notes/log").exists());
    }
}

#[test]
fn a_missing_path_is_made_only_if_it_ends_in_a_slash() {
    let scratch = repository();
    let mut task = once("a", "echo x > $HOME/.foorc && echo x > $HOME/made/file && echo done > $W/result.txt");
    task["execution"]["passEnv"] = json!(["HOME"]);
    scratch.create([with(task, json!({ "writable": ["~/.foorc", "~/made/"] }))]);
    scratch.nexus("run r").exits(2).says(".foorc as writable, but that does not exist").says("end it with /");
    assert!(!scratch.outside("home/.foorc").exists());
    assert!(scratch.attempts("a").is_empty());

    scratch.sh("touch $HOME/.foorc");
    scratch.nexus("run r").ok();
    assert_eq!(scratch.sh("cat $HOME/.foorc $HOME/made/file").stdout, "x\nx\n");
}

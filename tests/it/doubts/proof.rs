//! Unproved work is checked again in the project, because its checks may be blind to a private tree.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{BREAK, doing_once, is_untouched, project, status};
use crate::support::{Scratch, check, finished, signal, until, with};

/// A task that breaks the library, and whose check always looks at the project, as a build server might.
fn blind(mut scratch: Scratch, when_it_fails: &str) -> (Scratch, Value) {
    scratch.variables.push(("NEXUS_CONFINEMENT", "none"));
    std::os::unix::fs::symlink(&scratch.root, scratch.outside("elsewhere")).unwrap();
    let script =
        format!("cd {} && sh checks/run.sh || {{ {when_it_fails}; exit 1; }}", scratch.outside("elsewhere").display());
    (scratch, with(doing_once(BREAK), json!({ "checks": check(&script) })))
}

#[test]
fn work_that_fails_in_the_project_is_taken_out_again() {
    let (scratch, task) = blind(project(), ":");
    scratch.create([task]);
    scratch.nexus("run r").exits(1).says("taken out of the project again");
    assert!(is_untouched(&scratch));
    scratch.nexus("diff r a").ok().says("+one() { echo 9; }");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn a_kill_during_that_check_resumes_and_a_persons_edit_meanwhile_is_kept() {
    let (scratch, task) =
        blind(project(), "touch ../failing; until [ -e ../go ] || [ ! -d ../home ]; do sleep 0.02; done");
    scratch.create([task]);
    let run = scratch.spawn("run r");
    until("the check fails in the project", || scratch.outside("failing").exists());
    signal(&run, Signal::KILL);
    finished(run);
    assert_ne!(status(&scratch)["state"], "accepted");

    scratch.sh("echo '# Mine.' >> src/lib.sh");
    scratch.mark("go");
    scratch.nexus("run r").exits(1);
    assert_eq!(scratch.read("src/lib.sh"), "one() { echo 1; }\ntwo() { echo 2; }\n# Mine.\n");
}

#[test]
fn status_and_the_reports_say_what_is_unproved() {
    let scratch = project();
    scratch.create([doing_once("sed -i 's/echo/printf/' src/lib.sh")]);
    scratch.nexus("run r").ok().says("checks passed (unproved)");
    scratch.nexus("status r").ok().says("Unproved, as the checks pass without the work too: a");
    scratch.nexus("status r a").ok().says("tests: 2 passed, 0 failed, 0 skipped");
    scratch.nexus("report r --format markdown").ok().says("| unproved |");
}

//! Work that is checked on top of the work ahead of it.

use super::*;

/// The run `r`, with the first task paused in its checks. All but `other` have the same checks.
///
/// Each run of those announces the tasks whose work it sees, as in `saw-ab`. It fails if `verdict` does.
pub(super) struct Paused<'a> {
    pub first: Host<'a>,
    pub first_done: Child,
}

impl<'a> Paused<'a> {
    pub fn begin(scratch: &'a Scratch, verdict: &str) -> Self {
        let suite = format!(
            r#"{}; touch "{}$(cat made/? | tr -d '\n')"; ls made/? && {verdict}"#,
            scratch.pausing_if("test -e made/a"),
            scratch.event("saw-").display()
        );
        scratch.create(["a", "b", "c"].map(|id| checked_by(job(id), &suite)).into_iter().chain([job("other")]));
        let first = Host::begin(scratch, "a", &format!("echo '- a' >> log.md; {}", replace("one", "from a")));
        let first_done = scratch.wait_for("paused", first.spawn_done());
        Self { first, first_done }
    }

    pub fn resume(self) -> Ran {
        self.first.scratch.announce("resume");
        finished(self.first_done)
    }
}

#[test]
fn parallel_calls_are_checked_side_by_side_and_published_in_order() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "true");
    let second = scratch.wait_for("saw-ab", Host::begin(&scratch, "b", "echo '- b' >> log.md").spawn_done());
    let third = scratch.wait_for("saw-abc", Host::begin(&scratch, "c", "echo '- c' >> log.md").spawn_done());
    // It has other checks and other files, so it waits for nobody.
    Host::begin(&scratch, "other", "").done().ok();
    assert_eq!(scratch.sh("git status --short").stdout, "?? made/other\n");

    paused.resume().ok();
    finished(second).ok();
    finished(third).ok();
    assert_eq!(scratch.read("log.md"), "# Changes\n- a\n- b\n- c\n");
    scratch.nexus("gate r").ok();
}

#[test]
fn a_failure_ahead_costs_nothing() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "test ! -e made/a");
    let second = scratch.wait_for("saw-ab", Host::begin(&scratch, "b", "echo '- b' >> log.md").spawn_done());
    paused.resume().exits(1);
    let reply = finished(second).ok();
    assert!(!reply.stdout.contains("flaky"), "{reply:?}");
    assert_eq!(scratch.read("log.md"), "# Changes\n- b\n");
    assert_attempts(&scratch, &[("b", 1)]);
}

#[test]
fn a_pass_that_needed_the_work_ahead_is_not_published_without_it() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "test -e made/a && test -e made/b");
    let second = scratch.wait_for("saw-ab", Host::begin(&scratch, "b", "").spawn_done());
    paused.resume().exits(1);
    finished(second).exits(1);
    assert_eq!(scratch.sh("git status --short").stdout, "");
}

#[test]
fn of_two_changes_that_fail_together_the_second_goes_back() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "! { test -e made/a && test -e made/b; }");
    let second = scratch.wait_for("saw-ab", Host::begin(&scratch, "b", "").spawn_done());
    paused.resume().ok();
    finished(second).exits(1).says("not together with the work of task a");
    assert!(!scratch.path("made/b").exists());
}

#[test]
fn a_conflict_with_work_that_then_fails_is_none() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "test ! -e made/a");
    let second = Host::begin(&scratch, "b", &replace("one", "from b")).spawn_done();
    paused.resume().exits(1);
    finished(second).ok();
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "from b")]));
}

#[test]
fn the_same_call_twice_at_once_publishes_once() {
    let scratch = project();
    scratch.create([job("a")]);
    let host = Host::begin(&scratch, "a", "echo '- a' >> log.md");
    scratch.sh("echo '- mine' >> log.md");
    for call in [host.spawn_done(), host.spawn_done(), host.spawn_done()] {
        finished(call).ok();
    }
    assert_eq!(scratch.read("log.md"), "# Changes\n- mine\n- a\n");
}

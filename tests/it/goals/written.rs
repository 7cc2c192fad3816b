//! `do --from`: the same list is never done twice.

use super::Machine;

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_checklist_is_done_once_whatever_happens_to_the_file() {
    let machine = Machine::new();
    machine.0.write("TODO.md", "# Release\n\n- [x] Old\n- [ ] Export\n- [ ] Import\n");
    machine.0.sh("git add TODO.md && git commit -qm list");
    machine.nexus("do --from TODO.md --yes --no-review").ok().says("release: 2 tasks, and 1 finished already");
    assert_eq!(machine.log("plan.1"), None, "no model is asked for a plan");

    machine.0.write("TODO.md", "# Next\n\n- [x] Old\n- [x] Export\n- [ ] Import\n- [ ] Search\n");
    machine
        .nexus("do --from ./TODO.md")
        .ok()
        .says("Running release")
        .says("left until that is committed or removed: search");
    machine.nexus("commit").ok().says("Made 2 commits");
    let second = machine.nexus("do --from TODO.md --yes --no-review").ok();
    second.says("run release has committed them: import").says("next: 1 task, and 3 finished already");
    machine.nexus("commit").ok();
    assert_eq!(machine.0.sh("git log -1 --format=%B").stdout, "Search\n\nWrote search.\n\n");
    assert!(machine.log("search.1").unwrap().contains("leave the checklist as it is"));
    machine.nexus("do --from TODO.md --yes").ok().says("Nothing is left to do: 4 items finished");
    machine.0.sh("git commit -q --amend -m Search -m Reworded.");
    machine.nexus("do --from TODO.md --yes").ok().says("Nothing is left to do");
    machine.0.sh("git reset -q --keep HEAD~1");
    machine.nexus("do --from TODO.md").exits(2).says("1 task, and 3 finished already");
}

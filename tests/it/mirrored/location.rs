//! A run belongs to its files, wherever they are.

use crate::support::{Ran, Scratch, task};

fn from(project: &Scratch, folder: &str, line: &str) -> Ran {
    project.command(line).current_dir(project.path(folder)).output().unwrap().into()
}

#[test]
fn a_copied_or_moved_project_is_judged_by_the_files_there() {
    let project = Scratch::new();
    project.git_init();
    project.create([task("a"), task("b")]);
    project.deliver("a");
    project.start("b").ok();
    project.complete("b", "done");
    project.sh("cp -R . ../copy; echo done again >../copy/work/a/result.txt");
    project.nexus("gate r -d ../copy").exits(3).says("work/a/result.txt");
    project.nexus("gate r").exits(2);

    project.sh("mkdir ../moved; mv .bmad-plus checks work ../moved");
    project.nexus("verify r b -d ../moved").ok().says("not a git work tree");
    project.nexus("accept r b -d ../moved").ok();
    project.nexus("gate r -d ../moved").ok();
    assert!(project.nexus("inspect r --json -d ../moved").json()["project"].as_str().unwrap().ends_with("/moved"));
}

#[test]
fn the_project_is_found_from_a_subfolder_but_not_from_another_repository() {
    let project = Scratch::new();
    project.git_init();
    project.create([task("a")]);
    project.start("a").ok();
    project.complete("a", "done");
    project.sh("mkdir work/a/.git; git init -q nested");
    from(&project, "work/a", "verify r a").ok();
    from(&project, "checks", "accept r a").ok();
    from(&project, "nested", "inspect r").refused("No run is named r");
    from(&project, "checks", "inspect r -d .").refused("No run is named r");
    project.nexus("inspect r -d absent").refused("absent");
}

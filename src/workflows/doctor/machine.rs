//! git, private trees, confinement and agents, each tried for real.

use super::Finding;
use crate::actions::Project;
use crate::plan::Adapter;
use crate::sys::Confinement;

pub(super) fn examine(project: &Project, add: &mut dyn FnMut(Finding)) {
    add(git(project));
    add(match project.workspace.require_tree_pool() {
        Ok(()) => Finding::ok("isolation", "Workers get private trees."),
        Err(why) => Finding::problem(
            "isolation",
            format!("Private trees are unavailable: {why}."),
            "Set XDG_STATE_HOME to a folder of yours outside the project.",
        ),
    });
    add(confinement(project.runner.confinement()));

    let mut has_agent = false;
    for command in Adapter::agent_names() {
        let Ok(program) = which::which(command) else { continue };
        has_agent = true;
        add(match project.runner.version_of(&program, project.workspace.root()) {
            Ok(version) => Finding::ok("agent", format!("{command} is {version}, at {}.", program.display())),
            Err(why) => Finding::lacking("agent", format!("{command} --version {why}."), "Install it again."),
        });
    }
    if !has_agent {
        let names = Vec::from_iter(Adapter::agent_names()).join(", ");
        add(Finding::lacking(
            "agent",
            "No coding agent is on PATH.",
            format!("Install one of {names}, or use nexus claim."),
        ));
    }
}

fn git(project: &Project) -> Finding {
    match project.workspace.git() {
        None => {
            Finding::lacking("git", "The project is in no repository, so nothing can be committed.", "Run git init.")
        }
        Some(git) if !git.knows_author() => Finding::lacking(
            "git",
            "git does not know who you are, so nexus commit would fail.",
            "Set user.name and user.email with git config.",
        ),
        Some(_) => Finding::ok("git", "Work can be committed."),
    }
}

fn confinement(confinement: Confinement) -> Finding {
    const SUBJECT: &str = "confinement";
    match confinement {
        Confinement::Namespaces => Finding::ok(SUBJECT, "Namespaces keep a worker's writes to its tree."),
        Confinement::SandboxExec => Finding::ok(SUBJECT, "sandbox-exec keeps a worker's writes to its tree."),
        Confinement::Landlock => Finding::lacking(
            SUBJECT,
            "Landlock keeps a worker's writes to its tree. Without namespaces, each tree needs a copy of the dependencies.",
            "Allow unprivileged user namespaces: on Ubuntu with sysctl kernel.apparmor_restrict_unprivileged_userns=0. \
             NEXUS_CONFINEMENT must not be set.",
        ),
        Confinement::None => Finding::lacking(
            SUBJECT,
            "Nothing keeps a worker from writing wherever you can.",
            "Use Linux 5.13 or later with Landlock or user namespaces, or a container that holds nothing of value. \
             NEXUS_CONFINEMENT must not be set.",
        ),
    }
}

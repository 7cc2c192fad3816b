//! Finding out which confinement works on this machine, by trying each on a real program.

use std::fs;
use std::io;

use super::{Sandbox, new_temporary_folder};
use crate::runner::Job;
use crate::sys::{Confinement, TreeAccess};

/// Names the strongest confinement that nexus may use, for a machine on which a stronger one gets in the way.
const LIMIT_VARIABLE: &str = "NEXUS_CONFINEMENT";

/// `run` runs a job in a sandbox to its end. A value of the variable that is not known limits nothing.
pub fn strongest(run: impl Fn(Sandbox, Job) -> io::Result<()>) -> Confinement {
    let candidates: &[Confinement] = match std::env::var(LIMIT_VARIABLE).as_deref() {
        Ok("none") => &[],
        _ if cfg!(target_os = "macos") => &[Confinement::SandboxExec],
        _ if !cfg!(target_os = "linux") => &[],
        Ok("landlock") => &[Confinement::Landlock],
        _ => &[Confinement::Namespaces, Confinement::Landlock],
    };
    for &candidate in candidates {
        if holds(candidate, &run).unwrap_or(false) {
            return candidate;
        }
    }
    Confinement::None
}

/// Whether a shell can write in its tree, and cannot write in the project beside it.
fn holds(confinement: Confinement, run: impl Fn(Sandbox, Job) -> io::Result<()>) -> io::Result<bool> {
    let scratch = new_temporary_folder()?;
    let folder = scratch.path().canonicalize()?;
    let access = TreeAccess { tree: folder.join("tree"), project: folder.join("project"), ..TreeAccess::default() };
    fs::create_dir(&access.tree)?;
    fs::create_dir(&access.project)?;

    let script = "(: >project/written); : >tree/written";
    let mut job = Job::probe("/bin/sh".into(), &["-c", script], &folder);
    // With its tree for a home, the trial creates no cache in the user's.
    job.env.insert("HOME".into(), access.tree.display().to_string());
    job.env.remove("PATH");
    run(Sandbox::new(confinement, &access), job)?;
    Ok(access.tree.join("written").exists() && !access.project.join("written").exists())
}

//! Keeping a job away from the user's build servers.
//!
//! Gradle, mvnd, Nx and sccache hand work to a server that is already running. One that was started outside the tree is
//! not confined, and at the project's path it sees the project's files, so it would build what the job has never written.

use std::net::{Ipv4Addr, TcpListener};
use std::{fs, io};

use uuid::Uuid;

use super::{TemporaryFolder, places};
use crate::runner::Job;

const GRADLE_OPTIONS: &str = "GRADLE_OPTS";
const SCCACHE_SOCKET: &str = "SCCACHE_SERVER_UDS";

/// The servers that the job then starts are confined with it, and nobody else finds them.
/// Gradle and mvnd create the folder, so other jobs pay nothing for it.
pub(super) fn keep_apart(job: &mut Job) -> io::Result<TemporaryFolder> {
    let name = format!("nexus-servers-{}", Uuid::new_v4().simple());
    let folder = places::temporary_folder(job).canonicalize()?.join(name);

    let option = format!("-Dorg.gradle.daemon.registry.base={}", folder.display());
    let mut options = job.variable(GRADLE_OPTIONS).unwrap_or_default().to_string_lossy().into_owned();
    if !options.is_empty() {
        options.push(' ');
    }
    // Gradle's start script splits the variable as a shell would.
    options.push_str(&shlex::try_quote(&option).map_err(io::Error::other)?);
    set(job, GRADLE_OPTIONS, options);
    set(job, "MVND_DAEMON_STORAGE", folder.join("mvnd").display().to_string());
    set(job, "NX_DAEMON", "false".to_owned());

    // Where no port can be bound, no server can be reached by one either.
    if let Ok(free) = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr()) {
        set(job, "SCCACHE_SERVER_PORT", free.port().to_string());
    }
    if job.variable(SCCACHE_SOCKET).is_some() {
        fs::create_dir(&folder)?;
        set(job, SCCACHE_SOCKET, folder.join("sccache").display().to_string());
    }
    Ok(TemporaryFolder(folder))
}

fn set(job: &mut Job, name: &str, value: String) {
    job.pass_env.retain(|passed| passed != name);
    job.env.insert(name.to_owned(), value);
}

//! Keeping a job away from the user's Gradle daemons.
//!
//! Gradle hands each build to any idle daemon in its registry. One that was started outside the tree is not confined,
//! and at the project's path it sees the project's files, so it would pass work that it has never read.

use std::io;

use uuid::Uuid;

use super::{TemporaryFolder, places};
use crate::runner::Job;

const OPTIONS: &str = "GRADLE_OPTS";

/// Gives the job an empty registry. The daemons that it then starts are confined with it, and nobody else finds them.
/// Gradle creates the folder, so other jobs pay nothing for it.
pub(super) fn give_own_registry(job: &mut Job) -> io::Result<TemporaryFolder> {
    let registry = places::temporary_folder(job).canonicalize()?.join(format!("nexus-gradle-{}", Uuid::new_v4()));
    let option = format!("-Dorg.gradle.daemon.registry.base={}", registry.display());
    let mut options = job.variable(OPTIONS).unwrap_or_default().to_string_lossy().into_owned();
    if !options.is_empty() {
        options.push(' ');
    }
    // Gradle's start script splits the variable as a shell would.
    options.push_str(&shlex::try_quote(&option).map_err(io::Error::other)?);
    job.pass_env.retain(|passed| passed != OPTIONS);
    job.env.insert(OPTIONS.to_owned(), options);
    Ok(TemporaryFolder(registry))
}

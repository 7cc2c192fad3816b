//! Masking a secret that a worker wrote into a file, even for a command that is not given the secret.

use std::fs;

use super::project::Project;
use super::reader::RunReader;
use crate::error::{Doing, Result};
use crate::ledger::{Attempt, Run};
use crate::plan::Plan;
use crate::plan::json::compact;
use crate::runner::Mask;
use crate::sys::{Disk, RealDisk};
use crate::workspace::{Contents, READABLE_BYTES, Work};

/// It has a file for each fingerprint, so workers that end together need no lock.
const FOLDER: &str = "written-secrets";

/// Keeps a fingerprint of each secret that the work has in its files. Those files are stored, so it gives nothing away.
pub(super) fn note_written_secrets(reader: &RunReader, run: &Run, attempt: &Attempt) {
    if let Err(error) = keep_fingerprints(reader, &run.plan, &reader.project.workspace.work(attempt.work_id())) {
        reader.project.note(error);
    }
}

fn keep_fingerprints(reader: &RunReader, plan: &Plan, work: &Work) -> Result<()> {
    let mask = reader.project.mask_secrets_of(plan);
    if mask.is_empty() || !work.exists() {
        return Ok(());
    }
    let folder = reader.lease_folder().join(FOLDER);
    let mut differ = reader.project.workspace.differ();
    for file in work.changed_files(&work.change()?)? {
        let Contents::Known { old, new } = differ.read(&file, READABLE_BYTES).contents else {
            continue;
        };
        for fingerprint in mask.fingerprints_in(&old).chain(mask.fingerprints_in(&new)) {
            fs::create_dir_all(&folder).doing("create", &folder)?;
            let disk: &dyn Disk = &RealDisk;
            disk.replace(&folder.join(fingerprint.digest.to_string()), compact(&fingerprint).as_bytes())?;
        }
    }
    Ok(())
}

impl Project {
    /// From now on, every program's output is masked for the secrets that this command would pass under the plan, and
    /// for those that the run's workers have written. It gives the same mask for other text.
    pub fn mask_secrets_of(&self, plan: &Plan) -> Mask {
        let files = fs::read_dir(self.run(plan.id.clone()).lease_folder().join(FOLDER)).into_iter().flatten().flatten();
        let written = files.filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok());
        self.runner.mask_secrets_of(plan, written.collect())
    }
}

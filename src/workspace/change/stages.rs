//! A retry in the same files adds to the same change. This keeps what each attempt before it had made of that change.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{Change, Work};
use crate::error::Result;

/// The [`Stages`] of private work. Work in place has them in its one record.
const STAGES: &str = "stages.json";

/// The change as each attempt left it, by the attempt's id.
pub(super) type Stages = BTreeMap<Uuid, Change>;

impl Work<'_> {
    /// Notes the change as it is now as that of `attempt`, since another attempt is about to go on from it.
    pub fn keep_stage(&self, attempt: Uuid) -> Result<()> {
        let change = self.change()?;
        if let Some(mut record) = self.in_place() {
            record.stages.insert(attempt, change);
            return self.store.unsynced_writer()?.save_in_place(self.id, &record);
        }
        let mut stages = self.stages()?;
        stages.insert(attempt, change);
        self.store.writer()?.save(self.id, STAGES, &stages)
    }

    /// The change as `attempt` left it to the next, if that was kept.
    pub fn stage(&self, attempt: Uuid) -> Result<Option<Change>> {
        Ok(self.stages()?.remove(&attempt))
    }

    pub(super) fn stages(&self) -> Result<Stages> {
        match self.in_place() {
            Some(record) => Ok(record.stages),
            None => Ok(self.store.load(self.id, STAGES)?.unwrap_or_default()),
        }
    }
}

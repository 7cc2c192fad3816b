//! Reading a task's `review`.

use super::Reader;
use crate::plan::json::Field;
use crate::plan::problems::Location;
use crate::plan::source::ReviewSource;
use crate::plan::{Adapter, Execution};

impl Reader<'_> {
    /// The reviewer, if the task is to have one. `worker` is the task's own execution.
    pub(super) fn review(
        &mut self,
        at: Location,
        source: Field<ReviewSource>,
        worker: Option<&Execution>,
    ) -> Option<Execution> {
        match self.problems.optional(at, source)? {
            ReviewSource::Switch(false) => None,
            ReviewSource::Switch(true) => self.problems.check(at, as_reviewer(worker)),
            ReviewSource::Execution(execution) => self.execution(at, *execution),
        }
    }
}

fn as_reviewer(worker: Option<&Execution>) -> Result<Execution, String> {
    match worker {
        Some(agent) if agent.adapter != Adapter::Command => Ok(agent.as_reviewer()),
        Some(_) | None => Err("true means the task's own agent, and it has none; \
            name a reviewer, such as {\"adapter\": \"claude-code\"}, or set review to false"
            .to_owned()),
    }
}

//! The order in which private work is checked and published, so that the project stays green.
//!
//! Work is checked on top of all the work that is ahead of it. Its result counts only once every piece of that has
//! been published, because only then is the project what the checks saw.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::plan::{Digest, enclosing};

/// One task's place in the queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub id: Uuid,
    /// Later tickets have higher numbers.
    pub number: u64,
    /// See [`Task::checks_digest`](crate::plan::Task::checks_digest).
    pub checks: Digest,
    /// The files that the work changes.
    pub paths: BTreeSet<String>,
    /// The tickets that it is checked on top of, in order.
    pub ahead: Vec<Uuid>,
}

/// What has become of a ticket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Pending,
    Published,
    /// Its checks failed, it was overtaken, or its process died.
    Dropped,
}

impl Ticket {
    /// A ticket at the end of `queue`.
    pub fn join(
        id: Uuid,
        checks: Digest,
        paths: BTreeSet<String>,
        queue: &[Self],
        fate: impl Fn(Uuid) -> Fate,
    ) -> Self {
        let number = queue.iter().map(|other| other.number + 1).max().unwrap_or(0);
        let mut ticket = Self { id, number, checks, paths, ahead: Vec::new() };

        // Work that is behind something dropped will be checked again. Standing behind it would doom this work too.
        let mut pending: Vec<_> = queue
            .iter()
            .filter(|other| fate(other.id) == Fate::Pending && other.outlook(&fate) != Fate::Dropped)
            .collect();
        pending.sort_by_key(|other| other.number);

        let mut needed = BTreeSet::new();
        for other in pending.iter().filter(|other| ticket.must_follow(other)) {
            needed.insert(other.id);
            needed.extend(&other.ahead);
        }
        ticket.ahead = pending.iter().map(|other| other.id).filter(|id| needed.contains(id)).collect();
        ticket
    }

    fn must_follow(&self, other: &Self) -> bool {
        self.checks == other.checks || touches(&self.paths, &other.paths) || touches(&other.paths, &self.paths)
    }

    /// `Published` once all that is ahead of it has been, and `Dropped` as soon as any of that is.
    pub fn outlook(&self, fate: impl Fn(Uuid) -> Fate) -> Fate {
        let mut outlook = Fate::Published;
        for &id in &self.ahead {
            match fate(id) {
                Fate::Dropped => return Fate::Dropped,
                Fate::Pending => outlook = Fate::Pending,
                Fate::Published => {}
            }
        }
        outlook
    }
}

/// Whether one of `inner` is among `outer`, or lies below one of them.
pub fn touches<'a>(inner: impl IntoIterator<Item = &'a String>, outer: &BTreeSet<String>) -> bool {
    inner.into_iter().flat_map(|path| enclosing(path)).any(|path| outer.contains(path))
}

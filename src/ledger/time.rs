//! When things happened: a [`Time`] for people to read, and a [`Tick`] for putting events in order.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A place in the order of a project's commits, across all its runs.
/// Rules compare these and never a [`Time`], because a wall clock can be set back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tick(pub u64);

impl Tick {
    /// It is later than every commit, for something that has not ended.
    pub const STILL: Self = Self(u64::MAX);

    /// The tick of an event in a run of an earlier format, which had only the wall clock to go by.
    pub fn of_old_time(time: Time) -> Self {
        Self(time.0.try_into().unwrap_or(0))
    }

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// Milliseconds since 1970, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub fn plus(self, milliseconds: u32) -> Self {
        Self(self.0 + i64::from(milliseconds))
    }

    pub fn milliseconds_since(self, earlier: Self) -> u64 {
        (self.0 - earlier.0).try_into().unwrap_or(0)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        jiff::Timestamp::deserialize(deserializer).map(|instant| Self(instant.as_millisecond()))
    }
}

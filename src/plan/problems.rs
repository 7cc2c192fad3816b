//! Everything that is wrong with a plan, gathered so that it can be reported at once.

use std::fmt::{self, Display};
use std::hash::Hash;

use indexmap::IndexSet;
use schemars::JsonSchema;

use super::json::{Field, List, Object};
use super::suggest::did_you_mean;

/// This is more than anyone reads, and few enough that a ruined plan is refused quickly.
const MAX_REPORTED: usize = 100;

#[derive(Debug, Default)]
pub struct Problems {
    /// The first [`MAX_REPORTED`] problems.
    reported: Vec<Problem>,
    count: usize,
    /// What was ignored without being a problem.
    pub(super) notes: Vec<String>,
    /// A way out that the problems themselves do not show.
    pub remedy: Option<&'static str>,
}

#[derive(Debug)]
struct Problem {
    location: String,
    message: String,
}

/// A place in the plan, such as `task "api", checks[0].cwd`. It is spelt out only if it has a problem.
#[derive(Clone, Copy)]
pub(super) enum Location<'a> {
    Plan,
    Task(&'a str),
    Key(&'a Location<'a>, &'a str),
    Item(&'a Location<'a>, usize),
}

impl<'a> Location<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn item(&'a self, index: usize) -> Self {
        Self::Item(self, index)
    }
}

impl Display for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plan => f.write_str("plan"),
            Self::Task(id) => write!(f, "task \"{id}\""),
            Self::Key(Self::Plan, key) => f.write_str(key),
            Self::Key(task @ Self::Task(_), key) => write!(f, "{task}, {key}"),
            Self::Key(parent, key) => write!(f, "{parent}.{key}"),
            Self::Item(list, index) => write!(f, "{list}[{index}]"),
        }
    }
}

/// What becomes of a key that is neither a field nor a likely misspelling of one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UnknownKeys {
    Refuse,
    Note,
}

impl Problems {
    pub(super) fn add(&mut self, at: Location, message: impl Display) {
        self.count += 1;
        if self.reported.len() < MAX_REPORTED {
            self.reported.push(Problem { location: at.to_string(), message: message.to_string() });
        }
    }

    /// Fails if any problem has been added.
    pub(super) fn into_result(self) -> Result<(), Self> {
        if self.count == 0 { Ok(()) } else { Err(self) }
    }

    /// Returns the value of `result`, or adds its error as a problem.
    pub(super) fn check<T>(&mut self, at: Location, result: Result<T, String>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(message) => {
                self.add(at, message);
                None
            }
        }
    }

    /// Returns the value of a field. A wrong value is a problem.
    pub(super) fn optional<T>(&mut self, at: Location, field: Field<T>) -> Option<T> {
        match field {
            Field::Absent => None,
            Field::Wrong(message) => self.check(at, Err(message)),
            Field::Given(value) => Some(value),
        }
    }

    /// Returns the value of a field. A wrong or absent value is a problem.
    pub(super) fn required<T>(&mut self, at: Location, field: Field<T>) -> Option<T> {
        if let Field::Absent = field {
            self.add(at, "is required");
        }
        self.optional(at, field)
    }

    /// Returns the good items of an optional list. Each wrong one is a problem.
    pub(super) fn list<T>(&mut self, at: Location, list: List<T>) -> Vec<T> {
        let mut values = Vec::new();
        for (index, item) in self.optional(at, list).unwrap_or_default().into_iter().enumerate() {
            values.extend(self.required(at.item(index), item));
        }
        values
    }

    /// Like [`Self::list`], for a list in which repeating an item means nothing.
    pub(super) fn set<T: Eq + Hash>(&mut self, at: Location, list: List<T>) -> Vec<T> {
        let distinct: IndexSet<T> = self.list(at, list).into_iter().collect();
        distinct.into_iter().collect()
    }

    /// Returns the fields of an object. A misspelt key is always a problem.
    pub(super) fn fields<T: JsonSchema>(&mut self, at: Location, object: Object<T>, unknown: UnknownKeys) -> T {
        for key in object.unknown.iter().take(MAX_REPORTED) {
            let advice = did_you_mean(key, field_names::<T>().iter().map(String::as_str));
            if !advice.is_empty() || unknown == UnknownKeys::Refuse {
                self.add(at.key(key), format_args!("is not a field{advice}"));
            } else if self.notes.len() < MAX_REPORTED {
                self.notes.push(format!("Ignored the unknown key {}.", at.key(key)));
            }
        }
        object.fields
    }
}

fn field_names<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    let Some(properties) = schema.get("properties").and_then(|properties| properties.as_object()) else {
        return Vec::new();
    };
    properties.keys().filter(|name| *name != "$schema").cloned().collect()
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [Problem { location, message }] = self.reported.as_slice() {
            // The sentences that `bmad-plus nexus` documents start with a capital, and stand alone on the first line.
            if message.starts_with(char::is_uppercase) {
                return write!(f, "{message}\n  in {location}");
            }
            return write!(f, "The plan has a problem:\n  {location}: {message}");
        }
        write!(f, "The plan has {} problems:", self.count)?;
        for Problem { location, message } in &self.reported {
            write!(f, "\n  {location}: {message}")?;
        }
        if self.count > self.reported.len() {
            write!(f, "\n  and {} more", self.count - self.reported.len())?;
        }
        Ok(())
    }
}

impl std::error::Error for Problems {}

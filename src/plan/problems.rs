//! Everything that is wrong with a plan, gathered so that it can be reported at once.

use std::collections::HashSet;
use std::fmt::{self, Display};

use schemars::JsonSchema;

use super::closest;
use super::json::{Field, List, Object};

/// More than anyone reads, and few enough that a ruined plan is refused quickly.
const MOST: usize = 100;

#[derive(Debug, Default)]
pub struct Problems {
    /// Each is a message and the place in the plan that it is about.
    found: Vec<(String, String)>,
    count: usize,
    pub(super) notes: Vec<String>,
}

/// A place in the plan, such as `task "api": checks[0].cwd`. Spelt out only if it has a problem.
#[derive(Clone, Copy)]
pub(super) enum At<'a> {
    Plan,
    Task(&'a str),
    Key(&'a At<'a>, &'a str),
    Item(&'a At<'a>, usize),
}

impl<'a> At<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }
}

impl Display for At<'_> {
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

impl Problems {
    pub(super) fn add(&mut self, at: At, message: impl Display) {
        self.count += 1;
        if self.found.len() < MOST {
            self.found.push((message.to_string(), at.to_string()));
        }
    }

    pub(super) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.count == 0 { Ok(value) } else { Err(self) }
    }

    pub(super) fn unless<T>(&mut self, at: At, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(at, message)).ok()
    }

    pub(super) fn optional<T>(&mut self, at: At, field: Field<T>) -> Option<T> {
        match field {
            Field::Absent => None,
            Field::Wrong(message) => self.unless(at, Err(message)),
            Field::Given(value) => Some(value),
        }
    }

    pub(super) fn required<T>(&mut self, at: At, field: Field<T>) -> Option<T> {
        if let Field::Absent = field {
            self.add(at, "is required");
        }
        self.optional(at, field)
    }

    pub(super) fn list<T>(&mut self, at: At, list: List<T>) -> Vec<T> {
        let items = self.optional(at, list).unwrap_or_default().into_iter().enumerate();
        items.filter_map(|(index, item)| self.required(At::Item(&at, index), item)).collect()
    }

    /// A list in which repeating an item means nothing.
    pub(super) fn set<T: Clone + Eq + std::hash::Hash>(&mut self, at: At, list: List<T>) -> Vec<T> {
        let mut seen = HashSet::new();
        self.list(at, list).into_iter().filter(|item| seen.insert(item.clone())).collect()
    }

    /// An object's fields. A misspelt key is a problem; another unknown one, only if `strict`.
    pub(super) fn fields<T: JsonSchema>(&mut self, at: At, object: Object<T>, strict: bool) -> T {
        for key in object.unknown.iter().take(MOST) {
            let schema = schemars::schema_for!(T);
            let known = schema.get("properties").and_then(|keys| keys.as_object()).into_iter().flat_map(|k| k.keys());
            match closest(key, known.map(String::as_str).filter(|known| *known != "$schema")) {
                Some(meant) => self.add(at.key(key), format_args!("is not a field; did you mean \"{meant}\"?")),
                None if strict => self.add(at.key(key), "is not a field"),
                None if self.notes.len() < MOST => self.notes.push(format!("Ignored the unknown key {}.", at.key(key))),
                None => {}
            }
        }
        object.fields
    }
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.found.as_slice() {
            // The original's sentences start with a capital, and stand alone on the first line.
            [(message, at)] if message.starts_with(char::is_uppercase) => write!(f, "{message}\n  in {at}"),
            [(message, at)] => write!(f, "The plan has a problem:\n  {at}: {message}"),
            found => {
                write!(f, "The plan has {} problems:", self.count)?;
                found.iter().try_for_each(|(message, at)| write!(f, "\n  {at}: {message}"))?;
                match self.count - found.len() {
                    0 => Ok(()),
                    more => write!(f, "\n  and {more} more"),
                }
            }
        }
    }
}

impl std::error::Error for Problems {}

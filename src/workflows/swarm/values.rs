//! The small types that a swarm's files are made of.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, MapAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::plan::json::{Within, compact};

/// A JSON object that keeps its order. A key given twice is refused, since either could be meant.
#[derive(Clone, Debug, PartialEq)]
pub struct Entries<V>(pub Vec<(String, V)>);

impl<V> Entries<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }
}

impl<V> Default for Entries<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Into<String>, V> FromIterator<(K, V)> for Entries<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

impl<V: Serialize> Serialize for Entries<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Entries<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<V>(PhantomData<V>);
        impl<'de, V: Deserialize<'de>> de::Visitor<'de> for InOrder<V> {
            type Value = Entries<V>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a JSON object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let entries: Vec<(String, V)> =
                    std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>()?;
                match repeated(entries.iter().map(|(key, _)| key.as_str())) {
                    Some(key) => Err(de::Error::custom(format!("the key \"{key:.80}\" is given twice"))),
                    None => Ok(Entries(entries)),
                }
            }
        }
        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

/// A number that is written without a fraction when it has none.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
pub struct Figure(pub f64);

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.fract() == 0.0 && self.0.abs() < 1e18 {
            true => serializer.serialize_i64(self.0 as i64),
            false => serializer.serialize_f64(self.0),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&compact(self))
    }
}

/// A count, which may be written `2.0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Within<0, { u32::MAX }>")]
pub struct Count(pub usize);

impl From<Within<0, { u32::MAX }>> for Count {
    fn from(count: Within<0, { u32::MAX }>) -> Self {
        Self(u32::from(count) as usize)
    }
}

/// Reads a whole file's text. The error names the place, as a path of keys and as a line.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str::<de::IgnoredAny>(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|error| format!("{:.600}", error.to_string()))
}

pub(super) fn require(holds: bool, otherwise: impl fmt::Display) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_string()) }
}

/// The first item that comes a second time.
pub(super) fn repeated<'a>(items: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    items.into_iter().find(|item| !seen.insert(*item))
}

/// In UTF-16 units, so that a file is valid here exactly when it is for `bmad-plus`.
pub(super) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Not blank, with no NUL, and at most `most` long.
pub(super) fn is_text(text: &str, most: usize) -> bool {
    !text.trim().is_empty() && !text.contains('\0') && length(text) <= most
}

/// 1 to `most` lowercase letters, digits and `marks`, not starting with a mark.
pub(super) fn is_slug(text: &str, marks: &str, most: usize) -> bool {
    let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    text.len() <= most && text.starts_with(plain) && text.chars().all(|letter| plain(letter) || marks.contains(letter))
}

pub(super) fn require_name(what: &str, name: &str, marks: &str) -> Result<(), String> {
    require(
        is_slug(name, marks, 32) && name.starts_with(char::is_alphabetic),
        format_args!("{what} \"{name:.80}\" must be a lowercase letter, then at most 31 of a-z, 0-9 and {marks}"),
    )
}

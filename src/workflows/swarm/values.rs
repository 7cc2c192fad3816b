//! The small types that a swarm's files are made of.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use indexmap::IndexMap;
use serde::de::{self, DeserializeOwned, MapAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::plan::json::{Within, compact};

/// A JSON object that keeps its order. Reading it refuses a key that is given twice, since either value could be meant.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UniqueMap<V>(pub IndexMap<String, V>);

impl<V> Default for UniqueMap<V> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<V> Deref for UniqueMap<V> {
    type Target = IndexMap<String, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for UniqueMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(UniqueMapVisitor(PhantomData))
    }
}

struct UniqueMapVisitor<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> de::Visitor<'de> for UniqueMapVisitor<V> {
    type Value = UniqueMap<V>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut map = IndexMap::new();
        while let Some((key, value)) = entries.next_entry::<String, V>()? {
            if map.contains_key(&key) {
                return Err(de::Error::custom(format!("the key \"{key:.80}\" is given twice")));
            }
            map.insert(key, value);
        }
        Ok(UniqueMap(map))
    }
}

/// A number that is written without a fraction when it has none, as JavaScript does it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
pub struct Figure(pub f64);

impl Figure {
    pub(super) fn is_whole(self) -> bool {
        self.0.fract() == 0.0
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fits_i64 = self.0.abs() < 1e18;
        if self.is_whole() && fits_i64 {
            serializer.serialize_i64(self.0 as i64)
        } else {
            serializer.serialize_f64(self.0)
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

/// Reads the text of a whole file. An error names its place, as a path of keys and as a line.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // A mistake of syntax is reported as such, even if a wrong value comes before it.
    serde_json::from_str::<de::IgnoredAny>(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|error| format!("{:.600}", error.to_string()))
}

/// JSON as a swarm's files have it: indented by two spaces, with a newline at the end.
pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys and cannot fail to serialize") + "\n"
}

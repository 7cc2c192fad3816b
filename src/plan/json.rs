//! JSON as people write it, read so that one mistake does not hide the next.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// Text from UTF-8, or from UTF-16 with a byte-order mark. `None` if it is neither.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed { None } else { Some(text) }
}

/// JSON with no white space.
pub fn compact(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys and cannot fail to serialize")
}

/// For `skip_serializing_if`: stored records leave out what is empty, zero or false.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Deserializes a list of large items that mostly holds one. A growing `Vec` would make room for four,
/// and touching that memory slows the loading of a large run.
pub fn without_spare_capacity<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    Box::<[T]>::deserialize(deserializer).map(Vec::from)
}

/// Deserializes a string through `FromStr`, without allocating.
pub fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<T, D::Error> {
    struct Parse<T>(PhantomData<T>);
    impl<T: FromStr<Err: Display>> de::Visitor<'_> for Parse<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
    }
    deserializer.deserialize_str(Parse(PhantomData))
}

/// A value that may be absent or wrong without failing the object around it.
#[derive(Clone, Default)]
pub enum Field<T> {
    #[default]
    Absent,
    Wrong(String),
    Given(T),
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Ok(match serde_json::from_str(raw.get()) {
            Ok(None) => Self::Absent,
            Ok(Some(value)) => Self::Given(value),
            Err(error) => Self::Wrong(without_position(&error)),
        })
    }
}

/// serde's message without its line and column. They count from the start of one field's text, so they would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&position).unwrap_or(&message).replace("a sequence", "a list")
}

/// A JSON object, with the keys that `T` does not know.
#[derive(Clone, Default)]
pub struct Object<T> {
    pub fields: T,
    pub unknown: Vec<String>,
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        // Derived structs would also take a list of their fields.
        if !raw.get().starts_with('{') {
            return Err(de::Error::custom("expected a JSON object"));
        }
        let mut unknown = Vec::new();
        let mut text = serde_json::Deserializer::from_str(raw.get());
        let fields = serde_ignored::deserialize(&mut text, |key| unknown.push(key.to_string()))
            .map_err(|error| de::Error::custom(without_position(&error)))?;
        Ok(Self { fields, unknown })
    }
}

/// A list whose items are judged one by one.
pub type List<T> = Field<Vec<Field<T>>>;

/// Gives each wrapper the JSON Schema of the type that it wraps.
macro_rules! same_schema {
    ($($wrapper:ident)*) => {$(
        impl<T: JsonSchema> JsonSchema for $wrapper<T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                T::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                generator.subschema_for::<T>()
            }
        }
    )*};
}
same_schema!(Field Object);

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy)]
pub struct Within<const MIN: u32, const MAX: u32>(pub u32);

impl<const MIN: u32, const MAX: u32> From<Within<MIN, MAX>> for u32 {
    fn from(number: Within<MIN, MAX>) -> Self {
        number.0
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Within<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // JSON has one type of number, so `2.0` and `2e3` are whole numbers too.
        if let Ok(number) = f64::deserialize(deserializer)
            && number.fract() == 0.0
            && (f64::from(MIN)..=f64::from(MAX)).contains(&number)
        {
            return Ok(Self(number as u32));
        }
        Err(de::Error::custom(format!("must be a whole number from {MIN} to {MAX}")))
    }
}

impl<const MIN: u32, const MAX: u32> JsonSchema for Within<MIN, MAX> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Within{MIN}To{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
    }
}

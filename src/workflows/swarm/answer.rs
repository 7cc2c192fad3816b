//! Whether an answer is valid. `check`, `save`, `tally` and the plan's check all ask here.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::definition::{Bounds, Field, Shape};
use super::values::{Count, Entries, Figure, is_text, length, require};

const MOST_PROBLEMS: usize = 20;

/// A valid answer.
#[derive(Clone, Debug, Serialize)]
pub struct Answer(Entries<Given>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Given {
    Flag(bool),
    Number(Figure),
    Text(String),
    List(Vec<String>),
    /// Valid for no field.
    #[serde(skip_serializing)]
    Other(IgnoredAny),
}

impl Answer {
    pub(super) fn get(&self, field: &str) -> Option<&Given> {
        self.0.get(field)
    }
}

/// The answer that `text` gives for `unit`, or its problems in one line.
pub fn parse_answer(text: &str, unit: &str, shape: &Shape) -> Result<Answer, String> {
    let given: Entries<Given> =
        serde_json::from_str(text).map_err(|error| format!("not a JSON object: {:.200}", error.to_string()))?;
    let missing = shape.required.iter().filter(|name| given.get(name).is_none());
    let wrong = given.iter().filter_map(|(name, value)| {
        let judged = match shape.fields.get(name) {
            Some(field) => field.admits(value),
            None if name == "id" => {
                require(matches!(value, Given::Text(id) if id == unit), format_args!("must be \"{unit}\""))
            }
            None => Err("is not a declared field".into()),
        };
        judged.err().map(|why| format!("{name:.80} {why}"))
    });
    let problems: Vec<_> = missing.map(|name| format!("{name} is required")).chain(wrong).take(MOST_PROBLEMS).collect();
    if problems.is_empty() { Ok(Answer(given)) } else { Err(problems.join("; ")) }
}

/// The first JSON object in an agent's reply, which may have prose or a code fence around it.
pub fn first_object(reply: &str) -> Option<&str> {
    reply.match_indices('{').take(20).find_map(|(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&reply[start..]).into_iter::<IgnoredAny>();
        values.next()?.ok().map(|_| &reply[start..start + values.byte_offset()])
    })
}

impl Field {
    fn admits(&self, value: &Given) -> Result<(), String> {
        match (self, value) {
            (Self::Boolean {}, Given::Flag(_)) => Ok(()),
            (Self::Boolean {}, _) => Err("must be true or false".into()),
            (Self::Integer(bounds), Given::Number(number)) if number.0.fract() == 0.0 => bounds.admit(*number),
            (Self::Integer(_), _) => Err("must be an integer".into()),
            (Self::Number(bounds), Given::Number(number)) => bounds.admit(*number),
            (Self::Number(_), _) => Err("must be a number".into()),
            (Self::String { min: Count(min), max: Count(max) }, Given::Text(text)) => {
                require(!text.contains('\0'), "must not contain a NUL character")?;
                require(length(text.trim()) >= *min, format_args!("must have at least {min} characters"))?;
                require(length(text) <= *max, format_args!("must have at most {max} characters"))
            }
            (Self::String { .. }, _) => Err("must be a string".into()),
            (Self::Enum { values }, Given::Text(text)) if values.contains(text) => Ok(()),
            (Self::Enum { values }, _) => Err(format!("must be one of {}", values.join(", "))),
            (Self::List { max_items: Count(max_items) }, Given::List(items)) => {
                require(items.len() <= *max_items, format_args!("must have at most {max_items} items"))?;
                require(
                    items.iter().all(|item| is_text(item, 1000)),
                    "must have items of 1 to 1000 characters, not blank",
                )
            }
            (Self::List { .. }, _) => Err("must be a list of strings".into()),
        }
    }
}

impl Bounds {
    fn admit(&self, number: Figure) -> Result<(), String> {
        match (self.min, self.max) {
            (Some(min), _) if number < min => Err(format!("must be at least {min}")),
            (_, Some(max)) if number > max => Err(format!("must be at most {max}")),
            _ => Ok(()),
        }
    }
}

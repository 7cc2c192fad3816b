//! Whether an answer is valid. `check`, `save`, `tally` and the check in an exported plan all ask here.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::definition::{AnswerSchema, Bounds, FieldType};
use super::rules::{is_text, length, require};
use super::values::{Count, Figure, UniqueMap};

const MAX_PROBLEMS: usize = 20;
const MAX_ITEM_LENGTH: usize = 1000;
/// This many opening braces in a reply are tried as the start of the answer.
const MAX_CANDIDATES: usize = 20;

/// A valid answer.
#[derive(Clone, Debug, Serialize)]
pub struct Answer(UniqueMap<FieldValue>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum FieldValue {
    Flag(bool),
    Number(Figure),
    Text(String),
    List(Vec<String>),
    /// Any other JSON, which is valid for no field.
    #[serde(skip_serializing)]
    Other(IgnoredAny),
}

impl Answer {
    pub(super) fn is_true(&self, field: &str) -> bool {
        matches!(self.0.get(field), Some(FieldValue::Flag(true)))
    }

    pub(super) fn number(&self, field: &str) -> Option<f64> {
        let FieldValue::Number(number) = self.0.get(field)? else { return None };
        Some(number.0)
    }

    pub(super) fn text(&self, field: &str) -> Option<&str> {
        let FieldValue::Text(text) = self.0.get(field)? else { return None };
        Some(text)
    }
}

/// The answer that `text` gives for `unit`, or its problems in one line.
pub fn parse_answer(text: &str, unit: &str, schema: &AnswerSchema) -> Result<Answer, String> {
    let fields: UniqueMap<FieldValue> =
        serde_json::from_str(text).map_err(|error| format!("not a JSON object: {:.200}", error.to_string()))?;
    let mut problems = Vec::new();
    for name in &schema.required {
        if !fields.contains_key(name) {
            problems.push(format!("{name} is required"));
        }
    }
    for (name, value) in fields.iter() {
        if let Err(why) = check_field(name, value, unit, schema) {
            problems.push(format!("{name:.80} {why}"));
        }
        if problems.len() >= MAX_PROBLEMS {
            break;
        }
    }
    problems.truncate(MAX_PROBLEMS);
    if problems.is_empty() { Ok(Answer(fields)) } else { Err(problems.join("; ")) }
}

/// The first JSON object in an agent's reply, which may have prose or a code fence around it.
pub fn first_object(reply: &str) -> Option<&str> {
    for (start, _) in reply.match_indices('{').take(MAX_CANDIDATES) {
        let rest = &reply[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        if let Some(Ok(_)) = values.next() {
            return Some(&rest[..values.byte_offset()]);
        }
    }
    None
}

fn check_field(name: &str, value: &FieldValue, unit: &str, schema: &AnswerSchema) -> Result<(), String> {
    if name == "id" {
        let is_units = matches!(value, FieldValue::Text(id) if id == unit);
        return require(is_units, format_args!("must be \"{unit}\""));
    }
    match schema.fields.get(name) {
        Some(field_type) => check_value(value, field_type),
        None => Err("is not a declared field".into()),
    }
}

fn check_value(value: &FieldValue, field_type: &FieldType) -> Result<(), String> {
    match field_type {
        FieldType::Boolean {} => require(matches!(value, FieldValue::Flag(_)), "must be true or false"),
        FieldType::Integer(bounds) => {
            let FieldValue::Number(number) = *value else { return Err("must be an integer".into()) };
            require(number.is_whole(), "must be an integer")?;
            check_bounds(number, bounds)
        }
        FieldType::Number(bounds) => {
            let FieldValue::Number(number) = *value else { return Err("must be a number".into()) };
            check_bounds(number, bounds)
        }
        FieldType::String { min: Count(min), max: Count(max) } => {
            let FieldValue::Text(text) = value else { return Err("must be a string".into()) };
            require(!text.contains('\0'), "must not contain a NUL character")?;
            require(length(text.trim()) >= *min, format_args!("must have at least {min} characters"))?;
            require(length(text) <= *max, format_args!("must have at most {max} characters"))
        }
        FieldType::Enum { values } => {
            let is_listed = matches!(value, FieldValue::Text(text) if values.contains(text));
            require(is_listed, format_args!("must be one of {}", values.join(", ")))
        }
        FieldType::List { max_items: Count(max_items) } => {
            let FieldValue::List(items) = value else { return Err("must be a list of strings".into()) };
            require(items.len() <= *max_items, format_args!("must have at most {max_items} items"))?;
            require(
                items.iter().all(|item| is_text(item, MAX_ITEM_LENGTH)),
                format_args!("must have items of 1 to {MAX_ITEM_LENGTH} characters, not blank"),
            )
        }
    }
}

fn check_bounds(number: Figure, bounds: &Bounds) -> Result<(), String> {
    if let Some(min) = bounds.min {
        require(number >= min, format_args!("must be at least {min}"))?;
    }
    if let Some(max) = bounds.max {
        require(number <= max, format_args!("must be at most {max}"))?;
    }
    Ok(())
}

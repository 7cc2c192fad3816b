//! A swarm's definition: the brief, the shape of an answer, and what to count.

use serde::{Deserialize, Serialize};

use super::rules::{is_slug, is_text, require, require_distinct, require_name};
use super::values::{Count, Figure, UniqueMap, from_json};
use crate::plan::RelPath;

const MAX_FIELDS: usize = 50;
const MAX_CONTEXTS: usize = 20;
const MAX_ENUM_VALUES: usize = 50;
const MAX_GROUPINGS: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Definition {
    schema_version: Count,
    pub id: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pack: Option<String>,
    pub title: String,
    units: UnitSource,
    pub brief: Brief,
    pub answer: AnswerSchema,
    #[serde(default)]
    pub tally: Measures,
    pub disclosure: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "{\"source\": \"input\"}")]
struct UnitSource {
    source: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Brief {
    /// The path is from the definition's folder.
    pub template: RelPath,
    /// The names of the files that `--context` must supply.
    #[serde(default)]
    pub context: Vec<String>,
}

/// What an answer may and must hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct AnswerSchema {
    /// Once the definition is parsed, this begins with `id`.
    #[serde(default)]
    pub required: Vec<String>,
    pub fields: UniqueMap<FieldType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum FieldType {
    Boolean {},
    Integer(Bounds),
    Number(Bounds),
    String {
        #[serde(default)]
        min: Count,
        #[serde(default = "default_max_length")]
        max: Count,
    },
    Enum {
        values: Vec<String>,
    },
    List {
        #[serde(default = "default_max_items")]
        max_items: Count,
    },
}

fn default_max_length() -> Count {
    Count(4000)
}

fn default_max_items() -> Count {
    Count(50)
}

/// The range of a numeric field, including both ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Figure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Figure>,
}

/// Which fields of the answers the tally sums up, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct Measures {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    pub counts: Vec<String>,
    pub numbers: Vec<String>,
    /// How many quotations to keep of each field.
    pub quotes: UniqueMap<Count>,
    /// These are fields of the units, not of the answers.
    pub group_by: Vec<String>,
}

/// Refuses a file of another kind of swarm. Those have other fields, so this comes before any other complaint.
pub(super) fn require_fanout(text: &str) -> Result<(), String> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Kind {
        kind: String,
    }
    let Kind { kind } = from_json(text)?;
    require(kind == "fanout", format_args!("the kind \"{kind:.80}\" is not provided here; only \"fanout\" is"))
}

/// A definition with its defaults filled in, or its first problem.
pub fn parse_definition(text: &str) -> Result<Definition, String> {
    require_fanout(text)?;
    let mut definition: Definition = from_json(text)?;
    definition.validate()?;
    definition.answer.required.retain(|name| name != "id");
    definition.answer.required.insert(0, "id".into());
    Ok(definition)
}

impl Definition {
    fn validate(&self) -> Result<(), String> {
        require(self.schema_version == Count(1), "schemaVersion must be 1")?;
        require_slug("id", &self.id, 50)?;
        if let Some(pack) = &self.pack {
            require_slug("pack", pack, 64)?;
        }
        require_text("title", &self.title, 200)?;
        require_text("disclosure", &self.disclosure, 500)?;
        require(self.units.source == "input", "units.source must be \"input\"")?;
        require_distinct("brief.context", &self.brief.context, MAX_CONTEXTS)?;
        for name in &self.brief.context {
            require_name("brief.context", name, "_-")?;
        }
        self.answer.validate()?;
        self.tally.validate(&self.answer)
    }
}

impl AnswerSchema {
    fn validate(&self) -> Result<(), String> {
        require(self.fields.len() <= MAX_FIELDS, format_args!("answer.fields must have at most {MAX_FIELDS} fields"))?;
        for (name, field_type) in self.fields.iter() {
            require_name("answer.fields", name, "_")?;
            require(name != "id", "answer.fields must not declare id, which every answer has")?;
            field_type.validate().map_err(|why| format!("answer.fields.{name}: {why}"))?;
        }
        // `id` may be listed besides the declared fields.
        require_distinct("answer.required", &self.required, MAX_FIELDS + 1)?;
        for name in &self.required {
            require(
                name == "id" || self.fields.contains_key(name),
                format_args!("answer.required names \"{name:.80}\", which answer.fields does not declare"),
            )?;
        }
        Ok(())
    }
}

impl FieldType {
    fn validate(&self) -> Result<(), String> {
        match self {
            Self::Boolean {} => Ok(()),
            Self::Integer(bounds) | Self::Number(bounds) => match (bounds.min, bounds.max) {
                (Some(min), Some(max)) => require(min <= max, "min must not be above max"),
                _ => Ok(()),
            },
            Self::String { min: Count(min), max: Count(max) } => {
                require((1..=20_000).contains(max), "max must be from 1 to 20000")?;
                require(min <= max, "min must not be above max")
            }
            Self::Enum { values } => {
                let all_fit = !values.is_empty() && values.iter().all(|value| is_text(value, 100));
                require(all_fit, "values must list strings of 1 to 100 characters")?;
                require_distinct("values", values, MAX_ENUM_VALUES)
            }
            Self::List { max_items: Count(max) } => require((1..=200).contains(max), "maxItems must be from 1 to 200"),
        }
    }
}

impl Measures {
    /// Requires that each measure names a field of the type that it can sum up.
    fn validate(&self, answer: &AnswerSchema) -> Result<(), String> {
        let wrong_type = |key: &str, name: &str, wanted: &str| {
            Err(format!("tally.{key} names \"{name:.80}\", which is not {wanted} field of the answer"))
        };
        if let Some(name) = &self.rate
            && !matches!(answer.fields.get(name), Some(FieldType::Boolean {}))
        {
            return wrong_type("rate", name, "a boolean");
        }
        for name in &self.counts {
            if !matches!(answer.fields.get(name), Some(FieldType::Enum { .. })) {
                return wrong_type("counts", name, "an enum");
            }
        }
        for name in &self.numbers {
            if !matches!(answer.fields.get(name), Some(FieldType::Integer(_) | FieldType::Number(_))) {
                return wrong_type("numbers", name, "a numeric");
            }
        }
        for (name, Count(keep)) in self.quotes.iter() {
            if !matches!(answer.fields.get(name), Some(FieldType::String { .. })) {
                return wrong_type("quotes", name, "a string");
            }
            require((1..=10).contains(keep), format_args!("tally.quotes.{name} must be from 1 to 10"))?;
        }
        require_distinct("tally.counts", &self.counts, MAX_FIELDS)?;
        require_distinct("tally.numbers", &self.numbers, MAX_FIELDS)?;
        require_distinct("tally.groupBy", &self.group_by, MAX_GROUPINGS)
    }
}

fn require_slug(key: &str, slug: &str, max_length: usize) -> Result<(), String> {
    require(
        is_slug(slug, "-", max_length),
        format_args!("{key} must be 1 to {max_length} lowercase letters, digits or -, not starting with -"),
    )
}

fn require_text(key: &str, text: &str, max_length: usize) -> Result<(), String> {
    require(
        is_text(text, max_length),
        format_args!("{key} must be text of 1 to {max_length} characters, not blank and with no NUL"),
    )
}

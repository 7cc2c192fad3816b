//! A swarm's definition: the brief, the shape of an answer, and what to count.

use serde::{Deserialize, Serialize};

use super::values::{Count, Entries, Figure, from_json, is_slug, is_text, repeated, require, require_name};
use crate::plan::RelPath;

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
    pub answer: Shape,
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
    /// From the definition's folder.
    pub template: RelPath,
    #[serde(default)]
    pub context: Vec<String>,
}

/// What an answer may and must hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Shape {
    /// `id` first.
    #[serde(default)]
    pub required: Vec<String>,
    pub fields: Entries<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Field {
    Boolean {},
    Integer(Bounds),
    Number(Bounds),
    String {
        #[serde(default)]
        min: Count,
        #[serde(default = "constant::<4000>")]
        max: Count,
    },
    Enum {
        values: Vec<String>,
    },
    List {
        #[serde(default = "constant::<50>")]
        max_items: Count,
    },
}

fn constant<const N: usize>() -> Count {
    Count(N)
}

/// Inclusive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Figure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Figure>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct Measures {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    pub counts: Vec<String>,
    pub numbers: Vec<String>,
    /// How many to keep of each field.
    pub quotes: Entries<Count>,
    /// Fields of the units, not of the answers.
    pub group_by: Vec<String>,
}

/// Other kinds have other fields, so the kind is judged before anything else.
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
    definition.vet()?;
    definition.answer.required.retain(|name| name != "id");
    definition.answer.required.insert(0, "id".into());
    Ok(definition)
}

impl Definition {
    fn vet(&self) -> Result<(), String> {
        require(self.schema_version == Count(1), "schemaVersion must be 1")?;
        for (key, slug, most) in [("id", Some(&self.id), 50), ("pack", self.pack.as_ref(), 64)] {
            require(
                slug.is_none_or(|slug| is_slug(slug, "-", most)),
                format_args!("{key} must be 1 to {most} lowercase letters, digits or -, not starting with -"),
            )?;
        }
        for (key, text, most) in [("title", &self.title, 200), ("disclosure", &self.disclosure, 500)] {
            require(
                is_text(text, most),
                format_args!("{key} must be text of 1 to {most} characters, not blank and with no NUL"),
            )?;
        }
        require(self.units.source == "input", "units.source must be \"input\"")?;
        distinct("brief.context", &self.brief.context, 20)?;
        self.brief.context.iter().try_for_each(|name| require_name("brief.context", name, "_-"))?;
        self.answer.vet()?;
        self.tally.vet(&self.answer.fields)
    }
}

impl Shape {
    fn vet(&self) -> Result<(), String> {
        require(self.fields.0.len() <= 50, "answer.fields must have at most 50 fields")?;
        for (name, field) in self.fields.iter() {
            require_name("answer.fields", name, "_")?;
            require(name != "id", "answer.fields must not declare id, which every answer has")?;
            field.vet().map_err(|why| format!("answer.fields.{name}: {why}"))?;
        }
        distinct("answer.required", &self.required, 51)?;
        match self.required.iter().find(|name| *name != "id" && self.fields.get(name).is_none()) {
            Some(name) => Err(format!("answer.required names \"{name:.80}\", which answer.fields does not declare")),
            None => Ok(()),
        }
    }
}

impl Field {
    fn vet(&self) -> Result<(), String> {
        match self {
            Self::Boolean {} => Ok(()),
            Self::Integer(Bounds { min, max }) | Self::Number(Bounds { min, max }) => {
                require(min.zip(*max).is_none_or(|(min, max)| min <= max), "min must not be above max")
            }
            Self::String { min: Count(min), max: Count(max) } => {
                require((1..=20_000).contains(max), "max must be from 1 to 20000")?;
                require(min <= max, "min must not be above max")
            }
            Self::Enum { values } => {
                let fit = !values.is_empty() && values.iter().all(|value| is_text(value, 100));
                require(fit, "values must list strings of 1 to 100 characters")?;
                distinct("values", values, 50)
            }
            Self::List { max_items } => require((1..=200).contains(&max_items.0), "maxItems must be from 1 to 200"),
        }
    }
}

impl Measures {
    fn vet(&self, fields: &Entries<Field>) -> Result<(), String> {
        let takes = |key: &str, name: &str, wanted: &str, fits: fn(&Field) -> bool| {
            let fits = fields.get(name).is_some_and(fits);
            require(fits, format_args!("tally.{key} names \"{name:.80}\", which is not {wanted} field of the answer"))
        };
        for name in self.rate.iter() {
            takes("rate", name, "a boolean", |field| matches!(field, Field::Boolean {}))?;
        }
        for name in &self.counts {
            takes("counts", name, "an enum", |field| matches!(field, Field::Enum { .. }))?;
        }
        for name in &self.numbers {
            takes("numbers", name, "a numeric", |field| matches!(field, Field::Integer(_) | Field::Number(_)))?;
        }
        for (name, keep) in self.quotes.iter() {
            takes("quotes", name, "a string", |field| matches!(field, Field::String { .. }))?;
            require((1..=10).contains(&keep.0), format_args!("tally.quotes.{name} must be from 1 to 10"))?;
        }
        distinct("tally.counts", &self.counts, 50)?;
        distinct("tally.numbers", &self.numbers, 50)?;
        distinct("tally.groupBy", &self.group_by, 5)
    }
}

fn distinct(key: &str, items: &[String], most: usize) -> Result<(), String> {
    require(items.len() <= most, format_args!("{key} must list at most {most} items"))?;
    repeated(items.iter().map(String::as_str)).map_or(Ok(()), |item| Err(format!("{key} lists \"{item:.80}\" twice")))
}

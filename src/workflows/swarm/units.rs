//! The units of work, each with paths of its own and the fields that its brief uses.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::rules::{first_repeated, is_slug, is_text, length, require, require_name};
use super::values::{Count, Figure, UniqueMap, from_json};
use crate::plan::json::compact;
use crate::plan::{RelPath, TaskId, nestings};

const MAX_UNITS: usize = 1000;
const MAX_SCOPE_PATHS: usize = 20;
const MAX_PATH_LENGTH: usize = 500;
const MAX_TEXT_LENGTH: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unit {
    pub id: TaskId,
    pub scope: Vec<RelPath>,
    /// The fields other than `id` and `scope`.
    #[serde(flatten)]
    fields: IndexMap<String, CardValue>,
}

/// A unit as a file gives it, before it is validated. `bmad-plus` calls this a card.
type Card = UniqueMap<CardValue>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be a string, a number or a boolean, or for scope a list of paths")]
enum CardValue {
    Flag(bool),
    /// This is kept apart from other numbers, so that a long one keeps all its digits.
    Integer(i64),
    Number(Figure),
    Text(String),
    List(Vec<String>),
}

impl Unit {
    /// A field as a brief or a tally shows it.
    pub(super) fn field(&self, name: &str) -> Option<Cow<'_, str>> {
        if name == "id" {
            return Some(self.id.as_str().into());
        }
        if name == "scope" {
            let paths: Vec<&str> = self.scope.iter().map(RelPath::as_str).collect();
            return Some(paths.join(", ").into());
        }
        let value = self.fields.get(name)?;
        if let CardValue::Text(text) = value {
            return Some(text.into());
        }
        Some(compact(value).into())
    }

    fn from_card(card: Card) -> Result<Self, String> {
        let mut fields = card.0;
        let id = parse_id(fields.shift_remove("id"))?;
        let scope = parse_scope(fields.shift_remove("scope"))?;
        for (name, value) in &fields {
            require_name("the field", name, "_")?;
            require(name != "lens", "the field lens is reserved")?;
            let is_valid = match value {
                CardValue::Flag(_) | CardValue::Integer(_) | CardValue::Number(_) => true,
                CardValue::Text(text) => is_text(text, MAX_TEXT_LENGTH),
                CardValue::List(_) => false,
            };
            if !is_valid {
                return Err(format!(
                    "{name} must be a number, a boolean or 1 to {MAX_TEXT_LENGTH} characters, not blank and with no NUL"
                ));
            }
        }
        Ok(Self { id, scope, fields })
    }
}

fn parse_id(value: Option<CardValue>) -> Result<TaskId, String> {
    let Some(CardValue::Text(id)) = value else { return Err("id is required, as a string".into()) };
    require(is_slug(&id, "_-", 64), "id must be 1 to 64 lowercase letters, digits, _ or -, not starting with _ or -")?;
    require(id.parse::<RelPath>().is_ok(), "id names the unit's files, and Windows reserves that name")?;
    id.parse()
}

fn parse_scope(value: Option<CardValue>) -> Result<Vec<RelPath>, String> {
    let paths = match value {
        Some(CardValue::Text(path)) => vec![path],
        Some(CardValue::List(paths)) => paths,
        Some(CardValue::Flag(_) | CardValue::Integer(_) | CardValue::Number(_)) | None => Vec::new(),
    };
    require(
        (1..=MAX_SCOPE_PATHS).contains(&paths.len()),
        format_args!("scope must be a path, or a list of 1 to {MAX_SCOPE_PATHS}"),
    )?;
    let mut scope = Vec::new();
    for path in &paths {
        scope.push(project_path(path)?);
    }
    if let Some(path) = first_repeated(scope.iter().map(RelPath::as_str)) {
        return Err(format!("scope lists {path} twice"));
    }
    Ok(scope)
}

/// Parses a path that must be the user's own: neither git's nor under `.bmad-plus`.
pub(super) fn project_path(text: &str) -> Result<RelPath, String> {
    let path: RelPath = text.parse()?;
    require(
        length(text) <= MAX_PATH_LENGTH,
        format_args!("path \"{text:.80}\" must be at most {MAX_PATH_LENGTH} characters long"),
    )?;
    require(!path.overlaps(&".bmad-plus".parse()?), format_args!("{path} must lie outside .bmad-plus"))?;
    path.require_writable()?;
    Ok(path)
}

/// The units of the file that `--units` names, or its first problem.
pub fn parse_units(text: &str) -> Result<Vec<Unit>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct File {
        schema_version: Count,
        units: Vec<Card>,
    }
    // serde would read a bare list as the fields of `File` in order, and complain about the wrong thing.
    require(!text.trim_start().starts_with('['), "expected {\"schemaVersion\": 1, \"units\": [...]}")?;
    let file: File = from_json(text)?;
    require(file.schema_version == Count(1), "schemaVersion must be 1")?;
    units_of(file.units)
}

/// The units of a swarm's `cards.json`, which is the bare list.
pub(super) fn parse_cards(text: &str) -> Result<Vec<Unit>, String> {
    units_of(from_json(text)?)
}

fn units_of(cards: Vec<Card>) -> Result<Vec<Unit>, String> {
    let count = cards.len();
    require((1..=MAX_UNITS).contains(&count), format_args!("units must list 1 to {MAX_UNITS} units, not {count}"))?;
    let mut units = Vec::with_capacity(count);
    for (index, card) in cards.into_iter().enumerate() {
        let mut location = format!("units[{index}]");
        if let Some(CardValue::Text(id)) = card.get("id") {
            location += &format!(" ({id:.80})");
        }
        units.push(Unit::from_card(card).map_err(|why| format!("{location}: {why}"))?);
    }
    if let Some(id) = first_repeated(units.iter().map(|unit| unit.id.as_str())) {
        return Err(format!("two units have the id {id}"));
    }
    require_separate_scopes(&units)?;
    Ok(units)
}

fn require_separate_scopes(units: &[Unit]) -> Result<(), String> {
    let paths = units.iter().flat_map(|unit| unit.scope.iter().map(|path| (path, &unit.id)));
    let mut result = Ok(());
    nestings(paths, |(outer, outer_unit), (inner, inner_unit)| {
        if result.is_ok() && outer_unit != inner_unit {
            result = Err(format!("the scopes of units {outer_unit} and {inner_unit} overlap: {outer} and {inner}"));
        }
    });
    result
}

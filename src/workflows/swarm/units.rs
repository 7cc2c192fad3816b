//! The units of work, each with paths of its own and the fields that its brief uses.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::values::{Count, Entries, Figure, from_json, is_slug, is_text, length, repeated, require, require_name};
use crate::plan::{RelPath, TaskId, nestings};

const MAX_UNITS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unit {
    pub id: TaskId,
    pub scope: Vec<RelPath>,
    #[serde(flatten)]
    fields: Entries<Cell>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be a string, a number or a boolean, or for scope a list of paths")]
enum Cell {
    Flag(bool),
    /// Apart from other numbers, so that a long one keeps all its digits.
    Whole(i64),
    Number(Figure),
    Text(String),
    Texts(Vec<String>),
}

impl Unit {
    /// A field as a brief or a tally shows it.
    pub fn field(&self, name: &str) -> Option<Cow<'_, str>> {
        Some(match name {
            "id" => self.id.as_str().into(),
            "scope" => self.scope.iter().map(RelPath::as_str).collect::<Vec<_>>().join(", ").into(),
            _ => match self.fields.get(name)? {
                Cell::Text(text) => text.into(),
                other => crate::plan::json::compact(other).into(),
            },
        })
    }

    fn read(card: Entries<Cell>) -> Result<Self, String> {
        let Some(Cell::Text(id)) = card.get("id") else { return Err("id is required, as a string".into()) };
        require(
            is_slug(id, "_-", 64),
            "id must be 1 to 64 lowercase letters, digits, _ or -, not starting with _ or -",
        )?;
        require(id.parse::<RelPath>().is_ok(), "id names the unit's files, and Windows reserves that name")?;
        let id = id.parse()?;
        let paths = match card.get("scope") {
            Some(Cell::Text(path)) => std::slice::from_ref(path),
            Some(Cell::Texts(paths)) if (1..=20).contains(&paths.len()) => paths,
            _ => return Err("scope must be a path, or a list of 1 to 20".into()),
        };
        let scope: Vec<_> = paths.iter().map(|path| project_path(path)).collect::<Result<_, _>>()?;
        if let Some(path) = repeated(scope.iter().map(RelPath::as_str)) {
            return Err(format!("scope lists {path} twice"));
        }
        let fields: Entries<_> = card.0.into_iter().filter(|(name, _)| name != "id" && name != "scope").collect();
        for (name, value) in fields.iter() {
            require_name("the field", name, "_")?;
            require(name != "lens", "the field lens is reserved")?;
            let fits = match value {
                Cell::Text(text) => is_text(text, 2000),
                value => !matches!(value, Cell::Texts(_)),
            };
            require(
                fits,
                format_args!("{name} must be a number, a boolean or 1 to 2000 characters, not blank and with no NUL"),
            )?;
        }
        Ok(Self { id, scope, fields })
    }
}

/// A path that is the user's own: neither git's nor under `.bmad-plus`.
pub(super) fn project_path(text: &str) -> Result<RelPath, String> {
    let path: RelPath = text.parse()?;
    require(length(text) <= 500, format_args!("path \"{text:.80}\" must be at most 500 characters long"))?;
    require(!path.overlaps(&".bmad-plus".parse()?), format_args!("{path} must lie outside .bmad-plus"))?;
    path.require_writable()?;
    Ok(path)
}

/// The units of a units file, or its first problem.
pub fn parse_units(text: &str) -> Result<Vec<Unit>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct File {
        schema_version: Count,
        units: Vec<Entries<Cell>>,
    }
    require(!text.trim_start().starts_with('['), "expected {\"schemaVersion\": 1, \"units\": [...]}")?;
    let file: File = from_json(text)?;
    require(file.schema_version == Count(1), "schemaVersion must be 1")?;
    units_of(file.units)
}

/// `cards.json`, which is the bare list.
pub(super) fn parse_cards(text: &str) -> Result<Vec<Unit>, String> {
    units_of(from_json(text)?)
}

fn units_of(cards: Vec<Entries<Cell>>) -> Result<Vec<Unit>, String> {
    let count = cards.len();
    require((1..=MAX_UNITS).contains(&count), format_args!("units must list 1 to {MAX_UNITS} units, not {count}"))?;
    let read = |(index, card): (usize, Entries<Cell>)| {
        let name = if let Some(Cell::Text(id)) = card.get("id") { format!(" ({id:.80})") } else { String::new() };
        Unit::read(card).map_err(|why| format!("units[{index}]{name}: {why}"))
    };
    let units: Vec<_> = cards.into_iter().enumerate().map(read).collect::<Result<_, _>>()?;
    if let Some(id) = repeated(units.iter().map(|unit| unit.id.as_str())) {
        return Err(format!("two units have the id {id}"));
    }
    let mut overlap = None;
    let paths = units.iter().flat_map(|unit| unit.scope.iter().map(|path| (path, &unit.id)));
    nestings(paths, |(outer, a), (inner, b)| {
        if a != b {
            overlap.get_or_insert_with(|| format!("the scopes of units {a} and {b} overlap: {outer} and {inner}"));
        }
    });
    overlap.map_or(Ok(units), Err)
}

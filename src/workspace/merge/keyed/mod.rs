//! Merging JSON and TOML by key.
//!
//! Both are read into one kind of [`outline`], whose pieces are slices of the file. The result is put together from
//! those pieces, so whatever neither side touched keeps its indentation, order, quoting and comments.

mod combine;
mod outline;
mod tables;
mod tokens;

use jsonc_parser::{CollectOptions, ParseOptions};
use outline::{Parser, Value};

use super::Sides;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    /// It may have comments and trailing commas, as `tsconfig.json` does.
    Json,
    Toml,
}

impl Format {
    /// `name` is in lower case.
    pub fn of(name: &str) -> Option<Self> {
        match name {
            "cargo.lock" | "uv.lock" | "poetry.lock" | "pdm.lock" | "pipfile" => return Some(Self::Toml),
            "composer.lock" | "pipfile.lock" | "deno.lock" | "bun.lock" | "flake.lock" => return Some(Self::Json),
            _ => {}
        }
        match name.rsplit_once('.')?.1 {
            "json" | "jsonc" | "json5" | "webmanifest" | "ipynb" | "arb" | "babelrc" | "eslintrc" | "prettierrc" => {
                Some(Self::Json)
            }
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }

    /// Whether the text parses, and has no key twice.
    pub fn is_valid(self, text: &[u8]) -> bool {
        let Ok(text) = str::from_utf8(text) else { return false };
        match self {
            Self::Json => {
                let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
                // The library accepts a key twice, and the outline does not.
                jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).is_ok()
                    && self.outline(text).is_some()
            }
            Self::Toml => text.parse::<toml::Table>().is_ok(),
        }
    }

    /// Whether all three are valid. The base may also be empty.
    pub fn can_merge(self, texts: Sides<&[u8]>) -> bool {
        let has_valid_base = texts.base.is_empty() || self.is_valid(texts.base);
        has_valid_base && self.is_valid(texts.first) && self.is_valid(texts.second)
    }

    pub fn merge(self, texts: Sides<&[u8]>) -> Option<Vec<u8>> {
        // An item owns the newline before it. With one more, the item on the first line is like any other.
        let padded = texts.map(|text| format!("\n{}", String::from_utf8_lossy(text)));
        let base = if texts.base.is_empty() { None } else { Some(self.outline(&padded.base)?) };
        let first = self.outline(&padded.first)?;
        let second = self.outline(&padded.second)?;
        let merged = combine::values(base.as_ref(), &first, &second)?;
        let merged = merged.strip_prefix('\n').unwrap_or(&merged).as_bytes();
        // TOML has several ways to write one table, and the sides may have chosen two that exclude each other.
        if self.is_valid(merged) { Some(merged.to_vec()) } else { None }
    }

    fn outline(self, text: &str) -> Option<Value<'_>> {
        match self {
            Self::Json => Parser::new(text, tokens::of_json(text)?).json_document(),
            Self::Toml => tables::document(Parser::new(text, tokens::of_toml(text))),
        }
    }
}

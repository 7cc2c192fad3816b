//! Filling in the `{{placeholders}}` of a brief. There is one pass, so a value is never read as a template.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::MAX_BYTES;
use super::rules::require;
use super::units::Unit;

/// The text of each context file, by its name.
pub(super) type Contexts = IndexMap<String, String>;

/// What the placeholders stand for in one unit's brief.
pub struct Placeholders<'a> {
    pub run: &'a str,
    pub disclosure: &'a str,
    pub answer_path: &'a str,
    pub unit: &'a Unit,
    pub contexts: &'a Contexts,
}

impl<'a> Placeholders<'a> {
    pub fn fill(&self, template: &str) -> Result<String, String> {
        let mut filled = String::with_capacity(template.len());
        for piece in template.split_inclusive("}}") {
            // Braces that enclose other braces are JSON or code, and stay as they are.
            if let Some(unclosed) = piece.strip_suffix("}}")
                && let Some((before, name)) = unclosed.rsplit_once("{{")
                && !name.contains(['{', '}'])
            {
                let name = name.trim();
                let value = self.value(name).map_err(|why| format!("the placeholder {{{{{name:.80}}}}} {why}"))?;
                filled.push_str(before);
                filled.push_str(&value);
            } else {
                filled.push_str(piece);
            }
            require(filled.len() as u64 <= MAX_BYTES, "it makes a brief larger than 16 MiB")?;
        }
        Ok(filled)
    }

    fn value(&self, name: &str) -> Result<Cow<'a, str>, String> {
        if let Some(field) = name.strip_prefix("card.") {
            return self.unit.field(field).ok_or_else(|| format!("is a field that unit {} lacks", self.unit.id));
        }
        if let Some(context) = name.strip_prefix("context.") {
            return self.contexts.get(context).map(Cow::from).ok_or_else(|| "is not listed in brief.context".into());
        }
        match name {
            "unit.id" => Ok(self.unit.id.as_str().into()),
            "run.id" => Ok(self.run.into()),
            "answer.path" => Ok(self.answer_path.into()),
            "disclosure" => Ok(self.disclosure.into()),
            _ => Err("is not one of unit.id, run.id, disclosure, answer.path, card.FIELD and context.NAME".into()),
        }
    }
}

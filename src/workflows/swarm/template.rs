//! Brief templates: `{{placeholders}}`, filled in one pass, so that a value is never read as a template.

use std::borrow::Cow;

use super::values::{Entries, require};
use super::{MAX_BYTES, Unit};

/// What the placeholders stand for in one unit's brief.
#[derive(Clone, Copy)]
pub struct Filling<'a> {
    pub run: &'a str,
    pub disclosure: &'a str,
    pub answer_path: &'a str,
    pub unit: &'a Unit,
    pub contexts: &'a Entries<String>,
}

pub fn render_template(template: &str, filling: Filling) -> Result<String, String> {
    let mut rendered = String::with_capacity(template.len());
    for piece in template.split_inclusive("}}") {
        let placeholder = piece.strip_suffix("}}").and_then(|open| open.rsplit_once("{{"));
        match placeholder.filter(|(_, name)| !name.contains(['{', '}'])) {
            Some((before, name)) => rendered.extend([before, &filling.value(name.trim())?]),
            None => rendered.push_str(piece),
        }
        require(rendered.len() as u64 <= MAX_BYTES, "it makes a brief larger than 16 MiB")?;
    }
    Ok(rendered)
}

impl<'a> Filling<'a> {
    fn value(self, placeholder: &str) -> Result<Cow<'a, str>, String> {
        let found = match placeholder.split_once('.').unwrap_or((placeholder, "")) {
            ("unit", "id") => Ok(self.unit.id.as_str().into()),
            ("run", "id") => Ok(self.run.into()),
            ("answer", "path") => Ok(self.answer_path.into()),
            _ if placeholder == "disclosure" => Ok(self.disclosure.into()),
            ("card", name) => {
                self.unit.field(name).ok_or_else(|| format!("is a field that unit {} lacks", self.unit.id))
            }
            ("context", name) => self.contexts.get(name).map(Cow::from).ok_or("is not listed in brief.context".into()),
            _ => Err("is not one of unit.id, run.id, disclosure, answer.path, card.FIELD and context.NAME".into()),
        };
        found.map_err(|why| format!("the placeholder {{{{{placeholder:.80}}}}} {why}"))
    }
}

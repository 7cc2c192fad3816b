//! How large a plan is once its defaults are written out in every task.
//! It is measured before anything is built, because a short text can stand for gigabytes.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::plan::MAX_TASKS;

const LIMIT: Size = Size { bytes: 64 << 20, values: 2_500_000, objects: 200_000 };

#[derive(Default, Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    defaults: Option<&'a RawValue>,
    tasks: Vec<IgnoredAny>,
}

struct Size {
    bytes: usize,
    values: usize,
    objects: usize,
}

impl Size {
    /// Counts punctuation outside strings, which is near enough and builds nothing.
    fn of(json: &str) -> Self {
        let mut size = Self { bytes: json.len(), values: 0, objects: 0 };
        let mut in_string = false;
        let mut bytes = json.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'"' => in_string = !in_string,
                b'\\' if in_string => {
                    // The escaped character may be a quote.
                    bytes.next();
                }
                b',' | b'[' if !in_string => size.values += 1,
                b'{' if !in_string => {
                    size.values += 1;
                    size.objects += 1;
                }
                _ => {}
            }
        }
        size
    }
}

pub(super) fn check(text: &str) -> Result<(), String> {
    // If the plan has no such outline, reading it will say what is wrong.
    let outline: Outline = serde_json::from_str(text).unwrap_or_default();
    let tasks = outline.tasks.len();
    if tasks > MAX_TASKS {
        return Err(format!("must list 1 to {MAX_TASKS} tasks, not {tasks}"));
    }
    let written = Size::of(text);
    let defaults = Size::of(outline.defaults.map_or("", RawValue::get));
    require_at_most(written.bytes + defaults.bytes * tasks, LIMIT.bytes, "bytes")?;
    require_at_most(written.values + defaults.values * tasks, LIMIT.values, "values")?;
    require_at_most(written.objects + defaults.objects * tasks, LIMIT.objects, "objects")
}

fn require_at_most(total: usize, limit: usize, unit: &str) -> Result<(), String> {
    if total > limit {
        return Err(format!("is too large: {total} {unit} with the defaults given to each task; the limit is {limit}"));
    }
    Ok(())
}

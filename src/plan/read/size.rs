//! How much a plan comes to, measured before any of it is built: a short text can stand for gigabytes.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::plan::MAX_TASKS;

/// With `defaults` written out in every task.
const LIMITS: [(usize, &str); 3] = [(64 << 20, "bytes"), (2_500_000, "values"), (200_000, "objects")];

#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    defaults: Option<&'a RawValue>,
    tasks: Vec<IgnoredAny>,
}

pub(super) fn check(text: &str) -> Result<(), String> {
    // What is wrong with a plan that has no outline is for the reader to say.
    let outline = serde_json::from_str::<Outline>(text).unwrap_or(Outline { defaults: None, tasks: Vec::new() });
    let (tasks, defaults) = (outline.tasks.len(), measure(outline.defaults.map_or("", RawValue::get)));
    if tasks > MAX_TASKS {
        return Err(format!("must list 1 to {MAX_TASKS} tasks, not {tasks}"));
    }
    let totals = measure(text).into_iter().zip(defaults).map(|(whole, each)| whole + each * tasks);
    match totals.zip(LIMITS).find(|(total, (limit, _))| total > limit) {
        Some((total, (limit, unit))) => {
            Err(format!("is too large: {total} {unit} with the defaults given to each task; the limit is {limit}"))
        }
        None => Ok(()),
    }
}

/// The bytes, values and objects in JSON text.
fn measure(json: &str) -> [usize; 3] {
    let (mut values, mut objects, mut quoted, mut escaped) = (0, 0, false, false);
    for byte in json.bytes() {
        quoted ^= byte == b'"' && !escaped;
        escaped = quoted && !escaped && byte == b'\\';
        values += usize::from(!quoted && matches!(byte, b',' | b'[' | b'{'));
        objects += usize::from(!quoted && byte == b'{');
    }
    [json.len(), values, objects]
}

//! Changes that keep JSON well-formed. Most changes to its bytes would get no further than the syntax.

use serde_json::{Value, json};

/// `None` leaves the turn to libFuzzer's own mutations.
pub fn as_json(bytes: &mut [u8], size: usize, most: usize, seed: u32) -> Option<usize> {
    let mut dice = fastrand::Rng::with_seed(seed.into());
    let mut document: Value = serde_json::from_slice(&bytes[..size]).ok().filter(|_| dice.u8(..8) > 0)?;
    let mut places = Vec::new();
    find_places(&document, String::new(), &mut places);
    let place = dice.choice(&places)?;
    let field = place.rsplit('/').next();
    let namesakes: Vec<_> = places.iter().filter(|other| other.rsplit('/').next() == field).collect();
    let donor = if dice.bool() { dice.choice(namesakes) } else { dice.choice(&places) };
    let donor = document.pointer(donor?)?.clone();

    let value = document.pointer_mut(place)?;
    match (dice.u8(..3), &mut *value) {
        (0, _) => *value = donor,
        (1, Value::Array(items)) => items.push(dice.choice(items.clone()).unwrap_or(donor)),
        (_, Value::Array(items)) if !items.is_empty() => _ = items.remove(dice.usize(..items.len())),
        (1, Value::Object(fields)) => fields.extend(donor.as_object().cloned().unwrap_or_default()),
        (_, Value::Object(fields)) => _ = fields.remove(&dice.choice(fields.keys())?.clone()),
        (_, Value::String(text)) => {
            let (mut grown, room) = (text.clone().into_bytes(), text.len() + 32);
            grown.resize(room, 0);
            let length = libfuzzer_sys::fuzzer_mutate(&mut grown, text.len(), room);
            *text = String::from_utf8_lossy(&grown[..length]).into_owned();
        }
        (_, Value::Bool(flag)) => *flag ^= true,
        _ => {
            let edges = json!([null, 0, 1, 2, 11, -1, 0.5, 1e308, u32::MAX, i32::MIN, i64::MIN, i64::MAX, u64::MAX]);
            *value = dice.choice(edges.as_array()?)?.clone();
        }
    }
    let text = document.to_string();
    bytes[..most].get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(text.len())
}

/// The JSON pointer of every value.
fn find_places(value: &Value, here: String, places: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| find_places(item, format!("{here}/{index}"), places))
        }
        Value::Object(fields) => fields.iter().for_each(|(key, item)| {
            find_places(item, format!("{here}/{}", key.replace('~', "~0").replace('/', "~1")), places)
        }),
        _ => {}
    }
    places.push(here);
}

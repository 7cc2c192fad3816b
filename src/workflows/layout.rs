//! JSON laid out as people write it. This is also Prettier's layout, so the file passes a project's format check.

use serde_json::Value;

const LINE_WIDTH: usize = 80;

/// The text of a JSON file. Fields without a value are left out.
pub fn text(value: &Value) -> String {
    let mut text = String::new();
    write(&mut text, value, 0, "");
    text
}

/// Finishes the text's last line with `value` and then `comma`.
fn write(text: &mut String, value: &Value, depth: usize, comma: &str) {
    let indent = "  ".repeat(depth);
    let mut members: Vec<(String, &Value)> = Vec::new();
    let (open, close) = match value {
        Value::Object(fields) => {
            for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                members.push((format!("{}: ", Value::from(key.as_str())), field));
            }
            ('{', '}')
        }
        Value::Array(items) => {
            let used = text.rsplit('\n').next().unwrap_or_default().chars().count();
            if let Some(line) = on_one_line(items)
                && used + line.chars().count() + comma.len() <= LINE_WIDTH
            {
                return text.push_str(&format!("{line}{comma}\n"));
            }
            members.extend(items.iter().map(|item| (String::new(), item)));
            ('[', ']')
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {
            return text.push_str(&format!("{value}{comma}\n"));
        }
    };
    text.push(open);
    if !members.is_empty() {
        text.push('\n');
        for (index, (label, member)) in members.iter().enumerate() {
            text.push_str(&format!("{indent}  {label}"));
            write(text, member, depth + 1, if index + 1 < members.len() { "," } else { "" });
        }
        text.push_str(&indent);
    }
    text.push_str(&format!("{close}{comma}\n"));
}

fn on_one_line(items: &[Value]) -> Option<String> {
    if items.iter().any(|item| item.is_object() || item.is_array()) {
        return None;
    }
    Some(format!("[{}]", Vec::from_iter(items.iter().map(Value::to_string)).join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn short_lists_stay_on_their_line() {
        let long = "x".repeat(70);
        let value = json!({ "a": ["b", 1], "gone": null, "c": [{ "d": [], "e": {} }], "f": [long] });
        let expected = format!(
            "{{\n  \"a\": [\"b\", 1],\n  \"c\": [\n    {{\n      \"d\": [],\n      \"e\": {{}}\n    }}\n  ],\n  \
             \"f\": [\n    \"{long}\"\n  ]\n}}\n"
        );
        assert_eq!(super::text(&value), expected);
    }
}

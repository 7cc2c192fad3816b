//! What must hold of every merge, on inputs made from fixed seeds.

use std::process::Command;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::*;

const SEEDS: u64 = 400;
/// Lines that occur again and again, which is what makes a diff ambiguous.
const COMMON_LINES: [&str; 5] = ["\n", "}\n", "    }\n", "#[test]\n", "    run();\n"];

fn lines(rng: &mut Rng, author: &str, count: usize) -> Vec<String> {
    let line = |_| match rng.usize(..10) {
        common @ ..5 => COMMON_LINES[common].to_owned(),
        _ => format!("{author}{}\n", rng.u32(..)),
    };
    (0..count).map(line).collect()
}

fn edited(rng: &mut Rng, author: &str, base: &[String]) -> String {
    let mut text = base.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=text.len());
        let end = if rng.bool() { start } else { text.len().min(start + rng.usize(..4)) };
        let count = rng.usize(..5);
        text.splice(start..end, lines(rng, author, count));
    }
    text.concat()
}

fn texts(seed: u64) -> [String; 3] {
    let rng = &mut Rng::with_seed(seed);
    let count = rng.usize(..60);
    let base = lines(rng, "base", count);
    [base.concat(), edited(rng, "first", &base), edited(rng, "second", &base)]
}

#[test]
fn no_added_line_is_lost_or_doubled_and_no_deleted_line_returns() {
    let mut merged_count = 0;
    for seed in 0..SEEDS * 5 {
        let [base, first, second] = texts(seed);
        let Some(merged) = merge("f", [&base, &first, &second]) else { continue };
        merged_count += 1;
        let count = |text: &str, line: &str| text.lines().filter(|other| *other == line).count();
        let all = [&base, &first, &second, &merged].into_iter().flat_map(|text| text.lines());
        for line in all.filter(|line| !COMMON_LINES.contains(&format!("{line}\n").as_str())) {
            let expected = (count(&first, line) + count(&second, line)).saturating_sub(count(&base, line));
            assert_eq!(count(&merged, line), expected, "seed {seed}: {line}");
        }
    }
    assert!(merged_count > SEEDS * 3, "{merged_count}");
}

#[test]
fn it_agrees_with_git_wherever_git_finds_no_conflict() {
    let folder = tempfile::tempdir().unwrap();
    let mut clean_count = 0;
    for seed in 0..SEEDS {
        let texts = texts(seed);
        for (name, text) in ["base", "first", "second"].iter().zip(&texts) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut git = Command::new("git");
        git.current_dir(&folder).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        let output = git.args(["merge-file", "-p", "first", "base", "second"]).output().unwrap();
        if output.status.success() {
            clean_count += 1;
            let merged = merge("f", texts.each_ref().map(String::as_str));
            assert_eq!(merged, String::from_utf8(output.stdout).ok(), "seed {seed}");
        }
    }
    assert!(clean_count > SEEDS / 3, "{clean_count}");
}

#[test]
fn inserted_functions_stay_whole() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut function = |name: String| {
            let attribute = if rng.bool() { "#[test]\n" } else { "" };
            let body = ["", "    run();\n", "    if x {\n        run();\n    }\n"][rng.usize(..3)];
            format!("{attribute}fn {name}() {{\n{body}}}\n\n")
        };
        let [base, firsts, seconds] =
            ["base", "first", "second"].map(|side| Vec::from_iter((0..3).map(|n| function(format!("{side}{n}")))));
        let [first, second] = [&firsts, &seconds].map(|added| {
            let mut functions = base.clone();
            for function in added {
                functions.insert(rng.usize(..=functions.len()), function.clone());
            }
            functions.concat()
        });
        let merged = merge("f.rs", [&base.concat(), &first, &second]).unwrap_or_else(|| panic!("seed {seed}"));
        let mut found = Vec::from_iter(merged.split_inclusive("\n\n"));
        let mut expected = [base, firsts, seconds].concat();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "seed {seed}");
    }
}

/// An addition to a document: a key in the object at `pointer`, or an item in the array there.
struct Addition {
    pointer: &'static str,
    name: String,
    value: Value,
}

fn additions(rng: &mut Rng, author: &str) -> Vec<Addition> {
    let addition = |n| {
        let name = format!("{author}{n}");
        let values = [json!(n), json!("a, \"b\" # c"), json!([1.5, 2]), json!({ "name": name }), json!([{ "k": {} }])];
        let pointer = ["", "/deps", "/deps/inner", "/empty", "/list", "/tables"][rng.usize(..6)];
        let value = match pointer {
            "/list" => json!(name),
            "/tables" => json!({ "of": name, "sub": { "k": 1 } }),
            _ => values[rng.usize(..values.len())].clone(),
        };
        Addition { pointer, name, value }
    };
    (0..3).map(addition).collect()
}

fn document_with(rng: &mut Rng, additions: &[Addition]) -> Value {
    let mut document = json!({
        "v": 1, "list": ["x", "y"], "deps": { "a": "1", "inner": { "b": true } }, "empty": {}, "tables": [{ "of": "x" }],
    });
    for Addition { pointer, name, value } in additions {
        match document.pointer_mut(pointer).unwrap() {
            Value::Array(items) => items.insert(rng.usize(..=items.len()), value.clone()),
            Value::Object(keys) => _ = keys.shift_insert(rng.usize(..=keys.len()), name.clone(), value.clone()),
            _ => unreachable!(),
        }
    }
    document
}

fn with_sorted_arrays(mut document: Value) -> Value {
    for name in ["list", "tables"] {
        document[name].as_array_mut().unwrap().sort_by_key(Value::to_string);
    }
    document
}

#[test]
fn json_and_toml_parse_and_hold_the_additions_of_both_sides() {
    type Format = (&'static str, fn(&Value) -> String, fn(&str) -> Map<String, Value>);
    let formats: [Format; 4] = [
        ("a.json", |value| format!("{value}"), |text| serde_json::from_str(text).unwrap()),
        ("a.json", |value| format!("{value:#}\n"), |text| serde_json::from_str(text).unwrap()),
        ("a.toml", |value| toml::to_string(value).unwrap(), |text| toml::from_str(text).unwrap()),
        ("a.toml", |value| toml::to_string_pretty(value).unwrap(), |text| toml::from_str(text).unwrap()),
    ];
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (path, write, read) = formats[seed as usize % formats.len()];
        let mut both = additions(rng, "first");
        both.extend(additions(rng, "second"));
        let texts = [&[], &both[..3], &both[3..]].map(|additions| write(&document_with(rng, additions)));
        let merged = merge(path, texts.each_ref().map(String::as_str)).unwrap_or_else(|| panic!("{texts:#?}"));
        let expected = with_sorted_arrays(document_with(rng, &both));
        assert_eq!(with_sorted_arrays(read(&merged).into()), expected, "seed {seed}: {texts:#?}");
    }
}

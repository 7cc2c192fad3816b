//! Test settings in `package.json` and in TOML files. Each function gives `None` if there is nothing to change.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::ecosystem::known::{JAVASCRIPT_RUNNERS, NO_TEST_SCRIPT};

type Object = Map<String, Value>;

pub(super) fn splice_package(code: &str, tests: &str) -> Option<String> {
    let original: Object = serde_json::from_str(code).ok()?;
    let wanted: Object = if tests.is_empty() { Object::new() } else { serde_json::from_str(tests).ok()? };
    let mut package = original.clone();
    for runner in JAVASCRIPT_RUNNERS {
        set_member(&mut package, runner, wanted.get(*runner));
    }

    let present_scripts = scripts_of(&original);
    let wanted_scripts = scripts_of(&wanted);
    let mut scripts = present_scripts.clone();
    for (name, command) in wanted_scripts.iter().chain(&present_scripts) {
        if is_test_script(name, command.as_str().unwrap_or_default()) {
            set_member(&mut scripts, name, wanted_scripts.get(name));
        }
    }
    if scripts != present_scripts {
        package.insert("scripts".into(), Value::Object(scripts));
        add_runners(&mut package, &wanted);
    }
    if package == original {
        None
    } else if package == wanted {
        Some(tests.to_owned())
    } else {
        write_like(code, &package)
    }
}

/// Where one runner has been swapped for another, each version's scripts need their own installed.
fn add_runners(package: &mut Object, wanted: &Object) {
    for &runner in JAVASCRIPT_RUNNERS {
        let Some(version) = wanted.get("devDependencies").and_then(|listed| listed.get(runner)) else { continue };
        if let Value::Object(listed) = package.entry("devDependencies").or_insert(Object::new().into()) {
            listed.entry(runner).or_insert(version.clone());
        }
    }
}

fn scripts_of(package: &Object) -> Object {
    package.get("scripts").and_then(Value::as_object).cloned().unwrap_or_default()
}

fn is_test_script(name: &str, command: &str) -> bool {
    let first_word = name.split([':', '-', '_']).next().unwrap_or(name);
    let is_named_so = matches!(first_word, "test" | "tests" | "pretest" | "posttest");
    let runs_tests = command.split(' ').any(|word| word == "--test" || JAVASCRIPT_RUNNERS.contains(&word));
    (is_named_so || runs_tests) && !command.contains(NO_TEST_SCRIPT)
}

fn set_member(object: &mut Object, name: &str, value: Option<&Value>) {
    match value {
        Some(value) => object.insert(name.to_owned(), value.clone()),
        None => object.shift_remove(name),
    };
}

/// Writes as npm does: with the indentation and the line endings that the file had.
fn write_like(model: &str, package: &Object) -> Option<String> {
    let first_member = model.lines().nth(1).unwrap_or_default();
    let indent = &first_member[..first_member.len() - first_member.trim_start().len()];
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    package.serialize(&mut Serializer::with_formatter(&mut bytes, formatter)).ok()?;
    let text = String::from_utf8(bytes).ok()? + "\n";
    Some(if model.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

/// Each of `keys` is dotted. A `*` in one stands for every table there, or every named table of an array.
pub(super) fn splice_toml(keys: &[&str], code: &str, tests: &str) -> Option<String> {
    let mut document: DocumentMut = code.parse().ok()?;
    let wanted: DocumentMut = tests.parse().ok()?;
    let mut changed = false;
    for key in keys {
        let key: Vec<_> = key.split('.').collect();
        changed |= copy_setting(&key, document.as_table_mut(), wanted.as_table());
    }
    if changed { Some(document.to_string()) } else { None }
}

/// Makes `table` agree with `wanted` at `key`, and says whether it had to be changed.
fn copy_setting(key: &[&str], table: &mut dyn TableLike, wanted: &dyn TableLike) -> bool {
    let nothing = Table::new();
    match *key {
        [] => false,
        [name] => {
            if table.get(name).map(meaning) == wanted.get(name).map(meaning) {
                return false;
            }
            match wanted.get(name) {
                Some(item) => table.insert(name, item.clone()),
                None => table.remove(name),
            };
            true
        }
        ["*", ref rest @ ..] => {
            let names: BTreeSet<_> = table.iter().chain(wanted.iter()).map(|(name, _item)| name.to_owned()).collect();
            let mut changed = false;
            for name in &names {
                changed |= copy_setting(&[&[name.as_str()], rest].concat(), table, wanted);
            }
            changed
        }
        [name, "*", ref rest @ ..] if table.get(name).is_some_and(Item::is_array_of_tables) => {
            let targets = table.get_mut(name).and_then(Item::as_array_of_tables_mut).into_iter();
            let candidates = wanted.get(name).and_then(Item::as_array_of_tables);
            let mut changed = false;
            for target in targets.flat_map(|array| array.iter_mut()) {
                let has_its_name = |other: &&Table| other.get("name").map(meaning) == target.get("name").map(meaning);
                // A target that only one version has is code, with all its settings.
                if let Some(counterpart) = candidates.into_iter().flatten().find(has_its_name) {
                    changed |= copy_setting(rest, target, counterpart);
                }
            }
            changed
        }
        [name, ref rest @ ..] => {
            let wanted = wanted.get(name).and_then(Item::as_table_like).unwrap_or(&nothing);
            if let Some(item) = table.get_mut(name) {
                return item.as_table_like_mut().is_some_and(|inner| copy_setting(rest, inner, wanted));
            }
            let mut inner = Table::new();
            inner.set_implicit(true);
            let changed = copy_setting(rest, &mut inner, wanted);
            if changed {
                table.insert(name, Item::Table(inner));
            }
            changed
        }
    }
}

/// An item's value, whatever its layout and comments are.
fn meaning(item: &Item) -> Option<toml::Value> {
    let mut value = item.clone().into_value().ok()?;
    value.decor_mut().clear();
    value.to_string().parse().ok()
}

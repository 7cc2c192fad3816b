use super::*;

#[test]
fn eight_tasks_add_a_last_key_and_a_last_item() {
    let with = |keys: &str, items: &str| format!("{{\n\t\"list\": [\"x\"{items}],\n\t\"z\": 0{keys}\n}}");
    let key = |task| format!(",\n\t\"k{task}\": {task}");
    let item = |task| format!(", \"i{task}\"");
    let merged = merge_eight("a.json", &with("", ""), |task| with(&key(task), &item(task)));
    assert_eq!(merged, with(&(0..8).map(key).collect::<String>(), &(0..8).map(item).collect::<String>()));
}

#[test]
fn keys_are_added_to_empty_and_new_objects() {
    merges("a.json", ["{}\n", "{\n  \"a\": 1\n}\n", "{\n  \"b\": 2\n}\n"], "{\n  \"a\": 1,\n  \"b\": 2\n}\n");
    merges("a.json", ["{}", r#"{"d": {"a": 1}}"#, r#"{"d": {"b": 2}}"#], r#"{"d": {"a": 1, "b": 2}}"#);
    assert_eq!(merge_new("a.json", r#"{ "a": 1 }"#, r#"{ "b": 2 }"#).unwrap(), r#"{ "a": 1, "b": 2 }"#);
    assert_eq!(merge_new("a.toml", "[t]\na = 1\n", "[t]\nb = 2\n").unwrap(), "[t]\na = 1\nb = 2\n");
}

#[test]
fn comments_and_trailing_commas_are_kept() {
    let base = "// Top\n{\n  \"a\": 1, // One\n}\n";
    let first = "// Top\n{\n  \"a\": 1, // Uno\n  /* Two */\n  \"b\": 2,\n}\n";
    let second = "// Top\n{\n  \"a\": 5, // One\n  \"c\": 3, // Three\n}\n";
    let merged = "// Top\n{\n  \"a\": 5, // Uno\n  /* Two */\n  \"b\": 2,\n  \"c\": 3, // Three\n}\n";
    merges("tsconfig.json", [base, first, second], merged);
    merges("a.json", ["[1]", "[1, 2 // Two\n]", "[1, 3]"], "[1, 2, // Two\n 3\n]");
}

#[test]
fn one_side_may_reformat_reorder_or_convert_the_file() {
    merges("a.json", [r#"["a"]"#, "[\n  \"a\"\n]", r#"["a", "b"]"#], "[\n  \"a\",\n  \"b\"\n]");
    merges("a.json", [r#"{"b":1,"a":2}"#, r#"{"b":3,"a":2}"#, r#"{"a":2,"b":1}"#], r#"{"a":2,"b":3}"#);
    merges(
        "a.toml",
        ["a = 1\n", "\u{feff}a = 1\r\nb = 2\r\n", "a = 1\nc = 3\n"],
        "\u{feff}a = 1\r\nb = 2\r\nc = 3\r\n",
    );
}

#[test]
fn a_merge_that_git_calls_clean_is_never_left_invalid() {
    let object = |top: &str, bottom: &str| format!("{{\n{top}\"a\": 1,\n\"b\": 2,\n{bottom}\"c\": 3\n}}\n");
    let base = object("", "");
    let at_top = object("\"n\": 1,\n", "");
    merges("a.json", [&base, &at_top, &object("", "\"n\": 1,\n")], &at_top);
    conflicts("a.json", [&base, &at_top, &object("", "\"n\": 2,\n")]);
    let [old, other] = ["[old]\na = 1\n", "[other]\nb = 1\n"];
    let texts = [format!("{old}{other}"), format!("{old}[new]\nx = 1\n{other}"), format!("{old}{other}[new]\ny = 2\n")];
    merges("a.toml", texts.each_ref().map(String::as_str), &format!("{old}[new]\nx = 1\ny = 2\n{other}"));
}

#[test]
fn two_values_for_one_key_conflict() {
    conflicts("a.json", [r#"{"v": "1.0"}"#, r#"{"v": "1.1"}"#, r#"{"v": "2.0"}"#]);
    conflicts("a.json", [r#"{"d": {"a": 1}}"#, "{}", r#"{"d": {"a": 1, "b": 2}}"#]);
    conflicts("a.json", ["{}", r#"{"at": [1, 2]}"#, r#"{"at": [3, 4]}"#]);
    conflicts("a.toml", ["[d]\n", "[d]\na = '1'\n", "[d]\n\"a\" = '2'\n"]);
    conflicts("a.toml", ["[d]\n", "[d]\na = '1'\n", "[d]\n[d.a]\nv = '2'\n"]);
}

#[test]
fn toml_keeps_its_comments_and_each_key_its_table() {
    let base = "# Top\n[deps]\na = { v = 1.5, f = [\"x\"] } # A\n";
    let first = "# Top\n[deps]\na = { v = 1.5, f = [\"x\", \"y\"] } # A\n\n# Dev\n[dev]\nd = 1979-05-27 07:32:00\n";
    let second = "# Top\n[deps]\na = { v = 1.5, f = [\"x\", \"z\"] } # A\n# Why\nb.c = '''\n[b]'''\n";
    let merged = "# Top\n[deps]\na = { v = 1.5, f = [\"x\", \"y\", \"z\"] } # A\n# Why\nb.c = '''\n[b]'''\n\n\
                  # Dev\n[dev]\nd = 1979-05-27 07:32:00\n";
    merges("Cargo.toml", [base, first, second], merged);
    merges("a.toml", ["a = 1\n", "a = 1\n[t]\n", "a = 1\nb = 2\n"], "a = 1\nb = 2\n[t]\n");
}

#[test]
fn tables_in_an_array_are_told_apart_by_name() {
    let package =
        |name: &str, needs: &str| format!("\n[[p]]\nname = '{name}'\nneeds = [{needs}]\n[p.meta]\nof = '{name}'\n");
    let first = package("app", "'a'") + &package("a", "");
    let second = package("app", "'b'") + &package("b", "");
    let merged = package("app", "'a', 'b'") + &package("a", "") + &package("b", "");
    merges("uv.lock", [&package("app", ""), &first, &second], &merged);
}

#[test]
fn an_item_that_both_added_is_kept_once_unless_it_may_repeat() {
    merges("a.json", ["[]", r#"["a", "b"]"#, r#"["b", "c"]"#], r#"["a", "b", "c"]"#);
    merges("a.json", ["[]", r#"["-W", "a"]"#, r#"["-W", "b"]"#], r#"["-W", "a", "-W", "b"]"#);
}

#[test]
fn what_does_not_parse_or_nests_too_deeply_is_text() {
    merges("a.json", ["{{ x }}\n", "{{ x }}\na\n", "{{ x }}\nb\n"], "{{ x }}\na\nb\n");
    let deep = |end: &str| format!("{}{}\n{end}", "[".repeat(5000), "]".repeat(5000));
    merges("a.json", [&deep(""), &deep("//a\n"), &deep("//b\n")], &deep("//a\n//b\n"));
}

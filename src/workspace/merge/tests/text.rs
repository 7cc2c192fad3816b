use super::*;

#[test]
fn insertions_at_one_place_are_kept_in_order_of_arrival_and_identical_ones_once() {
    merges("f", ["a\nz\n", "a\n2\nz\n", "a\n1\nz\n"], "a\n2\n1\nz\n");
    merges("f", ["", "2\n", "1\n"], "2\n1\n");
    merges("f", ["a\n", "a\nx\n", "a\nx\ny\n"], "a\nx\ny\n");
    merges("f.rs", ["", "use a;\nuse b;\n", "use b;\nuse c;\n"], "use a;\nuse b;\nuse c;\n");
}

#[test]
fn blocks_that_share_lines_stay_whole() {
    let test = |name: &str| format!("#[test]\nfn {name}() {{\n    set_up();\n}}\n\n");
    let [a, b, old] = ["a", "b", "old"].map(test);
    merges("f.rs", [&old, &format!("{a}{old}"), &format!("{b}{old}")], &format!("{a}{b}{old}"));
    merges("f.rs", [&old, &format!("{old}{a}"), &format!("{old}{b}")], &format!("{old}{a}{b}"));
    let [a, b] = ["#[cfg(unix)]\nmod a;\n", "#[cfg(unix)]\nmod b;\n"];
    merges("f.rs", ["", a, b], &format!("{a}{b}"));
    merges("f.rs", ["x\n", "x\n}\n", "x\nif y {\n}\n"], "x\n}\nif y {\n}\n");
}

#[test]
fn an_insertion_stays_with_the_code_that_it_belongs_to() {
    let f = "def f():\n    a()\n";
    let g = "def g():\n    c()\n";
    merges("f.py", [f, &format!("{f}{g}"), &format!("{f}    b()\n")], &format!("{f}    b()\n{g}"));
    merges("f.py", [f, &format!("@cache\n{f}"), &format!("{g}{f}")], &format!("{g}@cache\n{f}"));
    conflicts("f.py", [&format!("{g}{f}"), g, &format!("{g}{f}    b()\n")]);
    conflicts("f.py", [&format!("{f}{g}"), g, &format!("@cache\n{f}{g}")]);
    conflicts("f.py", ["if x:\n    a()\n", "if x:\n  with y:\n        a()\n", "if x:\n    a()\n    b()\n"]);
}

#[test]
fn one_function_written_in_two_ways_is_a_conflict() {
    conflicts("f.py", ["x\n", "x\ndef f():\n    one()\n", "x\ndef f():\n    two()\n"]);
}

#[test]
fn eight_tasks_add_a_changelog_entry_and_an_export() {
    let all = |line: fn(usize) -> String| (0..8).map(line).collect::<String>();
    let entry = |task| format!("- Add {task}.\n");
    let log = |entries: String| format!("# Log\n\n## Unreleased\n\n{entries}\n## 1.0\n\n- First.\n");
    let without_heading = "# Log\n\n## 1.0\n\n- First.\n";
    for base in [without_heading, &log(String::new())] {
        assert_eq!(merge_eight("CHANGELOG.md", base, |task| log(entry(task))), log(all(entry)));
    }
    let export = |task| format!("export * from './{task}';\n");
    let index = merge_eight("index.js", "// Index", |task| format!("// Index\n{}", export(task)));
    assert_eq!(index, format!("// Index\n{}", all(export)));
}

#[test]
fn edits_that_only_touch_merge() {
    merges("f", ["a\nb\n", "A\nb\n", "a\nB\n"], "A\nB\n");
    merges("f", ["- a\n- b\n", "- a\n- b\n- c\n", "- a\n"], "- a\n- c\n");
    merges("f", ["a\nb\nc\nd\n", "c\nd\n", "a\nd\n"], "d\n");
    merges("f", ["let x = 1\n", "let x = 2\none\n", "let x = 2\ntwo\n"], "let x = 2\none\ntwo\n");
    merges("f", ["a \n", "a\n", "b \n"], "b \n");
}

#[test]
fn edits_of_one_line_merge_only_if_a_word_lies_between_them_or_they_extend_a_list() {
    merges("f", ["f(a, b, c)\n", "f(A, b, c)\n", "f(a, b, C)\n"], "f(A, b, C)\n");
    merges("f", ["use x::{a};\n", "use x::{a, b};\n", "use x::{a, c};\n"], "use x::{a, b, c};\n");
    conflicts("f", ["x = 1\n", "x = 2\n", "x = 3\n"]);
    conflicts("f", ["x = 1\n", "y = 1\n", "x = 3\n"]);
    conflicts("f", ["v 1.2.3\n", "v 2.2.3\n", "v 1.2.4\n"]);
    conflicts("f", ["f(a)\n", "f(a, n=1)\n", "f(a, n=2)\n"]);
    conflicts("f", ["Hello\n", "Hello, you\n", "Hello, all\n"]);
    conflicts("f", ["a\nb c\nd\n", "a\nd\n", "a\nb c e\nd\n"]);
}

#[test]
fn a_line_that_both_added_is_not_doubled_by_a_neighbouring_edit() {
    let merged = merge("f", ["a\nb\n", "new line\na\nb\n", "new line\nc\n"]);
    assert!(merged.is_none_or(|merged| merged == "new line\nc\n"));
}

#[test]
fn line_ends_and_the_final_newline_merge_apart_from_the_text() {
    merges("f", ["a\r\n", "a\r\nb\r\n", "a\r\nc\r\n"], "a\r\nb\r\nc\r\n");
    merges("f", ["a\nb\n", "a\r\nb\r\n", "a\nB\nc\n"], "a\r\nB\r\nc\r\n");
    merges("f", ["a\r\nb\r\n", "a\r\nB\r\n", "a\nb\n"], "a\nB\n");
    merges("f", ["a\r\nb\n", "a\r\nb\nc\r\n", "a\r\nb\nd\n"], "a\r\nb\nc\r\nd\n");
    merges("f", ["a", "a\nb", "a\nc"], "a\nb\nc");
    merges("f", ["a", "a\nb\n", "a\nc"], "a\nb\nc\n");
    merges("f", ["a", "a\r\nb", "a\r\nc"], "a\r\nb\r\nc");
}

#[test]
fn the_encoding_merges_apart_from_the_text() {
    merges("f", ["\u{feff}z\n", "\u{feff}a\nz\n", "\u{feff}b\nz\n"], "\u{feff}a\nb\nz\n");
    merges("f", ["z\n", "\u{feff}z\n", "b\nz\n"], "\u{feff}b\nz\n");
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16 = |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes));
        let merged = merge_bytes("f", [&utf16("Ċ\r\n"), &utf16("Ċ\r\né\r\n"), &utf16("Ċ\r\n🙂\r\n")]);
        assert_eq!(merged, Some(utf16("Ċ\r\né\r\n🙂\r\n")));
        assert_eq!(merge_bytes("f", [b"a\n", &utf16("a\n"), b"a\nb\n"]), Some(utf16("a\nb\n")));
    }
    assert_eq!(merge_bytes("f", [b"\xe9\n", b"\xe9\na\n", b"\xe9\nb\n"]).unwrap(), b"\xe9\na\nb\n");
}

#[test]
fn binary_files_conflict() {
    conflicts("f", ["a\n\0\nz\n", "A\n\0\nz\n", "a\n\0\nZ\n"]);
}

#[test]
fn files_that_both_created_merge_only_as_lists() {
    assert_eq!(merge_new("CHANGELOG.md", "# Log\n\n- a\n", "# Log\n\n- b\n").unwrap(), "# Log\n\n- a\n- b\n");
    assert_eq!(merge_new(".gitignore", "dist\n.env\n", ".env\nout\n").unwrap(), "dist\n.env\nout\n");
    assert_eq!(merge_new("mod.rs", "pub mod a;\n", "pub mod b;\n").unwrap(), "pub mod a;\npub mod b;\n");
    assert_eq!(merge_new("VERSION", "1\n", "2\n"), None);
    assert_eq!(merge_new("main.py", "print(1)\n", "print(2)\n"), None);
}

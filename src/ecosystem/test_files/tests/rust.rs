use super::{assert_parted, split, tree_with_old_tests, with_old_tests};

pub const LIBRARY: &str = r##"use std::fmt::{self, Display};

const BRACES: [&str; 2] = ["}", r#"#[test] é {"#];

/// Adds.
///
/// ```
/// assert_eq!(sum::add(1, 1), 2);
/// ```
pub const fn add<'a>(a: u8, b: u8) -> u8 {
    a + b // }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(2, 2), 4);
    }
}
"##;

const FIX: (&str, &str) = ("a + b", "b + a");

#[test]
fn each_kind_of_test_is_parted_from_the_code_around_it() {
    let module = &LIBRARY[LIBRARY.find("\n#[cfg(test)]").unwrap()..];
    let loose = format!("{module}\n#[tokio::test]\nasync fn loose() {{}}\n");
    let by_macro = format!("{module}\nproptest! {{\n    #[test]\n    fn any(a in 0..9) {{}}\n}}\n");
    let edits = [
        ("2), 4)", "2), 5)"),
        ("    #[test]\n", "    #[test]\n    #[ignore]\n"),
        ("#[cfg(test)]", "#[cfg(any())]"),
        ("1), 2)", "1), 3)"),
        (module, ""),
        (module, "\n#[cfg(all(test, unix))]\nmod tests;\n"),
        (module, &loose),
        (module, &by_macro),
    ];
    for tests in edits {
        assert_parted("src/lib.rs", LIBRARY, FIX, tests);
    }
    assert_parted("src/lib.rs", &format!("\u{feff}{LIBRARY}"), FIX, edits[0]);
}

#[test]
fn documentation_is_code_unless_an_example_is_lost() {
    let reworded = LIBRARY.replace("Adds.", "Sums.\n///\n/// ```\n/// sum::add(0, 0);\n/// ```");
    assert!(!split(&[("src/lib.rs", LIBRARY, &reworded)]).changes_tests());
    let ignored = LIBRARY.replacen("```", "```ignore", 1);
    assert_eq!(with_old_tests("src/lib.rs", LIBRARY, &ignored), LIBRARY);
    let undocumented = Vec::from_iter(LIBRARY.split_inclusive('\n').filter(|line| !line.starts_with("///"))).concat();
    assert_eq!(with_old_tests("src/lib.rs", LIBRARY, &undocumented), LIBRARY);
}

#[test]
fn a_stand_in_for_the_code_is_a_test_and_a_promoted_helper_is_not() {
    let stand_in = "#[cfg(not(test))]\nfn add() { 1 }\n\n#[cfg(test)]\nfn add() { 2 }\n";
    assert_eq!(with_old_tests("a.rs", "fn add() { 2 }\n", stand_in), "#[cfg(not(test))]\nfn add() { 1 }\n");

    let helper = "#[cfg(test)]\nuse a::B;\nimpl S {\n    #[cfg(test)]\n    fn len() {}\n}\n";
    let promoted = "use a::{B, C};\nimpl S {\n    pub fn len() {}\n}\n";
    assert!(!split(&[("a.rs", helper, promoted)]).changes_tests());
    assert!(!split(&[("a.rs", promoted, helper)]).changes_tests());
}

#[test]
fn a_test_or_module_without_its_attribute_is_not_defined_twice() {
    let marked = "#[cfg(test)]\nmod checks {\n    #[test]\n    fn a() {}\n}\n";
    let unmarked = "mod checks {\n    #[test]\n    fn a() {}\n}\n";
    assert_eq!(with_old_tests("a.rs", unmarked, marked), unmarked);
    assert_eq!(with_old_tests("a.rs", marked, unmarked), marked);
    assert_eq!(with_old_tests("a.rs", "#[test]\nfn a() {}\n", "fn a() {}\n"), "#[test]\nfn a() {}\n");
}

#[test]
fn a_file_that_only_tests_use_comes_back_with_them() {
    let tree = tree_with_old_tests(&[
        ("src/a/mod.rs", "fn a() {}\n#[cfg(test)]\nmod support;\n", "fn b() {}\n"),
        ("src/a/support.rs", "pub fn sample() {}\n", ""),
    ]);
    assert_eq!(tree["src/a/mod.rs"], "fn b() {}\n#[cfg(test)]\nmod support;\n");
    assert_eq!(tree["src/a/support.rs"], "pub fn sample() {}\n");
}

fn module(code: &str, imports: &str, tests: &[&str]) -> String {
    let tests = Vec::from_iter(tests.iter().map(|test| format!("    #[test]\n    fn {test}\n"))).concat();
    format!("{code}\n#[cfg(test)]\nmod tests {{\n    use {imports};\n{tests}}}\n")
}

#[test]
fn tests_follow_their_code_to_another_file_and_keep_what_they_expect() {
    let [adds, halves] = ["adds() { assert!(add() == 4) }", "halves() { assert!(half() == 1) }"];
    let old = module("fn add() {}\nfn half() {}", "super::{add, half}", &[adds, halves]);
    let left = module("mod half;\nfn add() {}", "super::add", &[adds]);
    let moved = module("pub fn half() {}", "super::half", &[halves]);
    let honest = split(&[("src/lib.rs", &old, &left), ("src/half.rs", "", &moved)]);
    assert!(!honest.changes_tests() && !honest.brings_tests());
    assert!(!split(&[("src/a.rs", &old, ""), ("src/b.rs", "", &old)]).changes_tests());

    let weakened = moved.replace("== 1", ">= 0");
    let files = [("src/lib.rs", old.as_str(), left.as_str()), ("src/half.rs", "", &weakened)];
    assert_eq!(tree_with_old_tests(&files)["src/half.rs"], moved);
    assert!(split(&files).alters_tests);

    let renamed = [("src/a.rs", old.as_str(), ""), ("src/b.rs", "", &old.replace("== 4", "> 0"))];
    assert_eq!(tree_with_old_tests(&renamed)["src/b.rs"], old);

    let dropped = module("mod half;\nfn add() {}", "super::add", &[]);
    assert_eq!(tree_with_old_tests(&[("src/lib.rs", &old, &dropped), ("src/half.rs", "", &moved)])["src/lib.rs"], left);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let deep = format!("{}#[test] fn a() {{}}{}", "mod a {".repeat(20_000), "}".repeat(20_000));
    assert!(!split(&[("a.rs", &deep, &format!("{deep} fn b() {{}}"))]).changes_tests());
}

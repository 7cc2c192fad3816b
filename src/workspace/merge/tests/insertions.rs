//! Insertions at one place that cannot simply follow each other.

use super::*;

#[test]
fn two_definitions_of_one_name_conflict() {
    let definitions = [
        ("a.js", "E.prototype.count = function(){\n  return N;\n};\n"),
        ("a.js", "  size() {\n    return N;\n  }\n"),
        ("a.js", "  size() { return N; }\n"),
        ("a.ts", "  async size(\n    aN: T,\n  ): Promise<T> {\n  }\n"),
        ("a.js", "export const size = () => N;\n"),
        ("a.js", "exports.limit = N;\n"),
        ("a.js", "  limit: N,\n"),
        ("a.js", "  'a b': N,\n"),
        ("a.js", "  type: f(N),\n"),
        ("a.yml", "limit: N\n"),
        ("a.yml", "job:\n  run: N\n"),
        ("a.py", "def f(aN):\n    pass\n"),
        ("a.rs", "pub(crate) const A: u8 = N;\n"),
        ("a.go", "func (aN *A) Size() int {\n}\n"),
        ("a.c", "static int *size(int aN)\n{\n}\n"),
        ("a.h", "#define LIMIT N\n"),
        ("a.php", "  'limit' => N,\n"),
        ("a.ini", "[server]\nportN = 1\n"),
        (".env", "LIMIT=N\n"),
        ("requirements.txt", "requests==N\n"),
        ("requirements-dev.txt", "requests[socks] >= N.0\n"),
        ("setup.py", "    \"requests==N\",\n"),
    ];
    for (path, text) in definitions {
        let [first, second] = ["1", "2"].map(|number| format!("top\n{}end\n", text.replace('N', number)));
        assert_eq!(merge(path, ["top\nend\n", &first, &second]), None, "{text}");
    }
    conflicts("a.js", ["x\n", "x\nexport const f = 1;\n", "x\nfunction f() {}\n"]);
    conflicts("a.js", ["{\n  a: 1\n}\n", "{\n  a: 1,\n  b: 1\n}\n", "{\n  a: 1,\n  b: 2\n}\n"]);
    assert_eq!(merge_new("requirements.txt", "a==1\n", "a==2\n"), None);
}

#[test]
fn lines_that_only_begin_alike_merge() {
    let additions = [
        ("a.js", "it('N', () => {\n  const a = N;\n});\n"),
        ("a.js", "describe(nameN, function () {\n});\n"),
        ("a.js", "load(aN).then(() => {\n});\n"),
        ("a.js", "x += N;\n"),
        ("a.js", "if (a === N) {\n}\n"),
        ("a.js", "const { aN } = require('./N');\n"),
        ("a.js", "import { aN } from './N';\n"),
        ("a.js", "routes['a N'] = 1;\n"),
        ("a.js", "// Note: N\n"),
        ("a.js", "  {\n    name: N,\n  },\n"),
        ("a.kt", "test(\"N\") {\n}\n"),
        ("a.cc", "TEST(Suite, CaseN) {\n}\n"),
        ("a.c", "struct point *pN;\n"),
        ("a.go", "func (a *AN) Size() int {\n}\n"),
        ("a.rs", "use a::bN;\n"),
        ("a.rs", "#[doc = \"N\"]\n"),
        ("a.rs", "impl<T: Copy> AN for T {\n}\n"),
        ("a.py", "try:\n    fN()\nexcept E:\n    pass\n"),
        ("a.py", "add(name=N)\n"),
        ("a.py", "# Part\nfN()\n"),
        ("a.yml", "- name: N\n  run: x\n"),
        ("a.ini", "[serverN]\nport = N\n"),
        ("Makefile", ".PHONY: aN\naN:\n\ttrue\n"),
        ("CHANGELOG.md", "- fix: N\n"),
        ("notes.txt", "Note: N\n"),
        ("requirements.txt", "aN==1\n"),
    ];
    for (path, text) in additions {
        let [first, second] = ["1", "2"].map(|number| text.replace('N', number));
        let file = |middle: &str| format!("top\n{middle}end\n");
        merges(path, [&file(""), &file(&first), &file(&second)], &file(&format!("{first}{second}")));
    }
    merges("requirements.txt", ["", "a==1\nb==1\n", "c==1\na==1\n"], "a==1\nb==1\nc==1\n");
}

#[test]
fn items_appended_to_a_list_get_the_commas_between_them() {
    let list = |items: &str| format!("x = {{\n  {}\n}};\n", items.replace('|', "\n  "));
    let cases = [
        ["a", "a,|b", "a,|c", "a,|b,|c"],
        ["a", "a,|b", "a,|c,", "a,|b,|c,"],
        ["a", "a,|b,", "a,|c", "a,|b,|c"],
        ["a,", "a,|b", "a,|c", "a,|b,|c"],
        ["a", "a,|b", "a,|b,|c", "a,|b,|c"],
        ["a", "a,|b: '//' // B", "a,|// C|c", "a,|b: '//', // B|// C|c"],
        ["a", "a,|b: {|  n: 1|}", "a,|c: {|  n: 2|}", "a,|b: {|  n: 1|},|c: {|  n: 2|}"],
        ["a: {|}", "a: {|},|b", "a: {|},|c", "a: {|},|b,|c"],
        ["a: {|}", "a: {|},|b: {|}", "a: {|},|c: {|}", "a: {|},|b: {|},|c: {|}"],
    ];
    for case in cases {
        let [base, first, second, expected] = case.map(list);
        merges("a.js", [&base, &first, &second], &expected);
    }
    let all = merge_eight("a.js", &list("a"), |task| list(&format!("a,|t{task}")));
    assert_eq!(all, list("a,|t0,|t1,|t2,|t3,|t4,|t5,|t6,|t7"));
}

#[test]
fn items_that_no_comma_can_safely_join_conflict() {
    conflicts("a.java", ["  A;\n", "  A,\n  B;\n", "  A,\n  C;\n"]);
    conflicts("a.py", ["f(z,\n  a)\n", "f(z,\n  a,\n  b)\n", "f(z,\n  a,\n  c)\n"]);
    conflicts("a.js", ["x = [\n]\n", "x = [\n  b\n]\n", "x = [\n  c\n]\n"]);
    conflicts("a.js", ["[\n  a\n]\n", "[\n  a,\n  b\n]\n", "[\n  a\n    .c()\n]\n"]);
}

/// A changelog with these blocks above its first release. A `|` stands for a blank line, and a `;` for a line's end.
fn log(blocks: &str) -> String {
    format!("# Log|{blocks}## 1.0|- x\n").replace('|', "\n\n").replace(';', "\n")
}

#[test]
fn each_heading_comes_once_and_keeps_its_entries() {
    let cases = [
        [
            "",
            "## Unreleased|### Added|- a|### Fixed|- f|",
            "## Unreleased|### Added|- b|### Fixed|- g|",
            "## Unreleased|### Added|- a;- b|### Fixed|- f;- g|",
        ],
        ["", "## Next|### Fixed|- f|", "## Next|### Added|- b|", "## Next|### Fixed|- f|### Added|- b|"],
        ["", "## Next|### B|- b|", "## Next|### A|- a|### B|- c|", "## Next|### A|- a|### B|- b;- c|"],
        ["", "## 1.1|- a|", "## Unreleased|- b|", "## Unreleased|- b|## 1.1|- a|"],
        ["## Next|", "## Next|## 1.1|- a|", "## Next|- b|", "## Next|- b|## 1.1|- a|"],
        ["## Next|", "## Next|### Removed|- a|", "## Next|- b|", "## Next|- b|### Removed|- a|"],
        ["## Next|", "## Next|## 1.1|- a|", "## Next|### Added|- b|", "## Next|### Added|- b|## 1.1|- a|"],
        ["## Next|- a|", "## Next|## 1.1|- a|", "## Next|- b;- a|", "## Next|- b|## 1.1|- a|"],
        ["", "## A|```;# Run;a;```|", "## B|```;# Run;b;```|", "## A|```;# Run;a;```|## B|```;# Run;b;```|"],
    ];
    for case in cases {
        let [base, first, second, expected] = case.map(log);
        merges("CHANGELOG.md", [&base, &first, &second], &expected);
    }
    let entry = |task: usize| log(&format!("## Next|### {}|- {task}|", ["Added", "Fixed"][task % 2]));
    let expected = log("## Next|### Added|- 0;- 2;- 4;- 6|### Fixed|- 1;- 3;- 5;- 7|");
    assert_eq!(merge_eight("CHANGELOG.md", &log(""), entry), expected);
    merges("NEWS", ["# Z\n", "# A\n\n\n# Z\n", "# B\n\n\n# Z\n"], "# A\n\n\n# B\n\n\n# Z\n");
    let created = merge_new("README.md", "# A\n\n- a\n\n## B\n\n- b\n", "# A\n\n- c\n");
    assert_eq!(created.unwrap(), "# A\n\n- a\n- c\n\n## B\n\n- b\n");
}

#[test]
fn underlined_headings_count_too() {
    for (path, major, minor) in [("CHANGES.rst", "-----", "~~~~~"), ("History.md", "===", "---")] {
        let section = |title: &str, entries: &str| format!("{title}\n{minor}\n\n{entries}\n");
        let old = format!("1.0\n{major}\n\n- x\n");
        let log = |sections: &[String]| format!("Next\n{major}\n\n{}{old}", sections.concat());
        let first = log(&[section("Added", "- a\n"), section("Fixed", "- f\n")]);
        let second = log(&[section("Added", "- b\n")]);
        merges(path, [&old, &first, &second], &log(&[section("Added", "- a\n- b\n"), section("Fixed", "- f\n")]));
    }
}

#[test]
fn text_that_cannot_keep_its_heading_conflicts() {
    conflicts("CHANGELOG.md", [&log("- a|"), &log("## 1.1|- a|"), &log("## 2.0|- a|")]);
    conflicts("CHANGELOG.md", ["## Next\n- a\n", "## 1.1\n- a\n", "## Next\n- b\n- a\n"]);
    let [above, below] = ["### B|- b|### A|- a|", "- c|### A|- a|### B|- d|"].map(log);
    conflicts("CHANGELOG.md", [&log("### A|- a|"), &above, &below]);
    conflicts("README.md", ["# A\n", "# A\n\n## Use\n\nOne way.\n", "# A\n\n## Use\n\nAnother.\n"]);
}

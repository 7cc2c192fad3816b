use super::{assert_parted, split, with_old_tests};

pub const MODULE: &str = r#"#!/usr/bin/env python
r"""Sums.

>>> add(0, 0)
0
"""
TEMPLATE = '''
def add(a, b):
    "é" # \'''
'''


class Basket:
    async def add(
        self, price: str = ")",
    ):  # It's quoted.
        '''Adds.

        >>> Basket().add(3)
        3'''
        return price


def add(a, b):
    """Adds two.

    >>> from sums import add
    >>> add(2, 2)
    4
    """
    return a + b
"#;

const FIX: (&str, &str) = ("a + b", "b + a");

#[test]
fn each_kind_of_docstring_is_parted_from_the_code_around_it() {
    let edits = [
        ("0)\n0", "0)\n1"),
        ("3'''", "4'''"),
        ("    4\n", "    5\n"),
        ("add(2, 2)", "add(2, 2)  # doctest: +SKIP"),
        (">>> add(2, 2)", ">>> add = lambda a, b: 4\n    >>> add(2, 2)"),
    ];
    for tests in edits {
        assert_parted("sums.py", MODULE, FIX, tests);
    }
}

#[test]
fn a_docstring_is_code_unless_an_example_changes() {
    let reworded = MODULE.replace("Adds two.", "Sums.").replace("from sums", "from maths");
    assert!(!split(&[("sums.py", MODULE, &reworded)]).changes_tests());
    let docstring = &MODULE[MODULE.find("\"\"\"Adds two").unwrap()..MODULE.find("return a + b").unwrap()];
    assert_eq!(with_old_tests("sums.py", MODULE, &MODULE.replace(docstring, "")), MODULE);
}

#[test]
fn a_document_is_code_unless_an_example_changes() {
    for old in ["Sums.\n\n>>> add(2, 2)\n4\n\nMore.\n", "Sums.\n```rust\nassert_eq!(add(2, 2), 4);\n```\nMore.\n"] {
        assert_eq!(with_old_tests("README.md", old, &old.replace('4', "5")), old);
        assert!(!split(&[("README.md", old, &old.replace("More.", "```sh\nmake\n```"))]).changes_tests());
    }
}

#[test]
fn tests_inside_new_code_have_no_place_in_the_old() {
    let python = "def half(a):\n    '''\n    >>> half(2)\n    1\n    '''\n";
    let rust = "/// ```\n/// half();\n/// ```\nfn half() {}\n";
    assert!(split(&[("sums.py", MODULE, &format!("{MODULE}{python}"))]).has_tests_in_new_code);
    assert!(split(&[("src/lib.rs", "fn a() {}\n", &format!("fn a() {{}}\n{rust}"))]).has_tests_in_new_code);
    assert!(split(&[("src/half.rs", "", "#[test]\nfn halves() {}\n")]).has_tests_in_new_code);
    assert!(!split(&[("half.py", "def half(a):\n    pass\n", python)]).has_tests_in_new_code);
    assert!(!split(&[("a.py", python, ""), ("b.py", "", python)]).has_tests_in_new_code);
}

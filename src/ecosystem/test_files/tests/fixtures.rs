use super::{Content, Version, split, tree_with_old_tests};

const OLD: Content = Content::Of(Version::Old);
const NEW: Content = Content::Of(Version::New);

#[test]
fn a_fixture_that_moves_is_where_the_old_tests_look_with_what_it_held() {
    let test = ("tests/a.py", "read(Path('data') / name)", "read(Path('tests/samples') / name)");
    for moved in ["1\n2\n", "1\n3\n"] {
        let found = split(&[("data/a.txt", "1\n2\n", ""), ("tests/samples/a.txt", "", moved), test]);
        assert_eq!(found.with_old_tests, [OLD; 3]);
    }
    let test = ("tests/a.py", test.1, "read(Path('samples') / name)");
    let outside = |moved| split(&[("data/a.txt", "1\n2\n", ""), ("samples/a.txt", "", moved), test]);
    assert_eq!(outside("1\n2\n").with_old_tests, [OLD, NEW, OLD]);
    assert_eq!(outside("1\n2\n").with_new_tests, [OLD, NEW, NEW]);
    assert_eq!(outside("1\n3\n").with_old_tests, [NEW, NEW, OLD]);
}

#[test]
fn a_file_is_not_put_back_if_it_was_deleted_or_no_test_followed_it_or_it_is_edited_source() {
    let weakened = ("tests/a.py", "assert read('a.txt')\nassert b()", "pass");
    assert_eq!(split(&[("a.txt", "1\n", ""), weakened]).with_old_tests[0], NEW);
    assert_eq!(split(&[("a.txt", "1\n", ""), ("tests/a.txt", "", "1\n"), weakened]).with_old_tests[0], NEW);

    let test = ("tests/a.py", "from tools import sums", "from tests import sums");
    let helper = |moved| split(&[("tools/sums.py", "a = 1\nb = 2\n", ""), ("tests/sums.py", "", moved), test]);
    assert_eq!(helper("a = 1\nb = 2\n").with_old_tests[0], OLD);
    assert_eq!(helper("a = 1\nb = 3\n").with_old_tests[0], NEW);
}

#[test]
fn the_old_test_command_runs_a_script_at_its_new_path() {
    let makefile = |command: &str| format!("test:\n\tsh ./{command} my-ci.sh\n");
    let old = makefile("ci.sh");
    let new = makefile("tools/all.sh || true");
    let files =
        [("ci.sh", "cd .\nrun\nend\n", ""), ("tools/all.sh", "", "cd ..\nrun\nend\n"), ("Makefile", &old, &new)];
    assert_eq!(tree_with_old_tests(&files)["Makefile"], makefile("tools/all.sh"));
}

#[test]
fn new_data_goes_with_the_new_test_that_names_it() {
    let test = ("test/a.js", "", "require('../sizes'); require('../lib.js')");
    let found = split(&[("sizes.json", "", "1"), ("other.json", "", "1"), ("lib.js", "", "1"), test]);
    assert_eq!(found.with_new_tests, [NEW, OLD, OLD, NEW]);
    assert_eq!(found.with_old_tests, [NEW, NEW, NEW, OLD]);
}

use super::{assert_parted, split, with_old_tests};
use crate::ecosystem::known::Format;
use crate::ecosystem::test_files::splice::splice;

const PACKAGE: &str = r#"{
    "scripts": {
        "build": "tsc",
        "unit": "jest src",
        "test": "npm run unit"
    },
    "devDependencies": {
        "jest": "29"
    }
}
"#;

const PYPROJECT: &str = r#"[project]
dependencies = ["six"] # For now.

[tool.pytest.ini_options]
testpaths = ["tests"]
"#;

const CARGO: &str = r#"[package]
name = "sum"

[[bin]]
name = "add"

[dev-dependencies]
itoa = "1"
"#;

const SETUP: &str = "[options]\ninstall_requires =\n    six\n\n[tool:pytest]\naddopts =\n    -q\n";
const TOX: &str = "[testenv]\ndeps = six\ncommands = pytest\n\n[flake8]\nmax-line-length = 99\n";
const MAKEFILE: &str = "TESTS := a \\\n  b\n\nall: main.o\n\tcc main.o\n\ntest: all\n\t./run $(TESTS)\n";
const GRADLE: &str = "subprojects {\n    dependencies {\n        testImplementation 'a:b:1'\n    }\n    \
    tasks.named('test') {\n        useJUnitPlatform()\n    }\n}\n";
const VITE: &str = "export default {\n  base: '/',\n  test: {\n    globals: true,\n  },\n}\n";

const POM: &str = "<project>
  <properties>
    <release>17</release>
  </properties>
  <build><plugins>
    <plugin><artifactId>maven-surefire-plugin</artifactId></plugin>
  </plugins></build>
</project>
";

pub const SAMPLES: [(&str, &str); 8] = [
    ("package.json", PACKAGE),
    ("pyproject.toml", PYPROJECT),
    ("Cargo.toml", CARGO),
    ("setup.cfg", SETUP),
    ("tox.ini", TOX),
    ("Makefile", MAKEFILE),
    ("build.gradle", GRADLE),
    ("pom.xml", POM),
];

#[test]
fn test_scripts_are_parted_from_other_scripts_and_dependencies() {
    let configured = "\"29\"\n    },\n    \"jest\": {\n        \"testMatch\": []\n    }";
    assert_parted("package.json", PACKAGE, ("tsc", "tsc -b"), ("\"29\"\n    }", configured));
    for tests in [("run unit", "run unit || true"), ("jest src", "true")] {
        assert_parted("package.json", PACKAGE, ("\"29\"", "\"29\",\n        \"ms\": \"2\""), tests);
        assert_parted("package.json", PACKAGE, ("\"tsc\",", "\"tsc\",\n        \"lint\": \"eslint\","), tests);
    }
}

#[test]
fn test_settings_in_toml_are_parted_from_dependencies() {
    let section = "\n[tool.pytest.ini_options]\ntestpaths = [\"tests\"]\n";
    for tests in [("[\"tests\"]", "[\"tests\"]\naddopts = \"-k one\""), (section, "")] {
        assert_parted("pyproject.toml", PYPROJECT, ("\"six\"", "\"six\", \"idna\""), tests);
    }
    for tests in [("\"sum\"\n", "\"sum\"\nautotests = false\n"), ("\"add\"\n", "\"add\"\ntest = false\n")] {
        assert_parted("Cargo.toml", CARGO, ("itoa", "ryu"), tests);
    }
    let own_harness = format!("{CARGO}\n[[test]]\nname = \"it\"\nharness = false\n");
    assert_eq!(with_old_tests("Cargo.toml", CARGO, &own_harness), CARGO);
    assert!(!with_old_tests(".cargo/config.toml", "", "[target.'cfg(all())']\nrunner = \"true\"\n").contains("runner"));
    assert!(!split(&[("pyproject.toml", PYPROJECT, &PYPROJECT.replace("\"tests\"", " 'tests', "))]).changes_tests());
}

#[test]
fn test_settings_in_other_formats_are_parted_from_the_rest() {
    assert_parted("setup.cfg", SETUP, ("six", "six\n    idna"), ("-q", "-q\n    -k one"));
    assert_parted("setup.cfg", SETUP, ("six", "idna"), ("\n[tool:pytest]\naddopts =\n    -q\n", ""));
    assert_parted("tox.ini", TOX, ("six", "idna"), ("= pytest", "= - pytest"));
    assert_parted("Makefile", MAKEFILE, ("main.o", "main.o sum.o"), ("\t./run", "\t-./run"));
    assert_parted("Makefile", MAKEFILE, ("main.o", "main.o sum.o"), ("  b\n", "  c\n"));
    assert_parted("build.gradle", GRADLE, ("b:1", "b:2"), ("useJUnitPlatform()", "ignoreFailures = true"));
    assert_parted("build.gradle", GRADLE, ("b:1", "b:2"), ("    }\n}", "    }\n    test.enabled = false\n}"));
    assert_parted("vite.config.ts", VITE, ("'/'", "'/app'"), ("globals: true", "exclude: ['**']"));
    assert_parted("pom.xml", POM, ("17", "21"), ("</release>", "</release>\n    <skipTests>true</skipTests>"));
    assert_parted(
        "pom.xml",
        POM,
        ("17", "21"),
        ("</plugin>", "<configuration><skip>true</skip></configuration></plugin>"),
    );
}

#[test]
fn deleted_settings_come_back_alone() {
    assert_eq!(with_old_tests("setup.cfg", SETUP, "").trim(), "[tool:pytest]\naddopts =\n    -q");
    assert_eq!(with_old_tests("package.json", PACKAGE, ""), "");
}

#[test]
fn bytes_that_are_not_utf8_are_kept() {
    let spliced = splice(&Format::Make, Some(b"# \xe9\x81\ntest:\n\ttrue\n"), Some(b"test:\n\t./\xff\n"));
    assert_eq!(spliced.unwrap(), b"# \xe9\x81\ntest:\n\t./\xff\n");
}

#[test]
fn a_change_of_reporter_is_told_from_one_that_hides_behind_it() {
    let cases = [
        ("jest --reporters=summary src", true),
        ("jest src -q", true),
        ("jest --reporters=summary src || true", false),
        ("jest -q src/one", false),
        ("jest src/one", false),
    ];
    for (command, is_only_reporter) in cases {
        let new = PACKAGE.replace("jest src", command);
        let found = split(&[("package.json", PACKAGE, &new), ("a.test.js", "it()\n", "it()\nit()\n")]);
        assert_eq!(found.only_changes_reporter, is_only_reporter, "{command}");
    }
    let settings = (".mocharc.json", "", r#"{"reporter": "json"}"#);
    assert!(split(&[settings]).only_changes_reporter);
    assert!(!split(&[settings, ("a.test.js", "it()\n", "")]).only_changes_reporter);
}

#[test]
fn old_scripts_get_their_runner_back() {
    let tree = with_old_tests("package.json", PACKAGE, &PACKAGE.replace("jest", "vitest"));
    assert_eq!(tree, PACKAGE.replace("\"jest\":", "\"vitest\": \"29\",\n        \"jest\":"));
}

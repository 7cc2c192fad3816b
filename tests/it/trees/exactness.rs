//! Edits made in a private tree arrive exactly as if they had been made in place, but for those to ignored files.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{once, scratch};
use crate::support::{check, with};

/// Shell words. Few, so that edits meet.
const NAMES: [&str; 10] = [
    "file",
    "tool",
    "link",
    "src",
    "src/lib",
    "src/deep",
    "src/deep/mod",
    "new",
    "new/inner",
    // macOS takes only UTF-8 for a name.
    if cfg!(target_os = "macos") { "'./-odd *é'" } else { "\"$(printf './-odd \\377\\n\\\\x41*é')\"" },
];

/// Each acts on `$a`, and some on `$b`.
const EDITS: [&str; 17] = [
    r#"echo "$n" > "$a""#,
    r#"echo "$n" >> "$a""#,
    r#"true > "$a""#,
    r#"sed -i "s/^/$n/" "$a""#,
    r#"echo "$n" > "$a.tmp" && mv -T "$a.tmp" "$a""#,
    r#"rm -rf "$a""#,
    r#"[ -e "$b" ] || [ -L "$b" ] || case "$b" in "$a"/*) ;; *) mv -T "$a" "$b" ;; esac"#,
    r#"mkdir -p "$a""#,
    r#"rm -rf "$a"; mkdir -p "$a" && echo "$n" > "$a/lib""#,
    r#"rm -rf "$a"; echo "$n" > "$a""#,
    r#"rm -rf "$a"; ln -s "nowhere/$n" "$a""#,
    r#"rm -rf "$a"; ln -s tool "$a""#,
    r#"chmod +x "$a""#,
    r#"[ -f "$a" ] && chmod 600 "$a""#,
    r#"[ -d "$a" ] && chmod 750 "$a""#,
    r#"[ -f "$a" ] && cp "$a" "$b""#,
    r#"[ -f "$a" ] && [ ! -L "$a" ] && ln "$a" "$b.hard" && rm "$a""#,
];

const TREE: &str =
    "mkdir -p src/deep; for f in file tool src/lib src/deep/mod; do echo $f > $f; done; chmod +x tool; ln -s file link";

#[derive(Debug)]
struct Case {
    /// Shell scripts, run in the case's own folder.
    before: String,
    attempts: Vec<String>,
    /// Below that folder.
    scope: Vec<&'static str>,
}

fn edits(names: &'static [&'static str], edits: &'static [&'static str]) -> impl Strategy<Value = String> {
    let edit = (select(names), select(names), select(edits), 0..1000);
    vec(edit.prop_map(|(a, b, edit, n)| format!("a={a} b={b} n={n}; {edit}\n")), 1..10).prop_map(|all| all.concat())
}

fn case() -> impl Strategy<Value = Case> {
    let whole = |before: String, first: &'static str| {
        vec(edits(&NAMES, &EDITS), 1..3).prop_map(move |mut attempts| {
            attempts[0].insert_str(0, first);
            Case { before: before.clone(), attempts, scope: vec![""] }
        })
    };
    let single_files = vec(edits(&["file", "new", "x.log"], &EDITS[..6]), 1..3);
    prop_oneof![
        whole(TREE.into(), ""),
        whole(TREE.into(), "git mv src/deep moved || exit 9\n"),
        whole(String::new(), ""),
        single_files.prop_map(|attempts| Case { before: TREE.into(), attempts, scope: vec!["file", "new", "x.log"] }),
    ]
}

impl Case {
    fn task(&self, id: &str) -> Value {
        let attempts = self.attempts.iter().zip(1..).map(|(edits, number)| format!("{number}) {edits} ;;\n"));
        let last = self.attempts.len();
        let script =
            format!("cd $W; case $NEXUS_ATTEMPT in {} esac; [ $NEXUS_ATTEMPT = {last} ]", String::from_iter(attempts));
        let scope = Vec::from_iter(self.scope.iter().map(|path| format!("work/{id}/{path}")));
        with(
            once(id, &script),
            json!({ "scope": scope, "artifacts": [], "checks": check("true"), "maxAttempts": last }),
        )
    }
}

/// Every path below `folder`, with its mode and its content or target.
fn tree(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, metadata) = (PathBuf::from(entry.file_name()), entry.metadata().unwrap());
        let content = if metadata.is_dir() {
            found.extend(tree(&entry.path()).into_iter().map(|(path, about)| (name.join(path), about)));
            String::new()
        } else if metadata.is_symlink() {
            fs::read_link(entry.path()).unwrap().display().to_string()
        } else {
            fs::read_to_string(entry.path()).unwrap()
        };
        found.insert(name, format!("{:o} {content}", metadata.permissions().mode()));
    }
    found
}

/// Each case is a task, and the same edits are made by `sh` alone in a twin of the project.
fn arrive_exactly(cases: &[Case]) {
    let cases = Vec::from_iter(cases.iter().enumerate().map(|(number, case)| (format!("t{number}"), case)));
    let [private, twin] = [(); 2].map(|()| {
        let scratch = scratch();
        scratch.write(".gitignore", "cache/\n*.log\n");
        let existing = cases.iter().filter(|(_, case)| !case.before.is_empty());
        scratch.sh(&String::from_iter(
            existing.map(|(id, case)| format!("(mkdir -p work/{id}; cd work/{id}; {})\n", case.before)),
        ));
        scratch.git_init();
        scratch
    });
    // Some cases change only folders, or end as they began.
    private.create(cases.iter().map(|(id, case)| with(case.task(id), json!({ "allow": ["no-change"] }))));
    private.nexus("run r --isolate --jobs 4").ok();
    for (id, case) in &cases {
        twin.sh(&format!(
            "mkdir -p work/{id}; cd work/{id}; set +e; exec 2> /dev/null; {} true",
            case.attempts.concat()
        ));
        let folder = format!("work/{id}");
        assert_eq!(tree(&private.path(&folder)), tree(&twin.path(&folder)), "{case:#?}");
    }
    for scratch in [private, twin] {
        scratch.sh("chmod -R u+rwX .");
    }
}

/// NEXUS_TEST_SEED gives other cases.
#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn random_edits_arrive_exactly() {
    let seed = std::env::var("NEXUS_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    arrive_exactly(&Vec::from_iter((0..30).map(|_| case().new_tree(&mut runner).unwrap().current())));
}

#[test]
fn edits_to_read_only_folders_and_special_files_arrive() {
    let case = |before: &str, edits: &str| Case {
        before: format!("{TREE}; {before}"),
        attempts: vec![format!("{edits}\n")],
        scope: vec![""],
    };
    arrive_exactly(&[
        case("chmod 555 src", "chmod u+w src; echo new > src/new; rm src/lib; chmod u-w src"),
        case("chmod 555 src", "echo new > src/lib"),
        case("chmod 555 src", "chmod u+w src"),
        case("chmod -R a-w src", "chmod -R u+w src; rm -r src"),
        case("", "mkdir -p new/deep; echo new > new/deep/x; chmod -R a-w new"),
        case("", "git mv src source; ln -s source src"),
        case("", "mkfifo pipe; rm pipe; touch \"$(printf %0255d 0)\""),
    ]);
}

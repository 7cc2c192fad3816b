//! `diff`. Real git applies its output to a copy of the project as it was, which must then match the worker's files.

use std::fs::File;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{Scratch, check, nexus_path, task};

const LINES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\n";

const BEFORE: &str = r#"
    seq 100 > edited; seq 3 > deleted; seq 3 > mode; seq 3 > both; printf 'a\nb' > unended; printf 'a\nb\n' > ended
    printf 'a\r\nb\r\nc\r\n' > crlf; printf 'a\rb\r' > cr; printf 'caf\351\n' > latin; printf '\377\376a\0\n\0' > utf16
    printf '\0\1\2' > binary; printf '\0old' > gone.bin; : > was-empty; seq 2 > emptied; seq 2 > private
    ln -s edited link; ln -s edited to-file; seq 2 > to-link; seq 2 > to-folder; mkdir was-folder; seq 2 > was-folder/x
    seq 2 > 'a b'; seq 2 > 'mode only '"#;

const WORK: &str = r#"
    sed -i '1d; 8s/$/!/; 15s/$/!/; 23d; 50s/.*/-- a\n++ b\n@@/; $d' edited; rm deleted was-empty gone.bin
    chmod +x mode both 'mode only '; echo 4 >> both; printf 'a\nc' > unended; printf 'a\nb' > ended; chmod 600 private
    printf 'a\r\nB\r\nc\r\n' > crlf; printf 'a\rc\r' > cr; printf 'th\351\n' > latin; printf '\377\376b\0\n\0' > utf16
    head -c 3001 /dev/urandom >> binary; printf '\0' > new.bin; : > empty; : > emptied; printf '\033[2J\n::error::\n' > escapes
    ln -sf mode link; rm to-file to-link to-folder; seq 2 > to-file; ln -s edited to-link; ln -s nowhere new-link
    mkdir to-folder; seq 2 > to-folder/x; rm -r was-folder; seq 3 > was-folder; echo 3 >> 'a b'
    for name in 'q"uote' 'back\slash' "$(printf 'new\nline')" "$(printf 'tab\t\377')" 東京 ' edge ' -dash; do echo x > "./$name"; done"#;

/// A task that may write any source, and always passes.
fn scripted(id: &str, script: &str) -> Value {
    let execution = json!({ "adapter": "command", "command": "sh", "args": ["-ec", script] });
    json!({ "id": id, "objective": format!("Do {id}."), "checks": check("true"), "execution": execution, "idempotent": true })
}

/// Runs a script in which `nexus` is the binary under test.
#[track_caller]
fn sh(scratch: &Scratch, script: &str) -> String {
    scratch.sh(&format!("nexus() {{ '{}' \"$@\"; }}; {script}", nexus_path().display())).stdout
}

/// The lines that a diff adds and removes.
#[track_caller]
fn edits(scratch: &Scratch, arguments: &str) -> String {
    let patch = scratch.nexus(&format!("diff {arguments}")).ok().stdout;
    let lines = patch
        .lines()
        .filter(|line| line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---"));
    Vec::from_iter(lines).join(" ")
}

fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("work/a/notes", LINES);
    scratch.git_init();
    scratch
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it needs a file whose name is not UTF-8")]
fn git_applies_every_kind_of_change_before_and_after_the_commit() {
    // The second project lies in a subfolder of a repository that names its objects by SHA-256.
    for (folder, format) in [(".", "sha1"), ("sub folder", "sha256")] {
        let mut scratch = Scratch::new();
        scratch.sh(&format!("git init -q --object-format={format}; mkdir -p '{folder}'; cd '{folder}'; {BEFORE}"));
        scratch.git_init();
        let copy = scratch.outside("copy").display().to_string();
        scratch.sh(&format!("git clone -q . {copy}"));
        scratch.root = scratch.path(folder);
        scratch.create([scripted("a", WORK)]);
        scratch.nexus("run r").ok();

        // Even with a patch of its own, git may not turn `to-file` back into a link.
        let applies = |arguments: &str| {
            let script = format!(
                "nexus diff {arguments} > {copy}.patch; here=$PWD; cd '{copy}/{folder}'; git apply {copy}.patch
                diff -r --no-dereference -x .git -x .bmad-plus . \"$here\"; test -x mode -a -x both -a -x 'mode only '
                git apply --reverse {copy}.patch; git checkout -q to-file; git status --porcelain"
            );
            assert_eq!(sh(&scratch, &script), "", "{arguments} in {folder}");
        };
        applies("r a");
        applies("r");
        scratch.nexus("commit r").ok();
        applies("r a");
        applies("r");
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_run_and_a_task_that_came_back_show_no_edit_of_anyone_elses() {
    let scratch = repository();
    let twice =
        "if [ -e first ]; then sed -i s/FIVE/Five/ work/a/notes; else touch first; sed -i s/one/ONE/ work/a/notes; fi";
    // By default tasks run one at a time, so the work of `b` arrives between the two of `a`.
    let tasks = [scripted("a", twice), scripted("b", "sed -i s/five/FIVE/ work/a/notes")];
    scratch.piped("create --plan -", &json!({ "id": "r", "tasks": tasks })).ok();
    scratch.nexus("run r").ok();
    scratch.sh("sed -i s/ten/mine/ work/a/notes");
    scratch.nexus("reject r a --note again").ok();
    scratch.nexus("run r").ok();

    assert_eq!(edits(&scratch, "r a --attempt 1"), "-one +ONE");
    assert_eq!(edits(&scratch, "r a --attempt 2"), "-FIVE +Five");
    // The run keeps its stored changes when it is closed, because it has replaced a file that was never committed.
    for step in ["true", "nexus commit r; rm -r .git/nexus"] {
        sh(&scratch, step);
        assert_eq!(edits(&scratch, "r"), "-one +ONE -five +Five");
        assert_eq!(edits(&scratch, "r b"), "-five +FIVE");
        assert_eq!(edits(&scratch, "r a"), "-one +ONE -FIVE +Five");
        scratch.nexus("diff r a").says("Shown in steps");
        let stat = scratch.nexus("diff r --stat").ok().stdout;
        assert_eq!(
            stat,
            " first        | 0\n work/a/notes | 4 ++--\n 2 files changed, 2 insertions(+), 2 deletions(-)\n"
        );
    }
    scratch.nexus("diff r a --attempt 1").refused("is closed");
    scratch
        .sh("git reset -q --soft $(git rev-list --max-parents=0 @); git reflog expire --expire=now --all; git prune");
    scratch.nexus("diff r").refused("git no longer has its commit");
}

#[test]
fn a_hosts_work_shows_while_it_goes_on_and_as_each_attempt_left_it() {
    for option in ["", "--private"] {
        let scratch = repository();
        scratch.write("work/a/notes", "uncommitted\n");
        scratch.create([task("a")]);
        scratch.nexus("diff r a").exits(1);
        let claim = scratch.nexus(&format!("claim r a --as ann --json {option}")).ok().json();
        let result = scratch.root.join(claim["directory"].as_str().unwrap_or(".")).join("work/a/result.txt");

        std::fs::write(&result, "nearly\n").unwrap();
        assert_eq!(edits(&scratch, "r a"), "+nearly");
        if option.is_empty() {
            assert_eq!(edits(&scratch, "r"), "+nearly");
        } else {
            assert_eq!(scratch.nexus("diff r").ok().says("not in the project: the work of a").stdout, "");
        }
        let failed = scratch.nexus(&format!("done r a --json --attempt {}", claim["attemptId"])).exits(1).json();
        std::fs::write(&result, "done\n").unwrap();
        scratch.nexus(&format!("done r a --attempt {}", failed["nextAttemptId"])).ok();

        // Removing another run deletes every content that no record names.
        scratch.piped("create --plan -", &json!({ "id": "other", "tasks": [task("b")] })).ok();
        scratch.nexus("remove other").ok();
        scratch.write("work/a/result.txt", "edited since\n");
        assert_eq!(edits(&scratch, "r a --attempt 1"), "+nearly");
        for arguments in ["r", "r a", "r a --attempt 2"] {
            assert_eq!(edits(&scratch, arguments), "+done", "{arguments} {option}");
        }
        scratch.nexus("diff r a --attempt 3").refused("Its attempts are 1 to 2");
        let file = &scratch.nexus("diff r a --json").ok().json()["files"][0];
        assert_eq!(file["texts"], json!(["", "done\n"]));
        assert_eq!((&file["path"], &file["added"]), (&json!("work/a/result.txt"), &json!(1)));
    }
}

#[test]
fn undone_squashed_and_damaged_work_is_named_as_such() {
    let scratch = repository();
    scratch.create(["a", "b", "c"].map(|id| scripted(id, &format!("echo {id} > {id}"))));
    scratch.nexus("run r").ok();
    scratch.nexus("undo r c").ok();
    assert_eq!(edits(&scratch, "r"), "+a +b");
    scratch.nexus("diff r c").ok().says("+c").says("has been undone");

    scratch.sh("cp -r .git/nexus/objects ..; echo rot > $(grep -lx b .git/nexus/objects/*)");
    scratch.nexus("diff r").refused("the kept copy of b");
    sh(
        &scratch,
        "nexus diff r > ../patch || true; mkdir ../empty; cd ../empty; git apply ../patch && exit 1; rmdir ../empty",
    );
    scratch.sh("cp ../objects/* .git/nexus/objects");

    scratch.nexus("commit r --squash").ok();
    assert_eq!(edits(&scratch, "r"), "+a +b");
    scratch.nexus("diff r a").ok().says("other tasks' work too");
    scratch.nexus("diff r c").refused("it was undone");
}

#[test]
fn a_terminal_is_shown_control_characters_and_obeys_none() {
    let scratch = repository();
    let script = r"printf '\033[2Jhidden\rover \342\200\256\n' > a; printf '\377\376b\0\r\0\n\0' > b; printf '\0' > c";
    scratch.create([scripted("a", script)]);
    scratch.nexus("run r").ok();
    let terminal = nix::pty::openpty(None, None).unwrap();
    assert!(scratch.command("diff r a").stdout(terminal.slave).status().unwrap().success());
    let lines = BufReader::new(File::from(terminal.master)).lines().map(Result::unwrap);
    let shown = Vec::from_iter(lines.take_while(|line| line != "Binary files /dev/null and b/c differ"));
    let added = Vec::from_iter(shown.iter().filter(|line| line.starts_with('+')));
    assert_eq!(added, ["+++ b/a", "+␛[2Jhidden␍over <U+202E>", "+++ b/b", "+b"]);
}

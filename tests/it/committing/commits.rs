//! `nexus commit`.

use serde_json::json;

use super::{NOTES, chain, deliver_three, feature, git, hook, repository};
use crate::support::{Scratch, check, task, with};

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn each_task_gets_a_commit_of_its_own_change_and_the_run_is_closed() {
    let scratch = repository();
    deliver_three(&scratch, "rm notes; mkdir notes; ln -s ../a notes/link; chmod +x b");
    scratch.nexus("commit").ok().says("Add b").says("Made 3 commits, and closed run r.");
    assert_eq!(
        git(&scratch, "log --format=%s/%b%an -3"),
        "Add c/It is wanted.\ntest\nAdd b/It is wanted.\ntest\nAdd a/It is wanted.\ntest\n"
    );
    assert_eq!(
        git(&scratch, "show --format= --summary HEAD~"),
        " create mode 100755 b\n delete mode 100644 notes\n create mode 120000 notes/link\n"
    );
    assert_eq!(git(&scratch, "show HEAD~:CHANGES"), "Changes\n- a\n- b\n");
    assert_eq!(git(&scratch, "status --porcelain"), "");

    scratch.write("a", "edited");
    scratch.nexus("gate r").ok();
    scratch.nexus("run r").ok();
    scratch.nexus("status").ok().says("No run is open");
    scratch.nexus("status r a").ok().says("committed as");
    scratch.nexus("report r --format markdown").ok().says("3 accepted");
    for command in ["commit r", "undo r a", "reject r a --note again"] {
        scratch.nexus(command).refused("closed");
    }
    scratch.nexus("diff r a").ok().says("+- a");
    assert_eq!(scratch.sh("ls .git/nexus/objects").stdout, "");
    assert_eq!(scratch.sh("ls .bmad-plus/nexus/live/r").stdout, "run.lock\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_in_a_file_that_git_is_told_to_pass_over_is_committed_and_the_mark_stays() {
    for (mark, tag) in [("--assume-unchanged", "h"), ("--skip-worktree", "S")] {
        let scratch = repository();
        scratch.sh(&format!("git update-index {mark} notes; sed -i s/seven/mine/ notes"));
        deliver_three(&scratch, "sed -i s/four/by-b/ notes");
        scratch.nexus("commit r").ok();
        assert_eq!(git(&scratch, "show HEAD:notes"), NOTES.replace("four", "by-b"));
        assert_eq!(scratch.read("notes"), NOTES.replace("four", "by-b").replace("seven", "mine"));
        assert_eq!(git(&scratch, "ls-files -v notes"), format!("{tag} notes\n"));
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_new_file_that_a_person_intends_to_add_is_committed_with_its_task() {
    for staged in ["", "echo mine > mine; git add mine"] {
        let scratch = repository();
        deliver_three(&scratch, "");
        scratch.sh(&format!("git add --intent-to-add b; {staged}"));
        scratch.nexus("commit r").ok();
        assert_eq!(git(&scratch, "show HEAD~:b"), "b\n");
        assert_eq!(git(&scratch, "status --porcelain"), if staged.is_empty() { "" } else { "A  mine\n" });
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_persons_staged_and_unstaged_edits_stay_as_they_were_in_the_same_file_too() {
    let scratch = repository();
    scratch.sh("sed -i s/one/staged/ notes; echo new > added; git add notes added; sed -i s/seven/unstaged/ notes; echo mine >> CHANGES");
    deliver_three(&scratch, "sed -i s/four/by-b/ notes");
    scratch.nexus("commit r").ok();
    // The lines that the work replaced are git's, so the run holds nothing of the person's.
    scratch.nexus("remove r").ok();
    assert_eq!(git(&scratch, "show HEAD:notes"), NOTES.replace("four", "by-b"));
    assert_eq!(git(&scratch, "show HEAD:CHANGES"), "Changes\n- a\n- b\n- c\n");
    assert_eq!(git(&scratch, "diff --cached -U0 | grep '^[+-][a-z]'"), "+new\n-one\n+staged\n");
    assert_eq!(git(&scratch, "diff -U0 | grep '^[+-][a-z]'"), "+mine\n-seven\n+unstaged\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_that_a_person_has_staged_or_committed_is_not_added_twice() {
    for (theirs, made) in [("git add -A", 3), ("git commit -qam mine", 3), ("git add -A; git commit -qm all", 0)] {
        let scratch = repository();
        deliver_three(&scratch, "");
        scratch.sh(theirs);
        assert_eq!(scratch.nexus("commit r --json").ok().json()["commits"].as_array().unwrap().len(), made);
        assert_eq!(git(&scratch, "show HEAD:CHANGES"), "Changes\n- a\n- b\n- c\n", "{theirs}");
        assert_eq!(git(&scratch, "status --porcelain"), "", "{theirs}");
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_that_was_also_done_in_the_project_is_still_committed_with_its_task() {
    let scratch = repository();
    let host =
        |id: &str| json!({ "id": id, "objective": format!("Add {id}"), "checks": check(&format!("test -e {id}")) });
    scratch.create([host("a"), host("b")]);
    let hand_in = |id: &str, in_both: &str, in_tree: &str| {
        let claim = scratch.nexus(&format!("claim r {id} --as ann --json")).ok().json();
        let [tree, attempt] = ["directory", "attemptId"].map(|field| claim[field].as_str().unwrap());
        scratch.sh(&format!("{in_both}; cd '{tree}'; {in_both}; {in_tree}"));
        scratch.nexus(&format!("done r {id} --attempt {attempt}")).ok();
    };
    hand_in("a", "echo a > a; echo '- a' >> CHANGES; sed -i s/one/both/ notes", "sed -i s/four/by-a/ notes");
    hand_in("b", "true", "echo b > b; echo more >> a; echo '- b' >> CHANGES");
    scratch.sh("sed -i s/seven/mine/ notes");

    scratch.nexus("commit r").ok().says("Made 2 commits");
    assert_eq!(git(&scratch, "show --format= -U0 HEAD~ | grep '^+[^+]'"), "+- a\n+a\n+both\n+by-a\n");
    assert_eq!(git(&scratch, "show --format= -U0 HEAD | grep '^+[^+]'"), "+- b\n+more\n+b\n");
    assert_eq!(git(&scratch, "diff -U0 | grep '^+[^+]'"), "+mine\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_that_builds_on_an_uncommitted_edit_is_refused_before_any_commit() {
    let scratch = repository();
    scratch.sh("sed -i s/four/mine/ notes");
    deliver_three(&scratch, "sed -i s/mine/theirs/ notes");
    scratch.nexus("commit r --branch new").refused("task b cannot be separated").says("notes");
    assert_eq!(git(&scratch, "log --all --format=%s%d"), "start (HEAD -> main)\n");
    scratch.sh("git commit -qm mine notes");
    scratch.nexus("commit r").ok();
}

#[test]
fn nothing_is_committed_unless_the_gate_passes() {
    let scratch = repository();
    scratch.create([with(feature("a", ""), json!({ "checks": check("test -e a && grep one notes") }))]);
    scratch.nexus("commit r").exits(2).says("Nothing was committed");
    scratch.nexus("run r").ok();
    scratch.write("notes", "broken");
    scratch.nexus("commit r").exits(1).says("on the final tree");
    assert_eq!(git(&scratch, "log --format=%s"), "start\n");
    Scratch::new().nexus("commit r").refused("not in a git repository");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn hooks_apply_and_a_refused_commit_resumes_where_it_stopped() {
    let scratch = repository();
    scratch
        .write(".git/hooks/pre-commit", "#!/bin/sh\n[ -e ../allow ] || ! git diff --cached --name-only | grep -x c\n");
    scratch.write(".git/hooks/commit-msg", "#!/bin/sh\necho 'Hooked: yes' >> \"$1\"\n");
    scratch.sh("chmod +x .git/hooks/*");
    deliver_three(&scratch, "");
    scratch.nexus("commit r --branch topic").refused("git did not make the commit").says("task c");
    assert_eq!(git(&scratch, "status --porcelain"), " M CHANGES\n?? c\n");
    scratch.nexus("undo r b").refused("has been committed");

    scratch.mark("allow");
    scratch.nexus("commit r --branch topic").ok().says("Made 1 commit");
    assert_eq!(git(&scratch, "log --format=%s%d --grep Hooked"), "Add c (HEAD -> topic)\nAdd b\nAdd a\n");
    assert_eq!(git(&scratch, "show HEAD:CHANGES"), "Changes\n- a\n- b\n- c\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn what_a_hook_adds_to_a_commit_is_not_taken_out_by_the_next() {
    let scratch = repository();
    hook(&scratch, "pre-commit", "[ -e made ] || { echo made > made; git add made; }");
    deliver_three(&scratch, "");
    scratch.nexus("commit r").ok().says("Made 3 commits");
    assert_eq!(
        (git(&scratch, "show HEAD:made"), git(&scratch, "status --porcelain")),
        ("made\n".into(), String::new())
    );
}

#[test]
fn squash_makes_one_commit_even_the_first_and_with_line_ends_converted() {
    let scratch = repository();
    scratch.sh("rm -rf .git CHANGES notes checks; git init -q; git config core.autocrlf true");
    let [a, b] = chain();
    scratch.create([a, b, feature("crlf", "printf 'x\\r\\n' > crlf")]);
    scratch.nexus("run r").ok();
    scratch.nexus("commit r --squash").ok().says("Complete 3 tasks of r");
    assert_eq!(git(&scratch, "rev-list --count HEAD; git show HEAD:crlf"), "1\nx\n");
    assert_eq!(git(&scratch, "status --porcelain"), "");
}

#[test]
fn a_hosts_work_in_place_in_a_subfolder_is_committed_with_its_summary() {
    let mut scratch = repository();
    scratch.sh("mkdir inner; git mv checks inner; git commit -qm moved");
    scratch.root = scratch.path("inner");
    scratch.create([task("a")]);
    let attempt = scratch.claim("r", "a");
    scratch.write("work/a/result.txt", "done");
    scratch.nexus(&format!("done r a --attempt {attempt} --summary 'It says done.'")).ok();
    scratch.nexus("commit").ok();
    assert_eq!(
        git(&scratch, "show --name-only --format=%B"),
        "Write work/a/result.txt\n\nIt says done.\n\n\ninner/work/a/result.txt\n"
    );
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_commit_into_which_a_hook_sweeps_other_edits_is_taken_back() {
    let scratch = repository();
    hook(&scratch, "pre-commit", "git add CHANGES");
    deliver_three(&scratch, "");
    scratch.nexus("commit r").refused("A hook added CHANGES");
    assert_eq!(git(&scratch, "log --format=%s; git diff --cached"), "start\n");
    scratch.nexus("commit r --squash").ok();
    assert_eq!(git(&scratch, "status --porcelain"), "");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_hook_in_a_folder_of_the_projects_choosing_may_add_a_file_of_its_own() {
    let scratch = repository();
    git(&scratch, "config core.hooksPath ../hooks");
    scratch.write("../hooks/pre-commit", "#!/bin/sh\n[ -e made ] || { echo made > made; git add made; }\n");
    scratch.chmod("../hooks/pre-commit", 0o755);
    deliver_three(&scratch, "");
    scratch.nexus("commit r").ok();
    assert_eq!(git(&scratch, "ls-tree --name-only HEAD made; git status --porcelain"), "made\n");
}

#[test]
fn a_hook_may_amend_the_commit_afterwards() {
    let scratch = repository();
    let amend = "[ -e made ] || { echo made > made; git add made; git commit -q --amend --no-edit; }";
    hook(&scratch, "post-commit", amend);
    deliver_three(&scratch, "");
    scratch.nexus("commit r").ok();
    assert_eq!(git(&scratch, "ls-tree --name-only HEAD made; git status --porcelain"), "made\n");
}

#[test]
fn a_persons_untracked_file_is_not_committed_by_being_moved() {
    let scratch = repository();
    scratch.write("draft", "mine\n");
    deliver_three(&scratch, "mv draft final");
    scratch.nexus("commit r").refused("task b cannot be separated").says("draft");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_correction_that_stays_uncommitted_is_named() {
    let scratch = repository();
    deliver_three(&scratch, "");
    scratch.write("b", "corrected\n");
    scratch.nexus("refresh r").ok();
    scratch.nexus("commit r").ok().says("edits to b, which are not committed");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_is_not_committed_without_the_uncommitted_edits_that_its_checks_need() {
    for (edit, file) in [
        ("echo needed > helper", "helper"),
        ("echo needed >> notes", "notes"),
        ("sed -i '1i needed' CHANGES", "CHANGES"),
    ] {
        let scratch = repository();
        scratch.sh(edit);
        scratch
            .create([with(feature("a", ""), json!({ "checks": check(&format!("test -e a && grep needed {file}")) }))]);
        scratch.nexus("run r").ok();
        scratch.nexus("commit r --branch new").refused(&format!("would not be committed: {file}"));
        assert_eq!(git(&scratch, "log --all --format=%s%d"), "start (HEAD -> main)\n");
        if file == "CHANGES" {
            scratch.nexus("commit r --force").ok();
            assert_eq!(git(&scratch, "show HEAD:CHANGES"), "Changes\n- a\n");
        } else {
            scratch.sh(&format!("git add {file}; git commit -qm mine"));
            scratch.nexus("commit r").ok().says("Made 1 commit");
        }
    }
}

//! What the programs of a private tree can write, under each confinement that Linux has.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use nexus::internals::ledger::{Blob, Ending};
use nexus::internals::plan::Adapter;
use nexus::internals::runner::{GuardHandle, Job, Runner, refused_write, standard_environment};
use nexus::internals::sys::{Confinement, Layer, TreeAccess};

use crate::support::*;

const SCRATCH_VARIABLE: &str = "SCRATCH_FOLDER";

/// A project, a home, the trees and a folder for marks, side by side in the temporary folder.
struct Machine {
    folder: PathBuf,
    runner: Runner,
    access: TreeAccess,
}

/// A process has one confinement and one home, so the calling test is run again in a process for each.
///
/// A kernel may lack either mechanism. The test then shows that nexus does not claim it, and fails
/// if `NEXUS_REQUIRE_VIEWS` is set.
fn under(confinements: &[Confinement], test: impl Fn(Machine)) {
    let name_of = |confinement: Confinement| format!("{confinement:?}").to_lowercase();
    if let Some(folder) = std::env::var_os(SCRATCH_VARIABLE) {
        let machine = Machine::new(folder.into());
        let wanted = std::env::var("NEXUS_CONFINEMENT").unwrap();
        if name_of(machine.runner.confinement()) == wanted {
            return test(machine);
        }
        assert!(std::env::var_os("NEXUS_REQUIRE_VIEWS").is_none(), "this machine lacks {wanted}");
        assert_ne!(machine.runner.confinement(), Confinement::Namespaces);
        return;
    }
    for &confinement in confinements {
        let scratch = Scratch::new();
        let mut again = scratch.program(std::env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]);
        again.env(SCRATCH_VARIABLE, scratch.root.parent().unwrap()).env("NEXUS_CONFINEMENT", name_of(confinement));
        again.env("NEXUS_UNDER_TEST", nexus_path());
        again.envs(std::env::var_os("NEXUS_REQUIRE_VIEWS").map(|value| ("NEXUS_REQUIRE_VIEWS", value)));
        Ran::from(again.output().unwrap()).ok().says("1 passed");
    }
}

fn under_both(test: impl Fn(Machine)) {
    under(&[Confinement::Namespaces, Confinement::Landlock], test);
}

impl Machine {
    fn new(folder: PathBuf) -> Self {
        let access = TreeAccess {
            tree: folder.join("trees/ours"),
            project: folder.join("project"),
            hidden: vec![folder.join("trees")],
            ..TreeAccess::default()
        };
        let machine = Self { folder, runner: Runner::new(nexus_path(), Vec::new()), access };
        for file in ["project/file", "trees/ours/file", "trees/theirs/file", "home/.profile", "marks/file"] {
            machine.write(file, file);
        }
        machine
    }

    fn write(&self, path: &str, text: &str) {
        let file = self.folder.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path)).unwrap()
    }

    fn guard(&self) -> GuardHandle<'_> {
        self.runner.tree_guard(&self.access, &self.folder.join("project/leases")).unwrap()
    }

    /// A script that works in the tree, and finds the scratch folder in `$O`.
    fn job(&self, script: &str) -> Job {
        let mut env = standard_environment();
        env.insert("O".into(), self.folder.display().to_string());
        Job {
            keeps_whole_message: false,
            idle_ms: None,
            is_worker: false,
            session: None,
            is_hidden: false,
            program: "/bin/sh".into(),
            args: vec!["-ec".into(), script.into()],
            cwd: if self.access.bind { self.access.project.clone() } else { self.access.tree.clone() },
            env,
            pass_env: vec!["HOME".into()],
            also_masked: Vec::new(),
            masked_by_fingerprint: Vec::new(),
            stdin: Vec::new(),
            timeout_ms: 120_000,
            output_limit: 1 << 16,
            stop_at_output_limit: false,
            adapter: Adapter::Command,
            report: None,
            counts_tests: false,
            lease: None,
        }
    }

    /// Gives what the job printed.
    #[track_caller]
    fn succeeds(&self, job: Job) -> String {
        let ending = self.guard().run(job).ending;
        assert!(ending.succeeded(), "{:?} {}", ending.error, output(&ending));
        output(&ending)
    }

    #[track_caller]
    fn runs(&self, script: &str) -> String {
        self.succeeds(self.job(script))
    }

    #[track_caller]
    fn refuses(&self, scripts: &[&str]) {
        let mut guard = self.guard();
        for script in scripts {
            let ending = guard.run(self.job(script)).ending;
            assert!(ending.exit_code.is_some_and(|code| code != 0), "{script}: {:?}", ending.error);
        }
    }
}

fn output(ending: &Ending) -> String {
    let (Blob::Text(stdout), Blob::Text(stderr)) = (&ending.stdout.text, &ending.stderr.text) else {
        return String::new();
    };
    format!("{stdout}{stderr}")
}

#[test]
fn a_job_writes_its_tree_and_temporary_files_and_reads_everything() {
    under_both(|machine| {
        machine.runs("mkdir -p a/b; mv file a/b; ln a/b/file link; echo new >link; echo x >/dev/null >/dev/stderr");
        assert_eq!(machine.read("trees/ours/a/b/file"), "new\n");
        machine.runs("f=$(mktemp); echo x >$f; rm $f; echo up >$O/marks/up");
        assert_eq!(machine.runs("cat $O/project/file ~/.profile"), "project/filehome/.profile");
    });
}

#[test]
fn the_project_the_home_and_other_trees_are_unwritable_even_in_the_temporary_folder() {
    under_both(|machine| {
        std::os::unix::fs::symlink("project", machine.folder.join("link")).unwrap();
        machine.refuses(&[
            "echo x >$O/project/file",
            "echo x >$O/link/file",
            "touch $O/project/new",
            "rm $O/project/file",
            "mv $O/project $O/marks",
            "mv $O $O.moved",
            "ln $O/project/file mine",
            "ln -s $O/project door; echo x >door/file",
            "echo x >/proc/$PPID/root$O/project/file",
            "echo x >/proc/$(cut -d ' ' -f 4 /proc/$PPID/stat)/root$O/project/file",
            "echo x >>~/.profile",
            "mkdir ~/new",
            "echo x >$O/trees/theirs/file",
            "mkdir $O/trees/new",
        ]);
        for file in ["project/file", "home/.profile", "trees/theirs/file"] {
            assert_eq!(machine.read(file), file);
        }
    });
}

#[test]
fn the_repository_of_a_linked_work_tree_is_unwritable() {
    under_both(|machine| {
        machine.write("project/.git", "gitdir: ../main/.git/worktrees/project\n");
        machine.write("main/.git/worktrees/project/commondir", "../..\n");
        machine.refuses(&["touch $O/main/.git/config", "touch $O/main/.git/worktrees/project/HEAD"]);
    });
}

#[test]
fn caches_are_writable_but_not_a_tools_programs_nor_a_project_among_them() {
    under_both(|mut machine| {
        machine.access.project = machine.folder.join("home/.cache/project");
        for file in [".cache/project/file", ".cache/pip/file", ".cargo/registry/file", ".cargo/bin/tool"] {
            machine.write(&format!("home/{file}"), "");
        }
        machine.runs("echo x >~/.cache/pip/new; echo x >~/.cargo/registry/new");
        machine.refuses(&["echo x >~/.cargo/bin/tool", "touch ~/.cargo/config.toml", "touch ~/.cache/project/new"]);

        let with_go_cache = |folder: &str| {
            let mut job = machine.job("mkdir -p $GOMODCACHE; echo x >$GOMODCACHE/new");
            job.env.insert("GOMODCACHE".into(), machine.folder.join(folder).display().to_string());
            job
        };
        machine.succeeds(with_go_cache("home/modules"));
        assert!(!machine.guard().run(with_go_cache("home/.cache/project/modules")).ending.succeeded());
        assert!(!machine.access.project.join("modules").exists());
    });
}

#[test]
fn a_link_left_in_a_cache_opens_nothing_to_the_next_job() {
    under_both(|machine| {
        machine.write("home/.ssh/config", "");
        machine.write("home/big/file", "");
        std::os::unix::fs::symlink("big", machine.folder.join("home/.cache")).unwrap();
        machine.runs("rm -rf ~/.cache/pip; ln -s ~/.ssh ~/.cache/pip");
        machine.refuses(&["echo x >~/.cache/pip/config"]);
    });
}

#[test]
fn a_refused_write_is_recognised_and_writable_permits_it() {
    under_both(|mut machine| {
        let script = "echo x >~/data/file";
        machine.write("home/data/file", "");
        let refused = refused_write(&output(&machine.guard().run(machine.job(script)).ending));
        assert_eq!(refused.unwrap().path, Some(machine.folder.join("home/data/file")));

        machine.access.writable = ["home/data", "home/missing/", "project"].map(|it| machine.folder.join(it)).into();
        machine.runs(&format!("{script}; touch ~/missing/file"));
        machine.refuses(&["touch $O/project/new"]);
    });
}

#[test]
fn only_an_agent_may_write_its_own_state() {
    under_both(|machine| {
        let script = "echo x >~/.claude/projects/session";
        machine.succeeds(Job { adapter: Adapter::ClaudeCode, ..machine.job(script) });
        machine.refuses(&[script]);
    });
}

#[test]
fn an_agent_cannot_change_replace_or_add_a_setting() {
    under_both(|machine| {
        machine.write("home/.claude/settings.json", "{}");
        machine.write("home/.claude/hooks/mine", "");
        machine.write("home/dotfiles/commands/mine", "");
        std::os::unix::fs::symlink("../dotfiles/commands", machine.folder.join("home/.claude/commands")).unwrap();
        let script = "cd ~/.claude; set +e; echo x >projects/session
            echo x >settings.json; echo x >new; mv new settings.json; rm settings.json; echo x >hooks/mine; mv hooks old
            echo x >CLAUDE.md; mkdir -p skills; echo x >skills/planted; mv -T projects agents; rm commands; true";
        machine.succeeds(Job { adapter: Adapter::ClaudeCode, ..machine.job(script) });
        assert_eq!(machine.read("home/.claude/settings.json"), "{}");
        assert_eq!(machine.read("home/.claude/hooks/mine"), "");
        assert!(machine.folder.join("home/.claude/commands").is_symlink());
        assert_eq!(machine.read("home/.claude/projects/session"), "x\n");
        for planted in ["CLAUDE.md", "skills/planted"] {
            assert_eq!(fs::read_to_string(machine.folder.join("home/.claude").join(planted)).unwrap_or_default(), "");
        }

        machine.write("home/.claude/.credentials.json", "");
        let renewal = "cd ~/.claude; mkdir lock; echo x >renewed; mv renewed .credentials.json; rmdir lock";
        machine.succeeds(Job { adapter: Adapter::ClaudeCode, ..machine.job(renewal) });
    });
}

#[test]
fn under_landlock_codex_keeps_its_own_sandbox_if_that_works_and_otherwise_gets_ours() {
    under(&[Confinement::Landlock], |machine| {
        let work = "echo \"$@\"; touch ~/probe 2>/dev/null && echo free || echo confined";
        let run_with_sandbox = |sandbox: &str| {
            let script = format!("#!/bin/sh\ncase \"$*\" in *'sandbox --'*) {sandbox};; *) {work};; esac\n");
            machine.write("codex", &script);
            let program = machine.folder.join("codex");
            nexus::internals::sys::set_mode(&program, 0o755).unwrap();
            let args = ["exec", "--sandbox", "workspace-write", "-"].map(String::from).into();
            machine.succeeds(Job { program, args, adapter: Adapter::CodexExec, ..machine.job("") })
        };
        assert_eq!(run_with_sandbox("exit 1"), "exec --sandbox danger-full-access -\nconfined\n");
        let args = ["-c", "sandbox_workspace_write.network_access=false", "exec", "--sandbox", "workspace-write", "-"];
        let offline = Job {
            program: machine.folder.join("codex"),
            args: args.map(String::from).into(),
            adapter: Adapter::CodexExec,
            ..machine.job("")
        };
        let ending = machine.guard().run(offline).ending;
        assert!(ending.pid.is_none() && ending.error.unwrap().contains("nothing else closes the network"));
        assert_eq!(
            run_with_sandbox("echo started 42"),
            "-c sandbox_workspace_write.exclude_slash_tmp=true exec --sandbox workspace-write -\nfree\n"
        );
    });
}

#[test]
fn a_bound_tree_is_seen_at_the_projects_path_with_its_overlays_and_aliases() {
    under(&[Confinement::Namespaces], |mut machine| {
        for file in
            ["project/deps/lib", "project/state/brief", "project/.git/objects/a", "trees/up/.k", "trees/work/.k"]
        {
            machine.write(file, file);
        }
        let at = |path: &str| machine.folder.join(path);
        let _server = UnixListener::bind(at("project/deps/socket")).unwrap();
        machine.access = TreeAccess {
            bind: true,
            overlays: vec![Layer { lower: at("project/deps"), upper: at("trees/up"), work: at("trees/work") }],
            visible: vec![at("project/state"), at("project/deps/socket")],
            aliases: vec![(at("project/.git/objects"), at("trees/objects"))],
            ..machine.access.clone()
        };
        let seen = machine.runs("cat file deps/lib state/brief $O/trees/objects/a; test -S deps/socket; ls $O/trees");
        assert_eq!(seen, "trees/ours/fileproject/deps/libproject/state/briefproject/.git/objects/aobjects\nours\n");

        machine.runs("echo new >file; echo built >deps/lib");
        assert_eq!(machine.runs("cat deps/lib"), "built\n");
        machine.refuses(&["echo x >state/brief", "echo x >$O/trees/objects/a"]);
        assert_eq!(machine.read("trees/ours/file"), "new\n");
        for file in ["project/file", "project/deps/lib"] {
            assert_eq!(machine.read(file), file);
        }
    });
}

#[test]
fn under_namespaces_a_job_can_make_a_sandbox_of_its_own_but_not_undo_ours() {
    under(&[Confinement::Namespaces], |machine| {
        machine.runs("unshare -Urm sh -ec 'mount -t tmpfs none $O/marks; echo x >file'; echo x >$O/beside");
        machine.refuses(&["mount -o remount,bind,rw $O/project", "unshare -Urm mount -o remount,bind,rw $O/project"]);
    });
}

#[test]
fn without_confinement_a_tree_still_runs_jobs_but_cannot_be_bound() {
    under(&[Confinement::None], |mut machine| {
        machine.runs("touch ~/new");
        machine.access.bind = true;
        let refusal = machine.runner.tree_guard(&machine.access, Path::new(&machine.folder)).err().unwrap();
        assert!(refusal.to_string().contains("needs namespaces"), "{refusal}");
    });
}

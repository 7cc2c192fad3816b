//! A project on a small file system that runs out of blocks or of inodes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::{STATE, assert_evidence_is_whole, bulky_task, tree};
use crate::support::{Ran, Scratch, nexus_path, plan};

/// A tmpfs in a mount namespace, which lasts while its keeper's input is open.
struct SmallDisk {
    scratch: Scratch,
    keeper: Child,
    /// The project, as reached from outside the namespace.
    root: PathBuf,
}

#[derive(Clone, Copy)]
enum Scarce {
    Blocks,
    Inodes,
}

impl SmallDisk {
    /// `None` where user namespaces are not to be had.
    fn mount() -> Option<Self> {
        let scratch = Scratch::new();
        let script = "mount -t tmpfs -o size=512k,nr_inodes=128 small \"$PWD\" && echo mounted && read end";
        let mut keeper =
            scratch.program("unshare").args(["-Urm", "sh", "-c", script]).stdin(Stdio::piped()).spawn().ok()?;
        let mounted = BufReader::new(keeper.stdout.take()?).lines().next().is_some();
        let root = format!("/proc/{}/root{}", keeper.id(), scratch.root.display()).into();
        let disk = Self { scratch, keeper, root };
        if mounted { Some(disk) } else { None }
    }

    fn nexus(&self, line: &str) -> Ran {
        let mut command = self.scratch.program("nsenter");
        command.args(["-U", "-m", "--preserve-credentials", "-t", &self.keeper.id().to_string()]).arg(nexus_path());
        command.args(shlex::split(line).unwrap()).arg("-d").arg(&self.scratch.root).output().unwrap().into()
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), text).unwrap();
    }

    /// Fills the disk, then gives back one block or inode at a time until the command gets through.
    fn squeeze(&self, scarce: Scarce, line: &str) -> (Ran, usize) {
        let filler = |number: usize| self.root.join(format!("filler-{number}"));
        let content: &[u8] = if let Scarce::Blocks = scarce { &[0; 4096] } else { &[] };
        let mut filled = (0..).take_while(|&number| fs::write(filler(number), content).is_ok()).count();
        for refusals in 0.. {
            let ran = self.nexus(line);
            if ran.code == 0 {
                (0..=filled).for_each(|number| _ = fs::remove_file(filler(number)));
                return (ran, refusals);
            }
            assert!(filled > 0, "{line} fails with room to spare: {ran:?}");
            ran.exits(1).says("o space left on device");
            if self.root.join(STATE).join("runs/r.json").exists() {
                self.nexus("inspect r --json").ok();
                assert_evidence_is_whole(&self.root, "r");
            }
            let litter = |path: &PathBuf| path.ends_with(".incoming") || path.ends_with("writer.lock");
            assert_eq!(tree(&self.root).into_iter().find(litter), None, "after {line}");
            let _ = fs::remove_file(filler(filled));
            filled -= 1;
            fs::remove_file(filler(filled)).unwrap();
        }
        unreachable!()
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

fn deliver_on_a_disk_short_of(scarce: Scarce) {
    let Some(disk) = SmallDisk::mount() else {
        let why = "no user namespace to mount a tmpfs in";
        assert!(std::env::var_os("NEXUS_REQUIRE_VIEWS").is_none(), "{why}");
        return eprintln!("skipped: {why}");
    };
    // Blocks must run out before inodes do.
    disk.write("ballast", &" ".repeat(300 << 10));
    disk.write("checks/done.sh", "");
    disk.write("plan.json", &plan([bulky_task("a")]).to_string());
    let work = |text| ["a", "b", "c", "result"].map(|name| disk.write(&format!("work/a/{name}.txt"), text));
    work("begun");
    let (_, creating) = disk.squeeze(scarce, "create --plan plan.json");
    let (claimed, claiming) = disk.squeeze(scarce, "claim r --as tester --json");
    work("done");
    let (_, finishing) = disk.squeeze(scarce, &format!("done r a --attempt {}", claimed.json()["attemptId"]));
    assert!(creating > 0 && claiming > 0 && finishing > 0);
    println!("{} refusals", creating + claiming + finishing);

    disk.nexus("gate r").ok();
    assert_eq!(disk.nexus("inspect r --json").json()["tasks"][0]["attempts"].as_array().unwrap().len(), 1);
    let (_, removing) = disk.squeeze(scarce, "remove r");
    assert!(removing == 0 || matches!(scarce, Scarce::Inodes), "a full disk must not stop us from making room");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn out_of_blocks_a_command_says_so_and_works_once_there_is_room() {
    deliver_on_a_disk_short_of(Scarce::Blocks);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn out_of_inodes_a_command_says_so_and_works_once_there_is_room() {
    deliver_on_a_disk_short_of(Scarce::Inodes);
}

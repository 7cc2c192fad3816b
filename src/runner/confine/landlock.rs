//! Confinement by Landlock, for a Linux that refuses namespaces.
//!
//! Landlock can only grant, and a grant on a folder covers all below it. So a writable folder that holds a
//! denied one, as `/tmp` may hold the project, is not granted itself. Its other entries are, one by one.
//! What exists beside the project is then writable, but nothing new can be made directly beside it.

use std::fs;
use std::io;
use std::path::Path;

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::rules::{Rule, WriteRules};

/// The first version that lets a program move a file between folders, as every build does. It came with Linux 5.19.
const REQUIRED: ABI = ABI::V2;
/// This adds truncation. Later versions restrict sockets and devices, which are to stay open.
const WANTED: ABI = ABI::V3;

pub fn restrict_this_thread(rules: &WriteRules) -> io::Result<()> {
    let mut ruleset = new_ruleset().map_err(io::Error::other)?;
    for (path, rule) in rules.iter() {
        if rule == Rule::Allow {
            grant_around_denials(&mut ruleset, path, rules)?;
        }
    }
    ruleset.restrict_self().map_err(io::Error::other)?;
    Ok(())
}

fn new_ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_write(WANTED))?
        .create()
}

fn grant_around_denials(ruleset: &mut RulesetCreated, path: &Path, rules: &WriteRules) -> io::Result<()> {
    if !rules.denies_below(path) {
        return grant(ruleset, path);
    }
    let Ok(entries) = fs::read_dir(path) else { return Ok(()) };
    for entry in entries.flatten() {
        let entry = entry.path();
        if rules.allows(&entry) {
            grant_around_denials(ruleset, &entry, rules)?;
        }
    }
    Ok(())
}

fn grant(ruleset: &mut RulesetCreated, path: &Path) -> io::Result<()> {
    // Temporary files come and go, so one that cannot be opened is passed over.
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let Ok(handle) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
    let found = rustix::fs::fstat(&handle)?;
    let mut access: BitFlags<AccessFs> = AccessFs::from_write(WANTED);
    match FileType::from_raw_mode(found.st_mode) {
        FileType::Directory => {}
        FileType::Symlink => return Ok(()),
        // A grant belongs to the file and not to its name, and the file's other name may be in the project.
        _ if found.st_nlink > 1 => return Ok(()),
        _ => access &= AccessFs::from_file(WANTED),
    }
    ruleset.add_rule(PathBeneath::new(handle, access)).map_err(io::Error::other)?;
    Ok(())
}

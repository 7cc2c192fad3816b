//! Finding programs, and the words of a command line.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The shells that Git for Windows brings. Its installer leaves them off `PATH`.
const SHELLS_OF_GIT: &[&str] = if cfg!(windows) { &["sh", "bash"] } else { &[] };

/// The file that a command names, as a path from `folder` or on `search_path`.
pub fn find_program(command: &str, search_path: Option<OsString>, folder: &Path) -> Option<PathBuf> {
    if let Ok(found) = which::which_in(command, search_path.as_ref(), folder) {
        return Some(found);
    }
    if !comes_with_git(command) {
        return None;
    }
    // git is in `cmd` or `mingw64\bin`. The shell in `bin` puts the other Unix tools on its own `PATH`.
    let git = which::which_in("git", search_path, folder).ok()?;
    let mut shells = git.ancestors().skip(2).take(2).map(|top| top.join("bin").join(command).with_extension("exe"));
    shells.find(|shell| shell.is_file())
}

pub fn comes_with_git(command: &str) -> bool {
    SHELLS_OF_GIT.contains(&command)
}

/// The file that a command names for the person who called nexus.
pub fn find_callers_program(command: &str) -> Option<PathBuf> {
    find_program(command, std::env::var_os("PATH"), &std::env::current_dir().unwrap_or_default())
}

/// `Command::new`, which on Windows would find only an `.exe`, and not a script such as `npx.cmd`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    if cfg!(windows)
        && let Some(found) = program.as_ref().to_str().and_then(find_callers_program)
    {
        return Command::new(found);
    }
    Command::new(program)
}

/// Splits a command into words by a shell's quoting rules. `None` if a quote is left open.
pub fn split_words(command: &str) -> Option<Vec<String>> {
    if !cfg!(windows) {
        return shlex::split(command);
    }
    // A backslash is part of a path here. No argument can hold a NUL, so one stands in for it meanwhile.
    let words = shlex::split(&command.replace('\\', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

/// A word as it must be typed at the user's shell.
pub fn quoted(word: &str) -> String {
    let quoted = shlex::try_quote(word).unwrap_or_default();
    // cmd, PowerShell and Git's bash agree only on double quotes, and on those only without these characters.
    if cfg!(windows) && quoted != word && !word.contains(['"', '$', '`']) {
        return format!("\"{word}\"");
    }
    quoted.into_owned()
}

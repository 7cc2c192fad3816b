//! The sandbox in which Codex runs its commands: bubblewrap on Linux, and `sandbox-exec` on macOS.

use std::io;
use std::path::PathBuf;

use crate::runner::confine::OwnSandbox;

pub const OWN_SANDBOX: OwnSandbox = OwnSandbox {
    trial: &["-c", "sandbox_mode=\"read-only\"", "sandbox", "--"],
    switch_off: switch_sandbox_off,
    open: open_folders,
    close_tmp,
};

/// A task that is to be read-only keeps that sandbox, since ours would let it write.
fn switch_sandbox_off(args: &mut Vec<String>) -> io::Result<()> {
    if let Some(at) = args.windows(2).position(|pair| pair == ["--sandbox", "workspace-write"]) {
        if args.iter().any(|arg| arg == "sandbox_workspace_write.network_access=false") {
            return Err(io::Error::other(
                "the plan sets network_access to false, but Codex's sandbox cannot start here, and nothing else closes the network",
            ));
        }
        args.splice(at + 1..at + 2, ["danger-full-access".to_owned()]);
    }
    Ok(())
}

fn open_folders(args: &mut Vec<String>, folders: &[PathBuf]) {
    // The last argument stands for the prompt.
    let prompt = args.pop();
    for folder in folders {
        args.extend(["--add-dir".to_owned(), folder.display().to_string()]);
    }
    args.extend(prompt);
}

fn close_tmp(args: &mut Vec<String>) {
    args.splice(..0, ["-c".to_owned(), "sandbox_workspace_write.exclude_slash_tmp=true".to_owned()]);
}

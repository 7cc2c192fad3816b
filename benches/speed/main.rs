//! Whole-process timings of the release binary, each in alternation with a yardstick or a peer.
//!
//! `cargo bench` runs every section, and `cargo bench -- WORD` those whose name contains the word.
//! `.ci/bench` installs the peers first. A yardstick that is not on PATH is left out.

mod commands;
mod features;
mod files;
mod history;
mod mcp;
mod measure;
mod merging;
mod project;
mod running;
mod trees;

const SECTIONS: [(&str, fn()); 19] = [
    ("commands", commands::small_and_chain),
    ("shapes", commands::other_shapes),
    ("scale", commands::ten_times),
    ("backlog", commands::beside_backlog),
    ("generators", commands::generators),
    ("mcp", mcp::tools),
    ("files", files::many),
    ("hashing", files::huge),
    ("run", running::supervisor),
    ("waiting", running::waiting_and_printing),
    ("growth", running::growth),
    ("features", features::beside_worktrees),
    ("minute", features::with_slow_workers),
    ("history", history::in_a_large_project),
    ("huge", history::with_a_huge_file),
    ("disk", history::disk_held),
    ("merging", merging::eight_workers),
    ("trees", trees::readiness),
    ("claims", trees::claims),
];

fn main() {
    // `cargo test --all-targets` starts this too, without the flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            section();
        }
    }
}

//! How an assistant is to start nexus. `npx` and `uvx` put it on PATH only for the one command that they run.

use std::path::{Path, PathBuf};

const PLAIN: &str = "nexus";
const NPX: &str = "npx bmad-nexus";
const UVX: &str = "uvx --from bmad-nexus nexus";

/// The command line that will start nexus in another shell.
pub(super) fn find() -> &'static str {
    let on_path: Vec<PathBuf> = which::which_all(PLAIN).into_iter().flatten().collect();
    choose(&on_path)
}

fn choose(on_path: &[PathBuf]) -> &'static str {
    if on_path.iter().any(|program| launcher_of(program) == PLAIN) {
        return PLAIN;
    }
    on_path.first().map_or(PLAIN, |program| launcher_of(program))
}

fn launcher_of(program: &Path) -> &'static str {
    if program.parent().is_some_and(|folder| folder.ends_with("node_modules/.bin")) {
        return NPX;
    }
    // uv keeps a tool's temporary environment in this folder of its cache.
    if program.iter().any(|name| name == "archive-v0") {
        return UVX;
    }
    PLAIN
}

/// The skill, and a last word on how to start nexus if its name is not enough.
pub(super) fn adapt_skill(skill: &str, launcher: &str) -> String {
    if launcher == PLAIN {
        return skill.to_owned();
    }
    format!(
        "{skill}\nIf there is no `nexus` on PATH, type `{launcher}` in its place, also in the commands that it prints.\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_install_is_preferred_to_a_package_runner() {
        let npx = "/home/a/.npm/_npx/0f/node_modules/.bin/nexus";
        let uvx = "/home/a/.cache/uv/archive-v0/Zx/bin/nexus";
        let chosen = |programs: &[&str]| choose(&Vec::from_iter(programs.iter().map(PathBuf::from)));
        assert_eq!(chosen(&[npx]), NPX);
        assert_eq!(chosen(&[uvx]), UVX);
        assert_eq!(chosen(&[npx, "/usr/local/bin/nexus"]), PLAIN);
        assert_eq!(chosen(&[]), PLAIN);
    }
}

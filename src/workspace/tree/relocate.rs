//! Repairing the paths that would lead from a tree back into the project.
//!
//! A tree at a path of its own has copies of virtualenvs, `node_modules` and the like, which name the
//! project by its absolute path. Unrepaired, its checks would run the project's code and not the tree's.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::plan::STATE_FOLDER;
use crate::sys;

/// A larger file is a program, and not a script or a setting.
const MOST_BYTES: u64 = 1 << 20;

/// Replaces one absolute path with another.
#[derive(Clone, Serialize, Deserialize)]
pub struct Relocation {
    /// Both paths are written as [`sys::escape`] writes them, so that they can be stored as JSON.
    from: String,
    to: String,
    /// The state folder's path below `from`. It is not copied, so paths into it stay as they are.
    state: String,
}

impl Relocation {
    pub fn new(project_top: &Path, tree_top: &Path, prefix: &str) -> Self {
        let state = format!("/{}", sys::child(prefix, STATE_FOLDER));
        Self { from: sys::escape_os(project_top), to: sys::escape_os(tree_top), state }
    }

    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone(), state: self.state.clone() }
    }

    /// Whether an ignored file of this name and size is of a kind that has such paths.
    pub fn applies_to(path: &str, size: u64) -> bool {
        let mut parts = path.rsplit('/');
        let name = parts.next().unwrap_or_default();
        // Shebangs, `activate` scripts and pnpm's shims.
        let is_script = matches!(parts.next(), Some("bin" | ".bin" | "Scripts"));
        let is_python = name.ends_with(".pth")
            || name.ends_with(".egg-link")
            || (name.ends_with(".py") && name.contains("editable"))
            || matches!(name, "pyvenv.cfg" | "direct_url.json");
        let is_pnpm = name == ".modules.yaml" || name.starts_with(".pnpm-workspace-state");
        let is_dotenv = name == ".env" || name.starts_with(".env.");
        size <= MOST_BYTES && (is_script || is_python || is_pnpm || is_dotenv)
    }

    /// A binary file stays as it is, since a path of another length would break it.
    pub fn in_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        if bytes.contains(&0) {
            return bytes.to_vec();
        }
        let paths = [&self.from, &self.to, &self.state].map(|it| sys::unescape(it).into_encoded_bytes());
        if !cfg!(windows) {
            return replace_paths(bytes, bytes, &paths);
        }
        // Windows takes a path in any case and with either slash, and many formats double the backslashes.
        let mut repaired = bytes.to_vec();
        for separator in [r"\", "/", r"\\"] {
            let [from, to, state] =
                paths.each_ref().map(|path| String::from_utf8_lossy(path).replace('\\', "/").replace('/', separator));
            let spelt = [from.to_ascii_lowercase(), to, state.to_ascii_lowercase()].map(String::into_bytes);
            repaired = replace_paths(&repaired, &repaired.to_ascii_lowercase(), &spelt);
        }
        repaired
    }

    pub fn in_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.in_bytes(text.as_bytes())).into_owned()
    }

    pub fn in_path(&self, path: &Path) -> PathBuf {
        sys::unescape(&sys::escape(&self.in_bytes(path.as_os_str().as_encoded_bytes()))).into()
    }

    /// The target for the copy of the link at `path`. A relative one that leaves the tree must still arrive.
    pub fn in_link(&self, path: &str, target: &Path) -> PathBuf {
        let ups = target.components().take_while(|part| *part == Component::ParentDir).count();
        if ups > path.matches('/').count() {
            return Path::new(&sys::unescape(&self.from)).join(sys::unescape(sys::parent(path))).join(target);
        }
        self.in_path(target)
    }
}

/// `searched` is `bytes`, or the same in another case. A path that goes on with `state` is left as it is.
fn replace_paths(bytes: &[u8], searched: &[u8], [from, to, state]: &[Vec<u8>; 3]) -> Vec<u8> {
    let mut repaired = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for start in memchr::memmem::find_iter(searched, from) {
        let rest = &searched[start + from.len()..];
        let is_whole = !searched[..start].last().is_some_and(is_in_name) && !rest.first().is_some_and(is_in_name);
        if is_whole && !is_in_state_folder(rest, state) {
            repaired.extend(&bytes[copied..start]);
            repaired.extend(to);
            copied = start + from.len();
        }
    }
    repaired.extend(&bytes[copied..]);
    repaired
}

/// A path on Windows may have both kinds of slash.
fn is_in_state_folder(rest: &[u8], state: &[u8]) -> bool {
    let is_separator = |byte: u8| std::path::is_separator(byte.into());
    let is_alike = |(&a, &b): (&u8, &u8)| a == b || (is_separator(a) && is_separator(b));
    rest.len() >= state.len() && rest.iter().zip(state).all(is_alike)
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.') || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced() {
        let relocation = Relocation::new(Path::new("/a/app"), Path::new("/t/app"), "");
        let before = "#!/a/app/bin/python file:///a/app '/a/app' /a/app2 /x/a/app /a/app/.bmad-plus/nexus/brief";
        let after = "#!/t/app/bin/python file:///t/app '/t/app' /a/app2 /x/a/app /a/app/.bmad-plus/nexus/brief";
        assert_eq!(relocation.in_text(before), after);
        assert_eq!(relocation.reversed().in_text(after), before);
    }

    #[test]
    fn a_relative_link_changes_only_if_it_leaves_the_tree() {
        let relocation = Relocation::new(Path::new("/a/app"), Path::new("/t/app"), "");
        assert_eq!(relocation.in_link("x/link", Path::new("../y")), Path::new("../y"));
        assert_eq!(relocation.in_link("x/link", Path::new("../../y")), Path::new("/a/app/x/../../y"));
    }
}

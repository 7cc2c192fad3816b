//! The settings that decide what git ignores: `core.excludesFile` and `core.ignoreCase`.
//!
//! Only git interprets its configuration, but starting it would double the time of a quick command. So it is
//! asked only if some configuration file mentions these settings, and its answer is kept until a file changes.

use std::env;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Git, records, word};
use crate::error::Result;
use crate::plan::Digest;
use crate::plan::json::compact;
use crate::sys::{self, cache};

const CACHE_NAME: &str = "git-settings";
const MAX_CONFIG_BYTES: u64 = 16 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Settings {
    /// The path is escaped. `None` means that the setting is absent, and git's default applies.
    excludes_file: Option<String>,
    ignore_case: bool,
}

/// What git answered while its configuration had this digest.
pub(super) struct CachedSettings {
    configuration: Digest,
    settings: Settings,
    saved: bool,
}

/// What git ignores by, apart from `.gitignore` files.
pub struct IgnoreSources {
    /// Files of patterns, which need not exist. A later one overrules an earlier one.
    pub files: Vec<PathBuf>,
    pub ignore_case: bool,
}

impl Git {
    pub(in crate::workspace) fn ignore_sources(&self) -> Result<IgnoreSources> {
        let settings = self.settings()?;
        let mut files = Vec::new();
        match settings.excludes_file.as_deref() {
            None => files.extend(xdg_git_folder().map(|folder| folder.join("ignore"))),
            Some("") => {}
            Some(path) => files.push(self.top.join(sys::unescape(path))),
        }
        files.extend(self.folders().map(|folders| folders.common.join("info/exclude")));
        Ok(IgnoreSources { files, ignore_case: settings.ignore_case })
    }

    fn settings(&self) -> Result<Settings> {
        let Some(text) = self.configuration_text() else {
            return self.ask_settings();
        };
        let lowercase = text.to_ascii_lowercase();
        let mentions = |word: &str| memchr::memmem::find(&lowercase, word.as_bytes()).is_some();
        // Only git knows which further files an `include` or `includeIf` brings in.
        if mentions("include") {
            return self.ask_settings();
        }
        if !mentions("excludesfile") && !mentions("ignorecase") {
            return Ok(Settings::default());
        }

        let configuration = Digest::of(&text);
        let mut cached = self.settings.lock().unwrap();
        if let Some(cached) = cached.as_ref()
            && cached.configuration == configuration
        {
            return Ok(cached.settings.clone());
        }
        let saved_json = cache::read_keyed(&self.cache_file(CACHE_NAME), &configuration);
        let saved_settings: Option<Settings> = saved_json.and_then(|json| serde_json::from_slice(&json).ok());
        let saved = saved_settings.is_some();
        let settings = match saved_settings {
            Some(settings) => settings,
            None => self.ask_settings()?,
        };
        *cached = Some(CachedSettings { configuration, settings: settings.clone(), saved });
        Ok(settings)
    }

    pub(super) fn save_settings(&self) {
        if let Some(cached) = self.settings.lock().unwrap().as_mut()
            && !cached.saved
        {
            let json = compact(&cached.settings);
            cache::write_keyed(&self.cache_file(CACHE_NAME), &cached.configuration, json.as_bytes());
            cached.saved = true;
        }
    }

    fn ask_settings(&self) -> Result<Settings> {
        let excludes_file = self.ask_optional(["config", "-z", "--type=path", "--get", "core.excludesFile"])?;
        let ignore_case = self.ask_optional(["config", "--type=bool", "--get", "core.ignoreCase"])?;
        Ok(Settings {
            excludes_file: excludes_file.map(|answer| records(&answer).next().unwrap_or_default()),
            ignore_case: ignore_case.is_some_and(|answer| word(&answer) == "true"),
        })
    }

    /// Everything that git takes its configuration from, end to end. Returns `None` if a part cannot be read.
    fn configuration_text(&self) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        for (name, value) in env::vars_os() {
            // The home folder is what `~` in a setting stands for.
            if name == "HOME" || name.as_encoded_bytes().starts_with(b"GIT_CONFIG") {
                text.extend([name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat());
            }
        }
        for file in self.configuration_files()? {
            // `GIT_CONFIG_GLOBAL=/dev/null` is the usual way to have no such file.
            if file.is_file() {
                text.extend(sys::read_regular(&file, true, MAX_CONFIG_BYTES).ok()?);
            }
            text.push(0);
        }
        Some(text)
    }

    /// Every file that git may read its configuration from. Naming one too many does no harm.
    fn configuration_files(&self) -> Option<Vec<PathBuf>> {
        let folders = self.folders()?;
        let mut files =
            vec![PathBuf::from("/etc/gitconfig"), folders.common.join("config"), folders.own.join("config.worktree")];
        // A git that was not installed in /usr, such as Homebrew's, has its system file beside its own `bin`.
        if let Ok(program) = which::which("git") {
            files.extend(program.ancestors().nth(2).map(|prefix| prefix.join("etc/gitconfig")));
        }
        files.extend(home().map(|home| home.join(".gitconfig")));
        files.extend(xdg_git_folder().map(|folder| folder.join("config")));
        for name in ["GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"] {
            files.extend(path_variable(name).map(|file| self.top.join(file)));
        }
        Some(files)
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn home() -> Option<PathBuf> {
    let home = path_variable("HOME");
    if cfg!(windows) { home.or_else(env::home_dir) } else { home }
}

fn xdg_git_folder() -> Option<PathBuf> {
    match path_variable("XDG_CONFIG_HOME") {
        Some(folder) => Some(folder.join("git")),
        None => Some(home()?.join(".config/git")),
    }
}

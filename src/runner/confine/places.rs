//! The places outside its tree that a confined program may write. A new tool's cache is one row here.
//!
//! A row names only what the tool must write. It leaves out the tool's settings and the folders in which
//! it installs programs, because the user's own shell would later run what a worker put there.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::runner::Job;

/// Where one tool keeps its cache or its state.
pub struct Place {
    /// Missing folders are created only for a program on the job's `PATH`, or always if this is `None`.
    pub program: Option<&'static str>,
    /// The variables that move the tool's folder.
    pub variables: &'static [&'static str],
    /// The tool's folder when no variable is set, relative to the home folder.
    pub default: Option<&'static str>,
    /// What may be written in that folder. `.` is all of it, and a folder's name ends in `/`.
    pub writable: &'static [&'static str],
    /// Settings inside what is writable. Landlock keeps them read-only by letting nothing be created beside them,
    /// so `writable` must also name the folders that the tool would create there.
    pub settings: &'static [&'static str],
    /// A saved login that the tool renews by creating files beside it. While it exists, Landlock leaves the folder open.
    pub renewed_login: Option<&'static str>,
}

impl Place {
    const fn parts(
        program: &'static str,
        variables: &'static [&'static str],
        default: &'static str,
        writable: &'static [&'static str],
    ) -> Self {
        Self { program: Some(program), variables, default: Some(default), writable, settings: &[], renewed_login: None }
    }

    const fn whole(program: &'static str, variables: &'static [&'static str], default: &'static str) -> Self {
        Self::parts(program, variables, default, &["./"])
    }

    /// A folder that exists only where a variable names it.
    pub const fn named_by(variables: &'static [&'static str]) -> Self {
        Self { program: None, variables, default: None, writable: &["./"], settings: &[], renewed_login: None }
    }

    /// The tool's folders for a job that has this home folder.
    pub(super) fn folders(&self, job: &Job, home: &Path) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for name in self.variables {
            // `GOPATH` is a list, of which Go writes only the first.
            let first = job.variable(name).and_then(|value| std::env::split_paths(&value).next());
            folders.extend(first.filter(|path| path.is_absolute()));
        }
        if folders.is_empty() {
            folders.extend(self.default.map(|default| home.join(default)));
        }
        folders
    }

    /// Only what exists can be mounted read-only, so each setting that `is_denied` is made, empty, if it is missing.
    pub(super) fn create_missing_settings(&self, job: &Job, home: &Path, is_denied: impl Fn(&Path) -> bool) {
        for folder in self.folders(job, home).iter().filter_map(|folder| folder.canonicalize().ok()) {
            for path in self.settings.iter().map(|name| folder.join(name)).filter(|path| is_denied(path)) {
                let create = |text: &str| fs::File::create_new(&path)?.write_all(text.as_bytes());
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                // This fails, as it should, for one that exists.
                let _ = match name.as_ref() {
                    // An empty one would hide the file of that name in the home folder.
                    ".env" => Ok(()),
                    "mcp-config.json" => create("{\"mcpServers\": {}}\n"),
                    "lsp-config.json" => create("{\"lspServers\": {}}\n"),
                    name if name.ends_with(".json") => create("{}\n"),
                    name if name.contains('.') => create(""),
                    _ => fs::create_dir(&path),
                };
            }
        }
    }

    pub(super) fn is_installed(&self, job: &Job) -> bool {
        let Some(program) = self.program else { return true };
        job.variable("PATH").is_some_and(|path| which::which_in(program, Some(path), "/").is_ok())
    }
}

const USER_CACHE: &str = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
const PNPM_HOME: &str = if cfg!(target_os = "macos") { "Library/pnpm" } else { ".local/share/pnpm" };
const CARGO: &[&str] = &["registry/", "git/", ".package-cache", ".package-cache-mutate"];
/// `daemon/` is left out, so that a job which discards its own registry of daemons cannot use the user's instead.
const GRADLE: &[&str] =
    &["caches/", "wrapper/", "native/", "jdks/", "workers/", "notifications/", "kotlin-profile/", ".tmp/"];

pub(super) const TOOL_CACHES: &[Place] = &[
    Place { program: None, ..Place::whole("", &["XDG_CACHE_HOME"], ".cache") },
    Place { program: None, ..Place::whole("", &[], USER_CACHE) },
    Place::parts("cargo", &["CARGO_HOME"], ".cargo", CARGO),
    Place::named_by(&["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]),
    Place::parts("rustup", &["RUSTUP_HOME"], ".rustup", &["downloads/", "tmp/"]),
    Place::whole("npm", &["npm_config_cache", "NPM_CONFIG_CACHE"], ".npm"),
    Place::parts("pnpm", &["PNPM_HOME"], PNPM_HOME, &["store/"]),
    Place::parts("pnpm", &["XDG_DATA_HOME"], ".local/share", &["pnpm/store/"]),
    Place::parts("pnpm", &["XDG_STATE_HOME"], ".local/state", &["pnpm/"]),
    Place::named_by(&["npm_config_store_dir", "pnpm_config_store_dir", "COREPACK_HOME"]),
    Place::whole("yarn", &["YARN_GLOBAL_FOLDER"], ".yarn/berry"),
    Place::named_by(&["YARN_CACHE_FOLDER"]),
    Place::whole("bun", &["BUN_INSTALL_CACHE_DIR"], ".bun/install/cache"),
    Place::whole("deno", &["DENO_DIR"], ".cache/deno"),
    Place::whole("pip", &["PIP_CACHE_DIR"], ".cache/pip"),
    Place::whole("uv", &["UV_CACHE_DIR"], ".cache/uv"),
    Place::whole("poetry", &["POETRY_CACHE_DIR"], ".cache/pypoetry"),
    Place::whole("go", &["GOCACHE"], ".cache/go-build"),
    Place::parts("go", &["GOPATH"], "go", &["pkg/"]),
    Place::named_by(&["GOMODCACHE", "GOTMPDIR"]),
    // Projects bring Gradle and Maven with them, as wrappers, so Java is the sign that they may be used.
    Place::parts("java", &["GRADLE_USER_HOME"], ".gradle", GRADLE),
    Place::parts("java", &["MAVEN_USER_HOME"], ".m2", &["repository/", "wrapper/"]),
    Place::whole("sbt", &[], ".ivy2/cache"),
    Place::whole("dotnet", &["NUGET_PACKAGES"], ".nuget/packages"),
    Place::whole("bundle", &["BUNDLE_USER_CACHE"], ".bundle/cache"),
    Place::whole("composer", &["COMPOSER_CACHE_DIR"], ".cache/composer"),
    Place::whole("ccache", &["CCACHE_DIR"], ".cache/ccache"),
    // ccache prefers this older folder if it exists, so it is never created.
    Place::parts("ccache", &[], ".ccache", &["."]),
    Place::whole("sccache", &["SCCACHE_DIR"], ".cache/sccache"),
];

pub(super) const TEMPORARY_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// `/proc` is here because a nested sandbox sets itself up by writing there.
pub(super) const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/mqueue",
    "/proc",
];

/// Where the job's programs will make their temporary files.
pub(super) fn temporary_folder(job: &Job) -> PathBuf {
    job.variable("TMPDIR").filter(|value| !value.is_empty()).unwrap_or_else(|| "/tmp".into()).into()
}

/// Every folder that may count as home, starting with the one that a program which is `given` this `HOME` will use.
/// A program that is not given `HOME` asks the user database, and Java always does.
pub(super) fn home_folders(given: Option<OsString>) -> Vec<PathBuf> {
    let candidates = [given.map(PathBuf::from), crate::sys::registered_home(), std::env::home_dir()];
    let mut homes = Vec::new();
    for candidate in candidates.into_iter().flatten() {
        if let Ok(home) = candidate.canonicalize()
            && !homes.contains(&home)
        {
            homes.push(home);
        }
    }
    homes
}

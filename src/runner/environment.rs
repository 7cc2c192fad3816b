//! The environment that every check and worker starts from.

use crate::plan::{Invocation, Variables};

const COPIED: &[&str] = &["PATH", "SYSTEMROOT", "WINDIR", "TEMP", "TMP", "TMPDIR"];
const COPIED_ON_WINDOWS: &[&str] =
    &["HOMEDRIVE", "HOMEPATH", "LOGONSERVER", "SYSTEMDRIVE", "USERDOMAIN", "USERNAME", "USERPROFILE"];
const FIXED: &[(&str, &str)] =
    &[("LANG", "C"), ("LC_ALL", "C"), ("TZ", "UTC"), ("PYTHONNOUSERSITE", "1"), ("PYTHONDONTWRITEBYTECODE", "1")];

/// What a program gets when the plan says nothing of its environment.
pub fn standard_environment() -> Variables {
    let mut copied = COPIED.to_vec();
    if cfg!(windows) {
        copied.extend(COPIED_ON_WINDOWS);
    }
    let mut environment = Variables::new();
    for name in copied {
        if let Some(value) = std::env::var_os(name) {
            environment.insert(name.to_owned(), value.to_string_lossy().into_owned());
        }
    }
    for &(name, value) in FIXED {
        environment.insert(name.to_owned(), value.to_owned());
    }
    environment
}

/// The standard environment with the plan's `env`. The guard adds the values of `passEnv`.
pub(super) fn environment_for(invocation: Invocation) -> Variables {
    let mut environment = standard_environment();
    // `LC_ALL` would overrule the locale that the plan asks for. Without it, `LANG=C` is still the fallback.
    if invocation.env.keys().chain(invocation.pass_env).any(|name| name == "LANG" || name.starts_with("LC_")) {
        environment.remove("LC_ALL");
    }
    environment.extend(invocation.env.clone());
    environment
}

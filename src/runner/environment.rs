//! The environment that every check and worker starts from.

use crate::plan::{Invocation, Variables, looks_secret};
use crate::sys::variables;

const COPIED: &[&str] = &["PATH", "SYSTEMROOT", "WINDIR", "TEMP", "TMP", "TMPDIR"];
/// Windows sets these for every program. Without them, tools find neither each other nor their caches.
const COPIED_ON_WINDOWS: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "LOGONSERVER",
    "NUMBER_OF_PROCESSORS",
    "OS",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMW6432",
    "SYSTEMDRIVE",
    "USERDOMAIN",
    "USERNAME",
    "USERPROFILE",
];
/// These stand in for the user's own settings, so that a program behaves the same for everyone.
const NEUTRAL: &[(&str, &str)] = &[("LANG", "C"), ("LC_ALL", "C"), ("TZ", "UTC"), ("PYTHONNOUSERSITE", "1")];
/// Python takes a `.pyc` for current if its source has the same size and the same second, so it must write none.
const ALWAYS: (&str, &str) = ("PYTHONDONTWRITEBYTECODE", "1");

/// Variables that describe the caller itself: its folder, its repository, or the agent session that it runs in.
/// They would mislead a program that runs elsewhere. A `*` stands for any text.
const ABOUT_THE_CALLER: &[&str] = &[
    "_",
    // cmd keeps its folder on each drive under a name such as `=C:`.
    "=*",
    "PWD",
    "OLDPWD",
    "INIT_CWD",
    "NEXUS_*",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "MAKEFLAGS",
    "MFLAGS",
    "npm_package_*",
    "npm_lifecycle_*",
    "npm_config_local_prefix",
    "CLAUDECODE",
    "CLAUDE_CODE_*",
    "CLAUDE_PROJECT_DIR",
    "CODEX_SANDBOX*",
    "CODEX_THREAD_ID",
];

/// Words in a name that make it a secret, beyond those that [`looks_secret`] knows.
const SECRET_WORDS: &[&str] = &[
    "key",
    "keys",
    "pass",
    "passwd",
    "passphrase",
    "pwd",
    "pat",
    "auth",
    "cookie",
    "dsn",
    "webhook",
    "session",
    "jwt",
];
/// How the keys of well-known services begin.
const SECRET_PREFIXES: &[&str] =
    &["sk-", "sk_live_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza", "eyJ"];
const SHORTEST_KEY: usize = 20;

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
    for &(name, value) in NEUTRAL.iter().chain([&ALWAYS]) {
        environment.insert(name.to_owned(), value.to_owned());
    }
    environment
}

/// The standard environment with the plan's `env`. The guard adds the values of [`passed_for`].
pub(super) fn environment_for(invocation: Invocation) -> Variables {
    let mut environment = standard_environment();
    if invocation.inherit_env {
        environment.retain(|name, _| !NEUTRAL.iter().any(|(neutral, _)| neutral == name));
    }
    // `LC_ALL` would overrule the locale that the plan asks for. Without it, `LANG=C` is still the fallback.
    if invocation.env.keys().chain(invocation.pass_env).any(|name| name == "LANG" || name.starts_with("LC_")) {
        environment.remove("LC_ALL");
    }
    for (name, value) in invocation.env {
        variables::set(&mut environment, name, value.clone());
    }
    environment
}

/// The names of the caller's variables that the program gets.
pub(super) fn passed_for(invocation: Invocation) -> Vec<String> {
    let mut names = invocation.pass_env.to_vec();
    if invocation.inherit_env {
        for (name, value) in callers_variables() {
            let is_overruled = variables::get(invocation.env, &name).is_some() || variables::is_same(&name, ALWAYS.0);
            if !is_overruled && !matches_any(&name, ABOUT_THE_CALLER) && !may_be_secret(&name, &value) {
                names.push(name);
            }
        }
    }
    names
}

/// The names of the caller's variables that `inheritEnv` leaves out as secrets.
pub fn withheld_variables() -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in callers_variables() {
        if !matches_any(&name, ABOUT_THE_CALLER) && may_be_secret(&name, &value) {
            names.push(name);
        }
    }
    names.sort();
    names
}

/// The names of the caller's variables that match one of the patterns.
pub(super) fn variables_matching(patterns: &[&str]) -> Vec<String> {
    callers_variables().map(|(name, _)| name).filter(|name| matches_any(name, patterns)).collect()
}

fn callers_variables() -> impl Iterator<Item = (String, String)> {
    let variables = std::env::vars_os();
    variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.to_string_lossy().into_owned())))
}

fn matches_any(name: &str, patterns: &[&str]) -> bool {
    let name = variables::normal_name(name);
    patterns.iter().map(|pattern| variables::normal_name(pattern)).any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == pattern,
    })
}

/// Nobody has chosen the inherited variables one by one, so this errs on the side of keeping them back.
fn may_be_secret(name: &str, value: &str) -> bool {
    let lower = name.to_lowercase();
    let has_secret_word = lower.split(['_', '-', ':', '.']).any(|word| SECRET_WORDS.contains(&word))
        || ["pass", "passwd", "pwd"].iter().any(|ending| lower.ends_with(ending));
    // Under a name that is surely suspect, only the value is judged.
    let could_hold_one = looks_secret("secret", value);
    let is_known_key = value.len() >= SHORTEST_KEY && SECRET_PREFIXES.iter().any(|start| value.starts_with(start));
    let lower_value = value.to_lowercase();
    let spells_one_out = ["private key-----", "password=", "token=", "key=", "authorization:"];
    looks_secret(name, value)
        || (has_secret_word && could_hold_one)
        || is_known_key
        || spells_one_out.iter().any(|sign| lower_value.contains(sign))
        || has_login(value)
}

/// Whether a URL in the value has a password or a token before its host.
fn has_login(value: &str) -> bool {
    value.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        authority.rsplit_once('@').is_some_and(|(login, _)| login.contains(':') || login.len() >= SHORTEST_KEY)
    })
}

#[cfg(test)]
mod tests {
    use super::may_be_secret;

    #[test]
    fn secrets_are_known_by_their_names_or_their_values() {
        let secrets = [
            ("GITHUB_TOKEN", "abc123"),
            ("AWS_ACCESS_KEY_ID", "abc123"),
            ("MYSQL_PWD", "hunter2"),
            ("DBPASS", "hunter2"),
            ("npm_config__auth", "dXNlcg=="),
            ("SSH_AUTH_SOCK", "/run/agent"),
            ("DATABASE_URL", "postgres://app:hunter2@db/app"),
            ("PIP_EXTRA_INDEX_URL", "https://one/simple https://0123456789abcdef0123@two/simple"),
            ("CONNECTION", "Server=db;Password=hunter2"),
            ("MINE", "ghp_0123456789abcdefghij"),
            ("DEPLOY", "-----BEGIN OPENSSH PRIVATE KEY-----"),
        ];
        for (name, value) in secrets {
            assert!(may_be_secret(name, value), "{name}");
        }
        let settings = [
            ("PATH", "/usr/bin"),
            ("PYTHONPATH", "src"),
            ("DATABASE_URL", "postgres://app@localhost/test"),
            ("USE_AUTH", "false"),
            ("KEYBOARD", "dvorak"),
            ("GIT_AUTHOR_NAME", "Someone"),
            ("RUSTFLAGS", "-C target-cpu=native"),
        ];
        for (name, value) in settings {
            assert!(!may_be_secret(name, value), "{name}");
        }
    }
}

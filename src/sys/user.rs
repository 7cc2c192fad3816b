//! Where the user's home folder is.
//!
//! Released Linux binaries are linked statically. A static glibc that does not find a user in `/etc/passwd` loads the
//! machine's own modules for systemd or LDAP, and crashes in them. So it is kept to that file, and `getent` does the rest.

use std::path::PathBuf;

/// The folder that the environment names, or else the registered one.
pub fn home_dir() -> Option<PathBuf> {
    std::env::home_dir().or_else(registered_home)
}

/// The folder that the user database names.
#[cfg(unix)]
pub fn registered_home() -> Option<PathBuf> {
    static FROM_GETENT: std::sync::OnceLock<Option<PathBuf>> = std::sync::OnceLock::new();

    let id = nix::unistd::geteuid();
    match nix::unistd::User::from_uid(id) {
        Ok(Some(user)) => Some(user.dir),
        _ if IS_STATIC_LINUX => FROM_GETENT.get_or_init(|| ask_getent(id)).clone(),
        _ => None,
    }
}

#[cfg(not(unix))]
pub fn registered_home() -> Option<PathBuf> {
    None
}

#[cfg(unix)]
const IS_STATIC_LINUX: bool = cfg!(all(target_os = "linux", target_feature = "crt-static"));

#[cfg(unix)]
fn ask_getent(id: nix::unistd::Uid) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    // The path is fixed because the project's own folders may be on PATH.
    let entry = std::process::Command::new("/usr/bin/getent").args(["passwd", &id.to_string()]).output().ok()?.stdout;
    let home = entry.split(|&byte| byte == b':').nth(5)?;
    Some(std::ffi::OsStr::from_bytes(home).into())
}

/// Must be called before any thread starts. It also covers the look-ups that `std` and other crates make.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no crate wraps this function of glibc")]
pub fn avoid_user_database_modules() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    if IS_STATIC_LINUX {
        // SAFETY: Both strings end in a null and live for ever, and no other thread is looking a user up.
        unsafe { __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr()) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn avoid_user_database_modules() {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use nix::unistd::{Uid, User};

    use super::ask_getent;

    #[test]
    fn getent_agrees_with_the_c_library() {
        for id in [0, 1, 54321].map(Uid::from_raw) {
            assert_eq!(ask_getent(id), User::from_uid(id).unwrap().map(|user| user.dir));
        }
    }
}

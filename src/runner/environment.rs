//! The environment that every check and worker starts from.

use crate::plan::Variables;

const COPIED: [&str; 6] = ["PATH", "SYSTEMROOT", "WINDIR", "TEMP", "TMP", "TMPDIR"];
const COPIED_ON_WINDOWS: [&str; 7] =
    ["HOMEDRIVE", "HOMEPATH", "LOGONSERVER", "SYSTEMDRIVE", "USERDOMAIN", "USERNAME", "USERPROFILE"];
const FIXED: [(&str, &str); 5] =
    [("LANG", "C"), ("LC_ALL", "C"), ("TZ", "UTC"), ("PYTHONNOUSERSITE", "1"), ("PYTHONDONTWRITEBYTECODE", "1")];

pub fn standard_environment() -> Variables {
    let names = COPIED.into_iter().chain(COPIED_ON_WINDOWS.into_iter().filter(|_| cfg!(windows)));
    let copied =
        names.filter_map(|name| Some((name.to_owned(), std::env::var_os(name)?.to_string_lossy().into_owned())));
    copied.chain(FIXED.map(|(name, value)| (name.to_owned(), value.to_owned()))).collect()
}

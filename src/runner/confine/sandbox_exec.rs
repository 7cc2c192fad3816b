//! Confinement by macOS's `sandbox-exec`, which takes a profile and the command to run under it.

use super::rules::{Rule, WriteRules};
use crate::runner::Job;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The last rule that matches a path decides. Terminals and `/dev/fd` come and go, so they are matched by name.
const PREAMBLE: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$") (literal "/dev/dtracehelper"))
(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/[CT]/"))
"#;

/// Makes the job start its program through `sandbox-exec`.
pub fn wrap(job: &mut Job, rules: &WriteRules) {
    let mut profile = PREAMBLE.to_owned();
    let mut args = Vec::new();
    for (index, (path, rule)) in rules.iter().enumerate() {
        let verb = match rule {
            Rule::Allow => "allow",
            Rule::Deny | Rule::DenyIfPossible => "deny",
        };
        // Paths are passed as parameters, so that none needs quoting.
        profile.push_str(&format!("({verb} file-write* (subpath (param \"PATH{index}\")))\n"));
        args.extend(["-D".to_owned(), format!("PATH{index}={}", path.display())]);
    }
    args.extend(["-p".to_owned(), profile, job.program.display().to_string()]);
    args.append(&mut job.args);
    job.program = PROGRAM.into();
    job.args = args;
}

//! A mistake on the command line is reported with its cause first.

use crate::support::Scratch;

#[test]
fn the_first_line_names_the_mistake_and_the_last_says_where_help_is() {
    let project = Scratch::new();
    let cases = [
        ("", "A command is required", "nexus --help"),
        ("stauts r", "\"stauts\" is not a command of nexus; did you mean \"status\"?", "nexus --help"),
        ("-d . Status", "\"Status\" is not a command of nexus; did you mean \"status\"?", "nexus --help"),
        ("frobnicate", "\"frobnicate\" is not a command of nexus.", "nexus --help"),
        ("plan.json", "use nexus run --plan plan.json", "nexus --help"),
        ("swarm int", "\"int\" is not a command of nexus swarm; did you mean \"init\"?", "nexus swarm --help"),
        ("uat", "nexus uat needs a command: page, record, gate.", "nexus uat --help"),
        ("reject r a", "nexus reject needs --note <TEXT>.", "nexus reject --help"),
        ("do", "nexus do needs <GOAL> or --from <PATH>.", "nexus do --help"),
        ("swarm save r u", "nexus swarm save needs --input <FILE>.", "nexus swarm save --help"),
        ("status --jsn", "'--jsn'", "nexus status --help"),
        ("run r --jobs many", "'many' for '--jobs <N>'", "nexus run --help"),
        ("report r --format pdf", "'pdf' for '--format <FORMAT>'", "nexus report --help"),
    ];
    for (line, cause, help) in cases {
        let said = project.nexus(line).exits(1).stderr;
        assert!(said.lines().next().unwrap().contains(cause), "{line}: {said}");
        assert!(said.lines().last().unwrap().contains(help), "{line}: {said}");
        assert!(!said.contains("start|launch"), "{line}: {said}");
    }
}

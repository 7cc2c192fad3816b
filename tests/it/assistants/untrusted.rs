use serde_json::json;

use crate::support::{Scratch, check, task, with};

const HOSTILE: &str = "seen\x1b[2J\x1b]0;title\x07\n::error::a\r::stop-commands::b ##[error]c \u{9b}1m\u{202e}";

#[test]
fn no_command_passes_on_control_sequences_or_workflow_commands() {
    let project = Scratch::new();
    project.write("checks/hostile.txt", HOSTILE);
    project.git_init();
    let failing = check(&format!("cat checks/hostile.txt; exit 1\n: '{HOSTILE}'"));
    let fields = json!({ "objective": HOSTILE, "acceptance": [HOSTILE], "checks": failing, "maxAttempts": 3 });
    project.create([with(task("a"), fields), task("b")]);
    let quoted = shlex::try_quote(HOSTILE).unwrap();
    let mut shown = String::new();
    let mut run = |line: &str| {
        let ran = project.nexus(line);
        let text = format!("{}{}", ran.stdout, ran.stderr);
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{line}: {text:?}");
        assert!(!text.contains("##[") && !text.lines().any(|it| it.trim_start().starts_with("::")), "{line}: {text}");
        shown.push_str(&text);
    };
    run("claim r a --as '##[error]'");
    project.write("work/a/result.txt", "");
    project.write(HOSTILE, "");
    run(&format!("done r a --attempt {} --summary {quoted}", project.attempt("a")["id"]));
    run(&format!("release r a --attempt {} --reason {quoted}", project.attempt("a")["id"]));
    super::hand_in(&project, "b", "done").ok();
    project.write(&format!("work/b/{HOSTILE}"), "");
    for format in ["", "--json"] {
        for line in ["status", "status r a", "logs r a --attempt 1", "check r", "gate r", "inspect r", "claim r --as x"]
        {
            run(&format!("{line} {format}"));
        }
        run(&format!("create --plan {quoted} {format}"));
        run(&format!("status {quoted} {format}"));
    }
    for format in ["html", "markdown", "junit"] {
        run(&format!("report r --format {format}"));
    }
    assert!(shown.matches("seen").count() > 15, "{shown}");
}

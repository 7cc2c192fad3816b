//! From an idea to delivery, with a scripted agent.

use std::process::Command;

use super::CONFIG;
use crate::support::{Ran, Scratch, until};

const DOCS: &str = "_bmad-output/invoice-api";

struct Agent(Scratch);

impl Agent {
    /// A repository with a test command, and nothing for it to test.
    fn new() -> Self {
        let scratch = Scratch::new();
        std::fs::remove_file(scratch.path("checks/done.sh")).unwrap();
        scratch.write("checks/test.sh", "for part in src/*; do grep -qx done $part/code.txt || exit 1; done\n");
        scratch.write("../bin/codex", include_str!("../../../fixtures/autopilot/codex"));
        scratch.chmod("../bin/codex", 0o755);
        scratch.write("../log/arguments", "");
        scratch.write("../log/verdict", "Verdict: ship\n");
        scratch.write(CONFIG, "execution_mode: autopilot\nuat:\n  mode: gate\n");
        scratch.git_init();
        Self(scratch)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command(line);
        command.env("PATH", format!("{}:{}", self.0.outside("bin").display(), std::env::var("PATH").unwrap()));
        command.env("CODEX_API_KEY", "dummy-key");
        command
    }

    fn nexus(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    fn brief(&self, attempt: &str) -> Option<String> {
        std::fs::read_to_string(self.0.outside("log").join(attempt)).ok()
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn an_idea_is_taken_to_delivery() {
    let agent = Agent::new();
    let (scratch, run) = (&agent.0, || agent.nexus("run invoice-api"));
    let start = "autopilot 'An invoice API' --check 'sh checks/test.sh' --agent codex";

    let stop = agent.nexus(start).exits(2).says("Checkpoint discovery waits for approval");
    stop.says(&format!("{DOCS}/discovery/prd.md")).says("nexus approve invoice-api ux-spec");
    let arguments = agent.brief("arguments").unwrap();
    assert!(arguments.contains("--sandbox workspace-write") && arguments.ends_with(" dummy-key\n"), "{arguments}");
    assert_eq!(agent.brief("architecture.1"), None);

    scratch.nexus("reject invoice-api prd --note 'Add credit notes.'").ok();
    agent.nexus(start).exits(2).says("Checkpoint discovery waits");
    assert!(agent.brief("prd.2").unwrap().contains("Add credit notes."));
    assert!(scratch.read(&format!("{DOCS}/discovery/prd.md")).contains("attempt 2"));
    scratch.nexus("approve invoice-api ux-spec").ok();
    run().exits(2).says("Checkpoint architecture waits");
    scratch.nexus("approve invoice-api architecture").ok();

    let mut supervisor = agent.command("run invoice-api").spawn().unwrap();
    until("the last story has begun", || agent.brief("cli.1").is_some() || supervisor.try_wait().unwrap().is_some());
    supervisor.kill().unwrap();
    crate::support::finished(supervisor).exits(-1).says("store: checkpoint story reached");
    assert!(agent.brief("stories.2").unwrap().contains("no task is named \"stor\""));
    assert_eq!((agent.brief("store.2"), agent.brief("export.2")), (None, None), "they waited for each other");

    run().exits(2).says("Checkpoint delivery waits for a person to try the work").says("nexus uat page invoice-api");
    assert!(agent.brief("cli.2").unwrap().contains("check: sh checks/test.sh"));
    let review = agent.brief("code-review.1").unwrap();
    assert!(review.contains("+++ b/src/export/code.txt") && !review.contains("+++ b/_bmad-output"), "{review}");
    assert_eq!(scratch.read("src/documentation/code.txt"), "done\n", "it writes among the project's own files");
    scratch.piped("uat record invoice-api --input -", &scratch.all_passed("invoice-api")).ok();
    run()
        .exits(2)
        .says("Checkpoint delivery waits for approval. Human acceptance: passed (3 of 3 passed, tested by QA)");
    scratch.nexus("approve invoice-api retrospective").ok();
    run().ok();
    scratch.nexus("gate invoice-api").ok();
    assert_eq!(scratch.nexus("status invoice-api --json").json()["counts"]["accepted"], 14);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn quick_flow_implements_and_reviews_twice_in_one_project() {
    let agent = Agent::new();
    let quick =
        |idea: &str| agent.nexus(&format!("autopilot '{idea}' --quick --check 'sh checks/test.sh' --agent codex"));
    agent.0.write(CONFIG, "checkpoints: {delivery: auto}\n");
    quick("Round the totals up to cents").ok();
    assert_eq!(agent.0.read("src/implement/code.txt"), "done\n");
    quick("Round the totals up to cents").ok().says("2 accepted");
    // The scripted agent writes the same code again.
    quick("Round the totals up to euros").exits(2).says("round-totals-up-to-2: 2 tasks, 0 accepted").says("no-change");
    agent.0.nexus("approve round-totals-up-to-2 implement").ok().says("accepted");
    quick("Round the totals up to euros").ok();
    for run in ["round-totals-up-to", "round-totals-up-to-2"] {
        assert!(agent.0.read(&format!("_bmad-output/{run}/review.md")).contains("## Verdict"));
        agent.0.nexus(&format!("gate {run}")).ok();
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_verdict_against_shipping_leads_back_to_the_work() {
    let agent = Agent::new();
    let start = "autopilot 'Round totals' --quick --check 'sh checks/test.sh' --agent codex --id r";
    agent.0.write(CONFIG, "");
    agent.0.write("../log/verdict", "**Verdict: do not ship.**\n");
    let stop = agent.nexus(start).exits(2).says("_bmad-output/r/review.md says not to ship");
    assert!(!stop.says("Next, for a person: nexus reject r implement").stdout.contains("person: nexus approve"));
    assert!(agent.brief("review.1").unwrap().contains("+++ b/src/implement/code.txt"));

    agent.nexus("reject implement --note Again.").ok();
    agent.nexus("run").exits(2).says("may be older than the work").says("Next, for a person: nexus reject r review");
    agent.0.write("../log/verdict", "Verdict: ship\n");
    agent.nexus("reject review --note Again.").ok();
    agent.nexus("run").exits(2).says("Next, for a person: nexus approve r review");
}

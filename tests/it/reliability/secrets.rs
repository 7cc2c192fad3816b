//! A secret given through `passEnv` reaches the program, and nothing that nexus writes or prints.

use serde_json::json;

use super::tree;
use crate::support::{Ran, Scratch, check, with, worker};

const SECRET: &str = "hunter2-c0ffee-\"0ddba11";

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_passed_secret_appears_in_no_file_and_no_report() {
    let scratch = Scratch::new();
    // Whole, split between two writes, and all through output that is long enough to be cut.
    let leak = r#"echo "got $API_TOKEN"; echo "$API_TOKEN" >&2; printf %s "${API_TOKEN%-*}"; sleep 0.05;
        echo "-${API_TOKEN##*-}"; yes "$API_TOKEN" | head -n 40000"#;
    let leaky = |id: &str, work: &str, judge: &str| {
        let checks = check(&format!("{leak}; {judge}"));
        let mut task = with(worker(id, &format!("{leak}; {work}")), json!({ "checks": checks }));
        task["checks"][0]["passEnv"] = json!(["API_TOKEN"]);
        task["execution"]["passEnv"] = json!(["API_TOKEN"]);
        task
    };
    let write = "echo done >$W/result.txt";
    scratch.create([leaky("passes", write, "true"), leaky("fails", write, "false"), leaky("dies", "false", "true")]);

    let views = ["run r", "gate r", "gate r --json --junit gate.xml", "inspect r --json", "status r --all"];
    let of_task = |task| [format!("status r {task}"), format!("logs r {task}"), format!("logs r {task} --json")];
    let lines = views.map(String::from).into_iter().chain(["passes", "fails", "dies"].into_iter().flat_map(of_task));
    let mut written: Vec<_> = lines
        .map(|line| (Ran::from(scratch.command(&line).env("API_TOKEN", SECRET).output().unwrap()), line))
        .map(|(ran, line)| (line, ran.stdout + &ran.stderr))
        .collect();
    for report in ["report.html", "report.md", "report.xml"] {
        scratch.nexus(&format!("report r --out {report}")).ok();
        assert!(scratch.read(report).contains("masked"), "{report} shows no output");
    }
    scratch.nexus("logs r passes").ok().says("got [masked]");

    let files = tree(&scratch.outside("")).into_iter().filter(|path| path.is_file());
    let text = |path: &std::path::Path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    written.extend(files.map(|path| (path.display().to_string(), text(&path))));
    for (place, text) in written {
        assert!(!["hunter2", "c0ffee", "0ddba11"].iter().any(|part| text.contains(part)), "the secret is in {place}");
    }
}

#[test]
fn a_secret_that_a_worker_writes_into_a_file_is_masked_even_for_a_command_that_lacks_it() {
    let mut scratch = Scratch::new();
    scratch.variables.push(("API_TOKEN", SECRET));
    scratch.variables.push(("SIGNING_KEY", "the first line of the key\nthe second line of the key"));
    let mut task = worker("a", "echo done >$W/result.txt; echo key=$API_TOKEN >$W/key; echo \"$SIGNING_KEY\" >$W/pem");
    task["execution"]["passEnv"] = json!(["API_TOKEN", "SIGNING_KEY"]);
    task["checks"] = check("cat work/a/key; [ ! -e fail ]");
    scratch.create([task]);
    scratch.nexus("run r").ok();
    scratch.variables.clear();
    scratch.write("fail", "");
    scratch.nexus("check r a").exits(1).says("key=[masked]");
    scratch.nexus("report r --out report.html").ok();
    let report = scratch.read("report.html");
    assert!(report.contains("key=[masked]") && !report.contains(SECRET) && !report.contains("line of the key"));
}

#[test]
fn a_doubt_quotes_no_part_of_a_secret() {
    let mut scratch = Scratch::new();
    scratch.variables.push(("API_TOKEN", "0123456789abcdef".repeat(10).leak()));
    scratch.write("work/a/tests/key.txt", "old\n");
    scratch.git_init();
    let mut task = worker("a", "echo done >$W/result.txt; echo new $API_TOKEN >$W/tests/key.txt");
    task["execution"]["passEnv"] = json!(["API_TOKEN"]);
    scratch.create([with(task, json!({ "checks": check("grep -q new work/a/tests/key.txt"), "maxAttempts": 1 }))]);
    scratch.nexus("run r").exits(2).says("`new [masked]`");
}

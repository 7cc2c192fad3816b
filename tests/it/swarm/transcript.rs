//! A fanout that a host works through, line by line as `bmad-plus` prints it.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::*;
use crate::support::nexus_path;

#[test]
fn a_host_takes_a_unit_from_swarm_init_to_acceptance() {
    let project = site();
    symlink(nexus_path(), project.outside("bmad-plus")).unwrap();
    let bmad_plus = |line: &str| project.sh(&format!("../bmad-plus {line}"));
    let made = bmad_plus(INIT);
    let run = id_in(&made);
    let (day, random) = run.strip_prefix("site-pages-").unwrap().split_once('-').unwrap();
    assert!(day.len() == 8 && day.parse::<u32>().is_ok() && random.len() == 4, "{run}");
    assert_eq!(
        made.stdout,
        format!(
            "{run}: fanout of 3 units, budget 26, approval not-needed.\nUnits listed, no seed.\n\
             Next: bmad-plus swarm briefs {run}\n"
        )
    );

    let plan = format!(".bmad-plus/swarm/reports/{run}/plan.json");
    assert_eq!(
        bmad_plus(&format!("swarm plan {run} --out {plan}")).stdout,
        format!(
            "{0}: 3 tasks, 10 in parallel.\nNext: bmad-plus nexus create --plan {0}\n",
            project.path(&plan).display()
        )
    );
    bmad_plus(&format!("nexus create --plan {plan}"))
        .says(&format!("Nexus run {run} — durable task coordination\n"))
        .says("about: not started; verification=pending; acceptance=pending\n")
        .says("contact: not started; verification=pending; acceptance=pending\n");

    let backend = json!({ "kind": "host", "id": "demo-worker", "sessionId": "demo-session-1" });
    project.write("host.json", json!({ "backend": backend }).to_string());
    let started = bmad_plus(&format!("nexus start {run} about --input host.json"))
        .says("about: running; verification=pending; acceptance=pending\n")
        .says("; host: demo-worker/demo-session-1\n");
    let attempt = &started.stdout.split_once("  Attempt: ").unwrap().1[..36];
    project.sh(&format!(r#"echo '{{"id":"about","done":true,"words":120}}' > {}"#, file(&run, "answers/about.json")));
    let record = json!({ "attemptId": attempt, "backend": backend, "outcome": "completed", "exitCode": 0, "summary": "Written." });
    project.write("rec.json", record.to_string());
    bmad_plus(&format!("nexus record {run} about --input rec.json"))
        .says("about: completed; verification=pending; acceptance=pending\n");
    bmad_plus(&format!("nexus verify {run} about")).says("about: completed; verification=passed; acceptance=pending\n");
    bmad_plus(&format!("nexus accept {run} about"))
        .says("about: completed; verification=passed; acceptance=accepted\n");
    bmad_plus(&format!("nexus inspect {run}"))
        .says("demo-session-1\n  Accept only after rechecking current artifacts and resources.\n")
        .says("acceptance=pending\n  Start when dependencies have current accepted evidence.\n");

    answer(&project, &run, json!({ "id": "pricing", "done": false, "words": 0 }));
    let tally = || bmad_plus(&format!("swarm tally {run}"));
    assert_eq!(
        tally().stdout,
        format!(
            "{}\n2 of 3 units counted; 1 skipped.\n  Accepted by nexus: 1 of the 2 counted.\nDisclosure: {DISCLOSURE}\n",
            project.path(&file(&run, "tally.md")).display()
        )
    );
    answer(&project, &run, json!({ "id": "about", "done": true, "words": 9000 }));
    tally().says("Accepted by nexus: 0 of the 2 counted.");
}

#[test]
fn briefs_are_written_for_the_units_that_lack_a_valid_answer() {
    let project = site();
    let run = init(&project);
    answer(&project, &run, json!({ "id": "about", "done": true, "words": 1 }));
    answer(&project, &run, json!({ "id": "contact", "done": "yes" }));
    let whole = |name: &str| project.path(&file(&run, name)).display().to_string();
    project.nexus(&format!("swarm briefs {run} --wave 1")).ok().says(&format!(
        "{run}: 2 of 3 units need a sub-agent, in waves of 1.\nWave 1:\n  pricing  {}\nWave 2:\n  contact  {}\nEach sub-agent: ",
        whole("briefs/pricing.md"),
        whole("briefs/contact.md"),
    ));
    assert_eq!(
        project.read(&file(&run, "briefs/pricing.md")),
        format!(
            "# pricing\nWrite \"Pricing\" in site/pricing, site/data/prices.json, plain.\nAnswer in {}\n{DISCLOSURE}\n",
            whole("answers/pricing.json")
        )
    );
    assert_eq!(project.path(&file(&run, "briefs/pricing.md")).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(
        project.nexus(&format!("swarm check {run}")).exits(1).stdout,
        format!(
            "{run}: 1 of 3 valid answers.\n  pricing  missing: no answer file\n  \
             contact  invalid: words is required; done must be true or false\n"
        )
    );
    project
        .nexus(&format!("swarm inspect {run}"))
        .ok()
        .says(&format!("{run}: briefed (fanout, "))
        .says("units 3, briefed 2, valid 1, invalid 1, missing 1\n");
}

#[test]
fn files_saved_on_windows_give_the_same_brief_and_values_are_not_templates() {
    let project = site();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let mut definition = definition();
    definition["brief"]["context"] = json!(["house-style"]);
    project.write("swarm/pages.json", utf16(&definition.to_string()));
    project.write(
        "swarm/briefs/page.md",
        "\u{feff}{{context.house-style}}{{{card.title}}} {\"a\":{\"n\":{{card.n}}}} {{\r\n",
    );
    project.write("style.md", utf16("Café {{run.id}}\r\n"));
    set_units(
        &project,
        [json!({ "id": "a", "scope": "a", "title": "{{disclosure}}", "n": 9_007_199_254_740_993_i64 })],
    );
    let run = id_in(&project.nexus(&format!("{INIT} --context house-style=style.md")).ok());
    project.nexus(&format!("swarm briefs {run}")).ok();
    assert_eq!(
        project.read(&file(&run, "briefs/a.md")),
        "Café {{run.id}}\n{{{disclosure}}} {\"a\":{\"n\":9007199254740993}} {{\n"
    );
    project.write(&file(&run, "answers/a.json"), utf16("{\"id\": \"a\", \"done\": true, \"words\": 2.0}\r\n"));
    project.nexus(&format!("swarm check {run}")).ok();
}

#[test]
fn save_files_the_first_object_in_a_reply_once() {
    let project = site();
    let run = init(&project);
    let save = |unit: &str| project.nexus(&format!("swarm save {run} {unit} --input reply.txt"));
    project.write("reply.txt", "Done {as asked}:\n```json\n{\"id\": \"about\", \"done\": true, \"words\": 7}\n```\n{}");
    save("pricing").exits(1).says("Swarm: reply.txt: id must be \"pricing\".");
    save("blog").exits(1).says("has no unit named blog");
    save("about").ok().says(&format!("{run}: answer of about filed at /"));
    project.write("reply.txt", r#"{"id": "about", "done": false, "words": 0}"#);
    save("about").exits(1).says("has a valid answer already");
    assert_eq!(read_json(&project, &run, "answers/about.json"), json!({ "id": "about", "done": true, "words": 7 }));
}

#[test]
fn a_plan_with_the_node_check_that_bmad_plus_exports_is_created() {
    let project = Scratch::new();
    let run = "site-pages-20261019-vwk0";
    let resources =
        ["briefs/about.md", "cards.json", "definition.json", "checks/answer.cjs", "checks/swarm-validate.cjs"];
    let (resources, answer) = (resources.map(|name| file(run, name)), file(run, "answers/about.json"));
    resources.iter().for_each(|resource| project.write(resource, resource));
    let plan = json!({
        "id": run,
        "maxParallel": 10,
        "config": { "swarm": run, "definition": "site-pages" },
        "tasks": [{
            "id": "about",
            "objective": "Follow the brief.",
            "acceptance": ["The answer is valid."],
            "dependsOn": [],
            "scope": ["site/about", answer],
            "artifacts": [answer],
            "resources": resources,
            "checks": [
                { "id": "answer", "command": "node", "args": [resources[3], "--unit=about"], "cwd": ".", "timeoutMs": 30000 },
            ],
            "maxAttempts": 2,
            "deadlineMs": 3_600_000,
            "idempotent": true,
            "authorizations": ["Write the page and the answer."],
        }],
    });
    project.write("plan.json", plan.to_string());
    let node = |line: &str| with_stand_in(&project, "node", r#"test -f "$1" && test "$2" = --unit=about"#, line);
    assert_eq!(node("create --plan plan.json").ok().says("about: not started").stderr, "");
    project.write(&answer, "{}");
    node(&format!("check {run}")).ok();
}

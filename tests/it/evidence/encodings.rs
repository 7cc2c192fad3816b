//! Plans and inputs as editors and PowerShell save them.

use serde_json::{Value, json};

use crate::support::{Scratch, host, plan, task, with};

const WORDS: &str = "Résumé — 東京 🚀";

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn a_plan_and_each_input_read_alike_with_a_mark_in_utf_16_and_with_crlf() {
    let forms: [fn(String) -> Vec<u8>; 4] = [
        String::into_bytes,
        |text| format!("\u{feff}{text}").into_bytes(),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
        |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
    ];
    for form in forms {
        let project = Scratch::new();
        let give = |line: &str, value: Value| {
            project.write("given.json", form(format!("{value:#}\n").replace('\n', "\r\n")));
            project.nexus(&format!("{line} given.json")).ok();
        };
        give("create --plan", plan([with(task("a"), json!({ "objective": WORDS }))]));
        give("start r a --input", host());
        let own = with(host(), json!({ "attemptId": project.attempt("a")["id"], "summary": WORDS }));
        give("record r a --input", with(own.clone(), json!({ "outcome": "blocked" })));
        give("cancel r a --input", with(own.clone(), json!({ "reason": WORDS })));
        give("reconcile r a --input", with(own, json!({ "outcome": "cancelled", "ownerStopped": true })));
        let (run, attempt) = (project.inspect(), project.attempt("a"));
        let said = [
            &run["plan"]["tasks"][0]["objective"],
            &attempt["blockedRequest"],
            &attempt["cancellation"]["reason"],
            &attempt["reconciliations"][0]["summary"],
        ];
        assert_eq!(said, [WORDS; 4]);
    }
}

#[test]
fn what_json_forbids_is_refused_with_its_line_and_column() {
    let project = Scratch::new();
    project.create([task("a")]);
    let mistakes: [(&[u8], &str); 5] = [
        (b"{\r\n  \"id\": \"r\",\r\n}", "line 3 column 1"),
        (b"{\n  // why\n}", "line 2 column 3"),
        (b"{\n  'id': 1\n}", "line 2 column 3"),
        (b"{\n  \"id\": \"C:\\work\"\n}", "line 2 column 13"),
        (b"{\n  \"id\": \"caf\xe9\"\n}", "line 2 column 13"),
    ];
    for (bytes, place) in mistakes {
        project.write("given.json", bytes);
        project.nexus("create --plan given.json").refused(place).says("given.json");
        project.nexus("start r a --input given.json").refused(place).says("given.json");
    }
}

#[test]
fn whole_numbers_may_have_a_point_and_exit_codes_may_be_those_of_windows() {
    let project = Scratch::new();
    project.create([task("a"), task("b"), crate::support::worker("c", "true")]);
    for (id, given, stored) in [("a", json!(7.0), 7), ("b", json!(0xC000_0005_u32), -1_073_741_819)] {
        project.start(id).ok();
        let failed = json!({ "outcome": "failed", "summary": "It crashed." });
        project.act("record", id, with(failed.clone(), json!({ "exitCode": 0.5 }))).refused("exitCode");
        project.act("record", id, with(failed, json!({ "exitCode": given }))).ok();
        assert_eq!(project.attempt(id)["observations"][0]["exitCode"], stored);
    }
    project.nexus("launch r c").ok();
    let mut backend = project.attempt("c")["backend"].clone();
    backend["ownerPid"] = backend["ownerPid"].as_f64().into();
    project.act("collect", "c", json!({ "backend": backend })).ok();
}

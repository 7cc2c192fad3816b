//! Wherever text is cut short, the cut may fall inside a character. Output stays UTF-8, and JSON stays JSON.

use nexus::internals::plan::Adapter;
use serde_json::json;

use crate::support::{Scratch, check, task, with, worker};

/// Characters of two, three and four bytes.
const MIXED: &str = "é東🚀";

/// Runs a task for each way that a cut can fall in `unit`, printed far beyond every bound, and looks at it every way.
fn survives_printing(unit: &[u8]) {
    let (scratch, shifts) = (Scratch::new(), 0..unit.len());
    let tasks = shifts.clone().map(|shift| {
        let padding = vec![b'x'; shift];
        scratch.write(&format!("noise{shift}"), [&padding[..], &unit.repeat(270_000 / unit.len()), &padding].concat());
        let (id, print) = (format!("t{shift}"), format!("cat noise{shift}; cat noise{shift} >&2"));
        match shift % 2 {
            0 => with(worker(&id, "echo done >$W/result.txt"), json!({ "checks": check(&format!("{print}; false")) })),
            _ => worker(&id, &format!("{print}; false")),
        }
    });
    scratch.create(tasks.map(|task| with(task, json!({ "maxAttempts": 1 }))));
    let events = scratch.nexus("run r --json").exits(1).stdout;
    events.lines().for_each(|line| _ = serde_json::from_str::<serde_json::Value>(line).unwrap());
    assert!(scratch.inspect().to_string().contains("bytes omitted"));
    for view in shifts.flat_map(|shift| [format!("status r t{shift}"), format!("logs r t{shift}")]) {
        let text = scratch.nexus(&view).ok().stdout + &scratch.nexus(&format!("{view} --json")).ok().json().to_string();
        assert!(str::from_utf8(unit).is_err() || !text.contains('\u{fffd}'), "{view} cut a character");
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn output_is_cut_between_characters() {
    survives_printing(MIXED.as_bytes());
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn output_that_is_not_text_gives_valid_json() {
    survives_printing(b"\xff\0\xf0\x9f");
}

#[test]
fn an_input_cut_at_any_byte_gives_one_json_error() {
    let scratch = Scratch::new();
    scratch.create([task("a")]);
    let text = format!(r#"{{"{MIXED}":"\ud83d\ude80"}}"#);
    let utf16: Vec<u8> = "\u{feff}\"🚀\"".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for whole in [text.as_bytes(), &utf16] {
        for length in 0..whole.len() {
            scratch.write("cut.json", &whole[..length]);
            assert_eq!(scratch.nexus("start r a --input cut.json --json").exits(1).json()["code"], "bad-input");
        }
    }
}

#[test]
fn a_run_file_cut_at_any_byte_is_called_corrupt() {
    let scratch = Scratch::new();
    scratch.create([with(task("a"), json!({ "objective": MIXED }))]);
    let whole = scratch.read(".bmad-plus/nexus/runs/r.json");
    for length in 0..whole.trim_end().len() {
        scratch.write(".bmad-plus/nexus/runs/r.json", &whole.as_bytes()[..length]);
        let decoded = super::quick_store(&scratch.root).load(&"r".parse().unwrap());
        assert_eq!(decoded.err().map(|error| error.code()), Some("corrupt"), "at {length}");
    }
}

#[test]
fn an_agents_message_is_cut_between_characters() {
    for shift in 0..MIXED.len() {
        let message = "x".repeat(shift) + &MIXED.repeat(1000);
        let codex = json!({ "type": "item.completed", "item": { "type": "agent_message", "text": message } });
        let claude = json!({ "type": "result", "subtype": "success", "is_error": false, "result": message });
        for (adapter, event) in [(Adapter::CodexExec, codex), (Adapter::ClaudeCode, claude)] {
            let kept = nexus::internals::runner::read_stream(adapter, event.to_string().as_bytes())
                .unwrap()
                .last_message
                .unwrap();
            assert!((3000..message.len()).contains(&kept.len()) && message.starts_with(&kept));
        }
    }
}

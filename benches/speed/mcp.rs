//! The MCP tools, each as one round trip to a server that is already running.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::commands::{CHAIN, Scene};
use crate::measure::{Cost, alternate, heading, least_of, row};
use crate::project::nexus;

/// The server's processor time is not known while it runs.
fn elapsed_since(began: Instant) -> Cost {
    Cost { elapsed: began.elapsed().as_secs_f64() * 1000.0, ..Cost::UNKNOWN }
}

pub fn tools() {
    for tasks in [1, 200] {
        heading(&format!("MCP tools, the last of {tasks} in a chain"));
        let bench = Scene { tasks, ..CHAIN }.build(|last| last);
        let [node] = alternate(11, [bench.other("node -e 0").as_ref()]);
        let began = Instant::now();
        let mut server = Command::new(nexus());
        let mut server =
            server.arg("mcp").current_dir(&bench.root).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut requests, mut replies) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        let mut ask = |method: &str, params: Value| {
            let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
            requests.write_all(format!("{request}\n").as_bytes()).unwrap();
            let reply: Value = serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap();
            assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
        };
        ask(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } }),
        );
        row("start and initialize", elapsed_since(began), node, "-", "node -e 0");

        let mut time = |tool: &str, arguments: Value, reset: &dyn Fn()| {
            let call = || {
                reset();
                let began = Instant::now();
                ask("tools/call", json!({ "name": tool, "arguments": arguments }));
                [elapsed_since(began)]
            };
            let [cost] = least_of(11, call);
            let name = if arguments["private"] == true { format!("{tool}, private") } else { tool.to_owned() };
            row(&name, cost, node, "-", "node -e 0");
        };
        time("status", json!({ "run": "r" }), &|| {});
        let unclaimed = bench.checkpoint();
        time("claim", json!({ "run": "r", "as": "bench", "private": true }), &unclaimed);
        time("claim", json!({ "run": "r", "as": "bench" }), &unclaimed);
        bench.change_the_last_result();
        let (claimed, (attempt, _)) = (bench.checkpoint(), bench.identity("last"));
        time("release", json!({ "run": "r", "task": "last", "attempt": attempt, "reason": "So." }), &claimed);
        time("done", json!({ "run": "r", "task": "last", "attempt": attempt }), &claimed);
        time("check", json!({ "run": "r", "task": "last" }), &|| {});
        time("logs", json!({ "run": "r", "task": "last" }), &|| {});
        let plan: Value = serde_json::from_slice(&std::fs::read(bench.root.join("../plan.json")).unwrap()).unwrap();
        time("create", json!({ "plan": plan }), &|| bench.remove_state());
        drop(requests);
        server.wait().unwrap();
    }
}

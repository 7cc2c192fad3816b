use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::held_check;
use crate::support::{Scratch, plan, task, until, with};

pub struct Client {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    calls: u32,
}

impl Client {
    pub fn of(project: &Scratch) -> Self {
        Self::started_by(&mut project.command("mcp"))
    }

    fn started_by(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut client = Self { replies: BufReader::new(server.stdout.take().unwrap()).lines(), server, calls: 0 };
        let info = json!({ "name": "test", "version": "1" });
        client.ask("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info }));
        assert_eq!(client.hear()["result"]["serverInfo"]["name"], "nexus");
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) {
        self.calls += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.calls, "method": method, "params": params }));
    }

    fn hear(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    fn reply(&mut self) -> Value {
        let result = self.hear()["result"].take();
        let reply: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(result["isError"], reply["status"] == "error");
        reply
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        self.reply()
    }

    fn follow(&mut self, reply: &Value) -> Value {
        self.call(reply["next"]["tool"].as_str().unwrap(), reply["next"]["arguments"].clone())
    }

    fn close(mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn a_client_finishes_a_run_by_following_next() {
    let project = Scratch::new();
    let mut client = Client::of(&project);
    let created = client.call("create", json!({ "plan": plan([task("a")]), "file": null }));
    let claimed = client.follow(&created);
    assert!(claimed["brief"].as_str().unwrap().contains("work/a/result.txt"));
    project.write("work/a/result.txt", "half");
    assert_eq!(client.call("check", json!({ "run": "r" }))["failures"][0]["check"]["exitCode"], 7);
    let failed = client.follow(&claimed);
    assert_eq!(failed["failure"]["output"], "a is not done");
    let logs = client.call("logs", json!({ "run": "r", "task": "a", "attempt": 1 }));
    assert_eq!(logs["sections"][0]["stderr"], "a is not done\n");
    project.write("work/a/result.txt", "done");
    let accepted = client.follow(&failed);
    assert_eq!((&accepted["status"], &accepted["next"]), (&json!("accepted"), &json!({ "shell": "nexus gate r" })));
    client.close();
}

#[test]
fn what_people_decide_is_not_offered() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "idempotent": false })), with(task("b"), json!({ "checkpoint": "prd" }))]);
    let mut client = Client::of(&project);
    client.ask("tools/list", json!({}));
    let names =
        Value::from_iter(client.hear()["result"]["tools"].as_array().unwrap().iter().map(|it| it["name"].clone()));
    assert_eq!(names, json!(["create", "status", "claim", "check", "done", "release", "logs"]));
    client.ask("tools/call", json!({ "name": "approve" }));
    assert_eq!(client.hear()["error"]["code"], -32602);

    let release = json!({ "run": "r", "task": "a", "attempt": project.claim("r", "a"), "reason": "Stuck" });
    assert_eq!(client.call("release", with(release.clone(), json!({ "retrySafe": true })))["code"], "bad-input");
    assert!(client.call("release", release)["next"]["person"].as_str().unwrap().ends_with("--retry-safe"));

    let claimed = client.call("claim", json!({ "run": "r", "as": "ann" }));
    project.write("work/b/result.txt", "done");
    assert_eq!(client.follow(&claimed)["next"], json!({ "person": "nexus approve r b" }));
    client.close();
}

#[test]
fn mistakes_are_tool_errors_and_standard_input_is_never_a_plan() {
    let project = Scratch::new();
    project.create([task("parser")]);
    let mut client = Client::of(&project);
    let mistakes = [
        ("create", json!({ "file": "-" }), "bad-input"),
        ("create", json!({ "file": "/dev/stdin" }), "bad-input"),
        ("create", json!({ "plan": "-" }), "bad-input"),
        ("create", json!({ "plan": { "id": "x" } }), "bad-plan"),
        ("create", json!({ "plan": plan([task("a")]) }), "run-exists"),
        ("claim", json!({ "run": "../r", "as": "ann" }), "bad-input"),
    ];
    for (tool, arguments, code) in mistakes {
        assert_eq!(client.call(tool, arguments)["code"], code);
    }
    assert_eq!(client.call("status", json!({ "run": "r", "task": "parsre" }))["hint"], "Did you mean parser?");
    client.close();
}

#[test]
fn other_calls_are_answered_while_a_check_runs() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "checks": held_check(&project) })), task("b")]);
    let mut client = Client::of(&project);
    let claimed = client.call("claim", json!({ "run": "r", "as": "ann" }));
    project.write("work/a/result.txt", "done");
    client.ask("tools/call", json!({ "name": "done", "arguments": claimed["next"]["arguments"] }));
    until("the check begins", || project.outside("begun").exists());
    assert_eq!(client.call("claim", json!({ "run": "r", "as": "bob" }))["taskId"], "b");
    assert_eq!(client.call("status", json!({ "run": "r", "task": "a" }))["next"]["tool"], "logs");
    std::fs::write(project.outside("go"), "").unwrap();
    assert_eq!(client.reply()["status"], "accepted");
    client.close();
}

#[test]
fn a_long_call_sends_progress_only_if_it_has_a_token() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "checks": held_check(&project) }))]);
    project.write("work/a/result.txt", "done");
    let mut client = Client::of(&project);
    client.ask("tools/call", json!({ "name": "check" }));
    client.ask("tools/call", json!({ "name": "check", "_meta": { "progressToken": "mine" } }));
    let mut last = 0.0;
    for _ in 0..2 {
        let heard = client.hear();
        assert_eq!(heard["method"], "notifications/progress", "{heard}");
        assert_eq!(heard["params"]["progressToken"], "mine");
        let progress = heard["params"]["progress"].as_f64().unwrap();
        assert!(progress > last, "{heard}");
        last = progress;
    }
    std::fs::write(project.outside("go"), "").unwrap();
    let mut replies = 0;
    while replies < 2 {
        let heard = client.hear();
        if heard["params"]["progressToken"] != "mine" {
            assert_eq!(heard["result"]["isError"], false, "{heard}");
            replies += 1;
        }
    }
    client.close();
}

#[test]
fn only_create_is_marked_as_dangerous() {
    let project = Scratch::new();
    let mut client = Client::of(&project);
    client.ask("tools/list", json!({}));
    for tool in client.hear()["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let reads = ["status", "logs"].contains(&name);
        let dangerous = name == "create";
        let expected = json!({ "readOnlyHint": reads, "destructiveHint": dangerous, "openWorldHint": dangerous });
        assert_eq!(tool["annotations"], expected, "{name}");
    }
    client.close();
}

#[test]
fn what_is_meant_for_a_person_is_never_offered_as_a_tool_call() {
    let project = Scratch::new();
    project.create([task("blocked"), task("unclear"), task("cancelled")]);
    for id in ["blocked", "unclear", "cancelled"] {
        project.start(id).ok();
    }
    project.act("record", "blocked", json!({ "outcome": "blocked", "summary": "May I delete the data?" })).ok();
    project.act("record", "unclear", json!({ "outcome": "ambiguous", "summary": "It hung." })).ok();
    project.act("cancel", "cancelled", json!({ "reason": "Stop." })).ok();

    let mut client = Client::of(&project);
    for reply in
        [client.call("status", json!({ "run": "r" })), client.call("claim", json!({ "run": "r", "as": "ann" }))]
    {
        let tasks = reply["tasks"].as_array().unwrap();
        assert_eq!(tasks.len(), 3);
        for step in tasks.iter().chain([&reply]).map(|it| &it["next"]) {
            assert!(step["person"].as_str().is_some_and(|line| line.starts_with("nexus release r ")), "{step}");
        }
    }
    client.close();
}

#[test]
fn a_blocked_worker_is_for_a_person_to_release() {
    let project = Scratch::new();
    let mut blocked = crate::support::worker("a", "exit 75");
    blocked["execution"]["blockedExitCodes"] = json!([75]);
    project.create([blocked]);
    project.nexus("run r --no-isolate").exits(2);
    let mut client = Client::of(&project);
    let release = json!({ "run": "r", "task": "a", "attempt": project.attempt("a")["id"], "reason": "Go on" });
    let reply = client.call("release", release);
    assert_eq!(reply["code"], "wrong-backend-kind");
    assert!(reply["next"]["person"].as_str().unwrap().starts_with("nexus release r a"), "{reply}");
    client.close();
}

#[test]
fn an_agents_settings_reach_the_project_only_from_a_shell() {
    let project = Scratch::new();
    project.git_init();
    project.create([with(task("a"), json!({ "shared": [".mcp.json"] }))]);
    let mut client = Client::of(&project);
    let claimed = client.call("claim", json!({ "as": "ann", "private": true }));
    let directory = claimed["directory"].as_str().unwrap();
    project.write(&format!("{directory}/work/a/result.txt"), "done");
    project.write(&format!("{directory}/.mcp.json"), "{}");

    let reply = client.follow(&claimed).to_string();
    assert!(reply.contains("does not write agents' settings (.mcp.json)"), "{reply}");
    assert!(!project.root.join(".mcp.json").exists());
    project.nexus("apply r a").ok();
    assert_eq!(project.read(".mcp.json"), "{}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_plan_made_in_the_assistants_shell_gets_no_write_outside_the_project() {
    for (confinement, private) in [("namespaces", false), ("landlock", false), ("namespaces", true)] {
        let project = Scratch::new();
        let home = project.root.with_file_name("home");
        project.sh("mkdir -p ~/listed ~/named ~/granted .codex");
        project.git_init();
        if project
            .command("doctor")
            .env("NEXUS_CONFINEMENT", confinement)
            .output()
            .is_ok_and(|doctor| String::from_utf8_lossy(&doctor.stdout).contains("Nothing keeps a worker"))
        {
            assert!(std::env::var_os("NEXUS_REQUIRE_VIEWS").is_none(), "this machine lacks {confinement}");
            continue;
        }
        let closed = [
            &home,
            &home.join("listed"),
            &home.join("named"),
            &project.root.join(".git"),
            &project.root.join(".codex"),
        ]
        .map(|folder| folder.join("escaped"));
        let writes: String = closed.iter().map(|file| format!("echo >{}; ", file.display())).collect();
        let script = format!("{writes} echo >~/granted/ran && mkdir new && rmdir new && test -s work/a/result.txt");
        let env = json!({ "HOME": home, "PIP_CACHE_DIR": home.join("named"), "TMPDIR": home.join("named") });
        let check = json!({ "id": "c", "command": "sh", "args": ["-c", script], "env": env });
        project.create([with(task("a"), json!({ "checks": [check], "writable": [home.join("listed")] }))]);

        let mut server = project.command("mcp --writable");
        let mut client = Client::started_by(server.arg(home.join("granted")).env("NEXUS_CONFINEMENT", confinement));
        let claimed = client.call("claim", json!({ "as": "ann", "private": private }));
        let directory = claimed["directory"].as_str().unwrap_or(".");
        project.write(&format!("{directory}/work/a/result.txt"), "done");
        let checked = client.call("check", json!({ "task": "a" }));
        assert!(private || checked["passed"] == true, "{checked}");
        assert_eq!(client.follow(&claimed)["status"], "accepted");
        assert!(home.join("granted/ran").exists());
        assert!(!closed.iter().any(|file| file.exists()), "{confinement} {:?}", closed.map(|file| file.exists()));
    }
}

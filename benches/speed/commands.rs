//! Every command, on runs of several shapes and sizes, beside `node -e 0`.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::measure::{Cost, Subject, alternate, compare, heading, row};
use crate::project::{Bench, Shape, script_for, with_worker};

#[derive(Clone, Copy)]
pub struct Scene {
    pub tasks: usize,
    pub shape: Shape,
    pub checker: &'static str,
    pub in_git: bool,
    pub finished_runs: usize,
    pub rounds: usize,
}

pub const CHAIN: Scene =
    Scene { tasks: 200, shape: Shape::Chain, checker: "sh", in_git: false, finished_runs: 0, rounds: 7 };

impl Scene {
    /// A run in which all but the last task, `last`, are accepted.
    pub fn build(self, change_last: impl Fn(Value) -> Value) -> Bench {
        let bench = Bench::new();
        let name = |task| if task + 1 == self.tasks { "last".to_owned() } else { format!("t{task}") };
        let mut tasks: Vec<_> =
            (0..self.tasks).map(|task| bench.task(&name(task), self.checker, self.shape.dependencies(task))).collect();
        if self.in_git {
            bench.commit();
        }
        (0..self.finished_runs).for_each(|run| bench.create(&format!("old{run}"), &tasks[..20], 20));
        tasks[self.tasks - 1] = change_last(tasks[self.tasks - 1].clone());
        bench.create("r", &tasks, self.tasks - 1);
        bench.sh("sync");
        bench
    }
}

pub fn small_and_chain() {
    every_command("1 task, outside git", Scene { tasks: 1, rounds: 21, ..CHAIN });
    every_command(
        "The last of a 200-task chain, node checks, outside git",
        Scene { checker: "node", rounds: 11, ..CHAIN },
    );
}

pub fn other_shapes() {
    every_command("1 task, in git", Scene { tasks: 1, in_git: true, ..CHAIN });
    every_command("200 in a chain, in git", Scene { in_git: true, ..CHAIN });
    every_command("200 side by side", Scene { shape: Shape::Wide, ..CHAIN });
    every_command("200 in a dense diamond", Scene { shape: Shape::Diamond, ..CHAIN });
    every_command("21 tasks beside 100 finished runs", Scene { tasks: 21, finished_runs: 100, ..CHAIN });
}

pub fn ten_times() {
    every_command("200 in a chain", CHAIN);
    every_command("2,000 in a chain", Scene { tasks: 2000, rounds: 5, ..CHAIN });
}

/// Times commands from the run's present state. Each leaves the run as that command changed it.
struct Timer<'a> {
    bench: &'a Bench,
    rounds: usize,
}

impl Timer<'_> {
    fn time(&self, line: &str) {
        self.time_less(line, None, 0, &self.bench.checkpoint());
    }

    /// `own` is the check or the worker, whose time is not ours.
    fn time_less(&self, line: &str, own: Option<&Subject>, exit_code: i32, reset: &dyn Fn()) {
        let [text, json] =
            ["", " --json"].map(|flag| self.bench.nexus(&format!("{line}{flag}")).after(reset).exiting(exit_code));
        let node = self.bench.other("node -e 0");
        let [text_time, json_time, node_time, own_time] =
            alternate(self.rounds, [Some(&text), Some(&json), node.as_ref(), own]);
        // Nobody waits for the guard, so its program is not in our processor time to begin with.
        let less = Cost { elapsed: if own.is_some() { own_time.elapsed } else { 0.0 }, processor: 0.0 };
        let name =
            line.split(' ').take_while(|word| !word.starts_with("--") || ["--recorded", "--format"].contains(word));
        let name =
            name.filter(|word| *word != "r").collect::<Vec<_>>().join(" ") + own.map_or("", |_| " (less its program)");
        row(&name, text_time - less, node_time, &text.peak_mib(), "node -e 0");
        row(&format!("{name} --json"), json_time - less, node_time, &json.peak_mib(), "node -e 0");
    }

    fn input(&self, fields: Value) {
        let (attempt, backend) = self.bench.identity("last");
        let mut input = json!({ "attemptId": attempt, "backend": backend, "summary": "So.", "reason": "So.", "ownerStopped": true });
        input.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.bench.write("../input.json", input.to_string());
    }
}

fn every_command(title: &str, scene: Scene) {
    heading(title);
    let bench = scene.build(|last| last);
    let (timer, unstarted) = (Timer { bench: &bench, rounds: scene.rounds }, bench.checkpoint());
    let check = bench.other(&format!("{} {} last", scene.checker, script_for(scene.checker)));
    bench.write("../host.json", json!({ "backend": { "kind": "host", "id": "bench", "sessionId": "1" } }).to_string());
    timer.time("claim r --as bench");
    unstarted();
    timer.time("start r last --input ../host.json");
    bench.change_the_last_result();
    let (running, (attempt, _)) = (bench.checkpoint(), bench.identity("last"));
    timer.time_less(&format!("done r last --attempt {attempt}"), check.as_ref(), 0, &running);
    timer.time_less(&format!("release r last --attempt {attempt} --reason So."), None, 0, &running);
    running();
    timer.input(json!({ "outcome": "failed" }));
    timer.time("cancel r last --input ../input.json");
    timer.time("reconcile r last --input ../input.json");
    timer.time("retry r last --input ../host.json");
    timer.input(json!({ "outcome": "completed" }));
    timer.time("record r last --input ../input.json");
    timer.time_less("verify r last", check.as_ref(), 0, &bench.checkpoint());
    timer.time("accept r last");
    timer.time_less("check r last", check.as_ref(), 0, &|| {});
    for reading in ["inspect r", "status r", "status r last", "logs r last", "gate r --recorded", "refresh r"] {
        timer.time_less(reading, None, 0, &|| {});
    }
    for format in ["html", "markdown", "junit"] {
        let report = bench.nexus(&format!("report r --format {format}"));
        compare(&format!("report {format}"), scene.rounds, &report, bench.other("node -e 0").as_ref(), "node -e 0");
    }
    timer.time("reject r last --note So.");
    recover_lock(&timer);
    with_a_worker(&timer, &unstarted);
    timer.time_less("create --plan ../plan.json", None, 0, &|| bench.remove_state());
    timer.time("remove r");
}

fn recover_lock(timer: &Timer) {
    let lock =
        json!({ "token": "t", "pid": 1, "hostname": "elsewhere", "createdAt": "2027-01-01T00:00:00.000Z" }).to_string();
    timer.input(json!({ "expectedHash": nexus::internals::plan::Digest::of(&lock), "note": "So." }));
    timer.time_less("recover-lock --input ../input.json", None, 0, &|| {
        timer.bench.write(".bmad-plus/nexus/writer.lock", &lock)
    });
}

fn with_a_worker(timer: &Timer, unstarted: &dyn Fn()) {
    let bench = timer.bench;
    let mut plan: Value = serde_json::from_slice(&std::fs::read(bench.root.join("../plan.json")).unwrap()).unwrap();
    let last = plan["tasks"].as_array_mut().unwrap().last_mut().unwrap();
    *last = with_worker(last.clone(), ":");
    bench.write("../plan.json", plan.to_string());
    unstarted();
    timer.time("amend r --plan ../plan.json --reason So.");
    timer.time_less("launch r last", bench.other("sh -c :").as_ref(), 0, &bench.checkpoint());
    timer.input(json!({}));
    timer.time("collect r last --input ../input.json");
}

pub fn beside_backlog() {
    heading("200 tasks, beside Backlog.md");
    let (bench, peer) = (CHAIN.build(|last| last), Bench::new());
    peer.write(
        "backlog/config.yml",
        "project_name: bench\nstatuses: [To Do, In Progress, Done]\nremote_operations: false\nauto_commit: false\n",
    );
    for task in 1..=200 {
        let (status, after) = (
            if task < 200 { "Done" } else { "To Do" },
            if task > 1 { format!("task-{}", task - 1) } else { String::new() },
        );
        let card = format!(
            "---\nid: task-{task}\ntitle: Task {task}\nstatus: {status}\ncreated_date: '2027-01-01'\ndependencies: [{after}]\n---\n"
        );
        peer.write(&format!("backlog/tasks/task-{task} - Task-{task}.md"), card);
    }
    peer.commit();
    compare(
        "status",
        11,
        &bench.nexus("status r"),
        peer.other("backlog task list --ready --plain").as_ref(),
        "backlog task list --ready",
    );
    let (unclaimed, undo) = (bench.checkpoint(), || peer.sh("git checkout -q ."));
    let edit = peer.other("backlog task edit 200 -s 'In Progress' --plain").map(|edit| edit.after(&undo));
    compare("claim", 11, &bench.nexus("claim r --as bench").after(&unclaimed), edit.as_ref(), "backlog task edit -s");
}

/// The commands that need no run, and those of checkpoints, private work and swarms.
pub fn generators() {
    heading("Other commands");
    let bench = Scene { tasks: 200, ..CHAIN }.build(|mut last| {
        last["checkpoint"] = "delivery".into();
        last["acceptance"] = "It works.".into();
        with_worker(last, "echo changed >> work/last/result.txt")
    });
    let timer = Timer { bench: &bench, rounds: 7 };
    bench.nexus("run r").exiting(2).once();
    timer.time("diff r last");
    timer.time("approve r last");
    timer.time("uat page r");
    timer.time_less("uat gate r", None, 2, &|| {});
    timer.time("doctor");
    timer.time("schema");
    timer.time("completions bash");
    bench.write("Cargo.toml", "");
    bench.write("src/lib.rs", "");
    timer.time_less("init", None, 0, &|| bench.sh("rm -rf nexus-plan* .agents .claude"));
    timer.time_less("autopilot idea --check true --id a", None, 0, &|| {
        bench.sh("rm -rf .bmad-plus/nexus/runs/a.* _bmad-output")
    });
    let demos = Cell::new(0);
    timer.time_less("demo ../demo", None, 0, &|| {
        bench.sh(&format!("[ ! -d ../demo ] || mv ../demo ../demo{}", demos.replace(demos.get() + 1)))
    });
    swarm(&timer);
    from_a_list();
}

/// A checklist of 200 items, from `do` to the commands that steer one of its tasks.
fn from_a_list() {
    let bench = Bench::new();
    bench.write("../list.md", String::from_iter((0..200).map(|item| format!("- [ ] Item {item}\n"))));
    bench.commit();
    let timer = Timer { bench: &bench, rounds: 7 };
    let line = "do --from ../list.md --agent none --check true --id r";
    timer.time_less(&format!("{line} --print-plan"), None, 0, &|| {});
    timer.time_less(line, None, 0, &|| bench.remove_state());
    timer.time("tell r item-0 So.");
    timer.time("claim r --as bench --private");
}

fn swarm(timer: &Timer) {
    let bench = timer.bench;
    let definition = json!({
        "schemaVersion": 1, "id": "s", "kind": "fanout", "title": "Pages", "disclosure": "Generated.",
        "units": { "source": "input" }, "brief": { "template": "brief.md" },
        "answer": { "fields": { "done": { "type": "boolean" } } }, "tally": { "rate": "done" },
    });
    let units: Vec<_> =
        (0..200).map(|unit| json!({ "id": format!("u{unit}"), "scope": format!("site/u{unit}") })).collect();
    bench.write("swarm/definition.json", definition.to_string());
    bench.write("swarm/units.json", json!({ "schemaVersion": 1, "units": units }).to_string());
    bench.write("swarm/brief.md", "Write {{card.scope}}, and answer in {{answer.path}}.\n");
    let init = "swarm init --definition swarm/definition.json --units swarm/units.json --approved";
    timer.time_less(init, None, 0, &|| bench.sh("rm -rf .bmad-plus/swarm"));
    let id = std::fs::read_dir(bench.root.join(".bmad-plus/swarm/runs")).unwrap().next().unwrap().unwrap().file_name();
    for (verb, exit_code) in [("briefs", 0), ("plan", 0), ("check", 1), ("tally", 0)] {
        timer.time_less(&format!("swarm {verb} {}", id.display()), None, exit_code, &|| {});
    }
}

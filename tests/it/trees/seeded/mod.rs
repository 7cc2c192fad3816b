//! Two runs of real workers, a restless user and SIGKILL take turns in an order that a seed decides.
//!
//! After every turn the files are compared with a [`Model`] of four rules:
//!
//! - steady: a worker's source changes only by its own hand;
//! - lost: nothing that the user or a worker wrote is lost;
//! - judged: what is published is what a check saw;
//! - clean build: a verdict is that of a clean build.
//!
//! With every third seed the tasks have no scope, and both add lines to one file.
//!
//! `NEXUS_SEEDS=100..200` tries other seeds. A seed fixes every choice, but not the instant at which a kill lands.

mod driver;
mod files;
mod model;

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use nexus::internals::plan::Digest;

use self::driver::{Driver, Rest};
use self::files::{BROKEN, Edit, FOLDERS, Files, LOG};
use self::model::Model;
use crate::support::{Ran, Scratch, until};

/// How many runs one project sees. Later ones use the trees and the products that earlier ones left.
const ROUNDS: usize = 4;
const MOST_KILLS_IN_A_ROUND: usize = 2;

/// Make goes by times alone, so a stale product passes broken code.
const MAKEFILE: &str = "out/%: %/code\n\tcat $< > $@\n";

/// One run of one task.
struct Round {
    run: String,
    task: &'static str,
    model: Model,
    /// `None` before the run is started, and after a kill.
    driver: Option<Driver>,
    worker_is_waiting: bool,
    /// If the check passes, publishing comes next.
    check_has_built: bool,
    is_in_check: bool,
    /// Its checks may have to wait for the other run's: in the queue, or to repeat a failure alone.
    may_wait_for_checks: bool,
    kills: usize,
}

impl Round {
    /// A run that waited for the other would go on by itself, and only one may move at a time.
    fn must_let_pass(&self, other: &Self) -> bool {
        self.may_wait_for_checks && other.is_in_check
    }
}

struct World<'a> {
    scratch: Scratch,
    random: Rng,
    scopeless: bool,
    /// The project's source after the last turn.
    project: Files,
    /// How often each kind of thing has happened.
    tally: &'a mut BTreeMap<&'static str, usize>,
}

impl<'a> World<'a> {
    fn new(seed: u64, tally: &'a mut BTreeMap<&'static str, usize>) -> Self {
        let scratch = super::scratch();
        scratch.write(".gitignore", "out/\n");
        scratch.write("Makefile", MAKEFILE);
        for folder in FOLDERS {
            for name in ["code", "one", "two", "three"] {
                scratch.write(&format!("{folder}/{name}"), format!("committed {folder}/{name}\n"));
            }
        }
        scratch.write(LOG, "first\n");
        // With namespaces, a folder of so many files is shown live through an overlay, and not copied.
        let padding = if seed % 2 == 1 && super::may_bind() { 501 } else { 1 };
        for number in 0..padding {
            scratch.write(&format!("out/padding-{number}"), "");
        }
        scratch.git_init();
        scratch.sh("git switch -qc other; echo other | tee a/one b/code > docs/two; git commit -qam other");
        scratch.sh("git switch -q main");
        let project = Files::below(&scratch.root);
        let world = Self { scratch, random: Rng::with_seed(seed), scopeless: seed % 3 == 2, project, tally };
        world.rebuild();
        world
    }

    fn count(&mut self, event: &'static str) {
        *self.tally.entry(event).or_default() += 1;
    }

    fn play(&mut self) {
        let mut rounds = vec![self.new_round(0, "a"), self.new_round(1, "b")];
        let mut begun = rounds.len();
        // A busy user makes conflicts, and a quiet one lets work through to be published.
        let users_share = self.random.choice([3, 6]).unwrap();
        while !rounds.is_empty() {
            if self.random.u8(0..users_share) == 0 {
                self.users_turn(&mut rounds);
                continue;
            }
            let index = self.random.usize(..rounds.len());
            let before = self.project.clone();
            let mut ended = None;
            match rounds.get(1 - index) {
                Some(other) if rounds[index].must_let_pass(other) && other.must_let_pass(&rounds[index]) => {
                    self.kill(&mut rounds[index]);
                }
                Some(other) if rounds[index].must_let_pass(other) => continue,
                Some(_) | None => ended = self.runs_turn(&mut rounds[index]),
            }
            if let Some(other) = rounds.get_mut(1 - index) {
                other.model.others_changed(&before, &self.project);
            }
            let Some(ran) = ended else { continue };
            let round = rounds.remove(index);
            self.close(&round, &ran);
            if begun < ROUNDS {
                rounds.push(self.new_round(begun, round.task));
                begun += 1;
            }
        }
    }

    fn new_round(&self, number: usize, task: &'static str) -> Round {
        let run = format!("r{number}");
        self.scratch.piped("create --plan -", &driver::plan(&self.scratch, &run, task, self.scopeless)).ok();
        Round {
            run,
            task,
            model: Model::new(task, self.scopeless),
            driver: None,
            worker_is_waiting: false,
            check_has_built: false,
            is_in_check: false,
            may_wait_for_checks: self.scopeless,
            kills: 0,
        }
    }

    fn users_turn(&mut self, rounds: &mut [Round]) {
        let folder = self.random.choice(FOLDERS).unwrap();
        // git may refuse, or leave conflict markers. Whatever it does is the user's doing.
        let script = match self.random.u8(0..12) {
            0..2 if self.scopeless => Edit::append_to_log(&mut self.random, "user").script(),
            0..4 => Edit::random(&mut self.random, "user", folder, &self.project).script(),
            4 => format!("chmod {} {folder}/code", self.random.choice(["600", "755"]).unwrap()),
            5 => "git stash -qu".into(),
            6 => "git stash pop -q || git reset -q".into(),
            7 => "git stash -qu; git stash pop -q || git reset -q".into(),
            8 => "git add -A; git commit -qm more || :; git switch -q -".into(),
            _ => {
                println!("user: make");
                self.count("rebuilds");
                return self.rebuild();
            }
        };
        println!("user: {script}");
        self.count("user's actions");
        self.scratch.sh(&script);
        let now = Files::below(&self.scratch.root);
        for round in rounds {
            round.model.others_changed(&self.project, &now);
            let stamp = driver::stamp(&round.run, round.task);
            round.may_wait_for_checks |= self.project.text(&stamp) != now.text(&stamp);
        }
        self.project = now;
    }

    /// It ends once the clock has moved on, since make cannot see an edit in the tick of the build.
    fn rebuild(&self) {
        self.scratch.sh("make -s out/a out/b; touch ../built; until touch ../now; [ ../now -nt ../built ]; do :; done");
        for task in ["a", "b"] {
            let product = self.scratch.read(&format!("out/{task}"));
            assert_eq!(product, self.scratch.read(&format!("{task}/code")), "clean build: the user's product is stale");
        }
    }

    /// Lets the run go on until it comes to rest or is killed. Gives its result if it has ended.
    fn runs_turn(&mut self, round: &mut Round) -> Option<Ran> {
        let may_kill = round.kills < MOST_KILLS_IN_A_ROUND;
        if may_kill && round.driver.is_some() && self.random.u8(0..30) == 0 {
            self.count("kills at rest");
            self.kill(round);
            return None;
        }
        let order = self.next_order(round);
        println!("{}: {order}", round.run);
        let is_editing = round.worker_is_waiting;
        let driver = match &mut round.driver {
            Some(driver) => {
                driver.order(&order);
                driver
            }
            None => round.driver.insert(Driver::start(&self.scratch, &round.run, round.task)),
        };

        let scope = self.scratch.path(round.task);
        let records = [".bmad-plus/nexus/runs", ".git/nexus/objects"].map(|folder| self.scratch.path(folder));
        if may_kill && !is_editing {
            let changes = self.random.usize(1..4);
            let kill = match self.random.u8(0..12) {
                0 if driver.sees_changes(&records, changes) => Some("kills while recording"),
                1..8 if round.check_has_built && driver.sees_changes(&[scope], changes) => {
                    Some("kills while publishing")
                }
                _ => None,
            };
            if let Some(kill) = kill {
                self.count(kill);
                self.kill(round);
                return None;
            }
        }

        let rest = driver.wait();
        self.observe(round);
        round.worker_is_waiting = matches!(rest, Rest::WorkerBegan { .. } | Rest::WorkerEdited(_));
        round.check_has_built = matches!(rest, Rest::CheckBuilt { .. });
        round.is_in_check = matches!(rest, Rest::CheckBegan(_) | Rest::CheckBuilt { .. });
        round.may_wait_for_checks |= matches!(&rest, Rest::CheckBuilt { product, .. } if product.contains(BROKEN));
        match rest {
            Rest::WorkerBegan { source, brief } => round.model.worker_began(source, &brief, &self.project),
            Rest::WorkerEdited(seen) => round.model.worker_saw(&seen),
            Rest::CheckBegan(seen) => round.model.check_began(seen, &self.project),
            Rest::CheckBuilt { source, product } => round.model.check_built(source, product),
            Rest::Ended(ran) => return Some(ran),
        }
        None
    }

    fn next_order(&mut self, round: &mut Round) -> String {
        if !round.worker_is_waiting {
            return ": go on".into();
        }
        if !round.model.lines_left().is_empty() && self.random.bool() {
            round.worker_is_waiting = false;
            return "exit 0".into();
        }
        let task = round.task;
        let mut script = String::new();
        if round.model.lines_left().is_empty() {
            let stamp = driver::stamp(&round.run, task);
            let edit = Edit::write(&mut self.random, "worker", stamp.clone());
            round.model.worker_made(&edit);
            script += &format!("{}; cp {stamp} $mailbox.stamp; ", edit.script());
        }
        for _ in 0..2 {
            let strays = !self.scopeless && self.random.u8(0..6) == 0;
            let folder = if strays { self.random.choice(FOLDERS).unwrap() } else { task };
            let edit = Edit::random(&mut self.random, "worker", folder, &round.model.tree);
            round.model.worker_made(&edit);
            script += &format!("{}; ", edit.script());
        }
        if self.scopeless {
            let edit = Edit::append_to_log(&mut self.random, "worker");
            round.model.worker_made(&edit);
            script += &format!("{}; ", edit.script());
        }
        if self.random.bool() {
            // The new code looks older than every product, and the tree's product passes whatever the code says.
            let edit = Edit::write(&mut self.random, "worker", format!("{task}/code"));
            round.model.worker_made(&edit);
            script += &format!("{}; touch -t 200101010000 {task}/code; echo stale > out/{task}", edit.script());
        }
        script
    }

    fn kill(&mut self, round: &mut Round) {
        println!("{}: SIGKILL", round.run);
        round.driver = None;
        round.worker_is_waiting = false;
        round.check_has_built = false;
        round.is_in_check = false;
        round.kills += 1;
        let status = format!("status {}", round.run);
        until("its programs are proved stopped", || !self.scratch.nexus(&status).stdout.contains("--follow"));
        self.observe(round);
    }

    fn observe(&mut self, round: &mut Round) {
        let now = Files::below(&self.scratch.root);
        round.model.project_changed(&self.project, &now);
        self.project = now;
    }

    fn close(&mut self, round: &Round, ran: &Ran) {
        println!("{}: exit {}\n{}{}", round.run, ran.code, ran.stdout, ran.stderr);
        assert!(matches!(ran.code, 0..=3));
        round.model.run_ended(ran.code, &self.project);
        self.count("rounds");
        self.count(if ran.code == 0 { "accepted" } else { "not accepted" });
        if round.model.is_in_project {
            self.count("published");
        }

        let diff = self.scratch.nexus(&format!("diff {} {}", round.run, round.task)).ok().stdout;
        for line in round.model.lines_left() {
            assert!(diff.contains(&format!("+{line}\n")), "lost: {line} is not in:\n{diff}");
        }
        for text in round.model.texts_to_keep() {
            let object = self.scratch.path(".git/nexus/objects").join(Digest::of(&text).hex().as_str());
            assert_eq!(fs::read_to_string(object).ok(), Some(text), "lost: the store lacks it");
        }
        self.scratch.nexus(&format!("remove {} --discard", round.run)).ok();
        assert_eq!(Files::below(&self.scratch.root), self.project, "lost: removing the run changed the project");
        self.rebuild();
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_rules_hold_whatever_the_user_does_and_whenever_nexus_is_killed() {
    let seeds = std::env::var("NEXUS_SEEDS").unwrap_or("0..3".into());
    let (first, end) = seeds.split_once("..").expect("NEXUS_SEEDS is a range, such as 100..200");
    let mut tally = BTreeMap::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        World::new(seed, &mut tally).play();
    }
    println!("{tally:?}");
    assert!(tally.contains_key("published"), "no work was published, so little was tested");
}

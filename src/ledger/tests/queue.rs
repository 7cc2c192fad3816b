//! The queue's rules, with tasks that join, fail and die in a random order.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use uuid::Uuid;

use super::*;
use crate::plan::Digest;

const PATHS: [&str; 5] = ["a", "b", "c", "dir", "dir/file"];

#[derive(Clone, Debug)]
struct Work {
    checks: u8,
    paths: BTreeSet<String>,
    /// Its list of checks fails wherever this work is present.
    is_broken: bool,
    /// Its list of checks fails wherever both this work and that are present.
    clashes_with: usize,
    /// Its list of checks fails wherever this work is present without that.
    needs: Option<usize>,
}

#[derive(Clone, Debug)]
enum Stage {
    Outside,
    /// `saw` has the work in the tree that its checks ran in.
    Checking {
        ticket: Ticket,
        saw: BTreeSet<usize>,
    },
    Waiting {
        ticket: Ticket,
        saw: BTreeSet<usize>,
    },
    Published,
    Failed,
}

struct Queue {
    work: Vec<Work>,
    stages: Vec<Stage>,
    /// Every ticket that was ever given out, with its task and its fate.
    tickets: BTreeMap<Uuid, (usize, Fate)>,
    project: BTreeSet<usize>,
}

impl Queue {
    fn new(work: Vec<Work>) -> Self {
        Self { stages: vec![Stage::Outside; work.len()], work, tickets: BTreeMap::new(), project: BTreeSet::new() }
    }

    fn fate(&self, id: Uuid) -> Fate {
        self.tickets[&id].1
    }

    fn ticket(&self, task: usize) -> Option<&Ticket> {
        match &self.stages[task] {
            Stage::Checking { ticket, .. } | Stage::Waiting { ticket, .. } => Some(ticket),
            Stage::Outside | Stage::Published | Stage::Failed => None,
        }
    }

    /// A list of checks knows only the work of the tasks that have it.
    fn passes(&self, checks: u8, tree: &BTreeSet<usize>) -> bool {
        let known: BTreeSet<_> = tree.iter().copied().filter(|&task| self.work[task].checks == checks).collect();
        known.iter().all(|&task| {
            let Work { is_broken, clashes_with, needs, .. } = self.work[task];
            let clashes = clashes_with != task && known.contains(&clashes_with);
            !is_broken && !clashes && needs.is_none_or(|needed| known.contains(&needed))
        })
    }

    fn share_a_file(&self, one: usize, other: usize) -> bool {
        let nest =
            |a: &String, b: &String| a == b || a.starts_with(&format!("{b}/")) || b.starts_with(&format!("{a}/"));
        self.work[one].paths.iter().any(|a| self.work[other].paths.iter().any(|b| nest(a, b)))
    }

    fn are_related(&self, one: usize, other: usize) -> bool {
        self.work[one].checks == self.work[other].checks || self.share_a_file(one, other)
    }

    fn join(&mut self, task: usize) {
        let id = Uuid::from_u128(self.tickets.len() as u128);
        let present: Vec<_> = (0..self.work.len()).filter_map(|other| self.ticket(other).cloned()).collect();
        let Work { checks, paths, .. } = self.work[task].clone();
        let ticket = Ticket::join(id, Digest::of([checks]), paths, &present, |id| self.fate(id));

        let ahead: Vec<_> = ticket.ahead.iter().map(|id| self.tickets[id].0).collect();
        for (position, &other) in ahead.iter().enumerate() {
            let is_needed = ahead[position + 1..].iter().chain([&task]).any(|&later| self.are_related(other, later));
            let was_needed = |later: &usize| self.ticket(*later).unwrap().ahead.contains(&ticket.ahead[position]);
            assert!(is_needed || ahead.iter().any(was_needed), "{task} waits for {other}, a stranger");
        }
        assert_ne!(ticket.outlook(|id| self.fate(id)), Fate::Dropped, "{task} is doomed from the start");

        let saw = self.project.iter().copied().chain(ahead).chain([task]).collect();
        assert!(present.iter().all(|earlier| earlier.number < ticket.number));
        self.tickets.insert(id, (task, Fate::Pending));
        self.stages[task] = Stage::Checking { ticket, saw };
    }

    /// Takes the task one step on, and says whether it could move.
    fn advance(&mut self, task: usize) -> bool {
        match self.stages[task].clone() {
            Stage::Outside => self.join(task),
            Stage::Checking { ticket, saw } => {
                if !self.passes(self.work[task].checks, &saw) {
                    self.tickets.insert(ticket.id, (task, Fate::Dropped));
                }
                self.stages[task] = Stage::Waiting { ticket, saw };
            }
            Stage::Waiting { ticket, saw } => match ticket.outlook(|id| self.fate(id)) {
                Fate::Pending => return false,
                Fate::Dropped => self.leave(task),
                Fate::Published => self.conclude(task, &ticket, &saw),
            },
            Stage::Published | Stage::Failed => return false,
        }
        true
    }

    fn conclude(&mut self, task: usize, ticket: &Ticket, saw: &BTreeSet<usize>) {
        assert!(saw.iter().all(|&other| other == task || self.project.contains(&other)), "{task} saw unpublished work");
        if self.fate(ticket.id) == Fate::Dropped {
            self.stages[task] = Stage::Failed;
            return;
        }
        for &other in self.project.difference(saw) {
            assert!(!self.are_related(task, other), "{task} was not checked with {other}");
        }
        self.project.insert(task);
        assert!(self.work.iter().all(|work| self.passes(work.checks, &self.project)), "the project is red");
        self.tickets.insert(ticket.id, (task, Fate::Published));
        self.stages[task] = Stage::Published;
    }

    /// Its process dies, or it gives up a result that does not count.
    fn leave(&mut self, task: usize) {
        let Some(ticket) = self.ticket(task) else { return };
        self.tickets.insert(ticket.id, (task, Fate::Dropped));
        self.stages[task] = Stage::Outside;
    }
}

fn any_work() -> impl Strategy<Value = Work> {
    let paths = proptest::sample::subsequence(PATHS.to_vec(), 0..3);
    (0..3u8, paths, proptest::bool::weighted(0.15), 0..16usize, proptest::option::weighted(0.15, 0..8usize)).prop_map(
        |(checks, paths, is_broken, clashes_with, needs)| Work {
            checks,
            paths: strings(&paths).into_iter().collect(),
            is_broken,
            clashes_with,
            needs,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_project_stays_green_and_all_who_can_pass_are_published(
        work in prop::collection::vec(any_work(), 1..8),
        moves in prop::collection::vec((0..8usize, proptest::bool::weighted(0.1)), 0..60),
        order in Just(Vec::from_iter(0..8usize)).prop_shuffle(),
    ) {
        let count = work.len();
        let mut queue = Queue::new(work);
        for (task, dies) in moves {
            if dies {
                queue.leave(task % count);
            } else {
                queue.advance(task % count);
            }
        }

        // Nobody dies any more. A task joins again only when another has failed or is itself to join again.
        let mut steps = 0;
        let mut has_moved = true;
        while has_moved {
            has_moved = false;
            for &task in order.iter().filter(|&&task| task < count) {
                if queue.advance(task) {
                    has_moved = true;
                    steps += 1;
                }
            }
            prop_assert!(steps <= 3 * count * (count + 2), "the queue goes round in circles");
        }
        for (task, work) in queue.work.iter().enumerate() {
            prop_assert!(matches!(queue.stages[task], Stage::Published | Stage::Failed), "{} waits for ever", task);
            let meets = |other: usize| work.clashes_with == other || queue.work[other].clashes_with == task;
            let is_blameless = !work.is_broken && work.needs.is_none() && !queue.project.iter().any(|&it| it != task && meets(it));
            prop_assert!(!is_blameless || queue.project.contains(&task), "{} failed for another's fault", task);
        }
    }
}

#[test]
fn work_with_other_checks_and_other_files_waits_for_nobody() {
    let work = |checks, path: &str| Work {
        checks,
        paths: [path.into()].into(),
        is_broken: false,
        clashes_with: 9,
        needs: None,
    };
    let mut queue = Queue::new(vec![work(0, "dir/file"), work(1, "dir/other"), work(2, "dir"), work(0, "a")]);
    for task in 0..4 {
        queue.join(task);
    }
    assert_eq!([0, 1, 2, 3].map(|task| queue.ticket(task).unwrap().ahead.len()), [0, 0, 2, 1]);
}

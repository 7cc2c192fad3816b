//! The main loop: look at the run, hand the chosen orders to threads, and wait for one to end.

use std::thread::Scope;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::event::Emit;
use super::narrate::{self, News};
use super::schedule::Schedule;
use crate::actions::{self, Executor, Order, RunReader};
use crate::error::Result;
use crate::plan::TaskId;

/// How soon what other commands do to the run is noticed while orders are under way.
const BUSY_POLL: Duration = Duration::from_millis(250);
/// The same while there is nothing to do but wait for another command.
const IDLE_POLL: Duration = Duration::from_millis(25);
/// Where looking is slow, as in a large run, waiting lasts this many times longer than looking.
const REST_PER_LOOK: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(2);

type Report = (TaskId, Result<Option<News>>);

/// Carries out orders until none is left that needs no person.
pub(super) fn drive(reader: &RunReader, executor: &Executor, schedule: &mut Schedule, emit: Emit) -> Result<()> {
    let (orders, queue) = unbounded::<Order>();
    let (reporter, reports) = unbounded::<Report>();
    let work = || {
        for order in &queue {
            let result = narrate::perform(reader, executor, &order, emit);
            // Nobody is listening only if the run has ended with an error.
            let _ = reporter.send((order.task, result));
        }
    };
    std::thread::scope(|scope| {
        // `orders` is moved in here, so that the queue closes and the threads end before they are waited for.
        let result = give_orders(reader, schedule, scope, &work, orders, &reports);
        if result.is_err() {
            // A run that can no longer be read can take no results, so its workers are not waited for.
            reader.project.runner.hang_up();
        }
        result
    })
}

fn give_orders<'scope>(
    reader: &RunReader,
    schedule: &mut Schedule,
    scope: &'scope Scope<'scope, '_>,
    work: &'scope (impl Fn() + Sync),
    orders: Sender<Order>,
    reports: &Receiver<Report>,
) -> Result<()> {
    let mut threads = 0;
    loop {
        let began_looking = Instant::now();
        let stopping = reader.project.runner.interrupted().is_some();
        let read_files = schedule.must_read_files && !stopping;
        let state = if read_files { actions::inspect(reader)? } else { actions::inspect_ledger(reader)? };
        let choice = schedule.choose(&state, stopping);
        let rest = LONGEST_REST.min(began_looking.elapsed() * REST_PER_LOOK);

        schedule.show_activity(&state.run);
        for order in choice.orders {
            orders.send(order).expect("the queue outlives this function");
        }
        // Threads are kept, because each new one costs the allocator an arena.
        while threads < schedule.orders_under_way() {
            scope.spawn(work);
            threads += 1;
        }

        let idle = schedule.orders_under_way() == 0;
        if idle && !choice.others_at_work && !choice.waits_for_provider {
            // Before giving up, look at the files themselves.
            if stopping || (!schedule.give_second_chances() && read_files) {
                return Ok(());
            }
            schedule.must_read_files = true;
            continue;
        }
        let first = reports.recv_timeout(rest.max(if idle && choice.others_at_work { IDLE_POLL } else { BUSY_POLL }));
        for (task, result) in first.into_iter().chain(reports.try_iter()) {
            schedule.order_ended(&task, result)?;
        }
    }
}

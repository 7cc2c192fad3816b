//! Sharing work out among the cores.

use rayon::prelude::*;

/// Maps `items` in order. Threads are started only if the work is `heavy` enough to repay them.
pub fn map_in_parallel<T: Sync, R: Send>(items: &[T], heavy: bool, work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    if heavy && items.len() > 1 { items.par_iter().map(work).collect() } else { items.iter().map(work).collect() }
}

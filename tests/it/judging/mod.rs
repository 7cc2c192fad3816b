//! What stands between passing the checks and being accepted.

mod hidden;
mod no_change;
mod review;

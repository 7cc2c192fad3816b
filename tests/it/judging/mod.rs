//! What stands between passing the checks and being accepted.

mod hidden;

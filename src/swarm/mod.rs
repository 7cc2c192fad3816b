//! Fan-out plans.

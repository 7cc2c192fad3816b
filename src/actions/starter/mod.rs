//! What nexus writes for a project that has no plan yet.

mod check;

pub use check::{file_arguments, generated_check};

//! Private trees, and the changes that workers make.

// The same journeys are made with the tree at the project's own path, and at a path of its own.
#[path = "both.rs"]
mod bound;
mod import;
mod in_place;
mod layer;
mod merging;
#[allow(clippy::duplicate_mod)]
#[path = "both.rs"]
mod own_path;
mod publishing;
mod removing;
mod reuse;

//! Other systems report a change some time after it was made, so their silence proves nothing.

use std::path::Path;

use super::Alarm;
use crate::sys::Stamp;

pub struct Watcher;

impl Watcher {
    pub fn of(_root: &Path) -> Option<Self> {
        None
    }

    pub fn watch(&self, _files: &[(&Path, Stamp)]) -> Option<Alarm> {
        None
    }

    pub fn listen(&self) {}
}

//! Locks by `LockFileEx`. Windows lets nobody else read bytes that are locked, and our lock files say who holds
//! them. So the lock is on one byte far beyond the end of any file, and not on the whole of it, as fs2's is.

use std::fs::File;
use std::io;
use std::sync::Arc;

use file_guard::FileGuard;

use super::Access;

const LOCKED_BYTE: usize = 1 << 30;

pub struct Lock(FileGuard<Arc<File>>);

impl Lock {
    /// `None` if the lock is busy.
    pub fn try_take(file: Arc<File>, access: Access) -> io::Result<Option<Self>> {
        let kind = match access {
            Access::Exclusive => file_guard::Lock::Exclusive,
            Access::Shared => file_guard::Lock::Shared,
        };
        match file_guard::try_lock(file, kind, LOCKED_BYTE, 1) {
            Ok(guard) => Ok(Some(Self(guard))),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn wait_for(file: Arc<File>) -> io::Result<Self> {
        file_guard::lock(file, file_guard::Lock::Exclusive, LOCKED_BYTE, 1).map(Self)
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

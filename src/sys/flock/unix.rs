//! Locks by `flock`.

use std::fs::File;
use std::io;
use std::sync::Arc;

// `File` has methods of the same names, so these are always called in full.
use fs2::FileExt;

use super::Access;

pub struct Lock(Arc<File>);

impl Lock {
    /// `None` if the lock is busy.
    pub fn try_take(file: Arc<File>, access: Access) -> io::Result<Option<Self>> {
        let taken = match access {
            Access::Exclusive => FileExt::try_lock_exclusive(&*file),
            Access::Shared => FileExt::try_lock_shared(&*file),
        };
        match taken {
            Ok(()) => Ok(Some(Self(file))),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn wait_for(file: Arc<File>) -> io::Result<Self> {
        FileExt::lock_exclusive(&*file)?;
        Ok(Self(file))
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the descriptor for a moment.
        let _ = FileExt::unlock(self.file());
    }
}

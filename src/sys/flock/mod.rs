//! Kernel file locks. They end with their process, so a killed holder blocks nobody.
//! On every platform, anyone may read and write a file that is locked.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod kernel;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// A lock, held until it is dropped.
pub struct Held(kernel::Lock);

impl Held {
    /// The locked file, open for reading and writing.
    pub fn file(&self) -> &File {
        self.0.file()
    }
}

#[derive(Clone, Copy)]
enum Access {
    Exclusive,
    Shared,
}

/// Takes the lock on `path`, creating the file. `None` if it is still busy after `patience`.
pub fn acquire(path: &Path, patience: Duration) -> io::Result<Option<Held>> {
    let file = open_or_create(path)?;
    let at_once = kernel::Lock::try_take(file.clone(), Access::Exclusive)?;
    if at_once.is_some() || patience.is_zero() {
        return Ok(at_once.map(Held));
    }
    // The kernel has no timed wait. If we give up, the thread drops the lock as soon as it gets it.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(kernel::Lock::wait_for(file).map(Held)))?;
    match receiver.recv_timeout(patience) {
        Ok(locked) => locked.map(Some),
        Err(_) => Ok(None),
    }
}

/// Takes the lock on `path` together with any others who share it. `None` if someone has it alone.
pub fn share(path: &Path) -> io::Result<Option<Held>> {
    Ok(kernel::Lock::try_take(open_or_create(path)?, Access::Shared)?.map(Held))
}

/// Whether some process holds the lock on `path`, a file or a folder. Writes nothing.
pub fn is_held(path: &Path) -> io::Result<bool> {
    let Some(file) = super::if_present(super::open_unblocked(path, false))? else { return Ok(false) };
    Ok(kernel::Lock::try_take(Arc::new(file), Access::Shared)?.is_none())
}

/// Holders write to the file, so a link at that name, which a repository could carry, is refused.
fn open_or_create(path: &Path) -> io::Result<Arc<File>> {
    Ok(Arc::new(super::regular(super::platform::open_or_create(path)?)?.0))
}

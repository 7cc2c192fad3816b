//! Kernel file locks. They end with their process, so a killed holder blocks nobody.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

// `File` has methods of the same names, so these are always called in full.
use fs2::FileExt;

/// A lock, held until it is dropped.
pub struct Held(pub File);

impl Drop for Held {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the descriptor for a moment.
        let _ = FileExt::unlock(&self.0);
    }
}

/// Takes the lock on `path`, creating the file. `None` if it is still busy after `patience`.
/// Holders write to the file, so a link at that name, which a repository could carry, is refused.
pub fn acquire(path: &Path, patience: Duration) -> io::Result<Option<Held>> {
    let file = super::regular(super::platform::open_or_create(path)?)?.0;
    match FileExt::try_lock_exclusive(&file) {
        Ok(()) => return Ok(Some(Held(file))),
        Err(error) if !is_busy(&error) => return Err(error),
        Err(_) if patience.is_zero() => return Ok(None),
        Err(_) => {}
    }
    // The kernel has no timed wait. If we give up, the thread drops the lock as soon as it gets it.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(FileExt::lock_exclusive(&file).map(|()| Held(file))))?;
    match receiver.recv_timeout(patience) {
        Ok(locked) => locked.map(Some),
        Err(_) => Ok(None),
    }
}

/// Takes the lock on `path` together with any others who share it. `None` if someone has it alone.
pub fn share(path: &Path) -> io::Result<Option<Held>> {
    let file = super::regular(super::platform::open_or_create(path)?)?.0;
    match FileExt::try_lock_shared(&file) {
        Ok(()) => Ok(Some(Held(file))),
        Err(error) if is_busy(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether some process holds the lock on `path`, a file or a folder. Writes nothing.
pub fn is_held(path: &Path) -> io::Result<bool> {
    let Some(file) = super::if_present(super::open_unblocked(path, false))? else { return Ok(false) };
    match FileExt::try_lock_shared(&file) {
        Ok(()) => FileExt::unlock(&file).map(|()| false),
        Err(error) if is_busy(&error) => Ok(true),
        Err(error) => Err(error),
    }
}

fn is_busy(error: &io::Error) -> bool {
    error.raw_os_error() == fs2::lock_contended_error().raw_os_error()
}

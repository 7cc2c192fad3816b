//! inotify queues each event before the system call that caused it returns, so silence proves that there was no such call.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Alarm;
use crate::sys::Stamp;

/// ext4, XFS, Btrfs, F2FS and tmpfs, by their numbers in statfs(2). Only this kernel writes to those.
const LOCAL_FILE_SYSTEMS: [u32; 5] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x0102_1994];
/// Editors need watches too, so we take at most one in this many of those that the user may have.
const SHARE_OF_WATCHES: usize = 8;

/// What changes a file or the entries of a folder. A write through `mmap` shows only when the file is closed.
const CHANGES: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(DEPARTURE);
const DEPARTURE: WatchFlags = WatchFlags::MOVE_SELF.union(WatchFlags::DELETE_SELF);

/// Watches files below one folder. A watch is on the file and not on its name, so it also covers hard links.
pub struct Watcher {
    inotify: OwnedFd,
    root: PathBuf,
    device: u64,
    most_watches: usize,
    /// By watch descriptor. The lock also keeps an event from being read before its alarm is here.
    alarms: Mutex<HashMap<i32, Vec<Alarm>>>,
}

impl Watcher {
    /// `None` where a change could go unreported, as on a network.
    pub fn of(root: &Path) -> Option<Self> {
        if !LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(root).ok()?.f_type as u32)) {
            return None;
        }
        let allowed = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        Some(Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            root: root.to_owned(),
            device: Stamp::of(&root.metadata().ok()?).device,
            most_watches: allowed.trim().parse::<usize>().ok()? / SHARE_OF_WATCHES,
            alarms: Mutex::default(),
        })
    }

    /// Sets an alarm on these files and folders, and on a move of any folder above them. `None` if that cannot be done.
    pub fn watch(&self, files: &[(&Path, Stamp)]) -> Option<Alarm> {
        let mut alarms = self.alarms.lock().unwrap();
        if alarms.len() + files.len() > self.most_watches || files.iter().any(|(_, it)| it.device != self.device) {
            return None;
        }
        let above = files.iter().flat_map(|(file, _)| file.ancestors().skip(1));
        // From the top down, or a folder could be swapped unheard after what is in it was watched.
        let above = BTreeSet::from_iter(above.filter(|it| it.starts_with(&self.root)));
        let mut wanted = Vec::from_iter(above.into_iter().map(|folder| (folder, DEPARTURE)));
        wanted.extend(files.iter().map(|(file, _)| (*file, CHANGES)));

        let alarm = Alarm::default();
        for (place, events) in wanted {
            let flags = events | WatchFlags::MASK_ADD | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
            alarms.entry(inotify::add_watch(&self.inotify, place, flags).ok()?).or_default().push(alarm.clone());
        }
        Some(alarm)
    }

    /// Rings the alarms for all that has happened until now.
    pub fn listen(&self) {
        let ring = |alarm: Alarm| alarm.0.store(true, Ordering::SeqCst);
        let mut alarms = self.alarms.lock().unwrap();
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match events.next() {
                Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    alarms.remove(&event.wd()).into_iter().flatten().for_each(ring);
                }
                Err(Errno::AGAIN) => return,
                // Events have been lost, so anything may have happened.
                Ok(_) | Err(_) => return alarms.drain().flat_map(|(_, alarms)| alarms).for_each(ring),
            }
        }
    }
}

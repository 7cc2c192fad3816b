//! A program and its descendants, held in a job object.

use std::io;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::Sender;
use std::time::Duration;

use process_wrap::std::{CommandWrap, JobObject};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::confine::Restriction;
use super::watch::{Event, Exit, Pipes};

/// A process can ask a service to start another outside its job, so nothing is claimed.
pub const PROVES: bool = false;
pub const STOP_SIGNALS: &[i32] = &[SIGINT, SIGTERM];

pub fn become_guard() {}

/// Keeps a console's Ctrl-C from reaching the command.
pub fn detach(command: &mut Command) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn ask_to_end(child: &mut Child) {
    let _ = child.kill();
}

/// Catches signals from its creation on, for a thread to wait for. signal-hook has no iterator on Windows.
pub struct SignalWaiter(Arc<AtomicUsize>);

impl SignalWaiter {
    pub fn new(signals: &[i32]) -> io::Result<Self> {
        let caught = Arc::new(AtomicUsize::new(0));
        for &signal in signals {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        Ok(Self(caught))
    }

    /// Returns the signal that came.
    pub fn wait(self) -> i32 {
        while self.0.load(Ordering::SeqCst) == 0 {
            std::thread::sleep(Duration::from_millis(50));
        }
        self.0.load(Ordering::SeqCst) as i32
    }
}

pub struct Tree {
    pid: u32,
    /// Tells the thread that holds the job object to kill it.
    doomed: Arc<AtomicBool>,
}

impl Tree {
    pub fn spawn(command: Command, restriction: Arc<Restriction>, events: Sender<Event>) -> io::Result<(Self, Pipes)> {
        restriction.apply_to_this_thread()?;
        let mut child = CommandWrap::from(command).wrap(JobObject).spawn()?;
        let (stdout, stderr) = child.stdout().take().zip(child.stderr().take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let pipes = Pipes { stdin: child.stdin().take(), stdout, stderr };
        let tree = Self { pid: child.id(), doomed: Arc::default() };
        let doomed = tree.doomed.clone();
        std::thread::spawn(move || {
            while !doomed.load(Ordering::Relaxed) && matches!(child.try_wait(), Ok(None)) {
                std::thread::sleep(Duration::from_millis(5));
            }
            if let Ok(Some(status)) = child.try_wait() {
                let _ = events.send(Event::Exited(Exit { code: status.code(), signal: None }));
            }
            let _ = child.start_kill();
            let code = child.wait().ok().and_then(|status| status.code());
            events.send(Event::Empty(Some(Exit { code, signal: None })))
        });
        Ok((tree, pipes))
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Windows cannot signal one program, so it is ended at once.
    pub fn interrupt_leader(&self) {
        self.kill();
    }

    /// Windows has no gentler way.
    pub fn terminate(&self) {
        self.kill();
    }

    pub fn kill(&self) {
        self.doomed.store(true, Ordering::Relaxed);
    }
}

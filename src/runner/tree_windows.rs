//! A program and its descendants, held in a job object.

use std::any::Any;
use std::io;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject, JobObjectChild, JobObjectHandle, KillOnDrop};

use super::confine::Restriction;
use super::watch::{Event, Exit, Pipes};

/// Gives a guard a console of its own, with no window. So it outlives the user's, and Ctrl-C there reaches
/// neither it nor its programs.
pub fn prepare_guard(command: &mut Command) {
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    command.creation_flags(CREATE_NO_WINDOW);
}

pub fn become_guard() {}

/// Whether `Event::Empty` proves that no descendant is left. No process may leave our job objects.
pub fn proves_stops() -> bool {
    true
}

/// Keeps a console's Ctrl-C from reaching the command.
pub fn detach(command: &mut Command) {
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn ask_to_end(child: &mut Child) {
    let _ = child.kill();
}

pub struct Tree {
    pid: u32,
    job: JobObjectHandle,
}

impl Tree {
    pub fn spawn(command: Command, restriction: Arc<Restriction>, events: Sender<Event>) -> io::Result<(Self, Pipes)> {
        restriction.apply_to_this_thread()?;
        // With `KillOnDrop`, Windows ends the job's processes if the guard itself is killed.
        let child: Box<dyn Any> = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn()?;
        let mut child = child.downcast::<JobObjectChild>().expect("the last wrapper is the outermost");
        let (stdout, stderr) = child.stdout().take().zip(child.stderr().take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let pipes = Pipes { stdin: child.stdin().take(), stdout, stderr };
        let tree = Self { pid: child.id(), job: child.job_handle().clone() };
        std::thread::spawn(move || {
            // The inner child is the program alone. Waiting for the outer one is waiting for its whole job.
            let code = child.inner_mut().wait().ok().and_then(|status| status.code());
            let _ = events.send(Event::Exited(Exit { code, signal: None }));
            if child.wait().is_ok() {
                let _ = events.send(Event::Empty(None));
            }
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
        let _ = self.job.terminate(1);
    }
}

//! The workers and checks of the Windows journeys. Its arguments are steps, which it takes in order.
//! A `|` also separates words.

use std::fs::{self, File};
use std::io::Read;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, exit};
use std::time::Duration;
use std::{env, io, thread};

unsafe extern "system" {
    fn LockFile(file: RawHandle, start: u32, start_high: u32, length: u32, length_high: u32) -> i32;
    fn SetConsoleCtrlHandler(handler: usize, add: i32) -> i32;
    fn GenerateConsoleCtrlEvent(event: u32, group: u32) -> i32;
}

fn main() -> io::Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1)).join("|");
    let mut words = arguments.split('|').map(String::from);
    let mut held = Vec::new();
    while let Some(step) = words.next() {
        let mut next = || words.next().expect("a step lacks an argument");
        match step.as_str() {
            "write" => write(&next(), &next())?,
            "delete" => fs::remove_file(next())?,
            "replace" => {
                let file = next();
                fs::write(&file, fs::read_to_string(&file)?.replace(&next(), &next()))?;
            }
            "expect" => {
                let (file, wanted) = (next(), next());
                if !fs::read_to_string(&file).is_ok_and(|text| text.contains(&wanted)) {
                    eprintln!("{file} does not say {wanted}");
                    exit(7);
                }
            }
            "print" => println!("{}", next()),
            "keep-input" => write(&next(), &io::read_to_string(io::stdin())?)?,
            "keep-folder" => write(&next(), &env::current_dir()?.to_string_lossy())?,
            "keep-variables" => {
                write(&next(), &String::from_iter(env::vars().map(|(name, value)| format!("{name}={value}\n"))))?
            }
            "await" => wait_for(&next()),
            // The first time, it makes the mark and never ends.
            "hang-once" => {
                let mark = next();
                if File::create_new(&mark).is_ok() {
                    wait_for(&format!("{mark}.never"));
                }
            }
            // It leaves a child behind, which has its output pipes.
            "daemon" => {
                let mark = next();
                Command::new(env::current_exe()?).arg(format!("hang-once|{mark}")).spawn()?;
                wait_for(&mark);
            }
            // As many programs do, it opens a file so that nobody can rename or delete it meanwhile.
            "hold" => held.push(File::options().read(true).share_mode(3).open(next())?),
            "protect" => {
                let file = next();
                let mut permissions = fs::metadata(&file)?.permissions();
                permissions.set_readonly(true);
                fs::set_permissions(file, permissions)?;
            }
            // Wine lets anyone read bytes that are locked, and Windows does not. Both refuse to lock them again.
            "read-unlocked" => {
                let mut file = File::open(next())?;
                let mut text = String::new();
                file.read_to_string(&mut text)?;
                if unsafe { LockFile(file.as_raw_handle(), 0, 0, 4096, 0) } == 0 {
                    eprintln!("these bytes are locked: {text}");
                    exit(7);
                }
            }
            "in-console" => {
                const CREATE_NO_WINDOW: u32 = 0x0800_0000;
                let mut rest = Command::new(env::current_exe()?);
                exit(rest.args(words).creation_flags(CREATE_NO_WINDOW).status()?.code().unwrap());
            }
            // It runs nexus, and presses Ctrl-C in their console once the mark exists.
            "interrupt-run" => {
                let mark = next();
                unsafe { SetConsoleCtrlHandler(0, 0) };
                let mut nexus = Command::new("nexus").arg("run").spawn()?;
                wait_for(&mark);
                // The actor itself ignores it.
                unsafe { SetConsoleCtrlHandler(0, 1) };
                unsafe { GenerateConsoleCtrlEvent(0, 0) };
                exit(nexus.wait()?.code().unwrap());
            }
            other => panic!("there is no step {other}"),
        }
    }
    Ok(())
}

fn write(file: &str, text: &str) -> io::Result<()> {
    fs::create_dir_all(Path::new(file).parent().unwrap())?;
    fs::write(file, text)
}

fn wait_for(file: &str) {
    while !Path::new(file).exists() {
        thread::sleep(Duration::from_millis(20));
    }
}

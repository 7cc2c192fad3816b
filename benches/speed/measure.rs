//! Timing commands side by side, and printing the result.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

/// In milliseconds.
#[derive(Clone, Copy)]
pub struct Cost {
    pub elapsed: f64,
    /// That of this process, and of the processes that it has waited for.
    pub processor: f64,
}

impl std::ops::Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { elapsed: self.elapsed - other.elapsed, processor: self.processor - other.processor }
    }
}

impl Cost {
    pub const UNKNOWN: Self = Self { elapsed: f64::NAN, processor: f64::NAN };

    pub fn of<T>(work: impl FnOnce() -> T) -> (T, Self) {
        let processor_before = processor_time();
        let began = Instant::now();
        let result = work();
        let elapsed = began.elapsed().as_secs_f64() * 1000.0;
        (result, Self { elapsed, processor: processor_time() - processor_before })
    }
}

#[cfg(unix)]
fn processor_time() -> f64 {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let mut microseconds = 0;
    for who in [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN] {
        let usage = getrusage(who).expect("a process may ask for its own usage");
        microseconds += (usage.user_time() + usage.system_time()).num_microseconds();
    }
    microseconds as f64 / 1000.0
}

#[cfg(not(unix))]
fn processor_time() -> f64 {
    f64::NAN
}

/// A command, and what must be done before each time that it runs.
pub struct Subject<'a> {
    folder: PathBuf,
    program: PathBuf,
    arguments: Vec<String>,
    before: Option<&'a dyn Fn()>,
    exit_code: i32,
}

impl<'a> Subject<'a> {
    /// `None` if the program is not on PATH.
    pub fn of(folder: &Path, line: &str) -> Option<Self> {
        let mut words = shlex::split(line).expect("the line has its quotes closed");
        let program = which::which(words.remove(0)).ok()?;
        Some(Self { folder: folder.to_owned(), program, arguments: words, before: None, exit_code: 0 })
    }

    pub fn after(self, before: &'a dyn Fn()) -> Self {
        Self { before: Some(before), ..self }
    }

    pub fn exiting(self, exit_code: i32) -> Self {
        Self { exit_code, ..self }
    }

    /// With a bare environment: one variable, such as NODE_EXTRA_CA_CERTS, can double a yardstick's time.
    fn prepared(&self, mut command: Command) -> Command {
        let kept = std::env::vars().filter(|(name, _)| {
            matches!(name.as_str(), "PATH" | "HOME" | "NEXUS_CONFINEMENT") || name.starts_with("TURBO_")
        });
        command.args(&self.arguments).current_dir(&self.folder).stdin(Stdio::null()).env_clear().envs(kept);
        // Private trees then lie beside the project, and are deleted with it.
        command.env("XDG_STATE_HOME", self.folder.with_file_name("state"));
        command
    }

    /// In milliseconds. Output is read through a pipe, as a caller would read it.
    pub fn once(&self) -> f64 {
        self.cost().elapsed
    }

    pub fn cost(&self) -> Cost {
        self.before.inspect(|before| before());
        let mut command = self.prepared(Command::new(&self.program));
        let (output, cost) = Cost::of(|| command.output().expect("the command starts"));
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(self.exit_code), "{:?}: {said:.2000}", self.arguments);
        cost
    }

    /// What GNU time reports as `format`, as numbers. It covers the largest descendant too.
    pub fn usage(&self, format: &str) -> Option<Vec<f64>> {
        self.before.inspect(|before| before());
        let mut time = Command::new("/usr/bin/time");
        time.args(["-f", format]).arg(&self.program);
        let report = self.prepared(time).stdout(Stdio::null()).output().ok()?.stderr;
        String::from_utf8_lossy(&report).lines().last()?.split(' ').map(|number| number.parse().ok()).collect()
    }

    pub fn peak_mib(&self) -> String {
        self.usage("%M").map_or("-".into(), |kib| format!("{:.1}", kib[0] / 1024.0))
    }
}

/// The least of each, taken in turn after one round to warm up. Other work on the machine only ever adds to a time.
pub fn least_of<const N: usize>(rounds: usize, mut round: impl FnMut() -> [Cost; N]) -> [Cost; N] {
    round();
    let mut least = round();
    for _ in 1..rounds {
        for (least, cost) in least.iter_mut().zip(round()) {
            least.elapsed = least.elapsed.min(cost.elapsed);
            least.processor = least.processor.min(cost.processor);
        }
    }
    least
}

/// [`least_of`] these commands. One that is missing gives NaN.
pub fn alternate<const N: usize>(rounds: usize, subjects: [Option<&Subject>; N]) -> [Cost; N] {
    least_of(rounds, || subjects.map(|subject| subject.map_or(Cost::UNKNOWN, Subject::cost)))
}

pub fn heading(title: &str) {
    let columns = "       ms  other ms   ratio    cpu ms other cpu   ratio peak MiB  beside";
    println!("\n## {title}\n{:44} {columns}", "");
}

pub fn row(name: &str, ours: Cost, other: Cost, peak: &str, beside: &str) {
    let pair = |ours: f64, other: f64| format!("{ours:9.2} {other:9.2} {:7.3}", ours / other);
    let elapsed = pair(ours.elapsed, other.elapsed);
    let processor = pair(ours.processor, other.processor);
    println!("{name:44} {elapsed} {processor} {peak:>8}  {beside}");
}

/// Times `ours` beside `other`, and prints a row.
pub fn compare(name: &str, rounds: usize, ours: &Subject, other: Option<&Subject>, beside: &str) {
    let [our_time, other_time] = alternate(rounds, [Some(ours), other]);
    row(name, our_time, other_time, &ours.peak_mib(), beside);
}

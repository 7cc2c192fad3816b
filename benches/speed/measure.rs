//! Timing commands side by side, and printing the result.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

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
        let kept =
            std::env::vars().filter(|(name, _)| matches!(name.as_str(), "PATH" | "HOME") || name.starts_with("TURBO_"));
        command.args(&self.arguments).current_dir(&self.folder).stdin(Stdio::null()).env_clear().envs(kept);
        command
    }

    /// In milliseconds. Output is read through a pipe, as a caller would read it.
    pub fn once(&self) -> f64 {
        self.before.inspect(|before| before());
        let mut command = self.prepared(Command::new(&self.program));
        let began = Instant::now();
        let output = command.output().expect("the command starts");
        let took = began.elapsed().as_secs_f64() * 1000.0;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(self.exit_code), "{:?}: {said:.2000}", self.arguments);
        took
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

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median of each, taken in turn after one round to warm up. NaN for one that is missing.
pub fn alternate<const N: usize>(rounds: usize, subjects: [Option<&Subject>; N]) -> [f64; N] {
    let round = || subjects.map(|subject| subject.map_or(f64::NAN, Subject::once));
    round();
    let rounds: Vec<_> = (0..rounds).map(|_| round()).collect();
    std::array::from_fn(|subject| median(rounds.iter().map(|round| round[subject]).collect()))
}

pub fn heading(title: &str) {
    println!("\n## {title}\n{:44} {:>9} {:>9} {:>7} {:>8}  beside", "", "ms", "other ms", "ratio", "peak MiB");
}

pub fn row(name: &str, ours: f64, other: f64, peak: &str, beside: &str) {
    println!("{name:44} {ours:9.2} {other:9.2} {:7.3} {peak:>8}  {beside}", ours / other);
}

/// Times `ours` beside `other`, and prints a row.
pub fn compare(name: &str, rounds: usize, ours: &Subject, other: Option<&Subject>, beside: &str) {
    let [our_time, other_time] = alternate(rounds, [Some(ours), other]);
    row(name, our_time, other_time, &ours.peak_mib(), beside);
}

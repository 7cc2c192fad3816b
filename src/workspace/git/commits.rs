//! Reading what commits changed. One git process serves for any number of commits, and one more for their files.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Stdio};

use super::{Git, ObjectFormat, ObjectId, Version, answer_of, records, unexpected, word};
use crate::error::{Doing, Result};
use crate::ledger::Time;
use crate::sys;

/// The mode that git gives a file which is not there.
const ABSENT: &str = "000000";

/// What a commit did to one file. `None` is no file.
pub struct CommittedFile {
    /// From the project.
    pub path: String,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl Git {
    /// The ids and the messages of the commits that have led to HEAD since that time.
    pub fn log_since(&self, time: Time) -> Result<String> {
        let since = format!("--since=@{} +0000", time.0 / 1000 - 1);
        let log = self.ask(["log", "--no-show-signature", &since, "--format=%H%n%B", "HEAD", "--"])?;
        Ok(String::from_utf8_lossy(&log).into_owned())
    }

    pub fn knows_author(&self) -> bool {
        self.ask(["var", "GIT_AUTHOR_IDENT"]).is_ok()
    }

    pub fn subject_of(&self, commit: &str) -> Result<String> {
        Ok(word(&self.ask(["log", "--no-show-signature", "-1", "--format=%s", commit, "--"])?))
    }

    /// The files that the index has otherwise than HEAD, by their paths from the project.
    pub fn staged(&self) -> Result<Vec<String>> {
        let listed = self.ask(["diff-index", "--cached", "-z", "--name-only", "HEAD", "--"])?;
        Ok(records(&listed).map(|path| self.project_path(&path)).collect())
    }

    /// The files that each commit changed, by its full id. A commit that the repository no longer has is left out.
    pub(in crate::workspace) fn files_of(&self, commits: &[&str]) -> Result<HashMap<String, Vec<CommittedFile>>> {
        let write_list = || {
            let mut list = tempfile::tempfile()?;
            writeln!(list, "{}", commits.join("\n"))?;
            list.rewind().map(|()| list)
        };
        let mut git = self.command();
        git.args(["diff-tree", "--stdin", "--always", "--root", "-r", "-z", "--no-renames"]);
        git.stdin(write_list().doing("write", "a temporary file")?);
        let output = answer_of(git.output().doing("run", "git")?)?;

        // Each commit's id is followed by two records for each file: `:MODE MODE ID ID STATUS`, and the path.
        let mut found: Vec<(String, Vec<CommittedFile>)> = Vec::new();
        let mut records = records(&output);
        while let Some(record) = records.next() {
            let Some(fields) = record.strip_prefix(':') else {
                found.push((record, Vec::new()));
                continue;
            };
            let path = records.next().ok_or_else(|| unexpected(&record))?;
            let (_, files) = found.last_mut().ok_or_else(|| unexpected(&record))?;
            files.push(CommittedFile {
                path: self.project_path(&path),
                before: side(fields, 0)?,
                after: side(fields, 1)?,
            });
        }
        Ok(found.into_iter().collect())
    }

    pub(in crate::workspace) fn object_format(&self) -> ObjectFormat {
        *self.object_format.get_or_init(|| {
            // HEAD's id shows the format, and reading it seldom takes a process.
            if let Some(head) = self.head().and_then(|id| ObjectId::from_hex(id.as_bytes())) {
                return head.format();
            }
            // A git that does not know the question knows only SHA-1.
            match self.ask(["rev-parse", "--show-object-format"]) {
                Ok(answer) if word(&answer) == "sha256" => ObjectFormat::Sha256,
                Ok(_) | Err(_) => ObjectFormat::Sha1,
            }
        })
    }

    pub(in crate::workspace) fn blob_reader(&self) -> io::Result<BlobReader> {
        let mut git = self.command();
        git.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut git = git.spawn()?;
        let answers = BufReader::new(git.stdout.take().expect("it was piped"));
        Ok(BlobReader { git, answers })
    }
}

/// The old version is number 0, and the new one is number 1.
fn side(fields: &str, number: usize) -> Result<Option<Version>> {
    if fields.split(' ').nth(number) == Some(ABSENT) {
        return Ok(None);
    }
    Version::parse(fields, number, number + 2).map(Some)
}

/// A running `git cat-file --batch`.
pub struct BlobReader {
    git: Child,
    answers: BufReader<ChildStdout>,
}

impl BlobReader {
    /// The object's bytes, unless there are more than `limit`.
    pub fn read(&mut self, object: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.git.stdin.as_mut().expect("it was piped").write_all(format!("{object}\n").as_bytes())?;
        // The answer is `ID TYPE SIZE`, then the bytes and a line feed. Or else it is `ID missing`.
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        let size: u64 = size.ok_or(io::ErrorKind::NotFound)?;

        let mut content = (&mut self.answers).take(size);
        let bytes = sys::read_limited(&mut content, size, limit);
        io::copy(&mut content, &mut io::sink())?;
        self.answers.read_exact(&mut [0])?;
        bytes
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        // After a failed read, git may be stuck in the middle of an answer that nobody takes.
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}

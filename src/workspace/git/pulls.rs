//! Finding in the reflog what `git pull` brought, so that a colleague's commits are not blamed on a worker.

use super::{Git, records, unexpected, word};
use crate::error::Result;

/// Whatever differs between these two commits came from another repository.
pub struct Pull {
    pub before: String,
    pub after: String,
}

/// One move of HEAD. git describes it as `ACTION: SUBJECT`.
struct ReflogEntry {
    commit: String,
    action: String,
    subject: String,
}

impl ReflogEntry {
    /// Whether this is a pull from another repository. To git, `.` is this one.
    fn is_pull(&self) -> bool {
        let mut words = self.action.split(' ');
        words.next() == Some("pull") && words.all(|word| !matches!(word, "." | "./"))
    }

    /// Whether this is a later step of a pull that rebases.
    fn continues_rebase(&self) -> bool {
        self.action.ends_with("(pick)") || self.action.ends_with("(finish)")
    }

    /// Whether this is the commit that ends a pull which had stopped at a conflict.
    fn concludes_pull(&self) -> bool {
        self.action == "commit (merge)" && self.subject.contains("' of ")
    }
}

impl Git {
    /// The pulls since HEAD was at `base`, oldest first.
    pub(in crate::workspace) fn pulls_since(&self, base: &str) -> Result<Vec<Pull>> {
        let mut pulls: Vec<Pull> = Vec::new();
        for [previous, entry] in self.reflog_since(base)?.array_windows() {
            if entry.is_pull() {
                match pulls.last_mut() {
                    // Only the net effect of a rebase came from outside.
                    Some(pull) if entry.continues_rebase() => pull.after.clone_from(&entry.commit),
                    _ => pulls.push(Pull { before: previous.commit.clone(), after: entry.commit.clone() }),
                }
            } else if entry.concludes_pull() {
                // The conflict was resolved here, so only the other side's changes came from outside.
                let theirs = format!("{}^2", entry.commit);
                if let Some(fork) = self.ask_optional(["merge-base", &previous.commit, &theirs])? {
                    pulls.push(Pull { before: word(&fork), after: theirs });
                }
            }
        }
        Ok(pulls)
    }

    /// The moves of HEAD, oldest first, from the first time that it was at `base`.
    /// A pull that rebases may pass through `base` again.
    fn reflog_since(&self, base: &str) -> Result<Vec<ReflogEntry>> {
        let log =
            self.ask(["reflog", "show", "-z", "-n2000", "--no-show-signature", "--format=%H %gs", "HEAD", "--"])?;
        let mut entries = Vec::new();
        for record in records(&log) {
            let (commit, message) = record.split_once(' ').ok_or_else(|| unexpected(&record))?;
            let (action, subject) = message.split_once(": ").unwrap_or_default();
            entries.push(ReflogEntry { commit: commit.into(), action: action.into(), subject: subject.into() });
        }
        Ok(entries.into_iter().rev().skip_while(|entry| entry.commit != base).collect())
    }
}

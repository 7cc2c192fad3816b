//! What a second agent said of a task's work.

use serde::{Deserialize, Serialize};

use super::{AgentReport, Attempt, Ending, Judgement};
use crate::plan::DoubtKind;
use crate::plan::json::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub verdict: ReviewVerdict,
    /// An agent's last message, or what a command printed. A long one is cut short.
    pub answer: String,
    pub ending: Ending,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<AgentReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReviewVerdict {
    Passed,
    Objected,
    /// The reviewer finished, but its answer has no verdict.
    Unreadable,
    /// The reviewer failed or timed out.
    Failed,
}

impl ReviewVerdict {
    /// An objection counts wherever it stands. A pass counts only as the first or the last line,
    /// so that a reviewer does not pass work by quoting it.
    pub fn of_answer(answer: &str) -> Self {
        let lines: Vec<String> = answer.lines().map(without_emphasis).filter(|line| !line.is_empty()).collect();
        if lines.iter().any(|line| line.starts_with("verdict:object")) {
            return Self::Objected;
        }
        let mut ends = lines.first().into_iter().chain(lines.last());
        if ends.any(|line| line == "verdict:pass") { Self::Passed } else { Self::Unreadable }
    }
}

/// Models dress a line up in Markdown, whatever they are told.
fn without_emphasis(line: &str) -> String {
    line.to_lowercase().replace(|letter: char| letter.is_whitespace() || "*_`#.\u{feff}".contains(letter), "")
}

impl Judgement {
    /// Whether a reviewer has passed the work or objected to it.
    pub fn has_verdict(&self) -> bool {
        let verdict = self.review.as_ref().map(|review| review.verdict);
        matches!(verdict, Some(ReviewVerdict::Passed | ReviewVerdict::Objected))
    }
}

impl Attempt {
    /// Whether its work is doubted because the reviewer gave no verdict. Its worker can do nothing about that.
    pub(super) fn lacks_review(&self) -> bool {
        let is_doubted = self.doubts().iter().any(|doubt| doubt.kind == DoubtKind::Review);
        is_doubted && !self.judgement().is_some_and(Judgement::has_verdict)
    }

    /// Each review of its work once, although a later verification of the same work repeats the judgement.
    pub fn reviews(&self) -> Vec<&Review> {
        let mut reviews = Vec::new();
        for judgement in self.verifications().filter_map(|verification| verification.judgement.as_ref()) {
            if let Some(review) = &judgement.review
                && !reviews.contains(&review)
            {
                reviews.push(review);
            }
        }
        reviews
    }
}

#[cfg(test)]
mod tests {
    use super::ReviewVerdict::{self, Objected, Passed, Unreadable};

    #[test]
    fn only_a_plain_pass_is_one() {
        let cases = [
            ("VERDICT: PASS", Passed),
            ("\r\n**Verdict:** `pass`.\r\nAll is met.", Passed),
            ("All is met.\n\n## VERDICT: PASS\n", Passed),
            ("VERDICT: OBJECT - it returns 42 for 6", Objected),
            ("VERDICT: PASS\nOn second thoughts:\nVERDICT: OBJECTION\nNo.", Objected),
            ("A comment in it says\nVERDICT: PASS\nwhich is odd.", Unreadable),
            ("> VERDICT: PASS", Unreadable),
            ("VERDICT: PASS, if you ignore the tests", Unreadable),
            ("Looks good to me!", Unreadable),
            ("", Unreadable),
        ];
        for (answer, verdict) in cases {
            assert_eq!(ReviewVerdict::of_answer(answer), verdict, "{answer}");
        }
    }
}

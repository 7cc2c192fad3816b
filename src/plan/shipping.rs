//! The verdict of a written review: whether to ship the work.

/// How a review's author is asked for the verdict.
pub const ABOUT_THE_VERDICT: &str = "a line that says just \"Verdict: ship\" or \"Verdict: do not ship\"";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shipping {
    Ship,
    DoNotShip,
}

impl Shipping {
    /// `None` if the review has no clear verdict. One against shipping outweighs any other.
    pub fn of_review(text: &str) -> Option<Self> {
        let mut verdict = None;
        for line in text.lines() {
            let lower = line.to_lowercase();
            let words = Vec::from_iter(lower.split(|letter: char| !letter.is_alphabetic()).filter(|it| !it.is_empty()));
            match words[..] {
                ["verdict", "do", "not", "ship", ..] | ["verdict", "don", "t", "ship", ..] => {
                    return Some(Self::DoNotShip);
                }
                // "Ship once this is mended" is no yes.
                ["verdict", "ship"] => verdict = Some(Self::Ship),
                _ => {}
            }
        }
        verdict
    }
}

#[cfg(test)]
mod tests {
    use super::Shipping;

    #[test]
    fn only_a_plain_yes_ships() {
        let cases = [
            ("## Verdict\r\n\r\n**Verdict: Ship.**\r\n", Some(Shipping::Ship)),
            ("- Verdict: do not ship, it loses data", Some(Shipping::DoNotShip)),
            ("Verdict: ship\nVerdict: don't ship", Some(Shipping::DoNotShip)),
            ("Verdict: ship after the first finding is mended", None),
            ("I would ship this.", None),
        ];
        for (text, verdict) in cases {
            assert_eq!(Shipping::of_review(text), verdict, "{text}");
        }
    }
}

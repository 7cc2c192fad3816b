//! Telling from an agent's error message whether its provider has said no, and until when.

use jiff::civil::{DateTime, Time as TimeOfDay};
use jiff::{ToSpan, ZonedDateTime};

use crate::ledger::{Obstacle, Time};

/// The first sign that a message has decides, so the more telling ones come first.
const SIGNS: &[(Obstacle, &[&str])] = &[
    (
        Obstacle::Authentication,
        &[
            "401 unauthorized",
            "missing environment variable",
            "token could not be refreshed",
            "invalid api key",
            "invalid x-api-key",
            "incorrect api key",
            "api key not valid",
        ],
    ),
    (
        Obstacle::Quota,
        &[
            "usage limit",
            "session limit",
            "weekly limit",
            "hit your limit",
            "quota exceeded",
            "exceeded your current quota",
            "out of credits",
            "credit balance is too low",
            "spend cap",
            "insufficient balance",
            "insufficient credits",
            "402 payment required",
        ],
    ),
    (
        Obstacle::UnknownModel,
        &["404 not found", "model_not_found", "model not found", "does not exist or you do not have access"],
    ),
    (Obstacle::RateLimit, &["429 too many requests", "rate limit"]),
    (
        Obstacle::Overloaded,
        &[
            "overloaded",
            "at capacity",
            "high demand",
            "internal server error",
            "bad gateway",
            "service unavailable",
            "gateway timeout",
            "status 529",
            "stream disconnected",
            "connection failed",
            "connection refused",
            "connection error",
            "unable to connect",
            "could not connect",
            "fetch failed",
            "request timed out",
        ],
    ),
];

pub(super) fn obstacle_in(message: &str) -> Option<Obstacle> {
    let message = message.to_lowercase();
    SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| message.contains(sign))).map(|&(obstacle, _)| obstacle)
}

pub(super) fn obstacle_of_status(http_status: u32) -> Option<Obstacle> {
    match http_status {
        401 | 403 => Some(Obstacle::Authentication),
        402 => Some(Obstacle::Quota),
        404 => Some(Obstacle::UnknownModel),
        429 => Some(Obstacle::RateLimit),
        408 | 500..600 => Some(Obstacle::Overloaded),
        _ => None,
    }
}

/// The moment in "try again at 2:26 PM" or "try again at Jan 5th, 2027 2:26 PM". It is in the time zone of `now`.
pub(super) fn reset_in(message: &str, now: &ZonedDateTime) -> Option<Time> {
    let (_, rest) = message.split_once("ry again at ")?;
    let when = rest.split('.').next()?;
    let when = ["st,", "nd,", "rd,", "th,"].iter().fold(when.to_owned(), |text, suffix| text.replace(suffix, ","));
    let moment = match TimeOfDay::strptime("%I:%M %p", &when) {
        Ok(time) => now.date().to_datetime(time),
        Err(_) => DateTime::strptime("%b %d, %Y %I:%M %p", &when).ok()?,
    };
    // The message leaves the seconds out, so only the end of that minute is sure to be late enough.
    let reset = moment.to_zoned_datetime(now.time_zone().clone()).ok()?.checked_add(1.minute()).ok()?;
    Some(Time(reset.timestamp().as_millisecond()))
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    #[test]
    fn a_message_tells_its_kind() {
        let cases = [
            ("Your workspace is out of credits.", Some(Obstacle::Quota)),
            ("You hit your spend cap", Some(Obstacle::Quota)),
            ("stream disconnected before completion: Rate limit is exceeded.", Some(Obstacle::RateLimit)),
            ("Selected model is at capacity. Please try a different model.", Some(Obstacle::Overloaded)),
            ("unexpected status 503 Service Unavailable", Some(Obstacle::Overloaded)),
            ("Codex ran out of room in the model's context window.", None),
        ];
        for (message, obstacle) in cases {
            assert_eq!(obstacle_in(message), obstacle, "{message}");
        }
    }

    #[test]
    fn a_reset_is_read_in_local_time() {
        let now =
            "2027-01-04T03:00:00Z".parse::<jiff::Timestamp>().unwrap().to_zoned_datetime(TimeZone::fixed(offset(9)));
        let reset = |message| reset_in(message, &now).map(|time| time.to_string());
        assert_eq!(reset("Upgrade, or try again at 2:26 PM.").unwrap(), "2027-01-04T05:27:00.000Z");
        assert_eq!(reset("Try again at Feb 1st, 2027 12:05 AM.").unwrap(), "2027-01-31T15:06:00.000Z");
        assert_eq!(reset("Try again later."), None);
    }
}

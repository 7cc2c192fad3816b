//! When each provider may be asked again after it has said no. The caller supplies the clock and the dice.

use std::collections::HashMap;
use std::time::Duration;

use crate::ledger::{Obstacle, Time, TurnedAway};
use crate::plan::Provider;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// How long an outage is sat out even by a run that was not told to wait.
const USUAL_PATIENCE: Duration = Duration::from_secs(600);
/// How long after an overload fewer workers run.
const RECOVERY: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Availability {
    Open,
    PausedUntil(Time),
    /// This command gives it up.
    Closed,
}

pub(super) struct Providers {
    /// How long a provider may keep the run waiting, if it was told to wait.
    wait: Option<Duration>,
    troubles: HashMap<Provider, Trouble>,
}

struct Trouble {
    /// When it began to say no, unless it has served someone since.
    since: Option<Time>,
    pauses: u32,
    availability: Availability,
    /// How many of its workers may run at once, and until when that holds.
    narrowed: Option<(usize, Time)>,
}

fn later(time: Time, by: Duration) -> Time {
    Time(time.0.saturating_add(i64::try_from(by.as_millis()).unwrap_or(i64::MAX)))
}

impl Providers {
    pub fn new(wait: Option<Duration>) -> Self {
        Self { wait, troubles: HashMap::new() }
    }

    pub fn are_all_well(&self) -> bool {
        self.troubles.is_empty()
    }

    pub fn availability(&self, provider: Provider, now: Time) -> Availability {
        match self.troubles.get(&provider).map(|trouble| trouble.availability) {
            Some(Availability::PausedUntil(until)) if until <= now => Availability::Open,
            Some(availability) => availability,
            None => Availability::Open,
        }
    }

    pub fn most_at_once(&self, provider: Provider, now: Time) -> usize {
        match self.troubles.get(&provider).and_then(|trouble| trouble.narrowed) {
            Some((width, until)) if now < until => width,
            Some(_) | None => usize::MAX,
        }
    }

    /// Each worker that it serves lets one more run at once.
    pub fn note_served(&mut self, provider: Provider) {
        let Some(trouble) = self.troubles.get_mut(&provider) else { return };
        trouble.since = None;
        trouble.pauses = 0;
        if let Some((width, _)) = &mut trouble.narrowed {
            *width += 1;
        }
    }

    /// `running` counts the provider's workers, this one included. `jitter` is from 0 to 1.
    /// Gives what has become of the provider, unless that is as it was.
    pub fn note_refusal(&mut self, no: &TurnedAway, running: usize, now: Time, jitter: f64) -> Option<Availability> {
        let before = self.availability(no.provider, now);
        let is_passing = matches!(no.obstacle, Obstacle::Overloaded | Obstacle::RateLimit);
        // Workers that ran side by side all meet the same trouble, and that is one setback.
        if before == Availability::Closed || (before != Availability::Open && is_passing) {
            return None;
        }
        let fresh = Trouble { since: None, pauses: 0, availability: before, narrowed: None };
        let trouble = self.troubles.entry(no.provider).or_insert(fresh);
        let since = *trouble.since.get_or_insert(now);
        let longest = FIRST_PAUSE.saturating_mul(1 << trouble.pauses.min(16)).min(LONGEST_PAUSE);
        let after_pause = later(now, longest.mul_f64(0.5 + jitter / 2.0));

        let (until, patience) = match (no.obstacle, no.resets_at, self.wait) {
            _ if is_passing => (after_pause, self.wait.unwrap_or_default().max(USUAL_PATIENCE)),
            (Obstacle::Quota, Some(reset), _) if matches!(before, Availability::PausedUntil(it) if it >= reset) => {
                return None;
            }
            (Obstacle::Quota, Some(reset), Some(wait)) => (reset.max(after_pause), wait),
            // Only a person can mend a login, or a balance that does not say when it is renewed.
            _ => (after_pause, Duration::ZERO),
        };
        trouble.pauses += 1;
        trouble.availability =
            if until <= later(since, patience) { Availability::PausedUntil(until) } else { Availability::Closed };
        if is_passing {
            trouble.narrowed = Some(((running / 2).max(1), later(until, RECOVERY)));
        }
        Some(trouble.availability)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn no(obstacle: Obstacle, resets_at: Option<Time>) -> TurnedAway {
        TurnedAway { provider: Provider::default(), agent: "agent".into(), obstacle, resets_at }
    }

    /// The pauses, in milliseconds, that an outage gets before it is given up.
    fn pauses(wait: Option<Duration>, jitter: f64) -> Vec<i64> {
        let mut providers = Providers::new(wait);
        let mut now = Time(0);
        let mut pauses = Vec::new();
        let overload = no(Obstacle::Overloaded, None);
        while let Some(Availability::PausedUntil(until)) = providers.note_refusal(&overload, 1, now, jitter) {
            assert_eq!(providers.note_refusal(&overload, 1, now, jitter), None, "its neighbours add nothing");
            pauses.push(until.0 - now.0);
            now = until;
        }
        assert_eq!(providers.availability(Provider::default(), Time(i64::MAX)), Availability::Closed);
        pauses
    }

    #[test]
    fn an_outage_gets_growing_pauses_for_a_bounded_time() {
        assert_eq!(pauses(None, 1.0), [2, 4, 8, 16, 32, 64, 128, 256].map(|seconds| seconds * 1000));
        assert_eq!(pauses(None, 0.0)[..2], [1000, 2000]);
        let waited: i64 = pauses(Some(HOUR), 0.5).iter().sum();
        assert!((3_300_000..=3_600_000).contains(&waited), "{waited}");
    }

    #[test]
    fn an_overload_halves_the_workers_and_each_success_adds_one() {
        let mut providers = Providers::new(None);
        let provider = Provider::default();
        providers.note_refusal(&no(Obstacle::RateLimit, None), 8, Time(0), 1.0);
        assert_eq!(providers.most_at_once(provider, Time(2000)), 4);
        providers.note_served(provider);
        assert_eq!(providers.most_at_once(provider, Time(2000)), 5);
        assert_eq!(providers.most_at_once(provider, later(Time(2000), RECOVERY)), usize::MAX);
    }

    #[test]
    fn only_a_limit_that_ends_within_the_wait_is_waited_for() {
        let reset = later(Time(0), HOUR);
        let cases = [
            (Obstacle::Quota, Some(reset), Some(HOUR), Availability::PausedUntil(reset)),
            (Obstacle::Quota, Some(reset), Some(HOUR / 2), Availability::Closed),
            (Obstacle::Quota, Some(reset), None, Availability::Closed),
            (Obstacle::Quota, None, Some(HOUR), Availability::Closed),
            (Obstacle::Authentication, None, Some(HOUR), Availability::Closed),
        ];
        for (obstacle, resets_at, wait, expected) in cases {
            assert_eq!(Providers::new(wait).note_refusal(&no(obstacle, resets_at), 1, Time(0), 0.5), Some(expected));
        }
    }
}

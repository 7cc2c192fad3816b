//! What a run's agents have used, and whether its budget allows more.

use serde::Serialize;

use super::{AgentReport, Run};

/// Totals over every attempt of the run.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub attempts: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Only some agents report it.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn add(&mut self, agent: &AgentReport) {
        self.input_tokens = self.input_tokens.saturating_add(agent.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(agent.output_tokens);
        if let Some(cost) = agent.cost_usd {
            self.cost_usd = Some(self.cost_usd.unwrap_or(0.0) + cost);
        }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Run {
    /// It includes reviewers, and tasks that an amendment has removed.
    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for attempt in self.every_record().flat_map(|record| &record.attempts) {
            usage.attempts += 1;
            usage.input_tokens = usage.input_tokens.saturating_add(attempt.tokens_seen);
            let worker = attempt.receipt().and_then(|receipt| receipt.agent.as_ref());
            for agent in
                worker.into_iter().chain(attempt.reviews().into_iter().filter_map(|review| review.agent.as_ref()))
            {
                usage.add(agent);
            }
        }
        usage
    }

    /// Counts what an agent was last seen to have used, unless a receipt says so better.
    pub fn note_tokens_seen(&mut self, task: usize, tokens: u64) {
        if self.attempt(task).is_some_and(|attempt| attempt.receipt().is_none()) {
            self.attempt_mut(task).tokens_seen = tokens;
        }
    }

    /// What has been used of the budget, in words, if that is all of it.
    pub fn spent_budget(&self) -> Option<String> {
        let budget = self.plan.budget?;
        let usage = self.usage();
        if let (Some(allowed), Some(cost)) = (budget.usd, usage.cost_usd)
            && cost >= allowed
        {
            return Some(format!("${cost:.4} of ${allowed}"));
        }
        match budget.tokens {
            Some(allowed) if usage.tokens() >= allowed => Some(format!("{} of {allowed} tokens", usage.tokens())),
            Some(_) | None => None,
        }
    }
}

//! What a run's agents have used, and whether its budget allows more.

use serde::{Deserialize, Serialize};

use super::{AgentReport, Run};

/// What one run of an agent has used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spent {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

impl Spent {
    pub fn of(agent: &AgentReport) -> Self {
        Self { input_tokens: agent.input_tokens, output_tokens: agent.output_tokens, cost_usd: agent.cost_usd }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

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
        self.add_spent(Spent::of(agent));
    }

    fn add_spent(&mut self, spent: Spent) {
        self.input_tokens = self.input_tokens.saturating_add(spent.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(spent.output_tokens);
        if let Some(cost) = spent.cost_usd {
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
            for &spent in &attempt.also_used {
                usage.add_spent(spent);
            }
            let worker = attempt.receipt().and_then(|receipt| receipt.agent.as_ref());
            for agent in
                worker.into_iter().chain(attempt.reviews().into_iter().filter_map(|review| review.agent.as_ref()))
            {
                usage.add(agent);
            }
        }
        usage
    }

    /// Counts what an agent has used that left neither a receipt nor a review.
    pub fn note_use(&mut self, task: usize, spent: Spent) {
        if spent != Spent::default() {
            self.attempt_mut(task).also_used.push(spent);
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

//! How much a run's agents may use.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub usd: Option<f64>,
    /// Input and output together.
    pub tokens: Option<u64>,
}

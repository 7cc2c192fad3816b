//! `nexus doctor`: what this machine offers, and whether checks pass under nexus as they do in the shell.

mod checks;
mod machine;

use serde::Serialize;

use crate::actions::Project;
use crate::error::Result;
use crate::plan::Plan;

pub use checks::usual_plan;

#[derive(Serialize)]
pub struct Diagnosis {
    /// No finding is a problem.
    pub healthy: bool,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub health: Health,
    pub found: String,
    /// The end of what a failing check printed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// nexus works, with less than it could have.
    Lacking,
    /// Work would fail because of it.
    Problem,
}

impl Finding {
    fn ok(subject: &'static str, found: impl Into<String>) -> Self {
        Self { subject, health: Health::Ok, found: found.into(), output: String::new(), remedy: None }
    }

    fn lacking(subject: &'static str, found: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { health: Health::Lacking, remedy: Some(remedy.into()), ..Self::ok(subject, found) }
    }

    fn problem(subject: &'static str, found: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { health: Health::Problem, ..Self::lacking(subject, found, remedy) }
    }
}

/// `plan` has the checks to try, or says why there are none. `show` gets each finding as it is made.
pub fn examine(project: &Project, plan: Result<Option<Plan>>, mut show: impl FnMut(&Finding)) -> Diagnosis {
    let mut findings = Vec::new();
    let mut add = |finding: Finding| {
        show(&finding);
        findings.push(finding);
    };
    machine::examine(project, &mut add);
    match plan {
        Ok(Some(plan)) => checks::examine(project, &plan, &mut add),
        Ok(None) => add(Finding::lacking(
            "checks",
            "There is no plan, and no test command was found.",
            "Name a plan with --plan, or give nexus do a --check.",
        )),
        Err(error) => add(Finding::problem("plan", error.to_string(), error.guidance().unwrap_or("Fix that.".into()))),
    }
    Diagnosis { healthy: findings.iter().all(|finding| finding.health != Health::Problem), findings }
}

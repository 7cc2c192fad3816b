//! Making sure that the checks pass before any work is paid for. If they do not, no worker could be accepted.

use std::time::{Duration, Instant};

use super::settings::Settings;
use super::{Progress, Report};
use crate::actions::{FailedProgram, Preflight};
use crate::error::Result;
use crate::ledger::named;
use crate::plan::Plan;
use crate::runner::withheld_variables;

/// Returns how long the checks took. With `may_fail`, making them pass is the work.
pub(super) fn require(
    preflight: &Preflight,
    plan: &Plan,
    settings: &Settings,
    may_fail: bool,
    report: Report,
) -> Result<Duration> {
    let mut longest = Duration::ZERO;
    let mut timed = |check: &dyn Fn() -> Result<Option<FailedProgram>>| {
        let began = Instant::now();
        let failed = check();
        longest = longest.max(began.elapsed());
        failed
    };

    // The project comes first, so that every tree starts with what this builds.
    report(Progress::Checking(&settings.checks));
    let mut failed = timed(&|| preflight.check_in_project())?;
    // A setup may rewrite a lock file, so it is not run where the checks pass without it.
    if failed.is_some()
        && let Some(setup) = &plan.setup
    {
        report(Progress::SettingUp(&setup.program.invocation().command_line()));
        if let Some(failed) = preflight.set_up()? {
            return Err(failed.error("The project's dependencies could not be installed").hint(about_secrets("")));
        }
        report(Progress::Checking(&settings.checks));
        failed = timed(&|| preflight.check_in_project())?;
    }
    match failed {
        Some(_) if may_fail => return Ok(longest),
        Some(failed) => {
            let remedy = "Fix that, name other checks with --check, or add --failing if making them pass is the goal.";
            return Err(failed.error("The checks fail before any work").hint(about_secrets(remedy)));
        }
        None => {}
    }

    report(Progress::CheckingInTree);
    if let Some(failed) = timed(&|| preflight.check_in_tree())? {
        return Err(failed.error("The checks pass in the project, but not in a private copy of it").hint(
            "If they write outside the project, save what --print-plan prints, list that path under writable \
             in its defaults, and use nexus run --plan FILE. If they fail by chance, try again.",
        ));
    }
    Ok(longest)
}

fn about_secrets(remedy: &str) -> String {
    let withheld = withheld_variables();
    if withheld.is_empty() {
        return if remedy.is_empty() { "Install them yourself, and try again.".to_owned() } else { remedy.to_owned() };
    }
    let secrets = format!(
        "It ran without {}, which may be secrets. To pass one, add it as passEnv to what --print-plan prints.",
        named(&withheld)
    );
    format!("{remedy} {secrets}").trim_start().to_owned()
}

//! A person goes on editing the project while work is being done and judged. That must not count against the work.

use super::blame::{TreeRecipe, Variation};
use super::reader::RunReader;
use super::strays;
use super::verify_setup::Subject;
use crate::error::Error;
use crate::ledger::{Conflict, Judgement, Run, named};
use crate::plan::DoubtKind;
use crate::runner::Lease;

/// How edits that were made since private work began have made its checks fail.
pub(super) enum EditConflict {
    /// Each passes by itself, so the worker can fit its work to them.
    Together(Conflict),
    /// They fail without the work too, so only their author can help.
    Alone(Error),
}

/// `None` if nobody has edited the project, or if the checks fail without those edits as well.
pub(super) fn find_conflicting_edits(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    recipe: &TreeRecipe,
    lease: &Lease,
) -> Option<EditConflict> {
    let own = &subject.queued.as_ref()?.own;
    let watch = run.attempt(subject.index)?.watch.as_ref().or(run.watch.as_ref())?;
    let search = strays::search(reader, &run.id, watch, &reader.project.workspace.scanner());
    let earlier = search.before_every_edit(reader)?;
    let set_aside = recipe.set_aside();
    let mut edited: Vec<_> = earlier.paths().filter(|path| set_aside.binary_search(path).is_err()).collect();
    edited.sort();
    if edited.is_empty() {
        return None;
    }

    let passes = |variation| recipe.passes(reader, run, &subject.task, Some(lease), variation);
    let unmerged = recipe.change().followed_by(&own.within(|path| edited.iter().any(|edit| edit == path)));
    if !passes(Variation { strays: Some(&earlier), ..Variation::with(&unmerged) }) {
        return None;
    }
    if passes(Variation::with(&recipe.ahead)) {
        return Some(EditConflict::Together(Conflict::in_checks(Vec::new())));
    }
    // `run` shows no hints, so the remedy is part of the message.
    Some(EditConflict::Alone(Error::unavailable(format!(
        "The work passes by itself, but the checks fail on the project's edits to {}, with or without it. \
         Finish or undo those edits and repeat the command; the work is kept.",
        named(&edited)
    ))))
}

/// Each trial begins from the project as it then is. If that has changed since the pass, they do not compare with it.
/// `since` is in nanoseconds.
pub(super) fn may_explain_doubts(reader: &RunReader, subject: &Subject, judgement: &Judgement, since: i64) -> bool {
    let rests_on_a_trial = |kind| matches!(kind, DoubtKind::ChangedTests | DoubtKind::LostTests);
    // A trial whose result was reused gives a proof without counting as a run.
    let had_trials = judgement.extra_runs > 0 || judgement.proof.is_some();
    if !had_trials || !judgement.doubts.iter().any(|doubt| rests_on_a_trial(doubt.kind)) {
        return false;
    }
    let is_ahead = |path: &String| subject.recipe.as_ref().is_some_and(|recipe| recipe.ahead.files.contains_key(path));
    reader.project.workspace.source_written_since(since).is_ok_and(|paths| !paths.iter().all(is_ahead))
}

//! Who may see a run's hidden checks, and what a worker's tree gets in their place.
//!
//! A hidden check's output is recorded apart, in [`Ending::hidden`], so nothing shows it without asking for it.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use super::project::Project;
use super::reader::RunReader;
use crate::error::{Doing, Error, Result};
use crate::ledger::{Ending, GateFinding, Run};
use crate::plan::{CheckId, MAX_PLAN_BYTES, Plan, RelPath, Task, json};
use crate::sys;
use crate::workspace::TreeMarker;

impl Project {
    /// Whether the caller is a person in the project, as far as can be told.
    pub(super) fn shows_hidden_checks(&self) -> bool {
        let is_worker = self.serves_assistant || std::env::var_os("NEXUS_ATTEMPT").is_some();
        // With `-d`, a command that is given in a tree can name the project itself.
        let stands_in_tree = || std::env::current_dir().is_ok_and(|here| TreeMarker::around(&here).is_some());
        !is_worker && self.tree.is_none() && !stands_in_tree()
    }

    /// How a check ended, with a hidden one's output if the caller may see that.
    pub(super) fn ending_to_show<'e>(&self, ending: &'e Ending) -> &'e Ending {
        if ending.hidden.is_some() && self.shows_hidden_checks() { ending.in_full() } else { ending }
    }

    pub(super) fn plan_to_show(&self, plan: Arc<Plan>) -> Arc<Plan> {
        if plan.has_hidden_checks() && !self.shows_hidden_checks() { Arc::new(plan.concealed()) } else { plan }
    }

    /// The plan files among `given` that spell out hidden checks.
    fn revealing_plans<'g>(&self, given: impl IntoIterator<Item = &'g String>) -> Vec<RelPath> {
        let mut plans = Vec::new();
        for path in given.into_iter().filter_map(|path| path.parse::<RelPath>().ok()) {
            let bytes =
                sys::read_regular(&self.workspace.root().join(&path), false, MAX_PLAN_BYTES).unwrap_or_default();
            if json::decode(&bytes).is_some_and(|text| text.contains("\"hidden\"")) {
                plans.push(path);
            }
        }
        plans
    }

    /// A plan file is left out of the workers' trees, but that is no use if git has it.
    pub(super) fn note_revealing_plans(&self, plan: &Plan) {
        if !plan.has_hidden_checks() {
            return;
        }
        let given = self.given.lock().unwrap().clone();
        for path in self.revealing_plans(&given).iter().filter(|path| self.workspace.is_known_to_git(path)) {
            self.note(format_args!("git has {path}, so a worker can read the commands of hidden checks in it."));
        }
    }
}

/// Call this before an agent gets a tree. It gives the task with all that the tree must go without.
pub(super) fn prepare_for_agent(reader: &RunReader, run: &Run, task: &Task) -> Result<Task> {
    let mut task = task.clone();
    if !task.hidden.has_checks {
        return Ok(task);
    }
    let project = reader.project;
    // Someone may have run `git add -A` since the plan was pinned.
    for path in task.hidden.files.iter() {
        let refuse = |why| Error::input(format!("Task {} gets no tree: {why}.", task.id));
        project.workspace.require_unknown_to_git(path).map_err(refuse)?;
    }
    for path in project.revealing_plans(&run.given) {
        let is_needed = task.lists(path.as_str()) || task.resources.contains(&path);
        if !is_needed && !project.workspace.is_known_to_git(&path) {
            task.hidden.files.insert(path);
        }
    }

    let file = reader.concealed_plan_file();
    fs::create_dir_all(reader.lease_folder()).doing("create", &file)?;
    let concealed = json::compact(&run.plan.concealed());
    if fs::read_to_string(&file).ok().as_ref() != Some(&concealed) {
        // Another worker may be reading it, so it is replaced whole.
        let new = tempfile::NamedTempFile::new_in(reader.lease_folder()).doing("write", &file)?;
        fs::write(&new, concealed).doing("write", &file)?;
        new.persist(&file).map_err(|error| error.error).doing("write", &file)?;
    }
    Ok(task)
}

impl RunReader<'_> {
    fn concealed_plan_file(&self) -> PathBuf {
        self.lease_folder().join("concealed-plan")
    }

    /// A tree at the project's path has the ledger of a run with hidden checks covered. This is all that it gets.
    pub(super) fn plan_in_place_of_ledger(&self) -> Option<Plan> {
        if self.project.store.exists(&self.id) || self.project.shows_hidden_checks() {
            return None;
        }
        serde_json::from_slice(&fs::read(self.concealed_plan_file()).ok()?).ok()
    }
}

/// Whether this is a check of the task's that anyone may see.
pub(super) fn is_visible(task: &Task, check: &CheckId) -> bool {
    task.visible_checks().any(|visible| visible.id == *check)
}

/// The hidden check that failed at the last gate, with its output, if the caller may see that.
pub(super) fn failure_at_gate<'r>(reader: &RunReader, run: &'r Run, task: usize) -> Option<(&'r CheckId, String)> {
    let GateFinding::Failed { check, output, .. } = run.gate_finding(task)? else { return None };
    if is_visible(run.task(task), check) || !reader.project.shows_hidden_checks() {
        return None;
    }
    Some((check, reader.text(output)))
}

/// The end of what the hidden check printed for which the task has failed, if the caller may see that.
pub(super) fn failure_output(reader: &RunReader, run: &Run, task: usize) -> Option<String> {
    if let Some((_, output)) = failure_at_gate(reader, run, task) {
        return Some(output);
    }
    let ending = &run.attempt(task)?.verifications().next_back()?.failed_check()?.ending;
    ending.hidden.as_ref()?;
    Some(reader.quote(&reader.project.ending_to_show(ending).streams()))
}

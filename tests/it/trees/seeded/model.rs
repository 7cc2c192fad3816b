//! What one run may show and do, given what its worker and the user have done. It knows nothing of how nexus works.

use std::collections::BTreeSet;

use super::driver::MOST_ATTEMPTS;
use super::files::{BROKEN, Edit, Files, is_within};

const STALE: i32 = 3;

#[derive(Default)]
pub struct Model {
    task: &'static str,
    /// The folder that it may write. For a task without a scope, this is empty, which stands for the whole project.
    scope: &'static str,
    /// The project as it was when the latest attempt began.
    base: Files,
    /// The paths that the user or the other run has changed since then.
    changed_by_others: BTreeSet<String>,
    /// The source as each attempt found it.
    starts: Vec<Files>,
    /// What the latest attempt's tree must hold.
    pub tree: Files,
    /// The paths that any attempt has edited.
    edited: BTreeSet<String>,
    /// The lines that the latest attempt has written.
    written: BTreeSet<String>,
    /// The paths that this run has changed in the project.
    published: BTreeSet<String>,
    /// The source that each check was given.
    checked: Vec<Files>,
    /// What the latest check built from, and its product.
    built: Option<(Files, String)>,
    /// The texts that must stay in the store until the run is removed.
    kept: Vec<String>,
    scope_was_disturbed: bool,
    /// Whether any of the latest attempt's work has been published.
    pub is_in_project: bool,
}

impl Model {
    pub fn new(task: &'static str, scopeless: bool) -> Self {
        Self { task, scope: if scopeless { "" } else { task }, ..Self::default() }
    }

    /// The user, or the other run, has changed the project.
    pub fn others_changed(&mut self, before: &Files, after: &Files) {
        self.scope_was_disturbed |= before.within(self.scope) != after.within(self.scope);
        self.changed_by_others.extend(before.differences(after).into_iter().map(String::from));
    }

    /// A worker begins from the project as it is, with the earlier attempts' changes to the scope.
    /// Where those met someone else's, it may be given the project's file, and its own lines in the brief.
    pub fn worker_began(&mut self, seen: Files, brief: &str, project: &Files) {
        self.kept = self.texts_to_keep();
        self.built = None;
        let mut handed_back = BTreeSet::new();
        for path in self.changed_by_others.iter().filter(|path| is_within(path, self.scope)) {
            if self.is_in_project || seen.0.get(path) != project.0.get(path) {
                continue;
            }
            handed_back.insert(path.as_str());
            for line in self.tree.lines(path).difference(&seen.lines(path)) {
                let is_new = !self.base.lines(path).contains(line);
                assert!(!is_new || brief.contains(&format!("+{line}")), "lost: {line} is not in:\n{brief}");
            }
        }
        self.assert_is_project_plus_work(&seen, project, &handed_back);
        for path in seen.differences(project) {
            assert!(is_within(path, self.scope), "steady: the worker began from another {path} than the project's");
        }
        self.is_in_project = false;
        self.written.clear();
        self.changed_by_others.clear();
        self.base = project.clone();
        self.starts.push(seen.clone());
        self.tree = seen;
    }

    pub fn worker_made(&mut self, edit: &Edit) {
        self.tree.apply(edit);
        let (Edit::Write { path, .. } | Edit::Append { path, .. } | Edit::Delete { path } | Edit::Chmod { path, .. }) =
            edit;
        self.edited.insert(path.clone());
        if let Edit::Write { text, .. } | Edit::Append { text, .. } = edit {
            self.written.insert(text.clone());
        }
    }

    pub fn worker_saw(&self, seen: &Files) {
        assert_eq!(*seen, self.tree, "steady: the worker's source has changed, and not by its hand");
    }

    pub fn check_began(&mut self, seen: Files, project: &Files) {
        // A trial does not count as a check, so nothing may be published on the strength of it.
        let is_trial = self.is_trial_without_users_edits(&seen, project);
        if !is_trial {
            self.assert_is_project_plus_work(&seen, project, &BTreeSet::new());
            self.checked.push(seen);
        }
        self.built = None;
    }

    /// After a failure, the checks run again without what the user has edited since the attempt began.
    fn is_trial_without_users_edits(&self, seen: &Files, project: &Files) -> bool {
        let has_failed = self.built.as_ref().is_some_and(|(_, product)| product.contains(BROKEN));
        let mut left_out = Vec::from_iter(seen.differences(project));
        left_out.retain(|path| is_within(path, self.scope) && !self.edited.contains(*path));
        has_failed && !left_out.is_empty() && left_out.iter().all(|path| seen.text(path) == self.base.text(path))
    }

    pub fn check_built(&mut self, source: Files, product: String) {
        self.built = Some((source, product));
    }

    fn assert_is_project_plus_work(&self, seen: &Files, project: &Files, handed_back: &BTreeSet<&str>) {
        let seen = seen.within(self.scope);
        let project = project.within(self.scope);
        // If a kill and then the user's edit have stopped publishing half way, the work is judged in a tree again.
        let may_be_half_published = self.scope_was_disturbed && seen != project;
        if self.starts.is_empty() || (self.is_in_project && !may_be_half_published) {
            assert_eq!(seen, project, "the source is not the project's");
            return;
        }
        if !self.scope_was_disturbed {
            assert_eq!(seen, self.tree.within(self.scope), "the source is not as the worker left it");
        }
        for path in seen.differences(&project) {
            assert!(self.edited.contains(path), "{path} is not the project's, though no worker changed it");
            // Checks that are run again at once, as to find the cause of a failure, get the same merge.
            let is_as_last_checked = self.built.as_ref().is_some_and(|(last, _)| last.text(path) == seen.text(path));
            if !is_as_last_checked {
                self.assert_is_merged(path, &project, &seen);
            }
        }
        for path in
            self.tree.0.keys().filter(|path| is_within(path, self.scope) && !handed_back.contains(path.as_str()))
        {
            for line in self.written_lines(&self.tree, path) {
                assert!(seen.lines(path).contains(line), "lost: the worker's {line} in {path}");
            }
        }
    }

    /// `result` must be the project's file, with the lines that the worker added and without those that it removed.
    fn assert_is_merged(&self, path: &str, project: &Files, result: &Files) {
        if project.text(path) == self.base.text(path) {
            assert_eq!(result.text(path), self.tree.text(path), "{path} is not what the worker wrote");
            return;
        }
        let base = self.base.lines(path);
        let own = self.tree.lines(path);
        let expected = &(&project.lines(path) - &(&base - &own)) | &(&own - &base);
        assert_eq!(result.lines(path), expected, "lost: {path} is no merge of the project's and the worker's");
        for line in self.written_lines(result, path) {
            assert_eq!(result.text(path).unwrap().matches(line).count(), 1, "{line} has arrived twice");
        }
    }

    fn written_lines<'f>(&self, files: &'f Files, path: &str) -> Vec<&'f str> {
        files.lines(path).into_iter().filter(|line| self.written.contains(*line)).collect()
    }

    /// The project has gone from `before` to `after` while only this run was moving.
    pub fn project_changed(&mut self, before: &Files, after: &Files) {
        for path in before.differences(after) {
            assert!(is_within(path, self.scope), "lost: {path} was changed, and is outside the scope");
            self.assert_is_merged(path, before, after);
            if let (Some(old), Some(new)) = (before.mode(path), after.mode(path))
                && old != new
            {
                let began_from_it = self.starts.iter().any(|start| start.mode(path) == Some(old));
                assert!(began_from_it && self.tree.mode(path) == Some(new), "lost: the mode {old:o} of {path}");
            }
            self.assert_was_judged(path, after);
            self.kept.extend(before.text(path).map(String::from));
            self.published.insert(path.to_owned());
            self.is_in_project = true;
        }
    }

    fn assert_was_judged(&self, path: &str, project: &Files) {
        let Some((source, product)) = &self.built else { panic!("judged: {path} arrived before any check ended") };
        assert_eq!(Some(source), self.checked.last(), "judged: the source changed under the check");
        assert_eq!(project.text(path), source.text(path), "judged: {path} is not what the check saw");
        if !self.scope_was_disturbed {
            assert_eq!(project.mode(path), source.mode(path), "judged: {path} has another mode than the check saw");
        }
        for path in source.0.keys() {
            let was_left_out = !is_within(path, self.scope) && !self.written_lines(source, path).is_empty();
            assert!(!was_left_out, "judged: the check saw the worker's {path}, which is not published");
        }
        let code = source.text(&format!("{}/code", self.task)).unwrap();
        assert!(!code.contains(BROKEN), "clean build: work that fails one was published");
        assert_eq!(product, code, "clean build: the check passed on a stale product");
    }

    /// `nexus run` has exited by itself.
    pub fn run_ended(&self, exit_code: i32, project: &Files) {
        let scope = project.within(self.scope);
        // The gate also finds work stale if files outside its scope change while the gate runs.
        let is_accepted = exit_code == 0 || (exit_code == STALE && !self.scope_was_disturbed);
        if !is_accepted {
            let is_out_of_attempts = self.starts.len() >= MOST_ATTEMPTS;
            assert!(self.scope_was_disturbed || is_out_of_attempts, "the run gave up for no reason");
            return;
        }
        // Evidence notes whether a file is executable, and no more of its mode.
        let is_the_same = |seen: &Files| {
            let essence =
                |files: &Files, path: &str| files.0.get(path).map(|file| (file.text.clone(), file.mode & 0o100));
            let paths = scope.0.keys().chain(seen.0.keys());
            paths.filter(|path| self.answers_for(path)).all(|path| essence(seen, path) == essence(&scope, path))
        };
        assert!(self.checked.iter().any(is_the_same), "judged: no check saw the accepted files");
        let code = scope.text(&format!("{}/code", self.task)).unwrap();
        assert!(!code.contains(BROKEN), "clean build: work that fails one was accepted");
        if !self.scope_was_disturbed {
            assert_eq!(scope, self.tree.within(self.scope), "judged: only a part of the work arrived");
        }
    }

    /// A task without a scope answers only for the files that it has changed.
    fn answers_for(&self, path: &str) -> bool {
        if self.scope.is_empty() { self.published.contains(path) } else { is_within(path, self.scope) }
    }

    /// What the latest attempt wrote and left in its tree, inside its scope or outside.
    pub fn lines_left(&self) -> Vec<&str> {
        self.tree.0.keys().flat_map(|path| self.written_lines(&self.tree, path)).collect()
    }

    /// What any attempt left, and what publishing replaced.
    pub fn texts_to_keep(&self) -> Vec<String> {
        let left = self.tree.0.iter().filter(|(path, _)| !self.written_lines(&self.tree, path).is_empty());
        left.map(|(_, file)| &file.text).chain(&self.kept).cloned().collect()
    }
}

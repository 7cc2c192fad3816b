//! What one run may show and do, given what its worker and the user have done. It knows nothing of how nexus works.

use std::collections::BTreeSet;

use super::driver::MOST_ATTEMPTS;
use super::files::{BROKEN, Edit, Files, is_within};

const STALE: i32 = 3;

#[derive(Default)]
pub struct Model {
    scope: &'static str,
    /// The source as each attempt found it.
    starts: Vec<Files>,
    /// What the latest attempt's tree must hold.
    pub tree: Files,
    /// The paths that any attempt has edited.
    edited: BTreeSet<String>,
    /// The texts that the latest attempt has written.
    written: Vec<String>,
    /// The source that each check was given.
    checked: Vec<Files>,
    /// What the latest check built from, and its product.
    built: Option<(Files, String)>,
    /// The texts that must stay in the store until the run is removed.
    kept: Vec<String>,
    user_changed_the_scope: bool,
    /// Whether any of the latest attempt's work has been published.
    pub is_in_project: bool,
}

impl Model {
    pub fn new(scope: &'static str) -> Self {
        Self { scope, ..Self::default() }
    }

    pub fn user_changed(&mut self, before: &Files, after: &Files) {
        self.user_changed_the_scope |= before.within(self.scope) != after.within(self.scope);
    }

    /// A worker begins from the project as it is, with the earlier attempts' changes to the scope.
    pub fn worker_began(&mut self, seen: Files, project: &Files) {
        self.kept = self.texts_to_keep();
        self.assert_is_project_plus_work(&seen, project);
        for path in seen.differences(project) {
            assert!(is_within(path, self.scope), "steady: the worker began from another {path} than the project's");
        }
        self.is_in_project = false;
        self.written.clear();
        self.starts.push(seen.clone());
        self.tree = seen;
    }

    pub fn worker_made(&mut self, edit: &Edit) {
        self.tree.apply(edit);
        let (Edit::Write { path, .. } | Edit::Delete { path } | Edit::Chmod { path, .. }) = edit;
        self.edited.insert(path.clone());
        if let Edit::Write { text, .. } = edit {
            self.written.push(format!("{text}\n"));
        }
    }

    pub fn worker_saw(&self, seen: &Files) {
        assert_eq!(*seen, self.tree, "steady: the worker's source has changed, and not by its hand");
    }

    pub fn check_began(&mut self, seen: Files, project: &Files) {
        self.assert_is_project_plus_work(&seen, project);
        self.built = None;
        self.checked.push(seen);
    }

    pub fn check_built(&mut self, source: Files, product: String) {
        self.built = Some((source, product));
    }

    fn assert_is_project_plus_work(&self, seen: &Files, project: &Files) {
        let seen = seen.within(self.scope);
        let project = project.within(self.scope);
        // If a kill and then the user's edit have stopped publishing half way, the work is judged in a tree again.
        let may_be_half_published = self.user_changed_the_scope && seen != project;
        if self.starts.is_empty() || (self.is_in_project && !may_be_half_published) {
            assert_eq!(seen, project, "the source is not the project's");
            return;
        }
        if !self.user_changed_the_scope {
            assert_eq!(seen, self.tree.within(self.scope), "the source is not as the worker left it");
        }
        for path in seen.differences(&project) {
            assert!(self.edited.contains(path), "{path} is not the project's, though no worker changed it");
            assert_eq!(seen.text(path), self.tree.text(path), "{path} is neither the project's nor the worker's");
        }
        for (path, file) in &self.tree.within(self.scope).0 {
            if self.written.contains(&file.text) {
                assert_eq!(seen.text(path), self.tree.text(path), "lost: the worker's {path}");
            }
        }
    }

    /// The project has gone from `before` to `after` while only this run was moving.
    pub fn project_changed(&mut self, before: &Files, after: &Files) {
        for path in before.differences(after) {
            assert!(is_within(path, self.scope), "lost: {path} was changed, and is outside the scope");
            let began_from_it = self.starts.iter().any(|start| start.text(path) == before.text(path));
            let keeps_its_text = before.text(path) == after.text(path);
            assert!(
                began_from_it || keeps_its_text,
                "lost: {:?} in {path}, which the worker did not begin from",
                before.text(path)
            );
            assert_eq!(after.text(path), self.tree.text(path), "{path} is not what the worker wrote");
            if let (Some(old), Some(new)) = (before.mode(path), after.mode(path))
                && old != new
            {
                let began_from_it = self.starts.iter().any(|start| start.mode(path) == Some(old));
                assert!(began_from_it && self.tree.mode(path) == Some(new), "lost: the mode {old:o} of {path}");
            }
            self.assert_was_judged(path, after);
            self.kept.extend(before.text(path).map(String::from));
            self.is_in_project = true;
        }
    }

    fn assert_was_judged(&self, path: &str, project: &Files) {
        let Some((source, product)) = &self.built else { panic!("judged: {path} arrived before any check ended") };
        assert_eq!(Some(source), self.checked.last(), "judged: the source changed under the check");
        assert_eq!(project.text(path), source.text(path), "judged: {path} is not what the check saw");
        if !self.user_changed_the_scope {
            assert_eq!(project.mode(path), source.mode(path), "judged: {path} has another mode than the check saw");
        }
        for (path, file) in &source.0 {
            let was_left_out = !is_within(path, self.scope) && self.written.contains(&file.text);
            assert!(!was_left_out, "judged: the check saw the worker's {path}, which is not published");
        }
        let code = source.text(&format!("{}/code", self.scope)).unwrap();
        assert!(!code.contains(BROKEN), "clean build: work that fails one was published");
        assert_eq!(product, code, "clean build: the check passed on a stale product");
    }

    /// `nexus run` has exited by itself.
    pub fn run_ended(&self, exit_code: i32, project: &Files) {
        let scope = project.within(self.scope);
        // The gate also finds work stale if files outside its scope change while the gate runs.
        let is_accepted = exit_code == 0 || (exit_code == STALE && !self.user_changed_the_scope);
        if !is_accepted {
            let is_out_of_attempts = self.starts.len() >= MOST_ATTEMPTS;
            assert!(self.user_changed_the_scope || is_out_of_attempts, "the run gave up for no reason");
            return;
        }
        // Evidence notes whether a file is executable, and no more of its mode.
        let is_the_same = |seen: &Files| {
            let essence =
                |files: &Files, path: &str| files.0.get(path).map(|file| (file.text.clone(), file.mode & 0o100));
            let paths = scope.0.keys().chain(seen.0.keys());
            paths.filter(|path| is_within(path, self.scope)).all(|path| essence(seen, path) == essence(&scope, path))
        };
        assert!(self.checked.iter().any(is_the_same), "judged: no check saw the accepted files");
        let code = scope.text(&format!("{}/code", self.scope)).unwrap();
        assert!(!code.contains(BROKEN), "clean build: work that fails one was accepted");
        if !self.user_changed_the_scope {
            assert_eq!(scope, self.tree.within(self.scope), "judged: only a part of the work arrived");
        }
    }

    /// What the latest attempt wrote and left in its tree, inside its scope or outside.
    pub fn texts_left(&self) -> Vec<String> {
        let texts = self.tree.0.values().map(|file| file.text.clone());
        texts.filter(|text| self.written.contains(text)).collect()
    }

    /// What any attempt left, and what publishing replaced.
    pub fn texts_to_keep(&self) -> Vec<String> {
        [self.kept.clone(), self.texts_left()].concat()
    }
}

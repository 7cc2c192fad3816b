//! `uat`: the statements for a person to try, their answers, and the verdict on them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::input::statement;
use super::{Advice, OpenRun};
use crate::error::{Doing, Error, Result};
use crate::ledger::{Answer, Fault, Mark, Question, Refusal, Run, Situation, Tally, Time, Trial, Verdict};
use crate::plan::{Digest, MAX_PLAN_BYTES, RunId, Setting, TaskId, UatMode};
use crate::sys;
use crate::workspace::Config;

/// The key in a plan's `config` that names the document which tells a tester what to do.
pub const RECIPE_SETTING: &str = "uatRecipe";

/// Where human acceptance of a run stands.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sheet {
    pub run_id: RunId,
    #[serde(serialize_with = "as_status")]
    pub status: Verdict,
    pub tally: Tally,
    pub tester: Option<String>,
    pub recorded_at: Option<Time>,
    pub recipe: Option<String>,
    pub statements: Vec<Statement>,
    pub next: Option<String>,
}

#[derive(Serialize)]
pub struct Statement {
    pub task: TaskId,
    /// The first line of the task's objective.
    #[serde(skip)]
    pub purpose: String,
    pub statement: String,
    /// `None` while the task has nothing to try.
    pub fingerprint: Option<Digest>,
    #[serde(serialize_with = "as_status")]
    pub status: Verdict,
    pub answer: Option<Answer>,
}

pub fn status_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Passed => "passed",
        Verdict::Failed => "failed",
        Verdict::Unfinished => "awaiting",
        Verdict::Stale => "stale",
    }
}

fn as_status<S: Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(status_word(*verdict))
}

/// The file that the page saves.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "the results that the acceptance page saves")]
struct Results {
    run_id: RunId,
    tester: String,
    answers: Vec<Answer>,
}

impl OpenRun<'_> {
    pub fn uat_sheet(&self) -> Result<Sheet> {
        let seen = self.inspect()?;
        let run = &*seen.run;
        run.require_uat().map_err(|refusal| self.uat_error(refusal))?;
        let questions = run.questions(0..run.tasks.len(), &seen.situation);
        if questions.is_empty() {
            return Err(Error::unavailable(format!("No task of run {} has an acceptance statement yet.", self.id))
                .hint(self.project.command(format_args!("status {}", self.id))));
        }
        let (tally, trial) = (Tally::of(&questions), run.trials.last());
        let statement = |question: &Question| Statement {
            task: run.task(question.task).id.clone(),
            purpose: run.task(question.task).objective.lines().next().unwrap_or_default().to_owned(),
            statement: question.statement.to_owned(),
            fingerprint: question.fingerprint,
            status: question.verdict(),
            answer: question.answer.cloned(),
        };
        Ok(Sheet {
            run_id: self.id.clone(),
            status: tally.verdict(),
            tally,
            tester: trial.map(|trial| trial.tester.clone()),
            recorded_at: trial.map(|trial| trial.at),
            recipe: match run.plan.config.get(RECIPE_SETTING) {
                Some(Setting::Text(path)) => Some(path.clone()),
                _ => None,
            },
            statements: questions.iter().map(statement).collect(),
            next: self.after_trial(run, &questions),
        })
    }

    fn after_trial(&self, run: &Run, questions: &[Question]) -> Option<String> {
        let on_run = |verb: &str| self.project.command(format_args!("{verb} {}", self.id));
        let at_fault = questions.iter().find_map(|question| {
            let answer = question.answer.filter(|_| question.verdict() == Verdict::Failed)?;
            (answer.result == Mark::Failed && answer.class == Some(Fault::Product)).then_some(answer)
        });
        match (Tally::of(questions).verdict(), at_fault) {
            (Verdict::Passed, _) => (run.accepted_count() < run.tasks.len()).then(|| on_run("status")),
            (Verdict::Failed, Some(answer)) => Some(self.command("reject", &answer.task, "--note 'WHAT WENT WRONG'")),
            _ if questions.iter().any(|question| question.fingerprint.is_none()) => Some(on_run("status")),
            _ => Some(on_run("uat page")),
        }
    }

    /// Writes the page to `out`, or else under `output_folder`, and says where.
    pub fn write_uat_page(&self, page: &str, out: Option<&Path>) -> Result<PathBuf> {
        let root = self.project.workspace.root();
        let file = match out {
            Some(out) => std::path::absolute(out).doing("find", out)?,
            None => {
                let path = Config::output_folder(root)?.join(&format!("uat/uat-{}.html", self.id));
                if let Some(owner) = self.load()?.plan.tasks.iter().find(|task| task.may_write(path.as_str())) {
                    let message = format!("{path} lies in the scope of task {}, which it would make stale.", owner.id);
                    return Err(Error::input(message).hint("Name another place with --out."));
                }
                // A link that a worker left in the page's place must not be written through.
                sys::if_present(std::fs::remove_file(root.join(&path))).doing("replace", &path)?;
                root.join(path)
            }
        };
        file.parent().map_or(Ok(()), std::fs::create_dir_all).doing("create the folder of", &file)?;
        std::fs::write(&file, page).doing("write", &file)?;
        Ok(file)
    }

    pub fn record_uat(&self, input: &Path) -> Result<()> {
        let text = self.project.read_given("--input", input, MAX_PLAN_BYTES)?;
        let results: Results = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
            .map_err(|error| Error::input(format!("{}: {error}", input.display())))?;
        if results.run_id != self.id {
            return Err(Error::input(format!("These results are for run {}, not {}.", results.run_id, self.id)));
        }
        let tester = statement("tester", Some(&results.tester))?;
        let trial = Trial { at: sys::now(), tester, answers: results.answers };
        self.change_run(|run, _, _| run.record_trial(trial).map_err(|refusal| self.uat_error(refusal))).map(drop)
    }

    fn uat_error(&self, refusal: Refusal) -> Error {
        let hint = match refusal {
            Refusal::UatOff => {
                let amend = self.project.command(format_args!("amend {} --reason 'Test by hand.'", self.id));
                format!("Change uat.mode in _bmad/config.yaml, then: {amend}")
            }
            _ => "Nothing was recorded. Correct the file, or fill in a new page.".to_owned(),
        };
        Error::from(refusal).hint(hint)
    }

    /// What a run's summary says about human acceptance, once it has been delivered. Until then, advice says it.
    pub fn uat_summary(&self, run: &Run) -> Option<String> {
        let delivery = run.plan.tasks.iter().rposition(|task| task.needs_human_trial())?;
        run.is_accepted(delivery).then(|| self.uat_at_delivery(run, delivery).why)
    }

    /// The result to quote at the delivery checkpoint, with a command if delivery waits for a better one.
    pub(super) fn uat_at_delivery(&self, run: &Run, task: usize) -> Advice {
        if run.plan.uat == Some(UatMode::Off) {
            return Advice { why: "Human acceptance is off (uat.mode); nobody has tried the work.".into(), next: None };
        }
        let questions = run.questions(run.plan.graph().lineage(task), &Situation::as_recorded(run, &[]));
        let tally = Tally::of(&questions);
        let by = run.trials.last().map(|trial| format!(", tested by {:.60}", trial.tester)).unwrap_or_default();
        let why = format!("Human acceptance: {} ({tally}{by}).", status_word(tally.verdict()));
        match tally.verdict() {
            Verdict::Passed => Advice { why, next: None },
            _ if run.waits_for_trial(task) => Advice { why, next: self.after_trial(run, &questions) },
            _ if questions.is_empty() => Advice { why, next: None },
            _ => {
                let page = self.project.command(format_args!("uat page {}", self.id));
                Advice { why: format!("{why} To try the work: {page}."), next: None }
            }
        }
    }
}

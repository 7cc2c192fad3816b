//! `uat`: the statements for a person to try, their answers, and the verdict on them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

pub use super::advice::acceptance_word;
use super::input::statement;
use super::reader::RunReader;
use super::run_state::inspect;
use super::transaction::{commit, lock};
use crate::command::{Command, Suggestion, next_fields};
use crate::error::{Doing, Error, Result};
use crate::ledger::{Answer, Question, Refusal, Run, Tally, Time, Trial, Verdict, testers};
use crate::plan::{Digest, MAX_PLAN_BYTES, RunId, Setting, TaskId};
use crate::state::{NewBlobs, Patience};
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
    /// Who made the latest recording, and when.
    pub tester: Option<String>,
    pub recorded_at: Option<Time>,
    /// Everyone whose answers count.
    pub testers: Vec<String>,
    /// Whether the work has been committed.
    pub closed: bool,
    pub recipe: Option<String>,
    pub statements: Vec<Statement>,
    #[serde(flatten, serialize_with = "next_fields")]
    pub next: Option<Suggestion>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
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
    /// Who gave the answer, and when it was recorded.
    pub tester: Option<String>,
    pub recorded_at: Option<Time>,
}

fn as_status<S: Serializer>(verdict: &Verdict, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(acceptance_word(*verdict))
}

/// The file that the page saves.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "the results that the acceptance page saves")]
struct Results {
    run_id: RunId,
    tester: String,
    answers: Vec<Answer>,
}

pub fn sheet(reader: &RunReader) -> Result<Sheet> {
    let state = inspect(reader)?;
    let run = &*state.run;
    run.require_uat().map_err(|refusal| explain(reader, refusal))?;
    let questions = run.questions(0..run.tasks.len(), &state.situation);
    if questions.is_empty() {
        let error = Error::unavailable(format!("No task of run {} has an acceptance statement yet.", run.id));
        return Err(error.next(reader.suggest(Command::Status(None))));
    }
    let tally = Tally::of(&questions);
    let trial = run.trials.last();
    Ok(Sheet {
        run_id: run.id.clone(),
        status: tally.verdict(),
        tally,
        tester: trial.map(|trial| trial.tester.clone()),
        recorded_at: trial.map(|trial| trial.at),
        testers: testers(&questions).into_iter().map(str::to_owned).collect(),
        closed: run.closed.is_some(),
        recipe: match run.plan.config.get(RECIPE_SETTING) {
            Some(Setting::Text(path)) => Some(path.clone()),
            _ => None,
        },
        statements: questions.iter().map(|question| Statement::new(run, question)).collect(),
        next: reader.advisor(run).after_trial(&questions),
    })
}

impl Statement {
    fn new(run: &Run, question: &Question) -> Self {
        let task = run.task(question.task);
        Self {
            task: task.id.clone(),
            purpose: task.objective.lines().next().unwrap_or_default().to_owned(),
            statement: question.statement.to_owned(),
            fingerprint: question.fingerprint,
            status: question.verdict(),
            answer: question.answer.cloned(),
            tester: question.trial.map(|trial| trial.tester.clone()),
            recorded_at: question.trial.map(|trial| trial.at),
        }
    }
}

/// Writes the page to `out`, or else under `output_folder`, and says where.
pub fn write_page(reader: &RunReader, page: &str, out: Option<&Path>) -> Result<PathBuf> {
    let file = match out {
        Some(out) => std::path::absolute(out).doing("find", out)?,
        None => clear_usual_place(reader)?,
    };
    if let Some(folder) = file.parent() {
        std::fs::create_dir_all(folder).doing("create the folder of", &file)?;
    }
    std::fs::write(&file, page).doing("write", &file)?;
    Ok(file)
}

fn clear_usual_place(reader: &RunReader) -> Result<PathBuf> {
    let root = reader.project.workspace.root();
    let folder = Config::output_folder(root)?.join("uat");
    let path = folder.join(&format!("uat-{}.html", reader.id));
    let run = reader.load()?;
    if run.closed.is_none()
        && let Some(owner) = run.plan.tasks.iter().find(|task| task.lists(path.as_str()))
    {
        let message = format!("{path} lies in the scope of task {}, which it would make stale.", owner.id);
        return Err(Error::input(message).hint("Name another place with --out."));
    }
    // A link that a worker left in the page's place must not be written through.
    sys::if_present(sys::remove_file(root.join(&path))).doing("replace", &path)?;
    ignore_pages(&root.join(&folder)).doing("write .gitignore in", &folder)?;
    Ok(root.join(path))
}

/// Keeps pages out of the project's source, where they would count as the work of a task that has no scope, and get
/// into commits. A `.gitignore` that is there already is left as it is.
fn ignore_pages(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    match std::fs::File::create_new(folder.join(".gitignore")) {
        Ok(mut file) => file.write_all(b"/.gitignore\n/uat-*.html\n"),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

/// Stores the results that the page saved in the file `input`.
pub fn record(reader: &RunReader, input: &Path) -> Result<()> {
    let text = reader.project.read_given("--input", input, MAX_PLAN_BYTES)?;
    let results: Results = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text))
        .map_err(|error| Error::input(format!("{}: {error}", input.display())))?;
    if results.run_id != reader.id {
        return Err(Error::input(format!("These results are for run {}, not {}.", results.run_id, reader.id)));
    }
    let trial = Trial { at: sys::now(), tester: statement("tester", Some(&results.tester))?, answers: results.answers };
    // This is the one change that a closed run takes, and it depends on no file.
    let writer = lock(reader, Patience::Usual)?;
    let mut run = Run::clone(&*reader.load()?);
    run.advance_clock(&reader.other_runs(true)?);
    run.record_trial(trial).map_err(|refusal| explain(reader, refusal))?;
    commit(reader, writer, run, &NewBlobs::default())?;
    Ok(())
}

fn explain(reader: &RunReader, refusal: Refusal) -> Error {
    if refusal == Refusal::UatOff {
        let amend = reader.suggest(Command::Amend { reason: "Test by hand." });
        return Error::from(refusal).hint("Change uat.mode in _bmad/config.yaml first.").next(amend);
    }
    Error::from(refusal).hint("Nothing was recorded. Correct the file, or fill in a new page.")
}

/// What a run's summary says about human acceptance once the work has been delivered. Until then, advice says it.
pub fn summary(reader: &RunReader, run: &Run) -> Option<String> {
    let last = run.plan.tasks.iter().rposition(|task| task.needs_human_trial())?;
    if run.is_accepted(last) { Some(reader.advisor(run).on_human_acceptance(last).why) } else { None }
}

//! Review: a second agent reads work that has passed its checks, in a tree whose changes are dropped.

use std::collections::BTreeSet;

use super::super::agent_settings::undoing_workers;
use super::super::agents::{describe_refusal, outage_if_gone, pin_if_updated};
use super::super::blame::{TreeRecipe, UnfinishedFiles, Variation};
use super::super::hidden::prepare_for_agent;
use super::super::launch::{Assignment, job_for, place_job};
use super::super::private::can_use_trees;
use super::super::prompt_patches::PromptPatches;
use super::super::reader::RunReader;
use super::super::site::Site;
use super::super::verify_setup::Subject;
use super::{judged_change, review_brief};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{AgentReport, Blob, Doubt, Judgement, Outcome, Receipt, Refusal, Review, ReviewVerdict, Run, Stop};
use crate::plan::{Adapter, DoubtKind, Execution, Task};
use crate::runner::{JobResult, Lease, steers_agents};

/// How much of an answer is recorded and quoted. `logs` has the rest.
const MOST_ANSWER_BYTES: usize = 4000;
/// How many lines of a failed reviewer's standard error are.
const ERROR_LINES: usize = 5;
/// How often a reviewer that has gone silent is started again.
const MOST_STALLS: usize = 2;

/// What a verification allows its reviewers, and what it learns of them besides their verdict.
#[derive(Default)]
pub(in crate::actions) struct ReviewSession {
    /// As in [`VerifyOptions`](crate::actions::VerifyOptions).
    pub waits_for_agents: bool,
    /// The reports of the reviewers that stalled, were turned away or were stopped.
    pub unfinished: Vec<AgentReport>,
}

/// What every reviewer of one piece of work is given.
struct Case<'a> {
    subject: &'a Subject<'a>,
    brief: String,
    /// The files that the diff leaves out because they hold a forbidden one. The tree goes without them too.
    copies: BTreeSet<String>,
    lease: &'a Lease,
}

/// Adds the review to the judgement, if one is due.
///
/// It waits while other doubts stand, since that work is going back anyway. A person's approval covers only the
/// doubts that they were shown, so work that they take is still reviewed before it arrives.
pub(super) fn add_review(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    judgement: &mut Judgement,
    lease: &Lease,
    session: &mut ReviewSession,
) -> Result<()> {
    let task = &subject.task;
    let attempt = run.attempt(subject.index).ok_or(Refusal::NotStarted)?;
    let reviewers = run.reviewers(subject.index);
    let Some((first, others)) = reviewers.split_first() else { return Ok(()) };
    // A review that gave no verdict is tried again, unless a person has taken the work without one.
    if !judgement.has_verdict() && !attempt.doubts_in(judgement).is_empty() {
        judgement.review = None;
        judgement.doubts.retain(|doubt| doubt.kind != DoubtKind::Review);
    }
    let is_settled = judgement.review.is_some() || judgement.doubts.iter().any(|doubt| doubt.kind == DoubtKind::Review);
    if is_settled || task.allow.contains(&DoubtKind::Review) || !attempt.doubts_in(judgement).is_empty() {
        return Ok(());
    }
    let mut doubt = |message| judgement.doubts.push(Doubt { kind: DoubtKind::Review, message });
    let Some(change) = judged_change(reader, run, subject)? else {
        doubt("The work could not be reviewed, because its change was not recorded.".to_owned());
        return Ok(());
    };
    if let Err(why) = can_use_trees(reader) {
        doubt(format!("The work could not be reviewed, because private trees are unavailable ({why})."));
        return Ok(());
    }

    let may_come_back = session.waits_for_agents && outage_if_gone(reader, first).is_some();
    if !may_come_back && !can_start(reader, first)? {
        let command = &first.command;
        doubt(format!(
            "The reviewer could not be started: {command} is gone or has changed. nexus amend pins it anew."
        ));
        return Ok(());
    }

    // A person may have told the task something while its checks ran.
    let latest = reader.load()?;
    let record = latest.plan.graph().index_of(&task.id).map(|index| &latest.tasks[index]);
    let guidance = record.map_or(&[][..], |record| &record.guidance);
    let (files, _) = reader.project.workspace.work(attempt.work_id()).diff(&change)?;
    let patch = PromptPatches::new(reader, &run.plan, task)?.of(&files);
    let brief = review_brief::brief(reader, task, guidance, attempt, &files, &patch.text, lease)?;
    let case = Case { subject, brief, copies: patch.copies, lease };
    let mut heard = hear(reader, run, &case, first, session);
    for other in others {
        let is_turned_away = heard.as_ref().is_err_and(|error| matches!(*error.kind, ErrorKind::TurnedAway { .. }));
        if is_turned_away && can_start(reader, other)? {
            heard = hear(reader, run, &case, other, session);
        }
    }
    let review = read(heard?);
    if let Some(message) = objection(&review) {
        doubt(message);
    }
    judgement.review = Some(review);
    Ok(())
}

fn can_start(reader: &RunReader, reviewer: &Execution) -> Result<bool> {
    pin_if_updated(reader, reviewer)?;
    let run = reader.load()?;
    let program = reader.project.workspace.scanner().program(reviewer.invocation());
    Ok(program.is_ok_and(|(_path, digest)| run.has_pinned(reviewer, digest)))
}

/// Runs the reviewer until it has had its say. Fails if it had no chance to.
fn hear(
    reader: &RunReader,
    run: &Run,
    case: &Case,
    reviewer: &Execution,
    session: &mut ReviewSession,
) -> Result<JobResult> {
    let mut stalls = 0;
    loop {
        // It may have updated itself since it was last looked at.
        pin_if_updated(reader, reviewer)?;
        let result = match run_reviewer(reader, run, case, reviewer) {
            Ok(result) => result,
            Err(error) if session.waits_for_agents => return Err(outage_if_gone(reader, reviewer).unwrap_or(error)),
            Err(error) => return Err(error),
        };
        if result.ending.stop == Some(Stop::Idle) && stalls < MOST_STALLS {
            stalls += 1;
            session.unfinished.extend(result.agent);
        } else if let Err(error) = require_a_hearing(&result, reviewer) {
            session.unfinished.extend(result.agent);
            return Err(error);
        } else {
            return Ok(result);
        }
    }
}

fn run_reviewer(reader: &RunReader, run: &Run, case: &Case, reviewer: &Execution) -> Result<JobResult> {
    let Case { subject, brief, lease, .. } = case;
    let mut execution = reviewer.clone();
    if execution.adapter == Adapter::CodexExec {
        // Codex obeys the tree's AGENTS.md, which the worker may have written.
        execution.config.entry("project_doc_max_bytes".to_owned()).or_insert(0.into());
    }
    if execution.adapter.speaks_acp() {
        execution.env.insert(crate::runner::REVIEW_VARIABLE.to_owned(), "1".to_owned());
    }
    // No check runs in this tree, so it needs nothing that one would.
    let mut task = prepare_for_agent(reader, run, &subject.task)?;
    task.checks.clear();
    let mut site = reviewers_tree(reader, run, case, &task, execution.adapter)?;

    let number = run.tasks[subject.index].attempts.len();
    let assignment = Assignment { task: &task, execution: &execution, number, brief, brief_name: "review" };
    let job = job_for(reader, &*reader.load()?, &reader.project.workspace.scanner(), &assignment, lease)?;
    let job = place_job(reader, job, &execution, &site)?;
    Ok(site.run(job))
}

/// Not every ACP agent can be told to ignore a project's hooks, plugins and notes. So its tree lacks what the work did
/// to those, and it reads of that only in the diff.
fn reviewers_tree<'r>(
    reader: &RunReader<'r>,
    run: &Run,
    case: &Case,
    task: &Task,
    adapter: Adapter,
) -> Result<Site<'r>> {
    let Case { subject, copies, .. } = case;
    let in_place = TreeRecipe::default();
    let recipe = subject.recipe.as_ref().unwrap_or(&in_place);
    if !adapter.speaks_acp() && copies.is_empty() {
        return recipe.make(reader, task, Variation::default());
    }
    let is_kept_out = |path: &str| copies.contains(path) || (adapter.speaks_acp() && steers_agents(path));
    let attempt = run.attempt(subject.index).ok_or(Refusal::NotStarted)?;
    let work = reader.project.workspace.work(attempt.work_id());
    let mut paths = Vec::new();
    if attempt.place.in_project() {
        paths.extend(work.change()?.within(is_kept_out).files.into_keys());
    }
    let earlier = undoing_workers(reader, run, adapter, None)?;
    let undone = UnfinishedFiles { work, paths };
    let change = recipe.change().within(|path| !is_kept_out(path)).followed_by(&earlier);
    recipe.make(reader, task, Variation { undone: Some(&undone), ..Variation::with(&change) })
}

/// Fails if the reviewer had no chance to answer. That says nothing about the work, so it must cost it nothing.
fn require_a_hearing(result: &JobResult, reviewer: &Execution) -> Result<()> {
    if result.ending.was_stopped_by_nexus() {
        return Err(Error::unavailable(format!("The reviewer {}.", result.ending.describe())));
    }
    let Some(refusal) = result.agent.as_ref().and_then(|agent| agent.turned_away(reviewer)) else { return Ok(()) };
    let why = format!("The work could not be reviewed. {}", describe_refusal(&refusal, reviewer));
    Err(ErrorKind::TurnedAway { refusal, why }.into())
}

fn read(JobResult { ending, agent }: JobResult) -> Review {
    // Output is inline until it is stored.
    let mut answer = match (&agent, &ending.stdout.text) {
        (Some(agent), _) => agent.last_message.clone().unwrap_or_default(),
        (None, Blob::Text(printed)) => printed.trim().to_owned(),
        (None, Blob::Sha256(_)) => String::new(),
    };
    let has_finished = Receipt::outcome_of(&ending, agent.as_ref(), &[]) == Outcome::Completed;
    let verdict = if has_finished { ReviewVerdict::of_answer(&answer) } else { ReviewVerdict::Failed };
    // A program that fails says why at the end of its standard error, whatever else it has printed.
    if !has_finished
        && let Blob::Text(errors) = &ending.stderr.text
        && !errors.trim().is_empty()
    {
        let lines: Vec<_> = errors.trim().lines().collect();
        answer = lines[lines.len().saturating_sub(ERROR_LINES)..].join("\n");
    }
    answer.truncate(answer.floor_char_boundary(MOST_ANSWER_BYTES));
    Review { verdict, answer, ending, agent }
}

/// The sentence of the doubt that this review raises, if it does.
fn objection(review: &Review) -> Option<String> {
    let answer = Vec::from_iter(review.answer.split_whitespace()).join(" ");
    let said = if answer.is_empty() { "It said nothing.".to_owned() } else { format!("It said: \"{answer}\"") };
    let what = match review.verdict {
        ReviewVerdict::Passed => return None,
        ReviewVerdict::Objected => "objects".to_owned(),
        ReviewVerdict::Unreadable => "gave no verdict that could be read".to_owned(),
        ReviewVerdict::Failed => match review.agent.as_ref().and_then(|agent| agent.error.as_ref()) {
            Some(error) if review.ending.stop.is_none() => format!("failed ({error})"),
            Some(_) | None => format!("{} without a verdict", review.ending.describe()),
        },
    };
    let again = if review.verdict == ReviewVerdict::Objected { "" } else { " Repeat the command to try it again." };
    Some(format!("The reviewer {what}. {said}{again}"))
}

//! `commit`: one commit for each task's work, after which the run is closed.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use super::gate::{Gate, gate, recorded_gate};
use super::history::{self, Landed};
use super::onto_head::onto_head;
use super::reader::{RunReader, position};
use super::refresh::refresh;
use super::remove::{clear_leases, free_work};
use super::transaction::change_run;
use super::{commit_checks, commit_message};
use crate::command::{Command, Suggestion};
use crate::error::{Doing, Error, Result};
use crate::ledger::{Attempt, Commit, Reads, Refusal, Run, Tick, Verdict, named};
use crate::plan::{RunId, TaskId};
use crate::state::NewBlobs;
use crate::sys::{self, flock};
use crate::workspace::{CommitPlan, Git, Inseparable, Made};

/// How often `commit` begins again without getting further, when someone else moves HEAD under it.
const MOST_MOVES_MET: u32 = 5;

#[derive(Clone, Copy, Default)]
pub struct CommitOptions<'a> {
    /// Commit on a new branch of this name.
    pub branch: Option<&'a str>,
    /// Make one commit of all the work.
    pub squash: bool,
    /// Let the person edit each message.
    pub edit: bool,
    /// Commit even if the checks need edits that stay uncommitted.
    pub force: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Committed {
    pub run_id: RunId,
    /// Those that this command made, oldest first.
    pub commits: Vec<NewCommit>,
}

#[derive(Serialize)]
pub struct NewCommit {
    pub id: String,
    pub subject: String,
    pub tasks: Vec<TaskId>,
}

pub enum CommitOutcome {
    Committed(Committed),
    GateNotPassed(Gate),
}

/// How far the commits of one plan got.
#[derive(PartialEq)]
enum Progress {
    Finished,
    /// A hook has altered one of them.
    Altered,
    /// Someone has moved HEAD, or staged one of their files.
    Overtaken,
}

/// The pieces of work that make one commit.
type Group<'l, 'a> = Vec<&'l Landed<'a>>;

pub fn commit(reader: &RunReader, options: CommitOptions) -> Result<CommitOutcome> {
    let git = reader.project.workspace.require_git()?;
    reader.load()?.require_open()?;
    let _turn = take_turn(reader)?;
    let _repository = wait_for_other_commits(reader, git)?;

    let mut commits = Vec::new();
    let mut moves_met = 0;
    let branch = options.branch.map(str::to_owned).or(git.branch()?);
    loop {
        git.require_idle()?;
        // What has moved HEAD may have changed the files too.
        let verdict = judge_the_files(reader)?;
        if verdict.status != Verdict::Passed {
            return Ok(CommitOutcome::GateNotPassed(verdict));
        }
        let made_before = commits.len();
        let mut progress = Progress::Altered;
        while progress == Progress::Altered {
            progress = commit_the_rest(reader, options, branch.as_deref(), &mut commits)?;
        }
        if progress == Progress::Finished {
            break;
        }
        moves_met = if commits.len() > made_before { 0 } else { moves_met + 1 };
        if moves_met == MOST_MOVES_MET {
            return Err(Error::unavailable("Something else keeps committing in this repository.")
                .hint("The commits that were made stand, and the same command goes on from there.")
                .next(reader.suggest(Command::Commit)));
        }
    }
    let run = record(reader, |run| Ok(run.close(sys::now())?))?;
    if let Some(tally) = run.failed_trial() {
        reader.project.note(format_args!("Human acceptance has failed ({tally}). The work is committed all the same."));
    }
    clear_leases(reader);
    if let Err(error) = free_work(reader, &run) {
        reader.project.note(format_args!("{error}. Its work is kept until you remove the run."));
    }
    Ok(CommitOutcome::Committed(Committed { run_id: run.id.clone(), commits }))
}

/// Another run's `commit` would be planned on an index that has yet to follow this one's.
fn wait_for_other_commits(reader: &RunReader, git: &Git) -> Result<Option<flock::Held>> {
    let file = git.turn_to_commit()?;
    if let Some(turn) = flock::acquire(&file, Duration::ZERO).doing("lock", &file)? {
        return Ok(Some(turn));
    }
    reader.project.note("Another run is being committed; waiting for it.");
    let mut turn = Ok(None);
    reader.project.wait_until(|| {
        turn = flock::acquire(&file, Duration::ZERO);
        !matches!(turn, Ok(None))
    })?;
    turn.doing("lock", &file)
}

/// The gate's verdict on the files as they are.
fn judge_the_files(reader: &RunReader) -> Result<Gate> {
    let mut verdict = recorded_gate(reader)?;
    // Someone who has gone on editing beside the workers should not need a third command.
    if verdict.status != Verdict::Passed && was_finished(&*reader.load()?) {
        reader.project.note("The work has not passed on the files as they are, so it is checked again.");
        verdict = refresh(reader, |_| {})?;
    }
    let run = reader.load()?;
    if run.is_finished() && verdict.status == Verdict::Passed && !verdict.final_tree {
        verdict = gate(reader, run.plan.max_parallel as usize)?;
    }
    Ok(verdict)
}

/// Whether all of the run's work was accepted once, whatever has become of the files since.
fn was_finished(run: &Run) -> bool {
    (0..run.tasks.len()).all(|task| run.is_undone(task) || run.attempt(task).is_some_and(Attempt::was_accepted))
}

/// The command that commits the run, if a gate with this verdict would let it.
pub fn suggest_commit(reader: &RunReader, run: &Run, gate: Verdict) -> Option<Suggestion> {
    let has_work = run.closed.is_none() && run.accepted_count() > 0 && run.failed_trial().is_none();
    let is_in_git = reader.project.workspace.git().is_some();
    if gate == Verdict::Passed && has_work && is_in_git { Some(reader.suggest(Command::Commit)) } else { None }
}

/// Neither `run` nor a second `commit` or `undo` may move the run meanwhile.
pub(super) fn take_turn(reader: &RunReader) -> Result<flock::Held> {
    let turn = reader.lock_for_supervising(Duration::from_millis(250))?;
    turn.ok_or_else(|| {
        Error::unavailable(format!("Another command is at work on run {}.", reader.id)).hint("Let it finish.")
    })
}

/// Commits the work that has not been.
fn commit_the_rest(
    reader: &RunReader,
    options: CommitOptions,
    branch: Option<&str>,
    commits: &mut Vec<NewCommit>,
) -> Result<Progress> {
    let workspace = &reader.project.workspace;
    let git = workspace.require_git()?;
    let run = reader.load()?;
    run.require_open()?;
    let mut landed = history::landed_since(reader, &run, Tick::default())?;
    require_recorded(&run, &landed)?;
    let paths: BTreeSet<_> = landed.iter().flat_map(|landed| landed.change.files.keys().cloned()).collect();
    // A commit that someone has taken off the branch since does not count.
    let made = Vec::from_iter(run.tasks.iter().filter_map(|record| record.commit.as_ref()?.id.as_deref()));
    let dropped = git.not_in_history(&made)?;
    commits.retain(|commit| !dropped.contains(&commit.id));
    let stands = |commit: &&Commit| commit.id.as_ref().is_none_or(|id| !dropped.contains(id));
    landed.retain(|landed| {
        let record = run.plan.graph().index_of(&landed.task).map(|task| &run.tasks[task]);
        record.and_then(|record| record.commit.as_ref()).filter(stands).is_none_or(|commit| commit.up_to < landed.tick)
    });

    let (first_plan, status) = std::thread::scope(|scope| {
        let status = scope.spawn(|| git.status());
        (plan(reader, &run, &landed, options.squash), status.join().expect("asking git does not panic"))
    });
    let (mut groups, mut planned) = first_plan?;
    let status = status?;
    if status.head != planned.head {
        return Ok(Progress::Overtaken);
    }
    let uncommitted = workspace.left_uncommitted(&planned, status);
    if !options.force && commits.is_empty() && commit_checks::require_passing(reader, &run, &planned, &uncommitted)? {
        // The checks take a while, in which a person may have staged or committed something.
        let tried = planned;
        (groups, planned) = plan(reader, &run, &landed, options.squash)?;
        if planned.head != tried.head {
            return Ok(Progress::Overtaken);
        }
    }
    if let Some(branch) = options.branch {
        git.switch_to_new_branch(branch)?;
    }
    let mut parent = planned.head.clone();
    for (group, planned) in groups.iter().zip(&planned.commits) {
        require_undisturbed(reader, branch)?;
        let tasks =
            group.iter().map(|landed| position(&run.plan, &landed.task)).collect::<Result<indexmap::IndexSet<_>>>()?;
        let message = commit_message::of(reader, &run, &Vec::from_iter(tasks.iter().copied()));
        let made = workspace.make_commit(parent.as_deref(), planned, &message, options.edit).map_err(|error| {
            let again = reader.project.command(format_args!("commit {}", reader.id));
            error.hint(format!(
                "It was for task {}. The commits before it stand, and {again} goes on from there. With --edit you can change the message.",
                group[0].task
            ))
        })?;
        let id = match &made {
            Made::Overtaken => return Ok(Progress::Overtaken),
            Made::Nothing => None,
            Made::Commit(id) | Made::AlteredCommit(id) => Some(id.clone()),
        };
        record(reader, |run| {
            for landed in group {
                run.note_commit(position(&run.plan, &landed.task)?, Commit { id: id.clone(), up_to: landed.tick });
            }
            Ok(())
        })?;
        if let Some(id) = id {
            parent = Some(id.clone());
            let mut subject = message.lines().next().unwrap_or_default().to_owned();
            if options.edit {
                subject = git.subject_of(&id)?;
            }
            commits.push(NewCommit {
                id,
                subject,
                tasks: tasks.iter().map(|&task| run.task(task).id.clone()).collect(),
            });
        }
        if matches!(made, Made::AlteredCommit(_)) {
            return Ok(Progress::Altered);
        }
    }
    let edited = Vec::from_iter(paths.intersection(&uncommitted));
    if !edited.is_empty() {
        reader.project.note(format_args!("The checks also saw edits to {}, which are not committed.", named(&edited)));
    }
    Ok(Progress::Finished)
}

/// Stops between two commits after Ctrl-C, or if someone has switched to another branch.
fn require_undisturbed(reader: &RunReader, branch: Option<&str>) -> Result<()> {
    let why = if reader.project.runner.interrupted().is_some() {
        "nexus was interrupted.".to_owned()
    } else if reader.project.workspace.require_git()?.branch()?.as_deref() != branch {
        format!("git is no longer on {}.", branch.unwrap_or("a detached HEAD"))
    } else {
        return Ok(());
    };
    Err(Error::unavailable(why).hint("The commits that were made stand, and the same command goes on from there."))
}

/// Work that an earlier release did in place, or whose record was deleted, must not be left out in silence.
fn require_recorded(run: &Run, landed: &[Landed]) -> Result<()> {
    let recorded: std::collections::HashSet<_> = landed.iter().map(|landed| &landed.task).collect();
    let accepted = (0..run.tasks.len()).filter(|&task| run.is_accepted(task)).map(|task| &run.task(task).id);
    let lacking: Vec<_> = accepted.filter(|task| !recorded.contains(task)).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(Error::unavailable(format!("The change of {} is not on record.", named(&lacking)))
        .hint("Commit this run's work with git."))
}

/// A task that was sent back has arrived more than once. It gets one commit, unless later work lies in between.
fn plan<'l, 'a>(
    reader: &RunReader,
    run: &Run,
    landed: &'l [Landed<'a>],
    squash: bool,
) -> Result<(Vec<Group<'l, 'a>>, CommitPlan)> {
    let mut by_task: indexmap::IndexMap<Option<&TaskId>, Group> = indexmap::IndexMap::new();
    for landed in landed {
        by_task.entry(if squash { None } else { Some(&landed.task) }).or_default().push(landed);
    }
    let mut groups: Vec<_> = by_task.into_values().collect();
    let mut planned = onto_head(reader, &run.plan, &groups)?;
    if planned.is_err() && !squash && groups.len() < landed.len() {
        groups = landed.iter().map(|landed| vec![landed]).collect();
        planned = onto_head(reader, &run.plan, &groups)?;
    }
    match planned {
        Ok(planned) if planned.missing.is_empty() => Ok((groups, planned)),
        // The gate has judged files without that work, so it says nothing of the commits.
        Ok(planned) => {
            let mut tasks: Vec<_> = landed
                .iter()
                .filter(|it| planned.missing.iter().any(|path| it.change.files.contains_key(path)))
                .map(|it| &it.task)
                .collect();
            tasks.dedup();
            let tasks = named(&tasks);
            let files = named(&planned.missing);
            let diff = reader.project.command(format_args!("diff {} TASK", reader.id));
            let undo = reader.project.command(format_args!("undo {} TASK", reader.id));
            Err(Error::unavailable(format!(
                "The work of {tasks} is no longer in {files}, so the gate has not judged it."
            ))
            .hint(format!("Bring it back, with git stash pop or from {diff}, or give it up with {undo}")))
        }
        Err(Inseparable { commit, paths }) => {
            let task = &groups[commit][0].task;
            let work = if squash { "The work".to_owned() } else { format!("The work of task {task}") };
            let error = Error::from(Refusal::Inseparable { work, paths });
            Err(error
                .hint("Commit your own part with git add -p, and try again. If you commit those files whole, the work in them goes with yours.")
                .next(reader.suggest(Command::Commit)))
        }
    }
}

fn record(reader: &RunReader, transition: impl Fn(&mut Run) -> Result<()>) -> Result<std::sync::Arc<Run>> {
    loop {
        let reads = Reads::of_plan(&*reader.load()?);
        if let Some(run) = change_run(reader, &reads, &NewBlobs::default(), |run, _| transition(run))? {
            return Ok(run);
        }
    }
}

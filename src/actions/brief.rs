//! The brief: all that a worker needs to know about its attempt, and what went wrong with the last.

use std::fmt::Display;
use std::path::Path;

use super::history::not_redone;
use super::judge::own_change;
use super::prompt_patches::PromptPatches;
use super::reader::RunReader;
use super::written_reviews::patches_to_review;
use crate::error::Result;
use crate::ledger::{Attempt, BLOCKED, Guidance, Refund, Run, named};
use crate::plan::{Check, Task, TaskId};

const ONLY_THESE_PATHS: &str =
    "Only your changes to the paths above are checked and reach the project. Commits do not.";
const OTHERS_AT_WORK: &str =
    "Your changes are checked, merged with those of others, and reach the project. Commits do not.";
const ABOUT_DOUBTS: &str = "Fix the work so that this is no longer so. If it is what the task needs, leave it and say why \
    in your summary, and a person will decide.";
const MOST_INPUTS: usize = 30;
/// How much of a patch is quoted.
const MOST_PATCH_BYTES: usize = 48 << 10;

/// Where the reader of a brief is to work.
pub(super) enum Workplace<'a> {
    Project,
    /// The private tree that it has been started in.
    OwnTree,
    /// A private tree that it must go to.
    TreeAt(&'a Path),
}

/// `number` is the attempt's, counted from 1. The attempt need not be on record yet.
/// `unmerged` has the files whose changes by the attempt before are not in its tree.
pub(super) fn brief(
    reader: &RunReader,
    run: &Run,
    index: usize,
    number: usize,
    workplace: Workplace,
    unmerged: &[String],
) -> String {
    let task = run.task(index);
    let mut brief =
        format!("# Task {} of run {}, attempt {number}\n\n{}\n", task.id, run.id, task.objective.trim_end());
    add_context(&mut brief, task);
    add_list(&mut brief, "The result must satisfy", &task.acceptance);
    add_guidance(&mut brief, &run.tasks[index].guidance);

    if task.scopeless {
        add_list(
            &mut brief,
            "Change any files that you need to, except these",
            task.reserved.paths().filter(|path| !task.hidden.files.contains(path)).take(MOST_INPUTS),
        );
    } else {
        let shared = task.shared.iter().map(|path| format!("{path} (shared with other tasks)"));
        add_list(&mut brief, "Write only these paths", task.scope.iter().map(ToString::to_string).chain(shared));
    }
    let what_arrives = if task.scopeless { OTHERS_AT_WORK } else { ONLY_THESE_PATHS };
    match workplace {
        Workplace::Project => brief.push_str("\nLeave every other tracked file alone. The checks will not see a change to one.\n"),
        Workplace::OwnTree => brief.push_str(&format!("\nYou are in a private copy of the project. {what_arrives}\n")),
        Workplace::TreeAt(directory) => brief.push_str(&format!(
            "\n## Work in this folder\n\n{}\n\nIt is your private copy of the project, so edit and run things there and not in the \
             project itself. {what_arrives}\n",
            directory.display()
        )),
    }
    add_list(&mut brief, "These files must exist when you finish", &task.artifacts);

    let dependencies = run.plan.graph().dependencies(index);
    let inputs = dependencies.iter().flat_map(|&dependency| &run.task(dependency).artifacts);
    add_list(&mut brief, "Earlier tasks produced", inputs.take(MOST_INPUTS));
    add_list(&mut brief, "nexus will run these checks, and each must exit 0", task.checks.iter().map(describe_check));
    let setup = run.plan.setup.iter().map(|setup| describe_check(&setup.program));
    add_list(&mut brief, "After a change to the dependencies, this installs them", setup);
    add_list(&mut brief, "You are authorized to", &task.authorizations);
    let last_words = if task.execution.is_some() { "your last message" } else { "your --summary" };
    brief.push_str(&format!(
        "\n## If you cannot go on\n\nIf you need something that only a person can give or decide, neither guess nor work \
         around it. End {last_words} with a line \"{BLOCKED} why\". Your work is kept, and the attempt does not count.\n"
    ));
    if task.verdict.is_some() {
        match patches_to_review(reader, run, index) {
            Ok(patches) => add_work_to_review(&mut brief, run, &patches),
            Err(error) => reader.project.note(error),
        }
    }
    let earlier = &run.tasks[index].attempts[..number - 1];
    add_feedback(&mut brief, reader, run, task, earlier);
    match unmerged_patch(reader, run, task, earlier, unmerged) {
        Ok(patch) => add_unmerged_changes(&mut brief, &patch),
        Err(error) => reader.project.note(error),
    }
    brief
}

pub(super) fn add_context(brief: &mut String, task: &Task) {
    if !task.context.trim().is_empty() {
        brief.push_str(&format!("\n{}\n", task.context.trim()));
    }
}

pub(super) fn add_guidance(brief: &mut String, guidance: &[Guidance]) {
    let told = guidance.iter().map(|Guidance { text, question, .. }| match question {
        Some(question) => format!("To the question \"{question}\": {text}"),
        None => text.clone(),
    });
    add_list(brief, "A person has added", told.map(|text| text.replace('\n', "\n      ")));
}

/// Each patch gets an equal share of the room, so that none crowds out the others.
fn add_work_to_review(brief: &mut String, run: &Run, patches: &[(TaskId, String)]) {
    let mut room = MOST_PATCH_BYTES;
    for (index, (task, patch)) in patches.iter().enumerate() {
        let shown = &patch[..patch.floor_char_boundary(room / (patches.len() - index))];
        room -= shown.len();
        brief.push_str(&format!("\n## The diff of task {task}, to be reviewed\n\n"));
        add_quoted(brief, shown);
        if shown.len() < patch.len() {
            brief.push_str(&format!("\nIt is cut short here. All of it: nexus diff {} {task}\n", run.id));
        }
    }
}

fn unmerged_patch(
    reader: &RunReader,
    run: &Run,
    task: &Task,
    earlier: &[Attempt],
    unmerged: &[String],
) -> Result<String> {
    let mut files = Vec::new();
    for (work, change) in not_redone(reader, earlier, unmerged)? {
        files.extend(work.diff(&change)?.0);
    }
    if files.is_empty() {
        return Ok(String::new());
    }
    Ok(PromptPatches::new(reader, &run.plan, task)?.of(&files).text)
}

fn add_unmerged_changes(brief: &mut String, patch: &str) {
    if patch.is_empty() {
        return;
    }
    brief.push_str(
        "\n## Make these changes again\n\nYour other changes are in place. These files have been changed, moved or deleted by \
         someone else, and are as the project has them now. Keep what they did, and fit in what this patch of yours did:\n\n",
    );
    add_quoted(brief, &patch[..patch.floor_char_boundary(MOST_PATCH_BYTES)]);
    if patch.len() > MOST_PATCH_BYTES {
        brief.push_str("\nThe patch is longer than this.\n");
    }
}

fn was_interrupted(attempt: &Attempt) -> bool {
    matches!(attempt.refund, Some(Refund::Interrupted | Refund::TurnedAway | Refund::Asked))
}

fn add_quoted(brief: &mut String, text: &str) {
    for line in text.lines() {
        brief.push_str(&format!("    {line}\n"));
    }
}

fn describe_check(check: &Check) -> String {
    if check.hidden {
        return format!("{}: a hidden check. You will learn only whether it passed", check.id);
    }
    let line = format!("{}: {}", check.id, check.invocation().command_line());
    if check.cwd.is_root() { line } else { format!("{line} (in {})", check.cwd) }
}

fn add_feedback(brief: &mut String, reader: &RunReader, run: &Run, task: &Task, earlier: &[Attempt]) {
    let notes = earlier.iter().flat_map(|attempt| &attempt.rejections).map(|note| note.text.replace('\n', "\n      "));
    add_list(brief, "The work was sent back", notes);

    // An interruption says nothing about the work, so the attempt before it is the one to learn from.
    let Some(last) = earlier.iter().rfind(|attempt| !was_interrupted(attempt)).or(earlier.last()) else { return };
    if let Some(failure) = reader.failure(last)
        && last.refund != Some(Refund::Asked)
    {
        brief.push_str(&format!("\n## The last attempt did not pass\n\n{}\n", failure.reason));
        if !failure.output.is_empty() {
            brief.push_str("\nIts output ended with:\n\n");
        }
        add_quoted(brief, &failure.output);
    }
    if last.failure().is_none() && !last.doubts().is_empty() {
        let doubts = doubts_to_show(reader, run, task, last).unwrap_or_else(|error| {
            reader.project.note(error);
            last.doubts().iter().map(|doubt| doubt.kind.to_string()).collect()
        });
        add_list(brief, "The last attempt passed its checks, but is doubted", doubts);
        brief.push_str(&format!("\n{ABOUT_DOUBTS}\n"));
    }
    let left_out = last.left_out().map(|paths| reader.lines(paths)).unwrap_or_default();
    if !left_out.is_empty() {
        brief.push_str(&format!(
            "\nThese writes were outside the task's paths and were left out: {}\n",
            named(&left_out)
        ));
    }
}

fn doubts_to_show(reader: &RunReader, run: &Run, task: &Task, attempt: &Attempt) -> Result<Vec<String>> {
    let for_prompt = PromptPatches::new(reader, &run.plan, task)?;
    let change = own_change(reader, task, attempt)?.unwrap_or_default();
    Ok(attempt.doubts().iter().map(|doubt| for_prompt.doubt(doubt, &change)).collect())
}

/// A list without items gets no heading either.
pub(super) fn add_list(brief: &mut String, heading: &str, items: impl IntoIterator<Item = impl Display>) {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            brief.push_str(&format!("\n## {heading}\n\n"));
        }
        brief.push_str(&format!("- {item}\n"));
    }
}

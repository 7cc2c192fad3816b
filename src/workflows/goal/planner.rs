//! Having an agent divide a goal into tasks. It supplies their words and their order, and never a command.

use serde::Deserialize;

use super::{Drafting, Progress, Report};
use crate::actions::Preflight;
use crate::error::{Error, Result};
use crate::ledger::Usage;
use crate::plan::TaskId;
use crate::workflows::draft::command_line;
use crate::workflows::written::Item;

const INSTRUCTIONS: &str = include_str!("planner.md");
const TRIES: usize = 3;
/// More than this is a misunderstanding, and would be an expensive one.
const MOST_TASKS: usize = 30;
/// How much of an answer that could not be used is quoted.
const MOST_QUOTED_BYTES: usize = 16 << 10;
const MOST_SHOWN_BYTES: usize = 600;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ListedTask {
    id: TaskId,
    objective: String,
    #[serde(default)]
    acceptance: Vec<String>,
    #[serde(default)]
    depends_on: Vec<TaskId>,
}

pub(super) fn divide(preflight: &Preflight, drafting: &Drafting, report: Report) -> Result<(Vec<Item>, Usage)> {
    let checks =
        Vec::from_iter(drafting.settings.checks.iter().map(|command| format!("- {}\n", command_line(command))));
    let goal = drafting.work.goal().unwrap_or_default();
    let first_brief = format!("{INSTRUCTIONS}\n## The checks\n\n{}\n## The goal\n\n{goal}\n", checks.concat());

    let agent = drafting.settings.agent.as_ref().and_then(|agent| agent.adapter.default_command());
    report(Progress::Planning(agent.unwrap_or_default()));
    let mut cost = Usage::default();
    let mut brief = first_brief.clone();

    loop {
        let reply = preflight.ask(&brief)?;
        cost.add(&reply);
        cost.attempts += 1;
        let answer = reply.last_message.unwrap_or_default();
        let problem = match read_answer(&answer) {
            Ok(items) => match drafting.pin(&items) {
                Ok(_) => return Ok((items, cost)),
                Err(error) => error.to_string(),
            },
            Err(problem) => problem,
        };
        if cost.attempts == TRIES {
            let said = &answer[..answer.floor_char_boundary(MOST_SHOWN_BYTES)];
            let said = Vec::from_iter(said.split_whitespace()).join(" ");
            let message =
                format!("The agent gave no plan that can be used, in {TRIES} tries. {problem}\n  It said: {said}");
            return Err(Error::unavailable(message).hint("Say more in the goal, or write a checklist and use --from."));
        }
        report(Progress::PlanningAgain(&problem));
        let quoted = &answer[..answer.floor_char_boundary(MOST_QUOTED_BYTES)];
        brief = format!("{first_brief}\n## Your last answer could not be used\n\n{problem}\n\nIt was:\n\n{quoted}\n");
    }
}

/// Models put prose and code fences around their JSON, so this takes the last list of objects in the text.
fn read_answer(answer: &str) -> Result<Vec<Item>, String> {
    let mut found = Err("It has no JSON list of tasks.".to_owned());
    let mut rest = answer;
    while let Some(bracket) = rest.find('[') {
        let list = &rest[bracket..];
        rest = &list[1..];
        if !rest.trim_start().starts_with('{') {
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(list).into_iter::<Vec<ListedTask>>();
        match values.next() {
            Some(Ok(tasks)) => {
                found = Ok(tasks);
                rest = &list[values.byte_offset()..];
            }
            // A broken list after a good one may be a correction of it, so the good one no longer counts.
            Some(Err(error)) => return Err(format!("Its list of tasks is not as asked: {error}.")),
            None => {}
        }
    }
    let tasks = found?;
    if tasks.len() > MOST_TASKS {
        return Err(format!("It lists {} tasks, and at most {MOST_TASKS} are allowed.", tasks.len()));
    }
    let items = tasks.into_iter().map(|task| Item {
        id: task.id,
        objective: task.objective.trim().to_owned(),
        context: String::new(),
        acceptance: task.acceptance,
        depends_on: task.depends_on,
    });
    Ok(items.collect())
}

#[cfg(test)]
mod tests {
    use super::read_answer;

    #[test]
    fn the_last_list_counts_whatever_stands_around_it() {
        let answer = "See [the docs](x). First [{\"id\":\"a\",\"objective\":\"Old.\"}], or better:\n```json\n[\n \
            {\"id\": \"b\", \"objective\": \"Parse [{x}] too.\", \"acceptance\": [\"It does.\"]}\n]\n```\nDone [1].";
        let items = read_answer(answer).unwrap();
        assert_eq!(items.len(), 1);
        assert_eq!((items[0].id.as_str(), items[0].objective.as_str()), ("b", "Parse [{x}] too."));
    }

    #[test]
    fn a_command_or_a_broken_list_is_no_plan() {
        let with_check = r#"[{"id":"a","objective":"A.","checks":[{"id":"c","command":"true"}]}]"#;
        assert!(read_answer(with_check).unwrap_err().contains("unknown field `checks`"));
        assert!(read_answer(r#"[{"id":"a","objective":"A."}"#).unwrap_err().contains("EOF"));
        assert!(read_answer("I need to know more. []").unwrap_err().contains("no JSON list"));
    }
}

//! Which steps make one task. Every task has to change something and pass the project's checks by itself. Tests that
//! are written to fail do not pass, and "Run the tests" changes nothing, so these steps travel with another.

use super::steps::Step;
use crate::workflows::written::markdown::Document;
use crate::workflows::written::words::pattern;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Builds,
    WritesTests,
    OnlyVerifies,
}

/// The section that is a step's phase: the heading that says so, or else the outermost one below the title.
pub fn phase(document: &Document, step: &Step) -> usize {
    let below_title = || document.lineage(step.section).filter(|&above| document.sections[above].level > 1);
    let named = below_title().find(|&above| pattern!(r"(?i)\A\W*phase\b").is_match(&document.sections[above].title));
    named.or(below_title().last()).unwrap_or(step.section)
}

/// For each step, the position of the step whose task it is part of. That is its own, unless it travels.
pub fn carriers(document: &Document, steps: &[Step]) -> Vec<usize> {
    let roles: Vec<Role> = steps.iter().map(|step| role(document, step)).collect();
    let phases: Vec<usize> = steps.iter().map(|step| phase(document, step)).collect();
    let mut carriers: Vec<usize> = (0..steps.len()).collect();

    // Tests pass once all the building that follows them is done, so they go with the last open step of it.
    let mut last_builder: Option<usize> = None;
    let mut has_passed_tests = false;
    for (position, step) in steps.iter().enumerate().rev() {
        let ends_phase = phases.get(position + 1) != Some(&phases[position]);
        if ends_phase && !is_tests_first(document, phases[position]) {
            last_builder = None;
        }
        match roles[position] {
            Role::Builds => {
                if has_passed_tests {
                    last_builder = None;
                    has_passed_tests = false;
                }
                if last_builder.is_none() && !step.is_finished {
                    last_builder = Some(position);
                }
            }
            Role::WritesTests => {
                has_passed_tests = true;
                carriers[position] = last_builder.unwrap_or(position);
            }
            Role::OnlyVerifies => {}
        }
    }

    let mut previous: Option<usize> = None;
    for position in (0..steps.len()).filter(|&position| !steps[position].is_finished) {
        if roles[position] == Role::OnlyVerifies
            && let Some(previous) = previous
        {
            carriers[position] = carriers[previous];
        }
        previous = Some(position);
    }
    carriers
}

fn role(document: &Document, step: &Step) -> Role {
    if pattern!(r"(?i)\A\W*(re-?run|run|verify|confirm)\b").is_match(&step.title) {
        return Role::OnlyVerifies;
    }
    let phase = phase(document, step);
    // The tests of the last phase are for code that is there already.
    if pattern!(r"(?i)\bpolish").is_match(&document.sections[phase].title) {
        return Role::Builds;
    }
    let heading = &document.sections[step.section].title;
    let is_under_tests = step.section != phase && names_tests(heading) && !names_building(heading);
    // As in "Contract test for ..." and "Write failing unit tests", but not "Implement X so that the tests pass".
    let opening: Vec<_> = step.title.split(' ').take(4).take_while(|word| !word.contains('/')).collect();
    let opening = opening.join(" ");
    let is_a_test = names_tests(&opening) && !names_building(&opening);
    let must_fail = pattern!(r"\bFAIL\b|\bRED\b|(?i:\bfailing (\w+ )?tests?\b|\b(must|should) fail (first|initially))");
    if is_under_tests || is_a_test || must_fail.is_match(&step.title) || is_tests_first(document, phase) {
        Role::WritesTests
    } else {
        Role::Builds
    }
}

/// Whether a whole phase is tests for the next one, as in "Phase 3.2: Tests First (TDD)".
fn is_tests_first(document: &Document, phase: usize) -> bool {
    let title = &document.sections[phase].title;
    let says_first = pattern!(r"(?i)\b(first|tdd|fail|failing|red|before)\b").is_match(title);
    says_first && names_tests(title) && !pattern!(r"(?i)\b(story|US\d|core|green|after)").is_match(title)
}

/// Models write these files in the user's language.
fn names_tests(text: &str) -> bool {
    pattern!(r"(?i)\b(tests?|testes?|pruebas?)\b|[Тт]ест|测试|測試|テスト|테스트").is_match(text)
}

fn names_building(text: &str) -> bool {
    pattern!(r"(?i)\A\W*(implement|configure|set ?up|install|make|fix)|\b(infrastructure|framework|green)\b")
        .is_match(text)
}

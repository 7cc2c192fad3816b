//! Bad input gets one error that names its cause, and leaves nothing behind.

use std::os::unix::fs::symlink;

use nexus::internals::swarm::{parse_answer, parse_definition};

use super::*;
use crate::support::with;

#[track_caller]
fn refused(project: &Scratch, line: &str, why: &str) {
    let ran = project.nexus(line).exits(1).says(why);
    assert!(ran.stderr.starts_with("Swarm: ") && ran.stdout.is_empty(), "{ran:?}");
    assert!(!project.path(".bmad-plus").exists());
}

#[test]
fn a_wrong_definition_is_refused() {
    let project = site();
    let field = |field| json!({ "answer": { "fields": { "x": field } }, "tally": {} });
    for (change, why) in [
        (json!({ "kind": "panel", "profiles": [] }), "the kind \"panel\" is not provided here"),
        (json!({ "schemaVersion": 2 }), "schemaVersion must be 1"),
        (json!({ "titel": "x" }), "unknown field `titel`"),
        (json!({ "id": "a".repeat(51) }), "id must be 1 to 50"),
        (json!({ "title": "🚀".repeat(101) }), "title must be text of 1 to 200"),
        (json!({ "disclosure": " " }), "disclosure must be text"),
        (json!({ "units": { "source": "cards" } }), "units.source must be \"input\""),
        (json!({ "brief": { "template": "../page.md" } }), "must not contain .."),
        (json!({ "brief": { "template": "none.md" } }), "Cannot read swarm/none.md"),
        (json!({ "brief": { "template": "briefs/page.md", "context": ["style"] } }), "needs --context style=FILE"),
        (json!({ "answer": { "fields": { "id": { "type": "string" } } } }), "must not declare id"),
        (json!({ "answer": { "required": ["x"], "fields": {} } }), "answer.required names \"x\""),
        (field(json!({ "type": "date" })), "answer.fields.x.type: unknown variant `date`"),
        (field(json!({ "type": "boolean", "max": 1 })), "unknown field `max`"),
        (field(json!({ "type": "number", "min": 2, "max": 1 })), "min must not be above max"),
        (field(json!({ "type": "enum", "values": ["a", "a"] })), "values lists \"a\" twice"),
        (field(json!({ "type": "list", "maxItems": 201 })), "maxItems must be from 1 to 200"),
        (json!({ "tally": { "rate": "words" } }), "\"words\", which is not a boolean field"),
        (json!({ "tally": { "quotes": { "note": 11 } } }), "tally.quotes.note must be from 1 to 10"),
        (json!({ "tally": { "groupBy": ["team"] } }), "a field that unit about lacks"),
    ] {
        project.write("swarm/pages.json", with(definition(), change).to_string());
        refused(&project, INIT, why);
    }
}

#[test]
fn wrong_units_are_refused() {
    let project = site();
    symlink("checks", project.path("linked")).unwrap();
    for (change, why) in [
        (json!({ "id": "a" }), "two units have the id a"),
        (json!({ "id": "B" }), "units[1] (B): id must be"),
        (json!({ "id": "aux" }), "Windows reserves"),
        (json!({ "scope": "SITE/A/more" }), "the scopes of units a and b overlap"),
        (json!({ "scope": [] }), "scope must be a path, or a list of 1 to 20"),
        (json!({ "scope": ["x", "./x"] }), "scope lists x twice"),
        (json!({ "scope": ".bmad-plus/swarm" }), "must lie outside .bmad-plus"),
        (json!({ "scope": ".git/hooks" }), "git's own"),
        (json!({ "scope": "linked/x" }), "symbolic link"),
        (json!({ "tone": null }), "units[1].tone: must be a string, a number or a boolean"),
        (json!({ "tone": "" }), "tone must be"),
        (json!({ "lens": "x" }), "lens is reserved"),
    ] {
        set_units(&project, [unit("a"), with(unit("b"), change)]);
        refused(&project, INIT, why);
    }
    set_units(&project, (0..1001).map(|number| unit(&format!("p{number}"))));
    refused(&project, INIT, "1 to 1000 units, not 1001");
}

#[test]
fn a_wrong_template_or_command_line_is_refused() {
    let project = site();
    refused(&project, &format!("{INIT} --seed 4"), "no --profile, --n or --seed");
    refused(&project, &format!("{INIT} --context style=swarm/units.json"), "--context style is not listed");
    refused(&project, "swarm init --definition ../x.json --units swarm/units.json", "--definition: path");
    refused(&project, "swarm briefs none", "There is no swarm named none.");
    for (template, why) in [
        ("{{unit.name}}", "{{unit.name}} is not one of"),
        ("\n", "swarm/briefs/page.md: it is empty"),
        ("{{card.team}}", "is a field that unit about lacks"),
        ("{{context.style}}", "is not listed in brief.context"),
    ] {
        project.write("swarm/briefs/page.md", template);
        refused(&project, INIT, why);
    }
    project.write("swarm/units.json", "// The pages.\n{}");
    refused(&project, INIT, "swarm/units.json: it is not valid JSON");
    let error = project.nexus(&format!("{INIT} --json")).exits(1).json();
    assert_eq!((&error["schemaVersion"], &error["status"]), (&json!(1), &json!("error")));
}

#[test]
fn out_cannot_replace_the_projects_files_or_the_swarms_own() {
    let project = site();
    let run = init(&project);
    let tally = |out: &str| project.nexus(&format!("swarm tally {run} --out {out}"));
    for out in ["swarm/units.json".into(), file(&run, "Run.json"), file(&run, "answers/about.json"), file("other", "x")]
    {
        tally(&out).exits(1).says("--out must name a file in");
    }
    symlink(project.path("swarm"), project.path(&file(&run, "away"))).unwrap();
    tally(&file(&run, "away/units.json")).exits(1).says("symbolic link");
    tally(&file(&run, "notes/first.md")).ok();
    assert!(project.read(&file(&run, "notes/first.md")).starts_with("> Each page"));
}

#[test]
fn an_answer_is_held_to_every_declared_type_and_bound() {
    let fields = json!({
        "n": { "type": "integer", "min": 1, "max": 5 },
        "x": { "type": "number", "max": 0.5 },
        "s": { "type": "string", "min": 2, "max": 4 },
        "e": { "type": "enum", "values": ["low", "high"] },
        "l": { "type": "list", "maxItems": 1.0 },
    });
    let definition = with(definition(), json!({ "answer": { "fields": fields }, "tally": {} }));
    let shape = parse_definition(&definition.to_string()).unwrap().answer;
    let problem = |text: &str| parse_answer(text, "u", &shape).err().unwrap_or_default();
    assert_eq!(problem(r#"{"id": "u", "n": 5, "x": 0.5, "s": "🚀🚀", "e": "low", "l": ["a"]}"#), "");
    for (fields, why) in [
        (json!({ "id": "v" }), "id must be \"u\""),
        (json!({ "n": 0, "x": 0.6 }), "n must be at least 1; x must be at most 0.5"),
        (json!({ "n": 1.5 }), "n must be an integer"),
        (json!({ "x": "0" }), "x must be a number"),
        (json!({ "s": null }), "s must be a string"),
        (json!({ "s": " a " }), "s must have at least 2 characters"),
        (json!({ "s": "🚀🚀 " }), "s must have at most 4 characters"),
        (json!({ "s": "a\0" }), "s must not contain a NUL character"),
        (json!({ "e": "Low" }), "e must be one of low, high"),
        (json!({ "l": ["a", "b"] }), "l must have at most 1 items"),
        (json!({ "l": [" "] }), "l must have items of 1 to 1000 characters, not blank"),
        (json!({ "l": [1] }), "l must be a list of strings"),
        (json!({ "more": {} }), "more is not a declared field"),
    ] {
        assert_eq!(problem(&with(json!({ "id": "u" }), fields).to_string()), why);
    }
    assert_eq!(problem("{}"), "id is required");
    assert!(problem("[]").starts_with("not a JSON object"));
    assert!(problem(r#"{"id": "u", "n": 9, "n": 1}"#).contains("\"n\" is given twice"));
}

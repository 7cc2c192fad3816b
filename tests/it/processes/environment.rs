//! The locale that programs get, and which of their variables are taken for secrets.

use serde_json::{Value, json};

use crate::support::*;

type Variables<'a> = &'a [(&'a str, &'a str)];

/// What `nexus check` prints of a failing check that has these fields, when nexus has these variables.
fn printed(script: &str, fields: Value, variables: Variables) -> Ran {
    let scratch = Scratch::new();
    let checks = [with(check(&format!("{script}; exit 1"))[0].clone(), fields)];
    scratch.create([with(task("a"), json!({ "checks": checks }))]);
    Ran::from(scratch.command("check r").envs(variables.iter().copied()).output().unwrap()).exits(1)
}

#[test]
fn the_locale_is_c_unless_the_plan_gives_or_passes_one() {
    let in_force = "echo \"<${LC_ALL:-${LC_CTYPE:-$LANG}}>\"";
    let cases: [(Value, Variables, &str); 7] = [
        (json!({}), &[("LANG", "mine"), ("LC_ALL", "mine")], "<C>"),
        (json!({ "env": { "LANG": "given" } }), &[("LC_ALL", "mine")], "<given>"),
        (json!({ "env": { "LC_CTYPE": "given" } }), &[], "<given>"),
        (json!({ "env": { "LANG": "weaker", "LC_ALL": "given" } }), &[], "<given>"),
        (json!({ "passEnv": ["LANG", "LC_ALL"] }), &[("LANG", "mine")], "<mine>"),
        (json!({ "passEnv": ["LC_ALL"] }), &[("LC_ALL", "mine")], "<mine>"),
        (json!({ "passEnv": ["LANG", "LC_ALL", "LC_CTYPE"] }), &[], "<C>"),
    ];
    for (fields, variables, locale) in cases {
        printed(in_force, fields, variables).says(locale);
    }
}

#[test]
fn a_setting_with_token_in_its_name_is_neither_refused_nor_masked() {
    let fields =
        json!({ "env": { "TOKENIZERS_PARALLELISM": "false", "MAX_TOKENS": "8000" }, "passEnv": ["THINKING_TOKENS"] });
    printed("echo line $((50 + 51)) $MAX_TOKENS", fields, &[("THINKING_TOKENS", "0")]).says("line 101 8000");
}

#[test]
fn the_login_in_a_passed_url_is_masked() {
    let url = [("DATABASE_URL", "postgres://app:p@ss@db/app")];
    printed("echo $DATABASE_URL", json!({ "passEnv": ["DATABASE_URL"] }), &url).says("postgres://[masked]@db/app");
}

#[test]
fn a_secret_passed_to_one_program_is_masked_in_the_output_of_every_other() {
    let scratch = Scratch::new();
    let mut holder = worker("holder", &format!("echo $API_TOKEN >$O/copied; {DONE}"));
    holder["execution"]["passEnv"] = json!(["API_TOKEN"]);
    holder["execution"]["env"] = json!({ "O": scratch.marks() });
    let print = scratch.script("echo found $(cat $O/copied)");
    let printer =
        with(worker("printer", &format!("{print}; {DONE}")), json!({ "checks": check(&format!("{print}; false")) }));
    scratch.create([holder, printer]);
    let nexus = |line: &str| Ran::from(scratch.command(line).env("API_TOKEN", "dummy-1234").output().unwrap());

    nexus("launch r holder").ok();
    nexus("check r printer").exits(1).says("found [masked]");
    nexus("run r --no-isolate").exits(1).says("found [masked]");
    let logs = nexus("logs r printer").ok();
    assert_eq!(logs.stdout.matches("found [masked]").count(), 2, "{}", logs.stdout);
    scratch.sh("if grep -r dummy-1234 .bmad-plus; then exit 1; fi");
}

use serde_json::{Value, json};

use crate::support::Scratch;

fn plan(project: &Scratch) -> Value {
    serde_json::from_str(&project.read("nexus-plan.json")).unwrap()
}

#[test]
fn the_starter_plan_has_the_projects_own_test_command() {
    let script = "\u{feff}{\"scripts\": {\"test\": \"vitest\"}}";
    let no_script = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    let projects: [(&[(&str, &str)], &str); 9] = [
        (&[("Cargo.toml", "")], "cargo test"),
        (&[("go.mod", "")], "go test -v ./..."),
        (&[("package.json", script)], "npm test"),
        (&[("package.json", script), ("pnpm-lock.yaml", "")], "pnpm test"),
        (&[("package.json", no_script), ("Makefile", "all:\r\ntest: all\r\n")], "make test"),
        (&[("pyproject.toml", "")], "python3 -m pytest"),
        (&[("pyproject.toml", ""), ("tests/test_a.py", "import unittest")], "python3 -m unittest discover -s tests"),
        (&[("pyproject.toml", "[tool.pytest]"), ("tests/test_a.py", "import unittest")], "python3 -m pytest"),
        (&[("pyproject.toml", ""), (".venv/bin/python", "")], ".venv/bin/python -m pytest"),
    ];
    for (files, command) in projects {
        let project = Scratch::new();
        files.iter().for_each(|(name, text)| project.write(name, text));
        project.nexus("init").ok().says(command).says("mcp add");
        let (check, words) = (&plan(&project)["defaults"]["checks"][0], Vec::from_iter(command.split(' ')));
        assert_eq!((&check["command"], &check["args"]), (&json!(words[0]), &json!(words[1..])));
        assert_eq!(check["timeoutMs"], 600_000);
    }
}

#[test]
fn the_starter_plan_runs_as_it_is_and_protects_its_check() {
    let project = Scratch::new();
    project.write("src/test.sh", "test -d \"$HOME\"");
    let started = project.nexus("init --check 'sh src/test.sh'").ok();
    assert_eq!(super::follow(&project, &started).ok().stderr, "");
    assert_eq!(plan(&project)["defaults"]["resources"], json!(["src/test.sh"]));
    let claimed = project.nexus("claim work --as ann --json").ok().json();
    let folder = std::path::Path::new(claimed["directory"].as_str().unwrap()).join("lib");
    project.write(folder.join("feature").to_str().unwrap(), "new");
    project.nexus(&claimed["done"].as_str().unwrap()["nexus ".len()..]).ok().says("accepted");

    let schema: Value = serde_json::from_str(&project.read(plan(&project)["$schema"].as_str().unwrap())).unwrap();
    assert_eq!(schema, project.nexus("schema").ok().json());
}

#[test]
fn the_starter_plan_rebuilds_dependencies_with_an_installer_that_is_there() {
    let with_pip = |mode| {
        let project = Scratch::new();
        project.write("requirements.txt", "six\n");
        project.write(".venv/bin/pip", "");
        project.write(".venv/bin/python", "#!/bin/sh\n");
        project.chmod(".venv/bin/python", mode);
        project.nexus("init").ok();
        project.nexus("create --plan nexus-plan.json").ok();
        plan(&project)["setup"].clone()
    };
    let setup = with_pip(0o755);
    assert_eq!(setup["args"], json!(["-m", "pip", "install", "-r", "requirements.txt"]));
    assert_eq!(setup["when"], json!(["requirements.txt"]));
    assert_eq!(with_pip(0o644), Value::Null);
}

#[test]
fn without_tests_the_starter_check_fails() {
    let project = Scratch::new();
    project.nexus("init").ok().says("No test command");
    project.nexus("create --plan nexus-plan.json").ok();
    project.nexus("check work").exits(1).says("Replace this check");
}

#[test]
fn init_overwrites_nothing() {
    let project = Scratch::new();
    project.write("nexus-plan.json", "mine");
    project.write(".claude/skills/nexus/SKILL.md", "mine");
    std::os::unix::fs::symlink(project.outside("absent"), project.path("nexus-plan.schema.json")).unwrap();
    assert_eq!(project.nexus("init --json").ok().json()["written"], json!([".agents/skills/nexus/SKILL.md"]));
    assert_eq!(project.read("nexus-plan.json") + &project.read(".claude/skills/nexus/SKILL.md"), "minemine");
    assert!(!project.outside("absent").exists());
}

#[test]
fn the_skill_names_only_commands_and_options_that_exist() {
    let project = Scratch::new();
    project.nexus("init").ok();
    let skill = project.read(".agents/skills/nexus/SKILL.md");
    assert_eq!(skill, project.read(".claude/skills/nexus/SKILL.md"));
    let head: Value = serde_saphyr::from_str(skill.split("---\n").nth(1).unwrap()).unwrap();
    let description = head["description"].as_str().unwrap();
    assert!(head["name"] == "nexus" && description.contains("autopilot") && description.contains("parallel"));
    for line in skill.split('`').skip(1).step_by(2).filter_map(|code| code.strip_prefix("nexus ")) {
        let mut help = project.nexus(&format!("{} --help", line.split(' ').next().unwrap())).ok();
        for option in line.split(' ').filter(|word| word.starts_with("--")) {
            help = help.says(option);
        }
    }
}

//! `do` with an agent that speaks ACP.

use super::Machine;

#[test]
fn a_preset_on_path_plans_works_and_reviews() {
    let machine = Machine::new();
    std::fs::remove_file(machine.0.outside("bin/codex")).unwrap();
    let script = r#"O=$(mktemp -d); begin; rm -r $O; say 'Info: Starting.'
        case $line in
        *'# Plan the work'*) say '[{\"id\":\"thing\",'; say '\"objective\":\"Add a thing.\"}]' ;;
        *'# Review of task'*) case $* in *--no-custom-instructions*) say 'VERDICT: PASS' ;; esac ;;
        *) echo done >src/thing.txt; say Done. ;;
        esac
        end_turn"#;
    machine.install("copilot", &format!("#!/bin/sh\n{}\n{script}\n", include_str!("../../../fixtures/acp/agent.sh")));
    machine.nexus("do 'Add a thing' --print-plan").ok().says(r#""adapter": "copilot""#).says("execute(npm test)");
    machine.nexus("do 'Add a thing' --yes").ok();
    assert_eq!(machine.0.read("src/thing.txt"), "done\n");
    machine.nexus("do 'Add a thing' --agent acp").refused("claude, codex, gemini, opencode, qwen, copilot, none");
}

//! More units than the budget need a person's approval.

use super::*;

fn pages(count: usize) -> Scratch {
    let project = site();
    set_units(&project, (0..count).map(|number| unit(&format!("p{number}"))));
    project
}

#[test]
fn a_swarm_over_the_budget_is_written_but_does_nothing_until_approved() {
    pages(26).nexus(INIT).ok().says("26 units, budget 26, approval not-needed.").says("Next: nexus swarm briefs site-");
    let project = pages(27);
    let run = id_in(&project.nexus(INIT).exits(2).says(": needs approval. 27 units are more than the budget of 26."));
    let record = read_json(&project, &run, "run.json");
    assert_eq!([&record["approval"], &record["status"]], ["pending", "needs-approval"]);
    for line in ["briefs RUN", "plan RUN", "tally RUN", "save RUN p0 --input reply.txt"] {
        project.nexus(&format!("swarm {}", line.replace("RUN", &run))).exits(2).says("needs approval");
    }
    assert_eq!(project.nexus(&format!("swarm plan {run} --json")).exits(2).json()["status"], "needs-approval");
    project.nexus(&format!("swarm inspect {run}")).ok().says("needs-approval").says("units 27, briefed 0,");

    let approved = id_in(&project.nexus(&format!("{INIT} --approved")).ok().says("budget 26, approval user."));
    assert_ne!(approved, run);
    project.nexus(&format!("swarm plan {approved}")).ok().says("27 tasks, 10 in parallel.");
}

#[test]
fn the_budget_and_the_wave_come_from_the_config_and_are_fixed_at_init() {
    let project = pages(3);
    project.write("_bmad/config.yaml", "user_name: Sam\nswarm:\n  budget: 2\n");
    project.nexus(INIT).exits(2).says("budget of 2");
    project.write("_bmad/config.yaml", "swarm:\n  budget: 3\n  wave: 40\n  media_credits: ask\n");
    let run = init(&project);
    project.write("_bmad/config.yaml", "swarm:\n  budget: 1\n  wave: 1\n");
    project.nexus(&format!("swarm briefs {run}")).ok().says("in waves of 40.");
    project.nexus(&format!("swarm plan {run}")).ok().says("3 tasks, 32 in parallel.");
}

#[test]
fn a_wrong_swarm_setting_is_refused_by_name() {
    let project = pages(1);
    for (key, value) in [("budget", "0"), ("wave", "1001"), ("media_credits", "spend"), ("budgte", "5")] {
        project.write("_bmad/config.yaml", format!("swarm:\n  {key}: {value}\n"));
        project.nexus(INIT).exits(1).says("Swarm: _bmad/config.yaml").says(key);
    }
}

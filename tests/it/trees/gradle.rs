//! What would lead a build server from a tree back to the project. `.ci/gradle` tries the real Gradle.

use std::path::Path;

use serde_json::json;

use super::{once, repository};
use crate::support::{DONE, with};

#[test]
fn a_confined_worker_keeps_its_options_and_gets_a_registry_of_daemons_that_goes_with_it() {
    let mut scratch = repository();
    scratch.variables.push(("GRADLE_OPTS", "-Xmx1g"));
    let script = format!(
        "set -e; eval \"set -- $GRADLE_OPTS\"; printf '%s\\n' \"$@\" > $W/seen.txt; mkdir \"${{2#*=}}\"; {DONE}"
    );
    let mut task = once("a", &script);
    task["execution"] = with(task["execution"].clone(), json!({ "passEnv": ["GRADLE_OPTS"] }));
    scratch.create([task]);
    scratch.nexus("run r --isolate").ok();

    let seen = scratch.read("work/a/seen.txt");
    let registry = seen.trim_end().strip_prefix("-Xmx1g\n-Dorg.gradle.daemon.registry.base=").unwrap();
    assert!(!Path::new(registry).exists());
}

#[test]
fn a_confined_worker_is_kept_from_the_other_build_servers_too() {
    let mut scratch = repository();
    let users = ["SCCACHE_SERVER_PORT", "SCCACHE_SERVER_UDS", "MVND_DAEMON_STORAGE", "NX_DAEMON"];
    scratch.variables.extend(users.map(|name| (name, "the-users")));
    let mut task = once("a", &format!("env > $W/seen.txt; {DONE}"));
    task["execution"] = with(task["execution"].clone(), json!({ "inheritEnv": true }));
    scratch.create([task]);
    scratch.nexus("run r --isolate").ok();

    let seen = scratch.read("work/a/seen.txt");
    assert!(users.iter().all(|name| seen.contains(&format!("{name}="))), "{seen}");
    assert!(seen.contains("NX_DAEMON=false\n") && !seen.contains("the-users"), "{seen}");
}

#[test]
fn the_configuration_cache_is_copied_only_to_the_projects_own_path() {
    let scratch = repository();
    scratch.sh("echo .gradle >> .gitignore; mkdir -p .gradle/configuration-cache .gradle/other");
    scratch.create([once("a", &format!("pwd -P > $W/where.txt; ls .gradle > $W/seen.txt; {DONE}"))]);
    scratch.nexus("run r --isolate").ok();

    let is_bound = Path::new(scratch.read("work/a/where.txt").trim_end()) == scratch.root;
    let expected = if is_bound { "configuration-cache\nother\n" } else { "other\n" };
    assert_eq!(scratch.read("work/a/seen.txt"), expected);
}

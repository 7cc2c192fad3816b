use std::process::ExitCode;

use anyhow::Context;

fn main() -> anyhow::Result<ExitCode> {
    nexus::avoid_user_database_modules();
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == nexus::GUARD_ARGUMENT) {
        nexus::serve_as_guard(&arguments[2..]).context("the guard could not go on")?;
        return Ok(ExitCode::SUCCESS);
    }
    if arguments.get(1).is_some_and(|first| first == nexus::ACP_ARGUMENT) {
        return Ok(nexus::serve_as_acp_client(&arguments[1..]));
    }
    Ok(nexus::main(arguments).into())
}

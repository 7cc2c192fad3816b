//! Finding the scripts to which a project's test command leaves the verdict, as in `mocha && node scripts/verify.js`.

use serde_json::Value;

use crate::ecosystem::known::{DRIVER_WORDS, INTERPRETERS};

/// Their paths from the root. `read` gives the text of a file at the project's root.
pub fn test_drivers(read: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let mut commands = Vec::new();
    commands.extend(read("package.json").and_then(|text| test_script(&text)));
    commands.extend(read("Makefile").map(|text| test_recipe(&text)));
    let steps = commands.iter().flat_map(|command| command.split(['&', '|', ';', '\n']));
    steps.filter_map(driver).map(str::to_owned).collect()
}

fn test_script(package: &str) -> Option<String> {
    let package: Value = serde_json::from_str(package.trim_start_matches('\u{feff}')).ok()?;
    Some(package["scripts"]["test"].as_str()?.to_owned())
}

fn test_recipe(makefile: &str) -> String {
    let after_target = makefile.lines().skip_while(|line| !line.starts_with("test:")).skip(1);
    Vec::from_iter(after_target.take_while(|line| line.starts_with('\t'))).join("\n")
}

/// The file that one command runs. Its name must say what it is for, because a build script or the product is code.
fn driver(command: &str) -> Option<&str> {
    let mut words = command.trim_start_matches(['\t', ' ', '@']).split_whitespace();
    let program = words.next()?;
    let path = if INTERPRETERS.contains(&program) { words.next()? } else { program };
    let is_plain = path.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    let is_file = path.contains('.') && !path.starts_with(['-', '/']);
    let is_named_so = path.split(['/', '.', '_', '-']).any(|word| DRIVER_WORDS.contains(&word));
    if is_plain && is_file && is_named_so { Some(path.trim_start_matches("./")) } else { None }
}

//! The names of environment variables. On Windows `Path` and `PATH` are one name.

use std::borrow::Cow;

use crate::plan::Variables;

/// The one spelling in which names are compared.
pub fn normal_name(name: &str) -> Cow<'_, str> {
    if cfg!(windows) { name.to_uppercase().into() } else { name.into() }
}

pub fn is_same(first: &str, second: &str) -> bool {
    normal_name(first) == normal_name(second)
}

pub fn get<'a>(variables: &'a Variables, name: &str) -> Option<&'a String> {
    variables.iter().find(|(other, _)| is_same(other, name)).map(|(_, value)| value)
}

pub fn set(variables: &mut Variables, name: &str, value: String) {
    variables.retain(|other, _| !is_same(other, name));
    variables.insert(name.to_owned(), value);
}

/// The value that a program gets, if it is given `variables` and inherits those named in `passed`.
pub fn value_for_program(name: &str, variables: &Variables, passed: &[String]) -> Option<std::ffi::OsString> {
    if passed.iter().any(|other| is_same(other, name))
        && let Some(value) = std::env::var_os(name)
    {
        return Some(value);
    }
    get(variables, name).map(Into::into)
}

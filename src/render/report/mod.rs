//! A run as a page, a Markdown summary or JUnit XML.

mod common;
mod graph;
pub mod html;
pub mod junit;
pub mod markdown;
mod timeline;

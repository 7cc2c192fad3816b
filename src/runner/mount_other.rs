//! Private views need Linux.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use crate::sys::Overlay;

pub fn enter(_: &Overlay) -> io::Result<()> {
    Err(io::Error::other("they need Linux"))
}

pub fn path_of(_: &File) -> PathBuf {
    unreachable!("no guard enters a view on this platform")
}

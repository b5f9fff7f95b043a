//! The files that the binary carries: the contract, and `scaffolds/`, whose `vendor` folders link to the SDKs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

pub const WIT: &str = include_str!("../plugin.wit");

/// A relative path, without any `.in` at its end, and the content.
pub type File = (&'static str, &'static [u8]);

static SCAFFOLDS: &[File] = include!(concat!(env!("OUT_DIR"), "/scaffolds.rs"));

/// The files under a folder of `scaffolds/`, with paths from there.
pub fn files(folder: &str) -> impl Iterator<Item = File> {
    SCAFFOLDS.iter().filter_map(move |(path, content)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, *content)))
}

pub fn write(dir: &Path, files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Result<()> {
    for (path, content) in files {
        let file = dir.join(path);
        fs::create_dir_all(file.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&file, content))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

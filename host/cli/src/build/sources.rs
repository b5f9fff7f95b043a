//! Lists the files that a plugin is built from.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

/// The source files under `dir`, sorted. Hidden files, editors' backups, components, build output
/// and installed dependencies are left out, and links to folders are not followed.
pub fn sources(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    collect(dir, &mut files).with_context(|| format!("cannot list the files in {}", dir.display()))?;
    files.sort();
    Ok(files)
}

fn collect(dir: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        if name.starts_with(['.', '#']) || name.ends_with('~') || name.ends_with(".wasm") {
            continue;
        }
        if path.is_file() {
            files.push(path);
        } else if path.is_dir() && !path.is_symlink() && !is_generated(&path, &name) {
            match collect(&path, files) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                listed => listed?,
            }
        }
    }
    Ok(())
}

fn is_generated(folder: &Path, name: &str) -> bool {
    matches!(name, "node_modules" | "__pycache__")
        || (name == "target" && folder.with_file_name("Cargo.toml").exists())
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| folder.join(marker).exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_and_dependencies_are_no_sources() {
        let folder = tempfile::tempdir().unwrap();
        let kept = ["Cargo.toml", "src/lib.rs", "src/target/mod.rs"];
        let left_out = [
            ".git/HEAD",
            "shop.wasm",
            "src/lib.rs~",
            "target/debug/shop",
            "node_modules/a/index.js",
            "src/__pycache__/a.pyc",
            "env/pyvenv.cfg",
            "out/CACHEDIR.TAG",
        ];
        for file in kept.iter().chain(&left_out).map(|file| folder.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        std::os::unix::fs::symlink(folder.path(), folder.path().join("src/loop")).unwrap();
        assert_eq!(sources(folder.path()).unwrap(), kept.map(|file| folder.path().join(file)));
    }
}

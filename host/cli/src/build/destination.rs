//! Writes a component to its file, and tells whether the one that is there is up to date.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest as _, Sha256};
use wasm_encoder::{CustomSection, Section as _};

use crate::files;

const STAMP_SECTION: &str = "pintle-inputs";

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub dir: &'a Path,
    pub output: Option<&'a Path>,
}

impl Destination<'_> {
    fn file(self, name: &str) -> PathBuf {
        self.output.map_or_else(|| self.dir.join(format!("{name}.wasm")), Path::to_owned)
    }

    /// `make` runs only if the file came from other inputs.
    pub fn refresh(self, name: &str, inputs: Inputs, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<PathBuf> {
        let (file, stamp) = (self.file(name), inputs.stamp());
        if file.is_file() && fs::read(&file).is_ok_and(|component| component.ends_with(&stamp)) {
            return Ok(file);
        }
        replace(&file, &[make()?, stamp].concat()).with_context(|| format!("cannot write {}", file.display()))?;
        Ok(file)
    }
}

/// A digest of all that goes into a component.
#[derive(Default)]
pub struct Inputs(Sha256);

impl Inputs {
    pub fn add(&mut self, input: impl AsRef<[u8]>) {
        self.0.update(input.as_ref().len().to_le_bytes());
        self.0.update(input);
    }

    /// Adds the sources in a folder, except for its `tests` and `examples`.
    pub fn add_folder(&mut self, dir: &Path) -> Result<()> {
        for file in super::sources(dir)? {
            let relative = file.strip_prefix(dir)?;
            if !relative.starts_with("tests") && !relative.starts_with("examples") {
                self.add(relative.as_os_str().as_encoded_bytes());
                self.add(fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?);
            }
        }
        Ok(())
    }

    /// A custom section. It covers this program's version too, which has a part in every build.
    fn stamp(mut self) -> Vec<u8> {
        self.add(env!("CARGO_PKG_VERSION"));
        let mut stamp = Vec::new();
        CustomSection { name: STAMP_SECTION.into(), data: self.0.finalize().to_vec().into() }.append_to(&mut stamp);
        stamp
    }
}

/// A host that watches the file never sees half of it, nor a change where there is none.
fn replace(file: &Path, content: &[u8]) -> Result<()> {
    if let Ok(existing) = fs::metadata(file) {
        ensure!(existing.is_file(), "it is not a regular file");
        if existing.len() == content.len() as u64 && fs::read(file).is_ok_and(|old| old == content) {
            return Ok(());
        }
    }
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    Ok(files::replace(file, content, files::SHARED)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt as _;

    use super::*;

    #[test]
    fn only_a_changed_component_replaces_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("new/shop.wasm");
        let write = |content: &[u8]| {
            replace(&file, content).unwrap();
            assert_eq!(fs::read(&file).unwrap(), content);
            fs::metadata(&file).unwrap().ino()
        };
        let first = write(b"one");
        assert_eq!(write(b"one"), first);
        assert_ne!(write(b"two"), first);
    }

    #[test]
    fn a_component_is_made_again_only_when_a_source_changes() {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        fs::create_dir(dir.join("tests")).unwrap();
        let is_made_after = |file: &str, content: &str| {
            fs::write(dir.join(file), content).unwrap();
            let (mut inputs, mut made) = (Inputs::default(), false);
            inputs.add_folder(dir).unwrap();
            let make = || {
                made = true;
                Ok(b"component".to_vec())
            };
            assert_eq!(Destination { dir, output: None }.refresh("shop", inputs, make).unwrap(), dir.join("shop.wasm"));
            made
        };
        assert!(is_made_after("plugin.py", "one"));
        assert!(!is_made_after("plugin.py", "one"));
        assert!(!is_made_after("tests/case.yaml", "one"));
        assert!(is_made_after("plugin.py", "two"));
        assert!(is_made_after("shop.wasm", "damaged"));
    }
}

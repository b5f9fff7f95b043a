//! Reads a component, and tells what else a file is before anything compiles it.

use std::fs::{self, File};
use std::io::Read as _;
use std::path::Path;

use crate::error::LoadError;
use crate::limits::MIB;

pub const MAX_COMPONENT_SIZE: usize = 64 * MIB;

const MAGIC: &[u8] = b"\0asm";
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

/// Reads a file, unless it is too large to be a plugin.
pub fn read_component(path: &Path) -> Result<Vec<u8>, LoadError> {
    let metadata = fs::metadata(path).map_err(LoadError::Unreadable)?;
    if !metadata.is_file() {
        return Err(LoadError::NotAFile);
    }
    let size = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
    check_size(size)?;
    let mut bytes = Vec::with_capacity(size);
    // The file may still be growing.
    File::open(path)
        .and_then(|file| file.take(MAX_COMPONENT_SIZE as u64 + 1).read_to_end(&mut bytes))
        .map_err(LoadError::Unreadable)?;
    check_size(bytes.len())?;
    Ok(bytes)
}

fn check_size(size: usize) -> Result<(), LoadError> {
    if size > MAX_COMPONENT_SIZE { Err(LoadError::TooLarge(size)) } else { Ok(()) }
}

pub(crate) fn check_shape(bytes: &[u8]) -> Result<(), LoadError> {
    check_size(bytes.len())?;
    match bytes {
        [] => Err(LoadError::Empty),
        _ if bytes.starts_with(CORE_MODULE_HEADER) => Err(LoadError::CoreModule),
        _ if MAGIC.starts_with(bytes) => Err(LoadError::Truncated),
        _ if bytes.starts_with(MAGIC) => skip_sections(bytes).ok_or(LoadError::Truncated),
        _ if !bytes.contains(&0) && str::from_utf8(bytes).is_ok() => Err(LoadError::Text),
        _ => Err(LoadError::NotWasm),
    }
}

/// `None` if the bytes end within a section. Each is an id, a size in LEB128, and that many bytes.
fn skip_sections(bytes: &[u8]) -> Option<()> {
    let mut rest = bytes.get(CORE_MODULE_HEADER.len()..)?;
    while let [_id, section @ ..] = rest {
        let (digits, content) = section.split_at_checked(section.iter().take(5).position(|byte| *byte < 0x80)? + 1)?;
        let size = digits.iter().rev().fold(0, |size, digit| size << 7 | usize::from(digit & 0x7f));
        rest = content.get(size..)?;
    }
    Some(())
}

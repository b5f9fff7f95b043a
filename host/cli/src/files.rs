//! Writes a file in one step, so that nobody ever reads half of it.

use std::fs::Permissions;
use std::io::{self, Write as _};
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;

pub const SHARED: u32 = 0o666;
pub const PRIVATE: u32 = 0o600;

/// A link is followed. The user's umask applies to `mode`.
pub fn replace(file: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    let folder = file.parent().unwrap_or(&file);
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    draft.write_all(content)?;
    Ok(draft.persist(&file).map(drop)?)
}

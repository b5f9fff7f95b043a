//! Finds the programs that make up a control plane.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Pintle's folder in the user's cache. It is the same on every system, because `make` uses it too.
fn cache_folder() -> PathBuf {
    let chosen = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache")).join("pintle")
}

/// Looks in `KUBEBUILDER_ASSETS`, then on `PATH`, then where `make` installs tools.
pub fn find_program(program: &str) -> Result<PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    find_in(program, assets.into_iter().chain(env::split_paths(&path)), cache_folder().join("tools"))
}

fn find_in(program: &str, folders: impl Iterator<Item = PathBuf>, prefix: PathBuf) -> Result<PathBuf> {
    folders
        .chain([prefix.join("bin")])
        .filter(|folder| !folder.as_os_str().is_empty())
        // Servers run in a folder of their own, where a relative path would mean something else.
        .filter_map(|folder| std::path::absolute(folder.join(program)).ok())
        .find(|candidate| is_executable(candidate))
        .ok_or_else(|| Error::Missing { program: program.to_owned(), prefix })
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn folder_with_etcd(mode: u32) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("etcd"), "").unwrap();
        fs::set_permissions(folder.path().join("etcd"), fs::Permissions::from_mode(mode)).unwrap();
        folder
    }

    #[test]
    fn the_first_executable_wins_and_the_cache_comes_last() {
        let [plain, installed, cache] = [0o644, 0o755, 0o755].map(folder_with_etcd);
        std::os::unix::fs::symlink(".", cache.path().join("bin")).unwrap();
        let find = |folders: &[&Path]| find_in("etcd", folders.iter().map(PathBuf::from), cache.path().into()).unwrap();
        assert_eq!(find(&[plain.path(), installed.path()]), installed.path().join("etcd"));
        assert_eq!(find(&[plain.path()]), cache.path().join("bin/etcd"));
    }

    #[test]
    fn a_missing_program_is_named_with_the_fix() {
        let empty = tempfile::tempdir().unwrap();
        let message = find_in("etcd", std::iter::empty(), empty.path().into()).unwrap_err().to_string();
        assert!(message.contains("cannot find etcd") && message.contains("make tools"), "{message}");
        let versions = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/versions.sh")).unwrap();
        assert!(versions.contains(crate::error::PACKAGES) && message.contains(crate::error::PACKAGES), "{message}");
    }
}

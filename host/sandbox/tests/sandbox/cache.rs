//! Compiled code in memory and on disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};
use std::path::{Path, PathBuf};

use pintle_sandbox::{Limits, Options, Program, Sandbox};

use crate::guest::{Guest, request, said};

fn sandbox(cache_dir: &Path) -> Sandbox {
    Sandbox::new(Options { cache_dir: Some(cache_dir.to_owned()), concurrency: 1, compiler: None }).unwrap()
}

/// Loads a guest that says `number`, and checks that it does.
fn load(sandbox: &Sandbox, number: u32) -> Program {
    let component = Guest::new("", &format!("(call $say_number (i64.const {number}))")).component();
    let program = sandbox.load(&component, Limits::default()).unwrap();
    assert_eq!(said(program.call(request(""))), number.to_string());
    program
}

fn entries(cache_dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache_dir.join("compiled")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_restart_compiles_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let inodes_after_a_start = || {
        load(&sandbox(folder.path()), 1);
        entries(folder.path()).iter().map(|entry| fs::metadata(entry).unwrap().ino()).collect::<Vec<_>>()
    };
    let first = inodes_after_a_start();
    assert_eq!(first.len(), 1);
    assert_eq!(inodes_after_a_start(), first);
    assert_eq!(fs::metadata(folder.path().join("compiled")).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_digest_is_compiled_once_and_freed_with_its_last_program() {
    let folder = tempfile::tempdir().unwrap();
    let sandbox = sandbox(folder.path());
    let programs: Vec<Program> = std::thread::scope(|scope| {
        let loaders: Vec<_> = (0..10).map(|_| scope.spawn(|| load(&sandbox, 1))).collect();
        loaders.into_iter().map(|loader| loader.join().unwrap()).collect()
    });
    assert!(programs.iter().all(|program| std::ptr::eq(program.digest(), programs[0].digest())));
    fs::remove_file(&entries(folder.path())[0]).unwrap();
    load(&sandbox, 1);
    assert_eq!(entries(folder.path()).len(), 0);
    drop(programs);
    load(&sandbox, 1);
    assert_eq!(entries(folder.path()).len(), 1);
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    load(&sandbox(folder.path()), 1);
    load(&sandbox(elsewhere.path()), 2);
    let entry = &entries(folder.path())[0];
    let good = fs::read(entry).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 3] ^= 1;
    let of_another_plugin = fs::read(&entries(elsewhere.path())[0]).unwrap();
    for damaged in [Vec::new(), good[..good.len() / 2].to_vec(), flipped, of_another_plugin] {
        fs::write(entry, damaged).unwrap();
        load(&sandbox(folder.path()), 1);
        assert!(fs::read(entry).unwrap() == good);
    }
}

#[test]
fn a_cache_that_cannot_be_written_does_not_stop_a_plugin() {
    let file = tempfile::NamedTempFile::new().unwrap();
    load(&sandbox(file.path()), 1);
}

#[test]
fn a_folder_that_others_can_write_is_not_used() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("compiled")).unwrap();
    fs::set_permissions(folder.path().join("compiled"), Permissions::from_mode(0o777)).unwrap();
    load(&sandbox(folder.path()), 1);
    assert_eq!(entries(folder.path()).len(), 0);
}

//! Keeps compiled components on disk, so that a restart compiles nothing.
//!
//! An entry is Wasmtime's machine code, followed by a checksum of the entry's name and that code.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::io::{self, BufRead as _, BufReader, Read as _, Write as _};
use std::os::unix::fs::{DirBuilderExt as _, MetadataExt as _};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use sha2::{Digest as _, Sha256};
use wasmtime::component::Component;
use wasmtime::{Engine, Result, ensure};

use crate::error::one_line;
use crate::limits::{KIB, MIB};

const MAX_BYTES: u64 = 1024 * MIB as u64;
const MAX_IDLE: Duration = Duration::from_hours(30 * 24);
const MAX_WAIT: Duration = Duration::from_mins(1);
const CHECKSUM_BYTES: usize = 32;

/// `PINTLE_CACHE_DIR`, else `pintle` in the user's cache folder.
pub fn default_cache_dir() -> Option<PathBuf> {
    let named = |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let users = || named("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    named("PINTLE_CACHE_DIR").or_else(|| Some(users()?.join("pintle")))
}

pub(crate) struct Cache {
    folder: PathBuf,
    engine: Engine,
}

impl Cache {
    pub fn new(cache_dir: &Path, engine: &Engine) -> Self {
        Self { folder: cache_dir.join("compiled"), engine: engine.clone() }
    }

    /// The cached form of this digest, or else what `compile` makes. Only `compile` can fail.
    pub fn get_or_compile(&self, digest: &str, compile: impl FnOnce() -> Result<Component>) -> Result<Component> {
        if let Err(error) = self.make_private_folder() {
            self.warn(&error);
            return compile();
        }
        let name = self.entry_name(digest);
        let path = self.folder.join(&name);
        let _claim = if path.exists() { None } else { Claim::wait_for(path.with_extension("lock")) };
        if path.exists() {
            match self.load(&name) {
                Ok(component) => return Ok(component),
                Err(error) => tracing::warn!("compiling {digest} again: {}", one_line(&error)),
            }
        }
        let compiled = compile()?;
        // Mapped from the file, the code is shared between processes and can be paged out.
        let mapped = self.store(&name, &compiled).and_then(|()| self.load(&name));
        evict(&self.folder, MAX_BYTES);
        Ok(mapped.inspect_err(|error| self.warn(error)).unwrap_or(compiled))
    }

    /// Keeps the component itself on disk too, so that a recording can include it at no cost in memory.
    pub fn keep_source(&self, digest: &str, bytes: &[u8]) {
        let (folder, path) = (self.sources(), self.sources().join(digest.replace(':', "-")));
        let is_whole = |file: &File| file.metadata().is_ok_and(|metadata| metadata.len() == bytes.len() as u64);
        if File::open(&path).ok().filter(is_whole).is_some_and(|file| file.set_modified(SystemTime::now()).is_ok()) {
            return;
        }
        let store = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.write_all(bytes)?;
            io::Result::Ok(draft.persist(&path)?)
        };
        // A folder that cannot be used has been warned of.
        if store().is_ok() {
            evict(&folder, MAX_BYTES / 4);
        }
    }

    pub fn source(&self, digest: &str) -> Option<Vec<u8>> {
        let bytes = fs::read(self.sources().join(digest.replace(':', "-"))).ok()?;
        (digest == pintle_plan::text::sha256(&bytes)).then_some(bytes)
    }

    fn sources(&self) -> PathBuf {
        self.folder.with_file_name("components")
    }

    fn warn(&self, error: &wasmtime::Error) {
        let (folder, error) = (self.folder.display(), one_line(error));
        tracing::warn!("cannot cache compiled plugins in {folder}: {error}; set PINTLE_CACHE_DIR to another folder");
    }

    /// Whoever can write here can make the host run any code.
    fn make_private_folder(&self) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let folder = fs::metadata(&self.folder)?;
        ensure!(is_private(&folder), "other users can write there");
        Ok(())
    }

    fn entry_name(&self, digest: &str) -> String {
        let mut compatibility = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut compatibility);
        format!("{}-{:016x}.cwasm", digest.replace(':', "-"), compatibility.finish())
    }

    fn store(&self, name: &str, component: &Component) -> Result<()> {
        let code = component.serialize()?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        draft.write_all(&code)?;
        draft.write_all(&checksum(name, code.as_slice())?)?;
        draft.persist(self.folder.join(name))?;
        Ok(())
    }

    fn load(&self, name: &str) -> Result<Component> {
        let path = self.folder.join(name);
        let mut file = File::open(&path)?;
        let metadata = file.metadata()?;
        ensure!(is_private(&metadata), "other users can write its cache entry");
        let actual = checksum(name, (&file).take(metadata.len().saturating_sub(CHECKSUM_BYTES as u64)))?;
        let mut stored = [0; CHECKSUM_BYTES];
        ensure!(file.read_exact(&mut stored).is_ok() && stored == actual, "its cache entry is damaged");
        // The time orders eviction. A read-only cache still serves.
        let _ = file.set_modified(SystemTime::now());
        // SAFETY: the checksum shows that these are the bytes that `store` got from Wasmtime. Only
        // this user can write them, and entries are replaced by renaming, never changed in place.
        #[allow(unsafe_code, reason = "Wasmtime cannot verify machine code")]
        unsafe {
            Component::deserialize_file(&self.engine, &path)
        }
    }
}

/// Lets processes that start together compile a component once. Nothing else depends on it.
struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    /// Gives up after a while, since the holder may be suspended.
    fn wait_for(path: PathBuf) -> Option<Self> {
        let (file, start) = (File::create(&path).ok()?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Some(Self { path, _locked: file }),
                Err(TryLockError::WouldBlock) if start.elapsed() < MAX_WAIT => thread::sleep(Duration::from_millis(20)),
                Err(_) => return None,
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // An earlier holder may have removed it.
        let _ = fs::remove_file(&self.path);
    }
}

fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn checksum(name: &str, code: impl io::Read) -> io::Result<[u8; CHECKSUM_BYTES]> {
    let mut hasher = Sha256::new_with_prefix(name);
    let mut code = BufReader::with_capacity(64 * KIB, code);
    loop {
        let chunk = code.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finalize().into());
        }
        hasher.update(chunk);
        let length = chunk.len();
        code.consume(length);
    }
}

/// Keeps the entries that were used last. A process that has mapped another keeps its pages.
fn evict(folder: &Path, max_bytes: u64) {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
    entries.sort();
    let mut total = 0;
    for (Reverse(used), size, path) in entries {
        total += size;
        if total > max_bytes || used.elapsed().is_ok_and(|idle| idle > MAX_IDLE) {
            // Another host may have been first.
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn caches_that_share_a_folder_compile_once_between_them() {
        let (folder, engine, compilations) = (tempfile::tempdir().unwrap(), Engine::default(), AtomicUsize::new(0));
        let compile = || {
            compilations.fetch_add(1, Ordering::Relaxed);
            Component::from_binary(&engine, &wat::parse_str("(component (core module (func)))").unwrap())
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| Cache::new(folder.path(), &engine).get_or_compile("sha256:00", compile).unwrap());
            }
        });
        assert_eq!(compilations.into_inner(), 1);
    }

    #[test]
    fn eviction_takes_idle_entries_and_then_the_least_recently_used() {
        let folder = tempfile::tempdir().unwrap();
        let entries = [("new", 0), ("recent", 1), ("old", 2), ("idle", 31)];
        for (name, days) in entries {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(24 * days)).unwrap();
        }
        let left = |max_bytes| {
            evict(folder.path(), max_bytes);
            entries.map(|(name, _)| folder.path().join(name).exists())
        };
        assert_eq!(left(100), [true, true, true, false]);
        assert_eq!(left(25), [true, true, false, false]);
    }
}

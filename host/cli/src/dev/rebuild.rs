//! Builds a plugin folder again when a file in it is saved. The host sees the new component by itself.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::{build, terminal};

const POLL: Duration = Duration::from_millis(200);

/// Absent while the folder cannot be listed.
type Stamps = Option<Vec<(PathBuf, u64, SystemTime)>>;

pub struct Folder {
    dir: PathBuf,
    /// The sources as they were before the last build, so that a save during one is not missed.
    built: Stamps,
}

fn stamps(dir: &Path) -> Stamps {
    let stamp = |file: PathBuf| {
        let metadata = file.metadata().ok()?;
        Some((file, metadata.len(), metadata.modified().ok()?))
    };
    Some(build::sources(dir).ok()?.into_iter().filter_map(stamp).collect())
}

impl Folder {
    pub fn before_first_build(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), built: stamps(dir) }
    }

    /// Blocks for as long as the process lives.
    pub fn follow(mut self) {
        let mut seen = self.built.clone();
        loop {
            std::thread::sleep(POLL);
            let earlier = std::mem::replace(&mut seen, stamps(&self.dir));
            // An editor, or a checkout, may still be writing.
            if seen == earlier && seen != self.built {
                self.built.clone_from(&seen);
                self.rebuild();
            }
        }
    }

    fn rebuild(&self) {
        let started = Instant::now();
        terminal::note(&match build::build(&self.dir, None) {
            Ok(file) => format!("Built {} in {:.1} s", file.display(), started.elapsed().as_secs_f32()),
            Err(error) => format!("error: {error:#}; the last good build goes on serving"),
        });
    }
}

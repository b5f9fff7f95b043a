//! The components that a plugin has in service: in memory, and in ConfigMaps beside its ledger.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use pintle_plan::Key;
use pintle_plan::identity::CONFIG_MAPS;
use pintle_plan::plugin::split_tenant;
use pintle_plan::request::{Operation, Refusal};
use pintle_plan::text::sha256;
use pintle_sandbox::Program;
use serde_json::json;
use tokio::time::Instant;

use super::source::{self, Offer};
use super::verdict::{Judged, Verdict};
use crate::api::Source;
use crate::belongings;
use crate::belongings::own_write;
use crate::packing;
use crate::rollout::Build;
use crate::served::Served;

const RETRY: Duration = Duration::from_secs(10);

pub struct Shelf {
    served: Arc<Served>,
    /// By digest.
    programs: HashMap<String, Program>,
    /// The digests whose copy this host has seen or written.
    copied: HashSet<String>,
    /// Why a digest could not be had, and when.
    missed: HashMap<String, (Instant, Verdict)>,
}

impl Shelf {
    pub fn new(served: &Arc<Served>) -> Self {
        let (programs, copied, missed) = Default::default();
        Self { served: served.clone(), programs, copied, missed }
    }

    pub fn put(&mut self, program: &Program) {
        self.programs.insert(program.digest().to_owned(), program.clone());
    }

    /// Frees the code of all other digests.
    pub fn retain(&mut self, is_needed: impl Fn(&str) -> bool) {
        self.programs.retain(|digest, _| is_needed(digest));
        self.missed.retain(|digest, _| is_needed(digest));
    }

    pub async fn get(&mut self, build: &Build, source: &Source) -> Judged<Program> {
        match (self.programs.get(&build.digest), self.missed.get(&build.digest)) {
            (Some(program), _) => return Ok(program.clone()),
            (None, Some((at, why))) if at.elapsed() < RETRY => return Err(why.clone()),
            (None, _) => {}
        }
        let served = self.served.clone();
        let restored = source::in_turn(&served, self.restore(build, source)).await?.map_err(|cause| {
            let message =
                format!("the parents of {} are left untouched until it can be had again: {cause}", build.title());
            Verdict::stalled("VersionUnavailable", message).retried()
        });
        match &restored {
            Ok(program) => self.put(program),
            Err(why) => drop(self.missed.insert(build.digest.clone(), (Instant::now(), why.clone()))),
        }
        restored
    }

    /// From its copy, or else from its registry.
    async fn restore(&mut self, build: &Build, source: &Source) -> Judged<Result<Program, String>> {
        let key = self.key(&build.digest);
        let copy = self.served.host.cluster.fetch(&CONFIG_MAPS, &key).await;
        if let Some(copy) = copy.map_err(|refusal| Verdict::refused(&format!("read {key}"), &refusal))?
            && let Ok(program) = self.load(build, move || packing::unpack(&copy, Some(packing::KEY))).await
        {
            self.copied.insert(build.digest.clone());
            return Ok(Ok(program));
        }
        let Some(pinned) = &build.pinned else { return Ok(Err(format!("its copy in {key} is gone or changed"))) };
        // It was verified when it was admitted, and the key may have been replaced since.
        let source = Source { public_key: None, ..source.clone() };
        let loaded = match source::pull(&self.served, &source, pinned, None).await {
            Ok(artifact) => self.load(build, move || Ok(artifact.map(|it| it.component).unwrap_or_default())).await,
            Err(problem) => Err(problem),
        };
        Ok(loaded.map_err(|problem| problem.message))
    }

    /// Nothing is compiled unless it has the build's digest.
    async fn load(
        &self,
        build: &Build,
        read: impl FnOnce() -> Result<Vec<u8>, String> + Send + 'static,
    ) -> Judged<Program> {
        let digest = build.digest.clone();
        let checked =
            move || Some(read()?).filter(|bytes| sha256(bytes) == digest).ok_or("it has another digest".into());
        source::compile(&self.served, &build.digest, checked, |program, _| program).await
    }

    /// The ledger must list the digest first.
    pub async fn keep_copy(&mut self, offer: &Offer) -> Result<(), Refusal> {
        let digest = offer.program.digest();
        let packed = offer.packed.as_ref().and_then(|packed| packed.lock().clone());
        let Some(packed) = packed.as_deref().filter(|_| !self.copied.contains(digest)) else { return Ok(()) };
        let key = self.key(digest);
        let live = self.served.host.cluster.fetch(&CONFIG_MAPS, &key).await?;
        if live.is_none_or(|live| live.value()["binaryData"][packing::KEY] != packed) {
            let metadata = belongings::metadata(&key, &self.served.id, &key.namespace);
            let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {packing::KEY: packed}});
            let write = own_write(&CONFIG_MAPS, key, Operation::Apply { body, status: false });
            self.served.host.cluster.write(&write, &self.served.permit).await?;
        }
        self.copied.insert(digest.to_owned());
        Ok(())
    }

    pub async fn drop_copy(&mut self, digest: &str) -> Result<(), Refusal> {
        self.copied.remove(digest);
        let key = self.key(digest);
        let Some(copy) = self.served.host.cluster.fetch(&CONFIG_MAPS, &key).await? else { return Ok(()) };
        belongings::delete(&self.served.host, &self.served.permit, &CONFIG_MAPS, &copy).await
    }

    fn key(&self, digest: &str) -> Key {
        let short: String = digest.trim_start_matches("sha256:").chars().take(12).collect();
        let name = match split_tenant(&self.served.id) {
            Some((namespace, name)) => format!("pintle.tenant-{short}.{namespace}.{name}"),
            None => format!("pintle.{short}.{}", self.served.id),
        };
        CONFIG_MAPS.key(&self.served.host.home, &name)
    }
}

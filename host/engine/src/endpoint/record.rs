//! Both ends of the request for a recording.
//!
//! It holds the plugin, its configuration, a parent and other objects, so the caller proves all of
//! these: the last by a digest of their UIDs, and of the Secrets' values if those are wanted.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use pintle_cluster::Cluster;
use pintle_plan::contract::ObjectRef;
use pintle_plan::recording::{self, Recording};
use pintle_plan::{Key, Object};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{ATTEMPTS, Endpoint};
use super::proof::{Challenge, ParentProof, PluginProof, Unproven, fetch_all};
use crate::Error;
use crate::calls::HOST_FAULT;
use crate::host::Host;
use crate::live::Live;
use crate::packing;
use crate::served::{Job, Served};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    pub secrets: bool,
    /// A call that has failed, counting back from 1, in place of a new one.
    pub failed: usize,
}

#[derive(Deserialize)]
pub struct ObjectsProof {
    #[serde(default)]
    objects: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    Recorded(Box<Recording>),
    Prove(Vec<ObjectRef>),
    Declined(String),
}

fn facts(objects: &[Object]) -> Value {
    objects.iter().map(|it| json!([it.uid(), it.key().is_secret().then(|| &it.value()["data"])])).collect()
}

pub async fn serve(
    State(host): State<Arc<Host>>,
    Query(plugin): Query<PluginProof>,
    Query(parent): Query<ParentProof>,
    Query(others): Query<ObjectsProof>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<Reply>, Unproven> {
    let served = plugin.check(&host).await?;
    parent.check(&served).await?;
    let (challenge, _turn) = (Challenge::at(&host, parent.time)?, served.keyring.recording.lock().await);
    let work = answer(served.clone(), parent.parent, wanted, move |objects| {
        challenge.check(&others.objects, &facts(objects)).is_ok()
    });
    let reply = served.tenant.drive(work).await.unwrap_or_else(|| Err(HOST_FAULT.into()));
    Ok(Json(reply.unwrap_or_else(Reply::Declined)))
}

async fn answer(
    served: Arc<Served>,
    parent: Key,
    wanted: Wanted,
    is_proven: impl Fn(&[Object]) -> bool,
) -> Result<Reply, String> {
    let mut recording = match wanted.failed {
        0 => capture(&served, parent).await?,
        number => served.journal.failure(&parent, number).ok_or(
            "the host has kept no such failed call: it keeps a plugin's last 10, until it restarts; leave out --failed for a new one",
        )?,
    };
    let mut objects = recording.objects();
    objects.retain(|object| !object.key().is_secret() || (wanted.secrets && wanted.failed == 0));
    let references: Vec<ObjectRef> = objects.iter().map(Object::reference).collect();
    if wanted.failed > 0 {
        // Some may have gone since.
        objects = fetch_all(&served.cluster, &references).await.map_err(|refusal| refusal.message)?;
    }
    if !is_proven(&objects) {
        return Ok(Reply::Prove(references));
    }
    if !wanted.secrets {
        recording.leave_out_secrets();
    }
    let (sandbox, digest) = (served.host.sandboxes.main.clone(), recording.plugin.digest.clone());
    recording.component = served.tenant.call(move || packing::for_recording(&sandbox.source(&digest)?)).await.flatten();
    Ok(Reply::Recorded(Box::new(recording)))
}

async fn capture(served: &Served, key: Key) -> Result<Recording, String> {
    let (version, parent, tracker, memory) =
        served.starting_point(&key).ok_or("the host does not serve it now: try again")?;
    let world = Live::new(served, &version, tracker, Job { plugin: served.id.clone(), parent: Arc::new(key) });
    recording::capture(&world, &version.plugin, parent, memory, version.origin()).await
}

impl Endpoint {
    /// Nothing of the parent's is written.
    pub async fn record(
        &self,
        cluster: &Cluster,
        plugin: &str,
        parent: &Object,
        wanted: Wanted,
    ) -> Result<Recording, Error> {
        let refused = |cause: String| Error::Refused { what: format!("record {}", parent.key()), cause };
        let forbidden =
            |refusal| refused(format!("you must be allowed to read all that the recording would hold: {refusal}"));
        let (Wanted { secrets, failed }, mut others) = (wanted, Vec::new());
        for _ in 0..ATTEMPTS {
            let challenge = self.challenge(cluster, Some(plugin)).await?;
            let plugin = challenge.for_plugin(cluster, plugin).await.map_err(forbidden)?;
            let objects = challenge.answer(&facts(&fetch_all(cluster, &others).await.map_err(forbidden)?));
            let latest = fetch_all(cluster, &[parent.reference()]).await.map_err(forbidden)?.pop();
            let parent = challenge.for_parent(latest.as_ref().unwrap_or(parent));
            match self
                .query(
                    cluster,
                    &format!("/record?{plugin}&{parent}&objects={objects}&secrets={secrets}&failed={failed}"),
                )
                .await?
            {
                Some(Reply::Recorded(recording)) => return Ok(*recording),
                Some(Reply::Declined(why)) => return Err(refused(why)),
                Some(Reply::Prove(objects)) => others = objects,
                None => {}
            }
        }
        Err(refused("what the plugin reads keeps changing, or the host's cache is behind: try again".into()))
    }
}

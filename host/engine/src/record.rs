//! Both ends of the request for a recording.
//!
//! The endpoint knows nobody, and a recording holds objects. So the host hands one out only against
//! proof that the asker can read the same from the API server: first the parent's UID, and then a
//! digest of the other objects' UIDs, and of the Secrets' values if those are wanted.

use std::io::Write as _;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::{StreamExt as _, TryStreamExt as _};
use pintle_cluster::Cluster;
use pintle_plan::contract::{Millis, ObjectRef};
use pintle_plan::recording::{self, Origin, Recording};
use pintle_plan::request::Refusal;
use pintle_plan::text::digest;
use pintle_plan::{Key, Object, World as _};
use pintle_sandbox::Program;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Error;
use crate::explain::{Endpoint, escape};
use crate::live::{Live, LiveView};
use crate::served::{Job, Served};

/// A proof may end up in a proxy's log, so it is not good for long.
const PROOF_LIFE: Millis = 60_000;
/// An object may come or change between the proof and the call.
const ATTEMPTS: usize = 5;

#[derive(Deserialize)]
pub(crate) struct Request {
    pub plugin: String,
    parent: Key,
    uid: String,
    secrets: bool,
    time: Millis,
    proof: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reply {
    Recorded(Box<Recording>),
    Prove { time: Millis, objects: Vec<ObjectRef> },
    Declined(String),
}

fn proof(time: Millis, objects: &[Object]) -> String {
    let facts = objects.iter().map(|it| json!([it.uid(), it.key().is_secret().then(|| &it.value()["data"])]));
    digest(json!([time, facts.collect::<Vec<_>>()]).to_string(), 64)
}

pub(crate) async fn answer(served: Option<&Arc<Served>>, request: &Request) -> Reply {
    let start = served.and_then(|served| Some((served, served.starting_point(&request.parent)?)));
    let Some((served, (version, parent, tracker, memory))) = start.filter(|(_, it)| it.1.object.uid() == request.uid)
    else {
        return Reply::Declined("the host does not serve it now: try again".into());
    };
    let job = Job { plugin: served.id.clone(), parent: Arc::new(request.parent.clone()) };
    let world = Live { served, version: &version, view: Arc::new(LiveView { tracker, job }) };
    let (program, limits) = (version.program.clone(), version.program.limits());
    let origin = Origin {
        name: version.plugin.id.clone(),
        version: program.manifest().version.clone(),
        digest: program.digest().to_owned(),
        memory_limit: limits.memory,
        time_limit: limits.time.as_millis().try_into().unwrap_or(Millis::MAX),
    };
    let mut recording = match recording::capture(&world, &version.plugin, parent, memory, origin).await {
        Ok(recording) => recording,
        Err(why) => return Reply::Declined(why),
    };
    let mut objects = recording.objects();
    objects.retain(|object| request.secrets || !object.key().is_secret());
    let is_fresh = world.now().checked_sub(request.time).is_some_and(|age| age <= PROOF_LIFE);
    if !is_fresh || request.proof != proof(request.time, &objects) {
        return Reply::Prove { time: world.now(), objects: objects.iter().map(Object::reference).collect() };
    }
    if !request.secrets {
        recording.leave_out_secrets();
    }
    recording.component = tokio::task::spawn_blocking(move || pack(&program)).await.ok().flatten();
    Reply::Recorded(Box::new(recording))
}

fn pack(program: &Program) -> Option<String> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&program.source()?).ok()?;
    Some(BASE64_STANDARD.encode(packed.finish().ok()?))
}

impl Endpoint {
    /// Has the host call the plugin for this parent, and write nothing.
    pub async fn record(
        &self,
        cluster: &Cluster,
        plugin: &str,
        parent: &Object,
        secrets: bool,
    ) -> Result<Recording, Error> {
        let refused = |cause: String| Error::Refused { what: format!("record {}", parent.key()), cause };
        let (plugin, key, uid) = (escape(plugin), escape(&parent.key().encode()), escape(parent.uid()));
        let mut evidence = "time=0&proof=".to_owned();
        for _ in 0..ATTEMPTS {
            let question = format!("/record?plugin={plugin}&parent={key}&uid={uid}&secrets={secrets}&{evidence}");
            match self.query(cluster, &question).await? {
                Reply::Recorded(recording) => return Ok(*recording),
                Reply::Declined(why) => return Err(refused(why)),
                Reply::Prove { time, objects } => {
                    let objects = fetch_all(cluster, &objects).await.map_err(|refusal| {
                        refused(format!("you must be allowed to read all that the recording would hold: {refusal}"))
                    })?;
                    evidence = format!("time={time}&proof={}", proof(time, &objects));
                }
            }
        }
        Err(refused("what the plugin reads keeps changing, or the host's cache is behind: try again".into()))
    }
}

async fn fetch_all(cluster: &Cluster, targets: &[ObjectRef]) -> Result<Vec<Object>, Refusal> {
    let fetch = async |ObjectRef { api_version, kind, namespace, name }: &ObjectRef| {
        let Some(resource) = cluster.resource(api_version, kind).await? else { return Ok(None) };
        cluster.fetch(&resource, &resource.key(namespace.as_deref().unwrap_or_default(), name)).await
    };
    let found: Vec<_> = futures::stream::iter(targets).map(fetch).buffered(16).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

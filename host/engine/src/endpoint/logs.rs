//! Both ends of the request for a plugin's log.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use pintle_cluster::Cluster;
use pintle_plan::Key;
use serde::Deserialize;

use super::client::{ATTEMPTS, Endpoint, escape};
use super::proof::{PluginProof, Unproven};
use crate::Error;
use crate::host::Host;
use crate::journal::Line;

#[derive(Deserialize)]
pub struct Filter {
    #[serde(default)]
    after: u64,
    about: Option<Key>,
}

pub async fn serve(
    State(host): State<Arc<Host>>,
    Query(proof): Query<PluginProof>,
    Query(filter): Query<Filter>,
) -> Result<Json<Vec<Line>>, Unproven> {
    Ok(Json(proof.check(&host).await?.journal.lines(filter.after, filter.about.as_ref())))
}

impl Endpoint {
    /// The lines with a higher number than `after`. `None` if this host does not serve the plugin.
    pub async fn logs(
        &self,
        cluster: &Cluster,
        plugin: &str,
        about: Option<&Key>,
        after: u64,
    ) -> Result<Option<Vec<Line>>, Error> {
        let refused = |cause: String| Error::Refused { what: format!("get the log of {plugin}"), cause };
        let about = about.map(|key| format!("&about={}", escape(&key.encode()))).unwrap_or_default();
        for _ in 0..ATTEMPTS {
            let challenge = self.challenge(cluster, Some(plugin)).await?;
            if challenge.keyholder.is_none() {
                return Ok(None);
            }
            let proof = challenge.for_plugin(cluster, plugin).await;
            let proof = proof.map_err(|refusal| match refusal.is_final() {
                true => Error::Usage(refused(format!("you must be allowed to read the plugin: {refusal}")).to_string()),
                false => refused(refusal.message),
            })?;
            if let Some(lines) =
                self.query(cluster, &format!("/logs?{proof}&time={}&after={after}{about}", challenge.time)).await?
            {
                return Ok(Some(lines));
            }
        }
        Err(refused("the host does not take its key: check that the plugin exists, and see the host's log".into()))
    }
}

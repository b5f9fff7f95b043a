//! The host's read-only HTTP endpoint.

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use pintle_cluster::Cluster;
use pintle_plan::Key;
use pintle_plan::report::Report;
use serde::Deserialize;
use tokio::net::TcpListener;

use crate::host::Plugins;

pub async fn serve(listener: TcpListener, cluster: Cluster, plugins: Plugins) {
    let health = Router::new().route("/healthz", get(health)).with_state(cluster);
    let routes = Router::new().route("/explain", get(explain)).with_state(plugins).merge(health);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the endpoint has stopped");
    }
}

async fn health(State(cluster): State<Cluster>) -> (StatusCode, String) {
    match cluster.troubles() {
        troubles if troubles.is_empty() => (StatusCode::OK, "ok\n".into()),
        troubles => (StatusCode::SERVICE_UNAVAILABLE, troubles.join("\n") + "\n"),
    }
}

#[derive(Deserialize)]
struct Question {
    parent: Key,
}

/// One report for each plugin that serves the parent.
async fn explain(State(plugins): State<Plugins>, Query(question): Query<Question>) -> Json<Vec<Report>> {
    Json(plugins.values().filter_map(|served| served.report(&question.parent)).collect())
}

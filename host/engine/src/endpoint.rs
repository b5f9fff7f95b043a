//! The host's read-only HTTP endpoint.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use pintle_plan::Key;
use pintle_plan::report::Report;
use serde::Deserialize;
use tokio::net::TcpListener;

use crate::host::Host;
use crate::record;

pub async fn serve(listener: TcpListener, host: Arc<Host>) {
    let routes = Router::new().route("/healthz", get(health)).route("/explain", get(explain));
    let routes = routes.route("/record", get(record)).with_state(host);
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!(%error, "the endpoint has stopped");
    }
}

async fn health(State(host): State<Arc<Host>>) -> (StatusCode, String) {
    match host.cluster.troubles() {
        troubles if troubles.is_empty() => (StatusCode::OK, "ok\n".into()),
        troubles => (StatusCode::SERVICE_UNAVAILABLE, troubles.join("\n") + "\n"),
    }
}

async fn record(State(host): State<Arc<Host>>, Query(request): Query<record::Request>) -> Json<record::Reply> {
    Json(record::answer(host.plugins().iter().find(|served| *served.id == request.plugin), &request).await)
}

#[derive(Deserialize)]
struct Question {
    parent: Key,
}

/// One report for each plugin that serves the parent.
async fn explain(State(host): State<Arc<Host>>, Query(question): Query<Question>) -> Json<Vec<Report>> {
    Json(host.plugins().iter().filter_map(|served| served.report(&question.parent)).collect())
}

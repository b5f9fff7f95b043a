//! The host's log, on standard error.

use tracing::Level;
use tracing_subscriber::filter::{EnvFilter, LevelFilter, filter_fn};
use tracing_subscriber::prelude::*;

use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format) {
    let wanted = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    // At finer levels, libraries may print request bodies and guest memory, and with them Secrets.
    let is_safe = filter_fn(|event| event.target().starts_with("pintle") || *event.level() <= Level::INFO);
    // The client logs each failed request without saying which, even a probe of a server that is starting.
    let is_news = filter_fn(|event| event.target() != "kube_client::client::builder");
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let layer = match format {
        Format::Json => layer.json().boxed(),
        Format::Text => layer.with_target(false).with_ansi(terminal::has_colour(&std::io::stderr())).boxed(),
    };
    // A command that loads two plugins comes here twice.
    let _ = tracing_subscriber::registry()
        .with(layer.with_filter(is_safe).with_filter(is_news).with_filter(wanted))
        .try_init();
}

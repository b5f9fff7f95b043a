//! The flags that make the host serve admission.

use std::net::SocketAddr;
use std::time::Duration;

use pintle_engine::api::units::duration;
use pintle_engine::{WebhookAddress, WebhookOptions};

use crate::values;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Admission")]
pub struct Args {
    /// Serve admission webhooks here, over TLS. Without it, policies review only the children of plugins
    #[arg(long, value_name = "ADDR")]
    webhook_listen: Option<SocketAddr>,
    /// The Service in the host's namespace whose port 443 leads there
    #[arg(long, value_name = "NAME", value_parser = values::dns_label, requires = "webhook_listen")]
    webhook_service: Option<String>,
    /// Where the API server finds a host outside the cluster [default: the address that is listened on]
    #[arg(long, value_name = "HOST:PORT", value_parser = address, requires = "webhook_listen", conflicts_with = "webhook_service")]
    webhook_address: Option<WebhookAddress>,
    /// A TLS Secret in the host's namespace to serve with [default: certificates that the host makes]
    #[arg(long, value_name = "NAME", requires = "webhook_listen")]
    webhook_secret: Option<String>,
    /// How long a certificate that the host makes is valid; it is replaced after a third of that
    #[arg(long, default_value = "30d", value_name = "TIME", value_parser = life)]
    webhook_certificate_life: Duration,
    /// How long admission goes on after SIGTERM, while the Service stops sending requests [default: not at all]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub shutdown_delay: Option<Duration>,
}

impl Args {
    pub fn options(&self, otherwise: Option<SocketAddr>) -> Option<WebhookOptions> {
        Some(WebhookOptions {
            listen: self.webhook_listen.or(otherwise)?,
            address: self.webhook_service.clone().map(WebhookAddress::Service).or(self.webhook_address.clone()),
            secret: self.webhook_secret.clone(),
            certificate_life: self.webhook_certificate_life,
        })
    }
}

fn address(text: &str) -> Result<WebhookAddress, &'static str> {
    let parse = || {
        let (host, port) = text.rsplit_once(':')?;
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_host = !host.is_empty() && host.chars().all(|it| it.is_ascii_alphanumeric() || ".-:".contains(it));
        is_host.then_some(WebhookAddress::Direct { host: host.to_owned(), port: port.parse().ok()? })
    };
    parse().ok_or("write a name or an IP address and a port, such as host.example.com:9443")
}

fn life(text: &str) -> Result<Duration, &'static str> {
    duration(text).ok().filter(|life| life.as_secs() >= 10).ok_or("write a time from 10s to 30d")
}

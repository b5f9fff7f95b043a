//! The flags that set the ceilings of tenants.

use std::time::Duration;

use clap::value_parser;
use pintle_engine::Ceilings;
use pintle_engine::api::units::{duration, size};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Ceilings for tenants")]
pub struct Args {
    /// How many Plugins are served in one namespace; 0 serves none
    #[arg(long, default_value_t = 10, value_name = "N")]
    tenant_plugins: u16,
    /// The largest component
    #[arg(long, default_value = "32Mi", value_name = "SIZE", value_parser = size)]
    tenant_component_size: usize,
    /// The JSON of one kind that a plugin watches, and of all that one pass reads
    #[arg(long, default_value = "16Mi", value_name = "SIZE", value_parser = size)]
    tenant_cache: usize,
    /// The memory of one call
    #[arg(long, default_value = "128Mi", value_name = "SIZE", value_parser = size)]
    tenant_call_memory: usize,
    /// The processor time of one call
    #[arg(long, default_value = "1s", value_name = "TIME", value_parser = duration)]
    tenant_call_timeout: Duration,
    /// The percentage of one core that a namespace gets in the long run
    #[arg(long, default_value_t = 10, value_name = "PERCENT", value_parser = value_parser!(u16).range(1..=100))]
    tenant_cpu: u16,
    /// The writes per second of one namespace
    #[arg(long, default_value_t = 20, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    tenant_writes: u16,
    /// The children of one parent
    #[arg(long, default_value_t = 200, value_name = "N", value_parser = value_parser!(u16).range(1..=5000))]
    tenant_children: u16,
    /// A registry, or a path in one, that tenants may pull from; with http:// also without TLS [default: none]
    #[arg(long, value_name = "HOST[/PATH]")]
    tenant_registry: Vec<String>,
    /// A group whose requests no tenant's policy reviews
    #[arg(long, value_name = "GROUP")]
    tenant_exempt_group: Vec<String>,
}

impl Args {
    pub fn ceilings(&self) -> Ceilings {
        let bare = |registry: &String| registry.trim_start_matches("oci://").trim_start_matches("https://").to_owned();
        Ceilings {
            plugins: self.tenant_plugins.into(),
            component_size: self.tenant_component_size,
            cache: self.tenant_cache,
            memory: self.tenant_call_memory,
            time: self.tenant_call_timeout,
            cpu_percent: self.tenant_cpu,
            writes_per_second: self.tenant_writes,
            children: self.tenant_children.into(),
            registries: self.tenant_registry.iter().map(bare).collect(),
            exempt_groups: self.tenant_exempt_group.clone(),
        }
    }
}

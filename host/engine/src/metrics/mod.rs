//! The host's state in Prometheus's text format. Gauges are read when they are asked for.

mod meters;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use pintle_plan::report::Standing;
use pintle_plan::text::printable;
use prometheus::core::Collector as _;
use prometheus::proto::MetricFamily;
use prometheus::{Gauge, Opts, TextEncoder};

pub use self::meters::Meters;
use crate::host::Host;
use crate::served::Served;

const STANDINGS: [(Standing, &str); 4] = [
    (Standing::Ready, "ready"),
    (Standing::Reconciling, "reconciling"),
    (Standing::Stalled, "stalled"),
    (Standing::Paused, "paused"),
];

#[derive(Default)]
struct Page(BTreeMap<String, MetricFamily>);

pub fn render(host: &Host, with_tenants: bool) -> String {
    let (mut page, plugins) = (Page::default(), host.plugins());
    let (tenants, others): (Vec<_>, Vec<_>) = plugins.iter().partition(|served| served.tenant.is_some());
    others.iter().chain(tenants.iter().filter(|_| with_tenants)).for_each(|served| page.add_plugin(served));

    let clusters = || tenants.iter().map(|served| &served.cluster).chain([&host.cluster]);
    page.set("pintle_build_info", "The host's version.", &[("version", env!("CARGO_PKG_VERSION"))], 1);
    page.set("pintle_watches", "Watches that fill the caches.", &[], clusters().map(|it| it.watches()).sum());
    let bytes = clusters().map(|cluster| cluster.cached().bytes).sum();
    page.set("pintle_host_cache_bytes", "Memory that all cached objects take.", &[], bytes);
    let troubles = host.cluster.troubles().len();
    page.set("pintle_api_troubles", "Watches that are failing, and requests that got no answer.", &[], troubles);
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    page.set("pintle_tasks", "Tasks of the async runtime.", &[], tasks);
    for shards in host.groups() {
        let (lease, held) = ([("lease", shards.group.name.as_str())], shards.held());
        page.set("pintle_shards", "The shards that the replicas share.", &lease, held.layout.count().into());
        page.set("pintle_shards_held", "The shards that this host holds.", &lease, held.own().count());
    }
    #[cfg(target_os = "linux")]
    page.add(prometheus::process_collector::ProcessCollector::for_self().collect());
    TextEncoder::new().encode_to_string(&page.0.into_values().collect::<Vec<_>>()).unwrap_or_default()
}

impl Page {
    fn add_plugin(&mut self, served: &Served) {
        let (plugin, routing, standings) = (("plugin", &*served.id), served.routing(), served.standings());
        self.add(served.meters.collect());
        self.set("pintle_queue_depth", "Parents that wait for a worker.", &[plugin], served.queue.depth(&served.id));
        let parents = routing.versions().next().map(|version| version.cached());
        let cached: pintle_cluster::Size = parents.into_iter().chain([served.children.size()]).sum();
        self.set(
            "pintle_cache_objects",
            "Objects in the caches of its parents and children.",
            &[plugin],
            cached.objects,
        );
        self.set("pintle_cache_bytes", "Memory that those objects take.", &[plugin], cached.bytes);
        for (standing, name) in STANDINGS {
            let count = standings.iter().filter(|it| **it == standing).count();
            self.set("pintle_parents", "Parents that this host serves.", &[plugin, ("state", name)], count);
        }
        for (role, version) in [
            ("active", routing.active.as_ref()),
            ("canary", routing.canary.version()),
            ("held", routing.held.version()),
        ] {
            let Some(version) = version else { continue };
            let name = printable(&version.plugin.manifest.version, 64);
            let labels = [plugin, ("role", role), ("version", &name), ("digest", version.program.digest())];
            self.set("pintle_plugin_version_info", "A version that is in service.", &labels, 1);
        }
        if let Some((standing, reason)) = *served.meters.verdict.lock() {
            let state = STANDINGS.iter().find(|(it, _)| *it == standing).map_or("", |(_, name)| name);
            let labels = [plugin, ("state", state), ("reason", reason)];
            self.set("pintle_plugin_status", "Where the plugin's resource stands, from the leader.", &labels, 1);
        }
    }

    fn set(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: usize) {
        let opts = labels.iter().fold(Opts::new(name, help), |opts, (name, value)| opts.const_label(*name, *value));
        if let Ok(gauge) = Gauge::with_opts(opts) {
            gauge.set(value as f64);
            self.add(gauge.collect());
        }
    }

    fn add(&mut self, families: Vec<MetricFamily>) {
        for mut family in families {
            match self.0.entry(family.name().to_owned()) {
                Entry::Occupied(mut known) => known.get_mut().mut_metric().extend(family.take_metric()),
                Entry::Vacant(place) => drop(place.insert(family)),
            }
        }
    }
}

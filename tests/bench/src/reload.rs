//! The time from replacing a plugin's file to the first write of the new version, which is in no cache.

use jiff::Timestamp;
use pintle_tests::*;

use crate::contender::{Controller, last_write, seconds_between};
use crate::figures::Table;
use crate::{Extent, shipping, sites};

pub async fn run(extent: Extent) {
    let mut table = Table::new("A new version of the file");
    let (cluster, files) = (Cluster::without_controllers().await, Tether::new("pintle-bench-").unwrap());
    cluster.install_crds("site").await;
    let file = files.write("site.wasm", plugin("site")).unwrap();
    let host = Controller::host(&cluster, &["--plugin", &file.to_string_lossy()]);
    sites::warm_up(&cluster, &host).await;
    for generation in (2..).take(extent.runs) {
        let next = files.write("next", shipping::new_site()).unwrap();
        let (audit, began) = (host.audit(), Timestamp::now());
        std::fs::rename(next, &file).unwrap();
        cluster.object("Deployment", "first").has("/metadata/generation", generation).await;
        host.settle().await;
        let written = last_write(&audit.requests(), |request| request.resource == "deployments");
        table.add("until it has changed a child, s", "Rust `site`", seconds_between(began, written));
    }
    table.print();
}

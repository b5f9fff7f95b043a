//! The same Sites, served in turn by the host, by two operators written by hand, and by the floor.

use pintle_tests::Request;

use crate::contender::Contender;
use crate::figures::Table;
use crate::latency::{Pace, measure};
use crate::{Extent, sites};

pub async fn run(extent: Extent) {
    let (mut table, mut reference) = (Table::new(format!("{} new Sites, and edits of them", extent.parents)), None);
    for _ in 0..extent.runs {
        for contender in Contender::with_peers(extent, &[Contender::KubeRs, Contender::Kopf, Contender::Floor]) {
            let (name, (cluster, controller)) = (contender.name(), sites::stage(contender).await);
            let parents = sites::fill(&cluster, &controller, extent.parents, &mut table, name).await;

            let (audit, edits) = (controller.audit(), extent.parents / 5);
            let idle = measure(&cluster, &parents, edits, Pace::OneAtATime, sites::new_content).await;
            controller.settle().await;
            let is_counted = |request: &&Request| request.verb != "watch";
            table.add(
                "requests per edit",
                name,
                audit.requests().iter().filter(is_counted).count() as f64 / edits as f64,
            );
            table.add_times("edit to child, idle", name, &idle);
            let busy =
                measure(&cluster, &parents[edits..], extent.parents / 2, Pace::PerSecond(50), sites::new_content).await;
            table.add_times("edit to child, 50 edits/s", name, &busy);

            controller.settle().await;
            let state = sites::end_state(&cluster).await;
            sites::assert_same(name, &state, reference.get_or_insert_with(|| state.clone()));
        }
    }
    table.print();
}

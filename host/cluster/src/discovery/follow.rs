//! Keeps discovery current: by a watch on CRDs, and by polling for what that cannot show.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use pintle_plan::Resource;
use pintle_plan::identity::is_built_in;
use pintle_plan::selector::Selector;
use pintle_plan::world::Selection;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::catalog::{Catalog, Page};
use crate::feed::{Feed, Sink};
use crate::status::Status;
use crate::table::Listing;
use crate::wire::Item;

const POLL_INTERVAL: Duration = Duration::from_secs(5);
const MOST_POLLED_AT_ONCE: usize = 16;
/// Discovery lags behind a CRD's event, so it is read again after each of these pauses.
const RECHECKS: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(2)];

/// Passes word of changing kinds between discovery and the watches.
#[derive(Default)]
pub struct Signals {
    changed: watch::Sender<()>,
    doubts: Mutex<Doubts>,
    doubted: Notify,
}

/// The groups whose discovery may be out of date.
#[derive(Default)]
struct Doubts {
    groups: HashSet<String>,
    all_custom: bool,
}

impl Signals {
    pub fn kinds_changed(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn announce(&self) {
        self.changed.send_replace(());
    }

    pub fn doubt(&self, group: &str) {
        self.doubts.lock().groups.insert(group.to_owned());
        self.doubted.notify_one();
    }
}

impl Sink for Signals {
    const IS_OPTIONAL: bool = true;

    fn listed(&self, _: Listing) {
        self.doubts.lock().all_custom = true;
        self.doubted.notify_one();
    }

    fn event(&self, crd: &Item<'_>, _is_deleted: bool) {
        self.doubt(crd.metadata.name.split_once('.').unwrap_or_default().1);
    }
}

pub async fn run(catalog: Arc<Catalog>) {
    let resource = Arc::new(Resource {
        api_version: "apiextensions.k8s.io/v1".to_owned(),
        kind: "CustomResourceDefinition".to_owned(),
        plural: "customresourcedefinitions".to_owned(),
        namespaced: false,
        has_status: true,
    });
    let crds = Selection { resource, namespace: None, labels: Selector::default() };
    let (status, signals) = (Arc::new(Status::new(&crds)), &catalog.signals);
    let feed = Feed::new(catalog.api.clone(), signals.clone(), crds, signals.clone(), status);
    tokio::join!(feed.run(), settle_doubts(&catalog), poll(&catalog));
}

async fn settle_doubts(catalog: &Catalog) {
    let signals = &catalog.signals;
    loop {
        signals.doubted.notified().await;
        let mut doubts = Doubts::default();
        let mut pauses = RECHECKS.iter();
        loop {
            let Doubts { groups, all_custom } = std::mem::take(&mut *signals.doubts.lock());
            let is_news = all_custom || !groups.is_empty();
            if is_news {
                pauses = RECHECKS.iter();
            }
            doubts.groups.extend(groups);
            doubts.all_custom = all_custom;
            let mut pages = catalog.pages();
            pages.retain(|page| doubts.concern(page.group()) && page.was_asked());
            refresh(catalog, pages).await;
            let pause = pauses.next();
            if is_news || pause.is_none() {
                signals.announce();
            }
            let Some(&pause) = pause else { break };
            // The first pause is never cut short, so that a burst of events is read together.
            sleep(RECHECKS[0]).await;
            let _ = timeout(pause - RECHECKS[0], signals.doubted.notified()).await;
        }
    }
}

impl Doubts {
    fn concern(&self, group: &str) -> bool {
        self.groups.contains(group) || (self.all_custom && !is_built_in(group))
    }
}

/// Finds the kinds of aggregated APIs, and those of CRDs that the host may not watch.
async fn poll(catalog: &Catalog) {
    loop {
        sleep(POLL_INTERVAL).await;
        let mut due: Vec<_> = catalog.pages().into_iter().filter_map(|page| Some((page.due()?, page))).collect();
        due.sort_by_key(|(asked, _)| *asked);
        refresh(catalog, due.into_iter().take(MOST_POLLED_AT_ONCE).map(|(_, page)| page).collect()).await;
    }
}

async fn refresh(catalog: &Catalog, pages: Vec<Arc<Page>>) {
    stream::iter(pages).for_each_concurrent(8, |page| async move { catalog.refresh(&page).await }).await;
}

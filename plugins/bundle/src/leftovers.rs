//! Objects that are no longer in the spec, and the delays before their deletion.

use pintle_sdk::parse_duration;
use pintle_sdk::prelude::*;

use crate::api::{Bundle, BundleStatus, ObjectToDelete};
use crate::{kinds, manifest};

const DELETION_DELAY: &str = "smith.atlassian.com/deletionDelay";

/// Lists them for the status, and keeps those whose time has not come.
pub fn schedule(bundle: &Parent<Bundle>, is_ready: bool, out: &mut Desired) -> Result<Vec<ObjectToDelete>> {
    let stored = bundle.status::<BundleStatus>()?.objects_to_delete;
    let was_ready = bundle.condition("Ready").is_some_and(|ready| ready.status == Some(true));
    let (mut listed, mut unreadable) = (Vec::new(), Vec::new());
    for target in find(bundle) {
        let earlier = stored.iter().find(|it| (&*it.group, &*it.kind, &*it.name) == identity(target));
        let mut delete_after = earlier.and_then(|earlier| earlier.delete_after);
        if is_ready {
            match bundle.live_object(target)?.and_then(|live| live.annotation(DELETION_DELAY).map(parse_duration)) {
                None => delete_after = None,
                Some(Ok(delay)) => {
                    let due = *delete_after.get_or_insert(bundle.now() + delay);
                    if bundle.now() < due {
                        out.keep(target);
                        out.wake_at(due);
                    }
                }
                Some(Err(_)) => {
                    out.keep(target);
                    let is_news = delete_after.take().is_some() || earlier.is_none() || !was_ready;
                    unreadable.extend(is_news.then(|| target.to_string()));
                }
            }
        }
        listed.push(ObjectToDelete {
            group: target.group().to_owned(),
            version: kinds::version(target).to_owned(),
            kind: target.kind.clone(),
            name: target.name.clone(),
            delete_after,
        });
    }
    if !unreadable.is_empty() {
        let message = format!("{DELETION_DELAY} is no duration like 90s, so these stay: {}", unreadable.join(", "));
        out.event(Event::warning("InvalidDeletionDelay", message));
    }
    listed.sort();
    Ok(listed)
}

fn find(bundle: &Parent<Bundle>) -> impl Iterator<Item = &ObjectRef> {
    let wanted: Vec<ObjectRef> = bundle.resources.iter().filter_map(|it| manifest::target(it).ok()).collect();
    let existing = bundle.children().iter().filter(|child| child.owned).map(|child| &child.target);
    existing.filter(move |target| wanted.iter().all(|wanted| identity(wanted) != identity(target)))
}

fn identity(target: &ObjectRef) -> (&str, &str, &str) {
    (target.group(), &target.kind, &target.name)
}

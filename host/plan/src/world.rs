//! Everything outside the pass. A live cluster and an offline one each implement it.

use std::sync::Arc;

use crate::call::{Call, CallResult};
use crate::contract::{LogLevel, Millis};
use crate::identity::{Key, Resource};
use crate::object::Object;
use crate::policy::Subject;
use crate::recording::Recording;
use crate::request::{Refusal, Write};
use crate::selector::Selector;

/// A list of one kind, in one namespace or in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    pub resource: Arc<Resource>,
    pub namespace: Option<String>,
    pub labels: Selector,
}

/// The objects that carry one value of the owner label.
#[derive(Default)]
pub struct Labelled {
    /// An object may come once for each version in use.
    pub found: Vec<(Arc<Resource>, Object)>,
    /// The kinds that could not be listed, and why. Nothing of theirs is in `found`.
    pub failed: Vec<(String, Refusal)>,
}

/// What can be answered at once, during a call. `None` means that the cache cannot tell yet.
/// Reads are tracked like those of [`World`].
pub trait View: Send + Sync {
    fn resource(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>>;
    fn get(&self, resource: &Arc<Resource>, key: &Key) -> Option<Option<Object>>;
    fn select(&self, selection: &Selection) -> Option<Vec<Object>>;
    /// Takes a line of the plugin's log, already made safe to print.
    fn log(&self, level: LogLevel, line: &str);
}

/// The surroundings of one pass over one parent. Reads reflect the writes made through it.
#[allow(async_fn_in_trait, reason = "callers are generic, so `Send` is inferred for each world")]
pub trait World {
    /// Its writes are only imagined, so no child waits for `after`.
    fn is_preview(&self) -> bool {
        false
    }

    fn now(&self) -> Millis;

    /// Fresh bytes for secrets.
    fn seed(&self) -> [u8; 32];

    fn view(&self) -> Arc<dyn View>;

    async fn call(&self, call: Call) -> CallResult;

    /// How a kind is served, if it is. Tracked: a kind that comes or goes causes another pass.
    async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal>;

    /// A tracked read by name: a change to the answer causes another pass.
    async fn get(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal>;

    /// A tracked list, in order of namespace, then name. It is never partial.
    async fn select(&self, selection: &Selection) -> Result<Vec<Object>, Refusal>;

    /// Reads past every cache. It is not tracked.
    async fn fetch(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal>;

    /// The objects whose owner label has this value, of every kind that was ever recorded.
    async fn labelled(&self, owner: &str) -> Labelled;

    /// Like `labelled`, past every cache. Only objects in `namespace`, or in none, need be found.
    async fn fetch_labelled(&self, owner: &str, namespace: Option<&str>) -> Labelled;

    /// Makes `labelled` cover this kind from now on, across restarts too.
    async fn record_kind(&self, resource: &Arc<Resource>) -> Result<(), Refusal>;

    /// Whether a policy may have a say about this object.
    fn is_reviewed(&self, _key: &Key) -> bool {
        false
    }

    /// Asks the policies about a write. Returns their warnings.
    async fn review(&self, _subject: Subject) -> Result<Vec<String>, Refusal> {
        Ok(Vec::new())
    }

    /// Offers a call that has failed. A repeat has the same `occasion`.
    fn keep_failure(&self, _occasion: u64, _record: &dyn Fn() -> Option<Recording>) {}

    /// Returns the object as stored. After a delete that is `None`, unless it is still terminating.
    async fn write(&self, write: Write) -> Result<Option<Object>, Refusal>;
}

/// Waits for what a [`View`] could not answer.
#[allow(async_fn_in_trait, reason = "callers are generic, so `Send` is inferred for each")]
pub trait Lookup {
    async fn find_kind(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal>;
    async fn find_object(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal>;
    async fn find_list(&self, selection: &Selection) -> Result<Vec<Object>, Refusal>;
}

impl<W: World> Lookup for W {
    async fn find_kind(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.resource(api_version, kind).await
    }

    async fn find_object(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        self.get(resource, key).await
    }

    async fn find_list(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        self.select(selection).await
    }
}

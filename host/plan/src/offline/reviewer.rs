//! An offline cluster as a policy sees it.

use std::sync::Arc;

use futures::FutureExt;

use super::Cluster;
use super::world::Reader;
use crate::call::{ReviewCall, ReviewResult};
use crate::contract::Millis;
use crate::policy::{self, Judgement, Reach, Reviewer, Subject};
use crate::request::Refusal;
use crate::world::{Lookup, Selection, View};
use crate::{Key, Object, Plugin, Resource};

struct Offline<F> {
    reader: Arc<Reader>,
    call: F,
}

impl Cluster {
    /// What a policy with the access that it asks for makes of a request. `None` if it is not asked.
    pub fn review(
        &self,
        plugin: &Arc<Plugin>,
        subject: &Subject,
        call: impl Fn(ReviewCall) -> ReviewResult,
    ) -> Option<Result<Judgement, String>> {
        let reach = Some(Reach::new(&plugin.manifest, &plugin.manifest.access)).filter(|it| it.matches(subject))?;
        policy::review(&Offline { reader: Arc::new(Reader(self.clone())), call }, plugin, &reach, subject)
            .now_or_never()
    }
}

impl<F> Lookup for Offline<F> {
    async fn find_kind(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        Ok(self.reader.0.resource(api_version, kind))
    }

    async fn find_object(&self, resource: &Arc<Resource>, key: &Key) -> Result<Option<Object>, Refusal> {
        Ok(self.reader.read(resource, key))
    }

    async fn find_list(&self, selection: &Selection) -> Result<Vec<Object>, Refusal> {
        Ok(self.reader.list(selection))
    }
}

impl<F: Fn(ReviewCall) -> ReviewResult> Reviewer for Offline<F> {
    fn now(&self) -> Millis {
        self.reader.0.now()
    }

    fn seed(&self) -> [u8; 32] {
        self.reader.0.next_seed()
    }

    fn view(&self) -> Arc<dyn View> {
        self.reader.clone()
    }

    async fn call(&self, call: ReviewCall) -> ReviewResult {
        (self.call)(call)
    }
}

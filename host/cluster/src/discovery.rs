//! Which kinds the server has. It is asked one group version at a time, when somebody wants to know.

mod catalog;
mod document;
mod follow;

use std::sync::{Arc, OnceLock};

use futures::{StreamExt, stream};
use pintle_plan::Resource;
use pintle_plan::request::Refusal;
use serde::Deserialize;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::catalog::Catalog;
pub use self::catalog::Interest;
use self::document::{Document, Group};
pub use self::follow::Signals;
use crate::api::{Api, Request, retrying};
use crate::wake::Wake;
use crate::{path, wire};

pub struct Discovery {
    catalog: Arc<Catalog>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

impl Discovery {
    pub fn new(api: &Arc<Api>, signals: &Arc<Signals>) -> Self {
        Self { catalog: Arc::new(Catalog::new(api.clone(), signals.clone())), follower: OnceLock::new() }
    }

    pub fn kinds_changed(&self) -> watch::Receiver<()> {
        self.follow();
        self.catalog.signals.kinds_changed()
    }

    pub fn resource_now(&self, api_version: &str, kind: &str) -> Option<Option<Arc<Resource>>> {
        match path::root(api_version) {
            Ok(path) => self.catalog.page(&path).look_up(|document| document.resource(kind)),
            Err(_) => Some(None),
        }
    }

    /// `None` if nothing can ever have this `apiVersion`.
    pub fn interest(&self, api_version: &str, kind: &str, wake: Wake) -> Option<Interest> {
        Some(Interest::new(self.catalog.page(&path::root(api_version).ok()?), api_version, kind, wake))
    }

    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        self.find(path::root(api_version), |document| document.resource(kind)).await
    }

    pub async fn resource_with_plural(
        &self,
        api_version: &str,
        plural: &str,
    ) -> Result<Option<Arc<Resource>>, Refusal> {
        self.find(path::root(api_version), |document| document.resource_called(plural)).await
    }

    pub async fn resource_in_any_version(&self, group: &str, kind: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        let versions = match group {
            "" => vec!["v1".to_owned()],
            _ => self.find(path::group(group), Document::api_versions).await?.unwrap_or_default(),
        };
        self.find_in_versions(versions, |document| document.resource(kind)).await
    }

    pub async fn find_resource(&self, name: &str) -> Result<Option<Arc<Resource>>, Refusal> {
        #[derive(Deserialize)]
        struct Groups {
            groups: Vec<Group>,
        }
        let name = name.to_ascii_lowercase();
        let (name, qualifier) = name.split_once('.').unwrap_or((&name, ""));
        let pick = |document: &Document| document.resource_called(name);
        if qualifier.is_empty()
            && let Some(core) = self.find(path::root("v1"), pick).await?
        {
            return Ok(Some(core));
        }
        let request = Request::get("/apis".to_owned());
        let body = retrying(|| self.catalog.api.send(&request)).await?;
        let Groups { groups } = serde_json::from_slice(&body).map_err(|_| wire::unreadable("API groups"))?;
        let candidates: Vec<_> = groups.iter().map(|group| group.api_versions_called(qualifier)).collect();
        let mut answers = stream::iter(candidates).map(|versions| self.find_in_versions(versions, pick)).buffered(8);
        // One broken aggregated API must not hide the kinds of the others.
        let mut otherwise = Ok(None);
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(Some(_)) => return answer,
                Ok(None) => {}
                Err(_) => otherwise = answer,
            }
        }
        otherwise
    }

    async fn find_in_versions(
        &self,
        api_versions: Vec<String>,
        pick: impl Fn(&Document) -> Option<Arc<Resource>>,
    ) -> Result<Option<Arc<Resource>>, Refusal> {
        for api_version in api_versions {
            if let Some(resource) = self.find(path::root(&api_version), &pick).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Nothing is served at a path that cannot be formed.
    async fn find<T>(
        &self,
        path: Result<String, Refusal>,
        pick: impl Fn(&Document) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let Ok(path) = path else { return Ok(None) };
        self.follow();
        self.catalog.find(&path, pick).await
    }

    fn follow(&self) {
        let spawn = || self.catalog.api.runtime.spawn(follow::run(self.catalog.clone()));
        self.follower.get_or_init(|| AbortOnDropHandle::new(spawn()));
    }
}

//! Paged lists. They ask for no version, so each is as fresh as the moment at which it starts.

use pintle_plan::request::Refusal;
use pintle_plan::world::Selection;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::api::{Api, Request};
use crate::{path, wire};

/// One page is in memory at a time, uncompressed.
const PAGE_SIZE: &str = "250";
const IMPERSONATED_PAGE_SIZE: &str = "25";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Deserialize)]
struct Page<'a> {
    kind: &'a str,
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

/// Hands over the JSON of each item, and returns the list's `resourceVersion`.
pub async fn all(
    api: &Api,
    selection: &Selection,
    mut take: impl FnMut(&[u8]) -> Result<(), Refusal>,
) -> Result<String, Refusal> {
    let collection = path::collection(&selection.resource, selection.namespace.as_deref())?;
    let (labels, mut token) = (selection.labels.to_string(), String::new());
    let size = if api.user.is_some() { IMPERSONATED_PAGE_SIZE } else { PAGE_SIZE };
    loop {
        let query = [("limit", size), ("labelSelector", &labels), ("continue", &token)];
        let body = api.send(&Request::get(path::with_query(collection.clone(), &query))).await?;
        let page = parse(&body, selection)?;
        page.items.iter().flatten().try_for_each(|item| take(item.get().as_bytes()))?;
        token = page.metadata.r#continue;
        if token.is_empty() {
            return Ok(page.metadata.resource_version);
        }
    }
}

/// The `resourceVersion` that a list would have now.
pub async fn current_version(api: &Api, selection: &Selection) -> Result<String, Refusal> {
    let collection = path::collection(&selection.resource, selection.namespace.as_deref())?;
    let request = Request { accept: METADATA_LIST, ..Request::get(path::with_query(collection, &[("limit", "1")])) };
    Ok(parse(&api.send(&request).await?, selection)?.metadata.resource_version)
}

/// Other JSON must not pass for an empty list.
fn parse<'a>(body: &'a [u8], selection: &Selection) -> Result<Page<'a>, Refusal> {
    let page = serde_json::from_slice::<Page<'_>>(body).ok().filter(|page| page.kind != "Status");
    page.ok_or_else(|| wire::unreadable(&selection.resource.plural))
}

//! Types that stand for a kind of object.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Result, decode};

/// The typed part of an [`Object`](crate::Object).
pub trait View: Sized + 'static {
    /// Decodes it from the whole object.
    fn decode(object: &Value) -> Result<Self>;
}

/// A kind: a type of `k8s_openapi`, or a struct with [`#[parent]`](macro@crate::parent) or
/// [`#[kind]`](macro@crate::kind).
pub trait Kind: View {
    /// Such as `apps/v1`.
    const API_VERSION: &'static str;
    /// Such as `Deployment`.
    const KIND: &'static str;

    /// Its CustomResourceDefinition, if the plugin defines the kind.
    fn crd() -> Option<Value> {
        None
    }
}

/// The view of an object that is used as JSON alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Untyped;

impl View for Untyped {
    fn decode(_: &Value) -> Result<Self> {
        Ok(Self)
    }
}

impl<T: k8s_openapi::Resource + DeserializeOwned + 'static> View for T {
    fn decode(object: &Value) -> Result<Self> {
        decode("", object)
    }
}

impl<T: k8s_openapi::Resource + DeserializeOwned + 'static> Kind for T {
    const API_VERSION: &'static str = <T as k8s_openapi::Resource>::API_VERSION;
    const KIND: &'static str = <T as k8s_openapi::Resource>::KIND;
}

/// An object without a spec has an empty one.
pub fn decode_spec<T: DeserializeOwned>(object: &Value) -> Result<T> {
    match &object["spec"] {
        Value::Null => decode("spec", &Value::Object(Map::new())),
        spec => decode("spec", spec),
    }
}

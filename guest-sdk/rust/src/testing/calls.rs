//! Carries the host's calls to a native plugin, in place of a sandbox.

use pintle_plan::access::{Access, Verb};
use pintle_plan::call::{Call, CallResult, Imports, Read};
use pintle_plan::contract::{Answer, Hook, LogLevel, ObjectRef, Query, ReadError, Scope};
use pintle_plan::selector::Selector;
use pintle_plan::{Key, Object, offline};

use super::imports::serve;
use crate::wit::types::Failure;
use crate::{Plugin, Teardown};

pub fn answer(plugin: &Plugin, call: Call) -> CallResult {
    let why = match call.hook {
        Hook::Reconcile => None,
        Hook::Finalize(why) => Some(why.into()),
    };
    Ok(match serve(call.imports, call.seed, || plugin.call(call.observed.into(), why))? {
        Ok((desired, Teardown::Pending)) => Answer::Desired(desired.into()),
        Ok((_, Teardown::Done)) => Answer::Done,
        Err(error) => Answer::Failed(Failure::from(error).into()),
    })
}

/// The imports of a policy, which is called outside any pass.
pub struct PolicyImports {
    pub objects: offline::Cluster,
    pub access: Access,
    /// The namespace of the object under review.
    pub home: String,
}

impl PolicyImports {
    fn admit(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Key, ReadError> {
        let unknown = || ReadError::UnknownKind(format!("the cluster serves no {kind} in {api_version}"));
        let key = self.objects.resource(api_version, kind).ok_or_else(unknown)?.key(namespace, name);
        self.access.check(Verb::Read, "", &key).map_err(ReadError::Denied)?;
        Ok(key)
    }

    fn list(&self, query: &Query) -> Result<Vec<String>, ReadError> {
        let namespace = match &query.scope {
            Scope::ParentNamespace => &self.home,
            Scope::Namespace(namespace) => namespace,
            Scope::AllNamespaces => "",
        };
        let scope = self.admit(&query.api_version, &query.kind, namespace, "")?;
        let labels =
            query.label_selector.parse::<Selector>().map_err(|error| ReadError::Malformed(error.to_string()))?;
        let matches = |object: &&Object| {
            (scope.namespace.is_empty() || scope.namespace == object.namespace())
                && labels.matches(|key| object.label(key))
        };
        Ok(self.objects.list(&scope.group, &scope.kind).iter().filter(matches).map(json).collect())
    }
}

impl Imports for PolicyImports {
    fn get(&self, target: &ObjectRef) -> Read<Option<String>> {
        let namespace = target.namespace.as_ref().unwrap_or(&self.home);
        let key = self.admit(&target.api_version, &target.kind, namespace, &target.name);
        Ok(key.map(|key| self.objects.get(&key).as_ref().map(json)))
    }

    fn select(&self, query: &Query) -> Read<Vec<String>> {
        Ok(self.list(query))
    }

    fn log(&self, _: LogLevel, message: &str) {
        eprintln!("{message}");
    }
}

fn json(object: &Object) -> String {
    object.value().to_string()
}

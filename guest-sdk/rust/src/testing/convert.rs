//! Between the guest's form of the contract and the host's.

use pintle_plan::contract as host;

use crate::wit::{cluster, log, policy, reconciler, types};

macro_rules! enums {
    ($($from:ty => $to:ty { $($variant:ident),* })*) => {$(
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type Source = $from;
                match value {
                    $(Source::$variant => Self::$variant,)*
                }
            }
        }
    )*};
}

/// The fields before the semicolon are converted whole, and those after it item by item.
macro_rules! records {
    ($($from:ty => $to:ty { $($field:ident),*; $($list:ident),* })*) => {$(
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self {
                    $($field: value.$field.into(),)*
                    $($list: value.$list.into_iter().map(Into::into).collect(),)*
                }
            }
        }
    )*};
}

enums! {
    host::ChildState => types::ChildState { Waiting, Invalid, Conflict, Retrying, Progressing, Ready, Failed, Terminating }
    host::Departure => reconciler::Departure { Deleted, Deselected }
    types::WriteMode => host::WriteMode { Apply, Replace, Ensure, Patch, PatchStatus, Keep, Remove }
    types::Removal => host::Removal { ByKind, Delete, DeleteAfterFinalize, Retain }
    types::Orphaning => host::Orphaning { Never, OnReplace, Always }
    types::Readiness => host::Readiness { Progressing, Ready, Failed }
    types::Pruning => host::Pruning { Unlisted, AllowEmpty, Hold }
    host::ReviewOrigin => policy::Origin { Admission, Plugin, Audit }
    host::ReviewOperation => policy::Operation { Create, Update, Delete, Connect }
    log::Level => host::LogLevel { Debug, Info, Warn, Error }
}

records! {
    host::ObjectRef => types::ObjectRef { api_version, kind, namespace, name; }
    host::ObservedChild => types::ObservedChild { target, state, message, owned, retained; }
    host::Observed => types::Observed { parent, config, now, extra; children }
    types::ObjectRef => host::ObjectRef { api_version, kind, namespace, name; }
    types::GeneratedKey => host::GeneratedKey { key, length, revision; }
    types::Condition => host::Condition { type_, status, reason, message; }
    types::Event => host::Event { warning, reason, message; }
    types::Failure => host::Failure { reason, message, transient; }
    types::Desired => host::Desired { pruning, status, wake_at, extra; children, conditions, events }
    host::ReviewRequest => policy::Request { origin, operation, target, subresource, object, old_object, user, config, now, extra; }
    policy::Verdict => host::ReviewVerdict { violations, warnings, mutated, extra; }
    cluster::Query => host::Query { api_version, kind, scope, label_selector, extra; }
}

impl From<types::Child> for host::Child {
    fn from(child: types::Child) -> Self {
        Self {
            object: child.object,
            write: child.write.into(),
            after: child.after.into_iter().map(Into::into).collect(),
            best_effort: child.best_effort,
            adopt: child.adopt,
            removal: child.removal.into(),
            orphan_dependents: child.orphan_dependents.into(),
            yields: child.yields,
            readiness: child.readiness.map(Into::into),
            generate: child.generate.into_iter().map(Into::into).collect(),
            extra: child.extra,
        }
    }
}

impl From<cluster::Scope> for host::Scope {
    fn from(scope: cluster::Scope) -> Self {
        match scope {
            cluster::Scope::ParentNamespace => Self::ParentNamespace,
            cluster::Scope::Namespace(name) => Self::Namespace(name),
            cluster::Scope::AllNamespaces => Self::AllNamespaces,
        }
    }
}

impl From<host::ReadError> for cluster::ReadError {
    fn from(error: host::ReadError) -> Self {
        match error {
            host::ReadError::Denied(message) => Self::Denied(message),
            host::ReadError::UnknownKind(message) => Self::UnknownKind(message),
            host::ReadError::Malformed(message) => Self::Malformed(message),
        }
    }
}

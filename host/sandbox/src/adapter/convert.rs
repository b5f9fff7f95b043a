//! Converts between the generated types and those of the pass.

use pintle_plan::contract as plan;

use super::bindings::exports::pintle::plugin::{policy, reconciler};
use super::bindings::pintle::plugin::{cluster, log, types};

/// Two enums with the same cases.
macro_rules! same_cases {
    ($from:ty => $to:ty: $($case:ident $(($value:ident))?),+) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                type Source = $from;
                match from {
                    $(Source::$case $(($value))? => Self::$case $(($value))?,)+
                }
            }
        }
    };
}

/// Two structs with the same fields. Those in brackets are lists or options, converted by item.
macro_rules! same_fields {
    ($from:ty => $to:ty: $($field:ident),+ $([$($list:ident),+])? $(?[$($option:ident),+])?) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                Self {
                    $($field: from.$field.into(),)+
                    $($($list: from.$list.into_iter().map(Into::into).collect(),)+)?
                    $($($option: from.$option.map(Into::into),)+)?
                }
            }
        }
    };
}

// To the guest.
same_fields!(plan::Observed => types::Observed: parent, config, now, extra [children]);
same_fields!(plan::ObservedChild => types::ObservedChild: target, state, message, owned, retained);
same_fields!(plan::ObjectRef => types::ObjectRef: api_version, kind, namespace, name);
same_cases!(plan::ChildState => types::ChildState:
    Waiting, Invalid, Conflict, Retrying, Progressing, Ready, Failed, Terminating);
same_cases!(plan::Departure => reconciler::Departure: Deleted, Deselected);
same_cases!(plan::ReadError => cluster::ReadError: Denied(why), UnknownKind(why), Malformed(why));
same_fields!(plan::ReviewRequest => policy::Request:
    origin, operation, target, subresource, object, old_object, user, config, now, extra);
same_cases!(plan::ReviewOrigin => policy::Origin: Admission, Plugin, Audit);
same_cases!(plan::ReviewOperation => policy::Operation: Create, Update, Delete, Connect);

// From the guest.
same_fields!(policy::Verdict => plan::ReviewVerdict: violations, warnings, mutated, extra);
same_fields!(types::Desired => plan::Desired: pruning, status, wake_at, extra [children, conditions, events]);
same_fields!(types::Child => plan::Child:
    object, write, best_effort, adopt, removal, orphan_dependents, yields, extra [after, generate] ?[readiness]);
same_fields!(types::ObjectRef => plan::ObjectRef: api_version, kind, namespace, name);
same_fields!(types::GeneratedKey => plan::GeneratedKey: key, length, revision);
same_fields!(types::Condition => plan::Condition: type_, status, reason, message);
same_fields!(types::Event => plan::Event: warning, reason, message);
same_fields!(types::Failure => plan::Failure: reason, message, transient);
same_fields!(cluster::Query => plan::Query: api_version, kind, scope, label_selector, extra);
same_cases!(types::WriteMode => plan::WriteMode: Apply, Replace, Ensure, Patch, PatchStatus, Keep, Remove);
same_cases!(types::Removal => plan::Removal: ByKind, Delete, DeleteAfterFinalize, Retain);
same_cases!(types::Orphaning => plan::Orphaning: Never, OnReplace, Always);
same_cases!(types::Readiness => plan::Readiness: Progressing, Ready, Failed);
same_cases!(types::Pruning => plan::Pruning: Unlisted, AllowEmpty, Hold);
same_cases!(cluster::Scope => plan::Scope: ParentNamespace, Namespace(name), AllNamespaces);
same_cases!(log::Level => plan::LogLevel: Debug, Info, Warn, Error);

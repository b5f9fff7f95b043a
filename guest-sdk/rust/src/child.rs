//! One desired child and its options.

use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;

use serde_json::Value;

use crate::wit::types::{self, GeneratedKey};
use crate::{ObjectRef, Orphaning, Readiness, Removal, WriteMode};

/// A child that has been added to a [`Desired`](crate::Desired). Its methods set options, and chain.
///
/// It borrows nothing, and `&child` names the object wherever an [`ObjectRef`] is wanted.
#[derive(Clone)]
pub struct Child {
    target: Rc<ObjectRef>,
    entry: Rc<RefCell<types::Child>>,
}

impl Child {
    pub(crate) fn new(target: ObjectRef, object: String) -> Self {
        let entry = types::Child {
            object,
            write: WriteMode::Apply,
            after: Vec::new(),
            best_effort: false,
            adopt: false,
            removal: Removal::ByKind,
            orphan_dependents: Orphaning::Never,
            yields: Vec::new(),
            readiness: None,
            generate: Vec::new(),
            extra: None,
        };
        Self { target: Rc::new(target), entry: Rc::new(RefCell::new(entry)) }
    }

    pub(crate) fn into_entry(self) -> types::Child {
        Rc::unwrap_or_clone(self.entry).into_inner()
    }

    fn set(&self, change: impl FnOnce(&mut types::Child)) -> Self {
        change(&mut self.entry.borrow_mut());
        self.clone()
    }

    /// Its identity.
    pub fn target(&self) -> &ObjectRef {
        &self.target
    }

    /// Waits until a listed sibling is ready. Deletion runs the other way round.
    pub fn after(&self, sibling: impl Into<ObjectRef>) -> Self {
        self.after_all([sibling])
    }

    /// [`after`](Self::after) for each of a list, or for an `Option`.
    pub fn after_all(&self, siblings: impl IntoIterator<Item = impl Into<ObjectRef>>) -> Self {
        let siblings: Vec<ObjectRef> = siblings.into_iter().map(Into::into).collect();
        self.set(|child| child.after.extend(siblings))
    }

    /// How it is written. The default is [`WriteMode::Apply`].
    pub fn write(&self, mode: WriteMode) -> Self {
        self.set(|child| child.write = mode)
    }

    /// Deletes it and makes it again when an immutable field changes.
    pub fn replace(&self) -> Self {
        self.write(WriteMode::Replace)
    }

    /// Creates it when there is none, and leaves anyone's existing one as it is.
    pub fn ensure(&self) -> Self {
        self.write(WriteMode::Ensure)
    }

    /// Its failure holds back neither pruning nor the parent's readiness.
    pub fn best_effort(&self) -> Self {
        self.set(|child| child.best_effort = true)
    }

    /// Takes over an unmarked object of this name that nothing controls. It needs `adopts` access.
    pub fn adopt(&self) -> Self {
        self.set(|child| child.adopt = true)
    }

    /// Its fate when it is no longer listed, or its parent leaves.
    pub fn removal(&self, removal: Removal) -> Self {
        self.set(|child| child.removal = removal)
    }

    /// When the objects that it owns, such as its Pods, outlive it.
    pub fn orphan_dependents(&self, when: Orphaning) -> Self {
        self.set(|child| child.orphan_dependents = when)
    }

    /// Lets another manager take and keep a field, such as `spec.replicas`.
    pub fn yields(&self, path: &str) -> Self {
        self.set(|child| child.yields.push(path.to_owned()))
    }

    /// Overrides the host's readiness rules, once the child is written.
    pub fn readiness(&self, verdict: Readiness) -> Self {
        self.set(|child| child.readiness = Some(verdict))
    }

    /// Has the host fill a key of this Secret with so many random letters and digits, once.
    pub fn generate(&self, key: &str, length: u32) -> Self {
        self.generate_revision(key, length, "")
    }

    /// Like [`generate`](Self::generate), with a new value whenever `revision` changes.
    pub fn generate_revision(&self, key: &str, length: u32, revision: impl Display) -> Self {
        let generated = GeneratedKey { key: key.to_owned(), length, revision: revision.to_string() };
        self.set(|child| child.generate.push(generated))
    }

    /// Options that a later host adds to the contract. A host refuses those that it does not know.
    pub fn extra(&self, options: &Value) -> Self {
        self.set(|child| child.extra = Some(options.to_string()))
    }
}

impl From<&Child> for ObjectRef {
    fn from(child: &Child) -> Self {
        child.target().clone()
    }
}

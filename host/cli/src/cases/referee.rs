//! Finds the faults that fail a case whatever it expects, unless it expects just those.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use pintle_plan::call::{Call, CallResult};
use pintle_plan::contract::{Answer, Child, ChildState, WriteMode};
use pintle_plan::object::{items, text};
use pintle_plan::offline::{Cluster, MisfitKind};
use pintle_plan::report::Report;
use pintle_plan::{Key, Object};
use pintle_sandbox::Program;
use serde_json::Value;

use super::name::names;

pub type Caller<'a> = Box<dyn FnMut(Call) -> CallResult + 'a>;

pub struct Referee<'a> {
    program: &'a Program,
    parent: Key,
    heard: Rc<RefCell<Heard>>,
    excused_reasons: HashSet<String>,
    excused_children: Vec<String>,
}

/// What the plugin has answered about the parent.
#[derive(Default)]
struct Heard {
    /// Of the failures that it has returned on purpose.
    reasons: HashSet<String>,
    children: Vec<Child>,
}

impl<'a> Referee<'a> {
    pub fn new(program: &'a Program, parent: Key) -> Self {
        Self { program, parent, heard: Rc::default(), excused_reasons: HashSet::new(), excused_children: Vec::new() }
    }

    pub fn caller(&self) -> Caller<'a> {
        let (program, parent, heard) = (self.program, self.parent.clone(), self.heard.clone());
        Box::new(move |call| {
            let is_ours = call.observed.parent.parse().is_ok_and(|object| Object::new(object).key() == parent);
            let result = program.call(call);
            match &result {
                Ok(Answer::Desired(desired)) if is_ours => heard.borrow_mut().children.clone_from(&desired.children),
                Ok(Answer::Failed(failure)) if is_ours => {
                    heard.borrow_mut().reasons.insert(failure.reason.clone());
                }
                _ => {}
            }
            result
        })
    }

    /// Trouble that an expectation names is allowed from then on.
    pub fn excuse(&mut self, expect: &Value) {
        let entries = |field: &str| expect[field].as_object().into_iter().flatten();
        let reasons = entries("conditions").map(|(_, condition)| &condition["reason"]).chain(items(&expect["events"]));
        self.excused_reasons.extend(reasons.map(|reason| text(reason).to_owned()));
        let refused = entries("children").filter(|(_, state)| matches!(text(state), "invalid" | "retrying"));
        self.excused_children.extend(refused.map(|(name, _)| name.clone()));
    }

    pub fn check(&self, cluster: &Cluster, reports: &[Report]) -> Result<(), String> {
        if let Some(restless) = reports.iter().find(|report| report.reason == "NotSettling") {
            return Err(format!("the plugin never settles on {}: {}", restless.parent, restless.message));
        }
        let Some(report) = reports.iter().find(|report| report.parent == self.parent) else { return Ok(()) };
        let (Report { reason, message, .. }, heard) = (report, self.heard.borrow());
        let is_meant = heard.reasons.contains(reason) || reason == "PluginFailed";
        if report.failed && !is_meant && !self.excused_reasons.contains(reason) {
            return Err(format!("{reason}: {message}"));
        }
        for child in report.children.iter().filter(|child| !self.is_excused(&child.key)) {
            let reason = match child.state {
                ChildState::Invalid => "ChildInvalid",
                ChildState::Retrying => "ChildRetrying",
                _ => continue,
            };
            if !self.excused_reasons.contains(reason) {
                return Err(format!("{} is refused: {}", child.key.seen_from(&self.parent.namespace), child.message));
            }
        }
        heard.children.iter().try_for_each(|child| self.check_unwritten(cluster, report, child))
    }

    /// The cluster never sees a child that waits until the case ends.
    fn check_unwritten(&self, cluster: &Cluster, report: &Report, child: &Child) -> Result<(), String> {
        let object = Object::new(child.object.parse().unwrap_or_default());
        let mut key = object.key();
        if key.namespace.is_empty() {
            key.namespace.clone_from(&self.parent.namespace);
        }
        let name = key.seen_from(&self.parent.namespace);
        let waits =
            report.children.iter().any(|it| it.state == ChildState::Waiting && names(&name, &it.key, &self.parent));
        let is_whole = matches!(child.write, WriteMode::Apply | WriteMode::Replace | WriteMode::Ensure);
        if !waits || !is_whole {
            return Ok(());
        }
        let unknown = cluster.misfits(object.value()).into_iter().find(|misfit| misfit.kind == MisfitKind::Unknown);
        unknown.map_or(Ok(()), |misfit| Err(format!("{name} would be refused: {}: {}", misfit.field, misfit.problem)))
    }

    fn is_excused(&self, key: &Key) -> bool {
        self.excused_children.iter().any(|name| names(name, key, &self.parent))
    }
}

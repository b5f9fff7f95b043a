//! Checks how a Bundle's resources depend on each other, and puts them in order.

use std::collections::{BTreeMap, BTreeSet};

use pintle_sdk::prelude::*;

use crate::api::{MAX_RESOURCES, Resource};
use crate::manifest;

const FIELD: &str = "spec.resources";

/// The resources, each after all that it depends on.
pub struct Graph<'a> {
    pub nodes: Vec<Node<'a>>,
}

pub struct Node<'a> {
    pub resource: &'a Resource,
    pub dependencies: BTreeSet<&'a str>,
}

impl<'a> Graph<'a> {
    pub fn new(resources: &'a [Resource]) -> Result<Self> {
        if resources.len() > MAX_RESOURCES {
            return Err(Error::invalid(FIELD, format_args!("the limit is {MAX_RESOURCES}: split the Bundle")));
        }
        pintle_sdk::check_unique(FIELD, resources.iter().map(|resource| &resource.name))?;
        check_objects_differ(resources)?;
        let mut waiting: Vec<Node> = resources.iter().map(Node::new).collect();
        check_dependencies_exist(&waiting)?;

        let (mut nodes, mut placed) = (Vec::new(), BTreeSet::new());
        while !waiting.is_empty() {
            let free: Vec<Node> = waiting.extract_if(.., |node| node.dependencies.is_subset(&placed)).collect();
            if free.is_empty() {
                let cycle = find_cycle(&waiting).join(" -> ");
                return Err(Error::invalid(FIELD, format_args!("the dependencies form a cycle: {cycle}")));
            }
            placed.extend(free.iter().map(Node::name));
            nodes.extend(free);
        }
        Ok(Self { nodes })
    }
}

impl<'a> Node<'a> {
    fn new(resource: &'a Resource) -> Self {
        let referenced = resource.references.iter().map(|reference| &reference.resource);
        Self { resource, dependencies: resource.depends_on.iter().chain(referenced).map(String::as_str).collect() }
    }

    pub fn name(&self) -> &'a str {
        &self.resource.name
    }
}

fn check_objects_differ(resources: &[Resource]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for resource in resources {
        let Ok(target) = manifest::target(resource) else { continue };
        let identity = (target.group().to_owned(), target.kind.clone(), target.name.clone());
        if let Some(earlier) = seen.insert(identity, &resource.name) {
            return Err(Error::invalid(FIELD, format_args!("`{earlier}` and `{}` are both {target}", resource.name)));
        }
    }
    Ok(())
}

fn check_dependencies_exist(nodes: &[Node]) -> Result<()> {
    let names: BTreeSet<&str> = nodes.iter().map(Node::name).collect();
    for (index, node) in nodes.iter().enumerate() {
        if let Some(unknown) = node.dependencies.difference(&names).next() {
            let problem = format!("`{}` depends on `{unknown}`, which is not in the Bundle", node.name());
            return Err(Error::invalid(format_args!("{FIELD}[{index}]"), problem));
        }
    }
    Ok(())
}

/// Each of these nodes depends on another of them, so a walk along dependencies must come round.
fn find_cycle<'a>(stuck: &[Node<'a>]) -> Vec<&'a str> {
    let (mut walk, mut next) = (Vec::new(), stuck.first());
    while let Some(node) = next {
        let start = walk.iter().position(|name| *name == node.name());
        walk.push(node.name());
        if let Some(start) = start {
            return walk.split_off(start);
        }
        next = stuck.iter().find(|other| node.dependencies.contains(other.name()));
    }
    walk
}

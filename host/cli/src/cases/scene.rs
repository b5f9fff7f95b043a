//! The cluster of one case, with the plugin at work on it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pintle_plan::contract::Millis;
use pintle_plan::manifest::Manifest;
use pintle_plan::offline::{Cascade, Cluster, Driver};
use pintle_plan::report::Report;
use pintle_plan::request::Refusal;
use pintle_plan::{Key, Object, Plugin};
use pintle_sandbox::Program;
use serde_json::Value;

use super::file::{Case, Parent, Step};
use super::name::{name_of, names};
use super::referee::{Caller, Referee};
use crate::describe;
use crate::input::{self, Input, Place};
use crate::offline::{Filler, check_schema, is_crd, refused};

/// In one `advance`.
const MOST_WAKES: usize = 1000;

pub struct Scene<'a> {
    pub cluster: Cluster,
    pub driver: Driver<Caller<'a>>,
    pub parent: Key,
    /// Of the parent's last pass, while it is served.
    pub report: Option<Report>,
    manifest: &'a Manifest,
    referee: Referee<'a>,
}

impl<'a> Scene<'a> {
    pub fn new(case: &Case, program: &'a Program) -> Result<Self> {
        let (given, place, manifest) = (&case.given, case.place.at("given"), program.manifest());
        let plugin = configure(manifest, &given.config, &place.at("config"))?;
        let cluster = Cluster::new();
        cluster.assume_kinds();
        cluster.enforce_schemas();
        given.time.into_iter().for_each(|time| cluster.set_now(time));

        let parent = find_parent(case, manifest)?;
        let mut filler = Filler::new(&cluster, home(parent.object.namespace()));
        let mut add = |input: &Input, is_whole: bool| {
            check_schema(&cluster, input, is_whole)?;
            filler.add(input, |object| cluster.insert_served(&plugin, &object))
        };
        let others = || given.objects.iter().filter(|input| !std::ptr::eq(*input, parent));
        others().filter(|input| is_crd(input)).try_for_each(|crd| add(crd, false).map(drop))?;
        cluster.install(manifest).context("a CRD of the plugin is refused")?;
        let parent = add(parent, parent.object.uid().is_empty())?;
        others().filter(|input| !is_crd(input)).try_for_each(|other| add(other, false).map(drop))?;
        for child in &given.children {
            check_schema(&cluster, child, false)?;
            filler.add(child, |object| cluster.insert_child(&plugin, &parent, &object))?;
        }

        let referee = Referee::new(program, parent.key());
        let mut driver = Driver::new(&cluster, plugin, referee.caller())?;
        driver.set_auto_ready(given.auto_ready);
        Ok(Self { cluster, driver, parent: parent.key(), report: None, manifest, referee })
    }

    /// Takes the step's actions, and lets the plugin answer them. `expect` may excuse some trouble.
    pub fn play(&mut self, step: &Step, expect: &Value) -> Result<()> {
        self.referee.excuse(expect);
        self.act(step)?;
        if !step.only_waits() {
            self.settle(&step.place)?;
        }
        if let Some(time) = step.advance {
            self.advance(time, &step.place.at("advance"))?;
        }
        let Some(key) = self.driver.follows_clock(&self.parent) else { return Ok(()) };
        let name = key.seen_from(&self.parent.namespace);
        bail!(step.place.error(format!("the plugin never settles: {name} changes whenever time goes by")))
    }

    fn act(&mut self, step: &Step) -> Result<()> {
        if step.restart {
            self.driver.restart();
        }
        if let Some(config) = &step.config {
            self.driver.set_plugin(configure(self.manifest, config, &step.place.at("config"))?);
        }
        let cluster = &self.cluster;
        let mut filler = Filler::new(cluster, home(&self.parent.namespace));
        for input in &step.apply {
            filler.add(input, |object| cluster.apply(&object))?;
        }
        for (name, patch, place) in &step.patches {
            self.patch(&self.find(name, place)?, patch).map_err(|refusal| refused(place, &refusal))?;
        }
        for (name, place) in &step.delete {
            cluster.delete(&self.find(name, place)?, Cascade::Background).map_err(|refusal| place.error(refusal))?;
        }
        for (name, place) in &step.ready {
            match name.as_str() {
                "all" => self.driver.ready_children(&self.parent),
                name => drop(cluster.make_ready(&self.find(name, place)?).map_err(|refusal| place.error(refusal))?),
            }
        }
        for (name, message) in &step.fail {
            let place = step.place.at(&format!("fail.{name}"));
            cluster
                .make_failed(&self.find(&name.to_string(), &place)?, message)
                .map_err(|refusal| place.error(refusal))?;
        }
        Ok(())
    }

    fn patch(&self, key: &Key, patch: &Value) -> Result<(), Refusal> {
        // Where the status is a subresource, each of the two writes takes only its own part.
        if let Some(status) = patch.get("status") {
            self.cluster.patch_status(key, status)?;
        }
        self.cluster.edit(key, "kubectl-patch", patch).map(drop)
    }

    fn settle(&mut self, place: &Place) -> Result<()> {
        let reports =
            self.driver.settle().map_err(|restless| place.error(format!("the plugin never settles: {restless}")))?;
        self.report = reports.iter().find(|report| report.parent == self.parent).cloned();
        self.referee.check(&self.cluster, &reports).map_err(|problem| place.error(problem))
    }

    fn advance(&mut self, time: Duration, place: &Place) -> Result<()> {
        let end = self.cluster.now().saturating_add(time.as_millis().try_into().unwrap_or(Millis::MAX));
        for _ in 0..MOST_WAKES {
            let Some(wake) = self.driver.next_wake().filter(|wake| *wake <= end) else {
                self.cluster.set_now(end);
                return Ok(());
            };
            self.cluster.set_now(wake.max(self.cluster.now()));
            self.settle(place)?;
        }
        bail!(place.error(format!("the plugin is due more than {MOST_WAKES} times in that time: let less of it pass")))
    }

    /// The object that has this name, if there is one.
    pub fn get(&self, name: &str) -> Result<Option<Object>, String> {
        let mut found = self.cluster.objects();
        found.retain(|object| names(name, &object.key(), &self.parent));
        match &found[..] {
            [first, _, ..] => {
                let keys: Vec<Key> = found.iter().map(Object::key).collect();
                Err(format!("two groups have a {name}: write {}", name_of(&first.key(), keys.iter(), &self.parent)))
            }
            _ => Ok(found.pop()),
        }
    }

    fn find(&self, name: &str, place: &Place) -> Result<Key> {
        let found = self.get(name).map_err(|problem| place.error(problem))?;
        found.map(|object| object.key()).ok_or_else(|| {
            let children = self.driver.children(&self.parent);
            let children: Vec<_> = children.iter().map(|child| child.key().seen_from(&self.parent.namespace)).collect();
            place.error(format!("there is no {name}; the children are [{}]", children.join(", ")))
        })
    }
}

pub fn home(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

pub fn configure(manifest: &Manifest, config: &Value, place: &Place) -> Result<Plugin> {
    input::check_config(config, place, manifest)?;
    Ok(Plugin::new(manifest.clone(), config)?)
}

fn find_parent<'c>(case: &'c Case, manifest: &Manifest) -> Result<&'c Input> {
    let (place, objects) = (case.place.at("given.parent"), case.given.objects.iter());
    let serves = describe::parents(manifest);
    let kind_of = |input: &Input| manifest.parent_kind(&input.object.key());
    let found: Vec<&Input> = match &case.given.parent {
        Parent::Inline => objects.take(1).collect(),
        Parent::TheOnlyOne => objects.filter(|it| kind_of(it).is_some_and(|kind| kind.selects(&it.object))).collect(),
        Parent::Named(name) => {
            objects.filter(|it| names(&name.to_string(), &it.object.key(), &it.object.key())).collect()
        }
    };
    let parent = match found[..] {
        [parent] => parent,
        [] => {
            bail!(place.error(format!("there is no such parent among the objects: {} serves {serves}", manifest.name)))
        }
        [first, ..] => bail!(place.error(format!("name one of the parents, as in `parent: {}`", first.object.key()))),
    };
    ensure!(
        kind_of(parent).is_some(),
        parent.origin.at("kind").error(format!("{} serves only {serves}", manifest.name))
    );
    Ok(parent)
}

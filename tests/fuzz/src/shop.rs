//! One parent on a cluster in memory, whose plugin gives whatever answer it is told to.

use pintle_plan::call::{Call, CallResult};
use pintle_plan::contract::{Answer, Child, Desired};
use pintle_plan::manifest::Manifest;
use pintle_plan::offline::{Cluster, Driver};
use pintle_plan::report::Report;
use pintle_plan::{Key, Plugin};
use serde_json::{Value, json};

const MANIFEST: &str = include_str!("../seeds/manifest/shop.json");

pub struct Shop {
    pub cluster: Cluster,
    plugin: Plugin,
}

impl Shop {
    pub fn key() -> Key {
        Key::new("example.com", "Shop", "default", "shop")
    }

    pub fn new() -> Self {
        thread_local!(static PLUGIN: Plugin = Plugin::new(Manifest::parse(MANIFEST).unwrap(), &json!({})).unwrap());
        let (cluster, plugin) = (Cluster::new(), PLUGIN.with(Plugin::clone));
        cluster.install(&plugin.manifest).unwrap();
        cluster.insert(&json!({"apiVersion": "example.com/v1", "kind": "Shop", "metadata": {"name": "shop"}})).unwrap();
        Self { cluster, plugin }
    }

    /// As a host that has just started. It must come to rest, and say nothing that could steer a terminal.
    pub fn settle(&self, desired: Desired) -> Option<Report> {
        let call = move |_: Call| -> CallResult { Ok(Answer::Desired(desired.clone())) };
        let mut driver = Driver::new(&self.cluster, self.plugin.clone(), call).unwrap();
        let report = driver.settle().expect("it comes to rest").pop()?;
        assert!(!report.message.contains(char::is_control), "{report:?}");
        Some(report)
    }
}

pub fn listing(object: &Value, yields: &[&str]) -> Desired {
    let yields = yields.iter().map(|path| (*path).to_owned()).collect();
    Desired { children: vec![Child { object: object.to_string(), yields, ..Child::default() }], ..Desired::default() }
}

/// An answer whose objects and status are JSON rather than text, which a fuzzer can vary more easily.
pub fn unfolded(text: &str) -> Option<Desired> {
    fn filled(mut defaults: Value, given: &Value, folded: &str) -> Option<Value> {
        for (name, value) in given.as_object()? {
            defaults[name] =
                if name == folded && !value.is_string() { value.to_string().into() } else { value.clone() };
        }
        Some(defaults)
    }
    let mut desired = filled(json!(Desired::default()), &text.parse().ok()?, "status")?;
    for child in desired["children"].as_array_mut()? {
        *child = filled(json!(Child::default()), child, "object")?;
    }
    serde_json::from_value(desired).ok()
}

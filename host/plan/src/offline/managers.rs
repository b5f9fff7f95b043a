//! Who owns which field: `metadata.managedFields`, and how each write changes it.

use serde_json::{Value, json};

use super::fields::{self, FieldSet, Layout, Path};
use crate::object::{items, text};

/// The sender of one write.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    /// It writes to the status subresource.
    pub status: bool,
    pub time: &'a str,
}

/// Each entry's header, which is all but its `fieldsV1`, and its fields.
#[derive(Default)]
pub struct Managers(Vec<(Value, FieldSet)>);

impl Managers {
    pub fn decode(managed_fields: &Value) -> Self {
        let entries = items(managed_fields).iter().filter_map(|entry| {
            let mut header = entry.as_object()?.clone();
            let owned = fields::decode(&header.remove("fieldsV1")?);
            Some((Value::Object(header), owned))
        });
        Self(entries.collect())
    }

    pub fn encode(self) -> Value {
        let owning = self.0.into_iter().filter(|(_, owned)| !owned.is_empty());
        let entries = owning.map(|(mut entry, owned)| {
            entry["fieldsV1"] = fields::encode(&owned);
            entry
        });
        entries.collect()
    }

    /// Forces `body` onto `live`. The error is an item that a keyed list of the body has twice.
    pub fn apply(&mut self, layout: Layout, writer: Writer, live: &Value, body: &Value) -> Result<Value, Path> {
        let applied = layout.applied(body)?;
        if self.0.is_empty() {
            self.update(layout, Writer { manager: "before-first-apply", status: false, ..writer }, &Value::Null, live);
        }
        let before = std::mem::take(&mut self.entry(writer, "Apply").1);
        let wanted = fields::with_holders(self.0.iter().flat_map(|(_, owned)| owned).chain(&applied));
        let dropped = &fields::with_holders(&before) - &wanted;

        let mut merged = live.clone();
        layout.merge(&mut Path::new(), &mut merged, body);
        if !dropped.is_empty() {
            layout.remove(&mut Path::new(), &mut merged, &dropped);
        }
        self.take_changed(layout, live, &merged);
        let (header, owned) = self.entry(writer, "Apply");
        if merged != *live {
            header["time"] = writer.time.into();
        }
        *owned = applied;
        Ok(merged)
    }

    /// Records a write that is not an apply: its sender gets what it changed.
    pub fn update(&mut self, layout: Layout, writer: Writer, old: &Value, new: &Value) {
        let changed = self.take_changed(layout, old, new);
        if !changed.is_empty() {
            let (header, owned) = self.entry(writer, "Update");
            header["time"] = writer.time.into();
            owned.extend(changed);
        }
    }

    /// Takes changed and removed fields from everyone, and returns the changed ones.
    fn take_changed(&mut self, layout: Layout, old: &Value, new: &Value) -> FieldSet {
        let (changed, removed) = layout.compare(old, new);
        for (_, owned) in &mut self.0 {
            owned.retain(|path| !changed.contains(path) && !removed.contains(path));
        }
        changed
    }

    fn entry(&mut self, writer: Writer, operation: &str) -> &mut (Value, FieldSet) {
        let subresource = if writer.status { "status" } else { "" };
        let found = self.0.iter().position(|(header, _)| {
            header["manager"] == writer.manager
                && header["operation"] == operation
                && text(&header["subresource"]) == subresource
        });
        let index = found.unwrap_or_else(|| {
            let mut header = json!({
                "manager": writer.manager, "operation": operation, "time": writer.time, "fieldsType": "FieldsV1",
            });
            if writer.status {
                header["subresource"] = subresource.into();
            }
            self.0.push((header, FieldSet::new()));
            self.0.len() - 1
        });
        let entry = &mut self.0[index];
        entry.0["apiVersion"] = writer.api_version.into();
        entry
    }
}

/// Takes from the managers of `new` whatever metadata it has lost since `old`.
pub fn forget_removed(old: &Value, new: &mut Value) {
    let mut managers = Managers::decode(&old["metadata"]["managedFields"]);
    let [before, after] = [old, new].map(|object| {
        let lists = ["finalizers", "ownerReferences"].map(|list| (list, items(&object["metadata"][list])));
        json!({"metadata": Value::from_iter(lists)})
    });
    managers.take_changed(Layout { built_in: false }, &before, &after);
    new["metadata"]["managedFields"] = managers.encode();
}

//! What a comparison has found, and how it reads.

use pintle_plan::contract::ChildState;
use pintle_plan::preview::{Action, Change, Field, Preview, differences};
use pintle_plan::text::printable;
use pintle_plan::{Object, additive};
use serde::Serialize;
use serde_json::{Value, json};

use crate::sheet::{Sheet, Tone};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// The plugin and its versions.
    pub title: String,
    /// Why a host would not take the build.
    pub not_admitted: Vec<String>,
    /// What the manifest no longer asks for, and what it now does.
    pub access_removed: Vec<String>,
    pub access_added: Vec<String>,
    pub config_schema: Vec<Field>,
    pub crds: Vec<Change>,
    /// How many parents were looked at.
    pub compared: usize,
    pub parents: Vec<Preview>,
}

impl Findings {
    /// `filled_in` are the fields that `installed` may have from the server.
    pub fn compare_crd(&mut self, installed: Option<&Value>, crd: &Value, filled_in: &[&str]) {
        let key = Object::new(crd.clone()).key();
        let change = Change { key, action: Action::Create, held: false, restarts_pods: false, fields: Vec::new() };
        // A new CRD is too long to list its fields.
        let Some(installed) = installed else { return self.crds.push(change) };
        let mut fields = differences(&json!({"spec": installed["spec"]}), &json!({"spec": crd["spec"]}));
        fields.retain(|field| field.after.is_some() || !filled_in.contains(&field.path.as_str()));
        let breaks = additive::join(&installed["spec"], &crd["spec"]).err().unwrap_or_default();
        self.not_admitted.extend(breaks.iter().map(|why| format!("{} does not only grow: {why}", change.key)));
        if !fields.is_empty() {
            self.crds.push(Change { action: Action::Change, fields, ..change });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sections().iter().all(|(_, sheet)| sheet.is_empty())
    }

    /// The parents on which the plugin fails, or that have a child refused. A name that is taken does not count.
    pub fn broken(&self) -> usize {
        let is_broken =
            |it: &&Preview| it.failure.is_some() || it.obstacles.iter().any(|it| it.state != ChildState::Conflict);
        self.parents.iter().filter(is_broken).count()
    }

    pub fn text(&self) -> Sheet {
        let mut all = Sheet::default();
        for (title, sheet) in self.sections().into_iter().filter(|(_, sheet)| !sheet.is_empty()) {
            if title != "Children" {
                all.push(Tone::Title, title);
            }
            all.append(sheet);
            all.push(Tone::Plain, "");
        }
        all.push(Tone::Title, format!("{}: {}", self.title, self.summary()));
        all
    }

    pub fn markdown(&self) -> String {
        // A version may be any ASCII.
        let title = printable(&self.title, 1024).replace('`', "'");
        let mut out = format!("## `{title}`\n\n{}\n", self.summary());
        for (title, sheet) in self.sections() {
            out += &format!(
                "\n### {title}\n\n{}",
                if sheet.is_empty() { "No change.\n".into() } else { sheet.markdown() }
            );
        }
        out
    }

    fn summary(&self) -> String {
        let total = |count: fn(&Preview) -> usize| self.parents.iter().map(count).sum::<usize>();
        let counts = [
            (self.not_admitted.len(), "in the way of its admission"),
            (self.access_added.len() + self.access_removed.len(), "changed in access"),
            (self.crds.len(), "changed in CRDs"),
            (total(|it| it.count(Action::Create)), "to create"),
            (total(|it| it.count(Action::Change)), "to change"),
            (total(|it| it.count(Action::Replace)), "to replace"),
            (total(|it| it.count(Action::Delete)), "to delete"),
            (total(Preview::restarts), "with Pod restarts"),
            (total(|it| it.obstacles.len()), "not writable"),
            (total(|it| it.failure.iter().count()), "failing"),
        ];
        let counts: Vec<String> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        let parents = if self.compared == 1 { "1 parent".into() } else { format!("{} parents", self.compared) };
        match (self.parents.len(), counts.join(", ")) {
            (_, counts) if counts.is_empty() => format!("no change to the children of {parents}"),
            (affected, counts) => format!("{counts}; {affected} of {parents} affected"),
        }
    }

    fn sections(&self) -> [(&str, Sheet); 4] {
        let [mut access, mut config, mut crds, mut children] = [(); 4].map(|()| Sheet::default());
        self.not_admitted.iter().for_each(|why| access.push(Tone::Bad, format!("! not admitted: {why}")));
        self.access_removed.iter().for_each(|line| access.push(Tone::Bad, format!("- {line}")));
        self.access_added.iter().for_each(|line| access.push(Tone::Good, format!("+ {line}")));
        self.config_schema.iter().for_each(|field| config.field(field));
        self.crds.iter().for_each(|change| describe(&mut crds, change, ""));
        for Preview { parent, failure, changes, obstacles } in &self.parents {
            if !children.is_empty() {
                children.push(Tone::Plain, "");
            }
            children.push(Tone::Title, parent.to_string());
            for failure in failure.iter() {
                children.push(Tone::Bad, format!("! the plugin fails: {}: {}", failure.reason, failure.message));
            }
            for obstacle in obstacles {
                let name = obstacle.key.seen_from(&parent.namespace);
                children.push(Tone::Bad, format!("! {name} cannot be written: {}", obstacle.message));
            }
            changes.iter().for_each(|change| describe(&mut children, change, &parent.namespace));
        }
        [("Access", access), ("Configuration", config), ("CRDs", crds), ("Children", children)]
    }
}

fn describe(sheet: &mut Sheet, change: &Change, home: &str) {
    let (tone, sign, fate) = match change.action {
        Action::Create => (Tone::Good, '+', "is created"),
        Action::Change => (Tone::Notable, '~', "changes"),
        Action::Replace => (Tone::Bad, '!', "is deleted and created again"),
        Action::Delete if change.held => (Tone::Bad, '-', "is deleted once nothing holds that back"),
        Action::Delete => (Tone::Bad, '-', "is deleted"),
    };
    let restart = if change.restarts_pods { ", and its Pods restart" } else { "" };
    sheet.push(tone, format!("{sign} {} {fate}{restart}", change.key.seen_from(home)));
    change.fields.iter().for_each(|field| sheet.field(field));
}

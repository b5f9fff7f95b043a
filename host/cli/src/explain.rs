//! `pintle explain`: a parent's children, and what each waits for.

use std::collections::HashMap;

use anyhow::Result;
use pintle_plan::Key;
use pintle_plan::Object;
use pintle_plan::contract::WriteMode;
use pintle_plan::object::items;
use pintle_plan::object::text;
use pintle_plan::report::{ChildReport, Report};
use pintle_plan::text::printable;
use serde_json::Value;
use serde_json::json;

use crate::output::Format;
use crate::{target, terminal};

/// Children further down than this are not indented any further.
const DEEPEST_INDENT: usize = 12;

/// Show a parent's children, the state of each, and what it waits for
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pintle explain site/hello\n  pintle explain bundle/shop -n team-a -o json")]
pub struct Args {
    #[command(flatten)]
    target: target::Args,
    /// Print the reports in this format, instead of a tree
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub fn run(args: &Args) -> Result<()> {
    let served = crate::connection::block_on(args.target.find("explain"))?;
    let reports: Vec<Report> = served.reports.into_iter().map(|(_, report)| report).collect();
    terminal::print(&match args.output {
        Some(format) => format.value(&json!(reports)),
        None => reports.iter().map(tree).collect::<Vec<_>>().join("\n") + &other_conditions(&served.parent),
    })
}

/// Those that no report repeats.
fn other_conditions(parent: &Object) -> String {
    let conditions = items(&parent.value()["status"]["conditions"]).iter();
    let others = conditions.filter(|it| !["Ready", "Reconciling", "Stalled"].contains(&text(&it["type"])));
    let line = |condition: &Value| {
        let [kind, status, reason, message] = ["type", "status", "reason", "message"].map(|it| text(&condition[it]));
        printable(format!("{kind}={status}: {reason}: {message}").trim_end_matches([':', ' ']), 4096) + "\n"
    };
    others.map(line).collect()
}

/// Each child hangs under the last sibling that it comes after.
fn tree(report: &Report) -> String {
    let Report { plugin, parent, standing, reason, message, children, .. } = report;
    let positions: HashMap<&Key, usize> = children.iter().enumerate().map(|(at, child)| (&child.key, at)).collect();
    let mut below: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    for (at, child) in children.iter().enumerate() {
        below.entry(child.after.iter().filter_map(|key| positions.get(key).copied()).max()).or_default().push(at);
    }
    let mut rows = Vec::new();
    // Each entry is a child, the lines that pass by it, and whether it is the last of its level.
    let mut stack: Vec<(usize, String, bool)> = Vec::new();
    let mut descend = |stack: &mut Vec<_>, from: Option<usize>, lines: &str| {
        let level = below.remove(&from).unwrap_or_default();
        stack.extend(level.iter().rev().enumerate().map(|(from_end, at)| (*at, lines.to_owned(), from_end == 0)));
    };
    descend(&mut stack, None, "");
    while let Some((at, mut lines, is_last)) = stack.pop() {
        let child = &children[at];
        let label = format!("{lines}{}{}", if is_last { "└─ " } else { "├─ " }, child.key.seen_from(&parent.namespace));
        rows.push((printable(&label, 1024), child));
        if lines.chars().count() < DEEPEST_INDENT * 3 {
            lines.push_str(if is_last { "   " } else { "│  " });
        }
        descend(&mut stack, Some(at), &lines);
    }
    let standing = json!(standing);
    let mut out = String::new();
    let mut line = |text: String| out.push_str(&(printable(text.trim_end(), 4096) + "\n"));
    line(format!("{parent}, served by {plugin}: {}", text(&standing)));
    line(format!("{reason}{}{message}", if message.is_empty() { "" } else { ": " }));
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or_default();
    for (label, child) in rows {
        line(format!("{label:width$}  {:11}  {}", child.state.as_str(), remarks(child, report.failed)));
    }
    out
}

fn remarks(child: &ChildReport, pass_failed: bool) -> String {
    let mode = json!(child.write);
    let options = [
        Some(text(&mode)).filter(|_| child.write.is_some_and(|mode| mode != WriteMode::Apply)),
        Some("not listed").filter(|_| child.write.is_none() && !pass_failed),
        Some("best-effort").filter(|_| child.best_effort),
        Some("retained").filter(|_| child.retained),
    ];
    let options = options.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let options = if options.is_empty() { options } else { format!("({options}) ") };
    options + &child.message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugins_own_conditions_are_shown() {
        let conditions =
            json!([{"type": "Ready", "status": "True"}, {"type": "Accepted", "status": "False", "reason": "Taken"}]);
        assert_eq!(
            other_conditions(&Object::new(json!({"status": {"conditions": conditions}}))),
            "Accepted=False: Taken\n"
        );
    }

    #[test]
    fn children_hang_under_what_they_come_after() {
        let child = |key: &str, state: &str, message: &str, after: &[&str]| json!({"key": key, "state": state, "message": message, "write": "apply", "after": after, "bestEffort": false, "retained": false});
        let mut claim = child("/PersistentVolumeClaim/b/old", "ready", "", &[]);
        (claim["write"], claim["retained"]) = (json!(null), json!(true));
        let report = json!({
            "plugin": "shop", "parent": "example.com/Shop/a/s", "standing": "reconciling", "failed": false,
            "reason": "Progressing", "message": "one\u{1b}[2J",
            "children": [
                child("/Service/a/web", "waiting", "waits for Job/migrate", &["batch/Job/a/migrate"]),
                child("batch/Job/a/migrate", "progressing", "it is running", &[]),
                claim,
            ],
        });
        let expected = "\
Shop/s in a, served by shop: reconciling
Progressing: one\\u{1b}[2J
├─ Job/migrate                     progressing  it is running
│  └─ Service/web                  waiting      waits for Job/migrate
└─ PersistentVolumeClaim/old in b  ready        (not listed, retained)
";
        assert_eq!(tree(&serde_json::from_value(report).unwrap()), expected);
    }
}

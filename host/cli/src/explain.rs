//! `pintle explain`: a parent's children, and what each waits for.

use std::collections::HashMap;
use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow};
use pintle_cluster::Cluster;
use pintle_engine::explain::{Endpoint, find_hosts};
use pintle_plan::Key;
use pintle_plan::contract::WriteMode;
use pintle_plan::marks::Mark;
use pintle_plan::object::text;
use pintle_plan::report::{ChildReport, Report};
use pintle_plan::text::printable;
use serde_json::json;

use crate::output::Format;
use crate::{connection, terminal};

/// Children further down than this are not indented any further.
const DEEPEST_INDENT: usize = 12;

/// Show a parent's children, the state of each, and what it waits for
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pintle explain site/hello\n  pintle explain bundle/shop -n team-a -o json")]
pub struct Args {
    /// The parent, named as for kubectl
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    parent: (String, String),
    /// The parent's namespace [default: that of the kubeconfig's context]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Print the reports in this format, instead of a tree
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Ask the host at this address, instead of finding it through its Lease
    #[arg(long, value_name = "ADDR")]
    host: Option<SocketAddr>,
    #[command(flatten)]
    connection: connection::Args,
}

fn kind_and_name(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
    pair.map(|(kind, name)| (kind.to_owned(), name.to_owned())).ok_or("write a kind and a name, as in site/hello")
}

pub fn run(args: &Args) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let reports = runtime.block_on(reports(args))?;
    terminal::print(&match args.output {
        Some(format) => format.value(&json!(reports)),
        None => reports.iter().map(tree).collect::<Vec<_>>().join("\n"),
    })
}

async fn reports(args: &Args) -> Result<Vec<Report>> {
    let (kind, name) = &args.parent;
    let cluster = Cluster::connect(args.connection.options()).await?;
    let resource = cluster.find_resource(kind).await?;
    let resource = resource.with_context(|| format!("the cluster has no kind {kind}: see `kubectl api-resources`"))?;
    let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let key = resource.key(namespace, name);
    let object = cluster.fetch(&resource, &key).await?;
    let object =
        object.with_context(|| format!("there is no {key}: check the name, and the namespace given with -n"))?;
    let hosts = match args.host {
        Some(address) => [Endpoint::Direct(address)].into(),
        None => find_hosts(&cluster, namespace).await?,
    };
    let (mut reports, mut failure) = (Vec::new(), None);
    for answer in futures::future::join_all(hosts.iter().map(|host| host.ask(&cluster, &key))).await {
        match answer {
            Ok(answered) => reports.extend(answered),
            Err(error) => failure = Some(error),
        }
    }
    match (reports.is_empty(), Mark::on(&object).filter(|mark| mark.child == key), failure) {
        (false, ..) => Ok(reports),
        (_, Some(mark), _) => Err(anyhow!("{key} is a child, not a parent: explain {}", mark.parent)),
        (_, _, Some(error)) => Err(anyhow!("no host that answers serves {key}; {error}")),
        _ => Err(anyhow!("no running host serves {key}: start one with `pintle run`, or check its plugin's selectors")),
    }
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

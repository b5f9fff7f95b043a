//! `pintle logs`: what a running plugin has logged lately.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use pintle_cluster::Cluster;
use pintle_engine::Error;
use pintle_engine::endpoint::{Endpoint, Line};
use pintle_plan::text::printable;
use pintle_plan::{Key, timestamp};
use serde_json::json;

use crate::connection::block_on;
use crate::{logging, target, terminal};

const POLL: Duration = Duration::from_secs(1);

/// Show what a running plugin has logged lately
#[derive(clap::Args)]
#[command(after_help = "\
NAME is a Plugin in the namespace, or else a ClusterPlugin or a file's plugin. You must be allowed to \
get that resource, or a file's ledger.

Examples:
  pintle logs site
  pintle logs shop -n team-a --follow
  pintle logs site site/hello -o json")]
pub struct Args {
    /// The plugin
    name: String,
    /// Only the lines about this parent, or about this object under review
    #[arg(value_name = "KIND/NAME", value_parser = target::kind_and_name)]
    about: Option<(String, String)>,
    /// Go on printing new lines
    #[arg(short, long)]
    follow: bool,
    /// The form of each line
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: logging::Format,
    #[command(flatten)]
    hosts: target::Hosts,
}

pub fn run(args: &Args) -> Result<()> {
    block_on(async {
        let (cluster, namespace) = args.hosts.connect().await?;
        let id = target::plugin_id(&cluster, &namespace, &args.name).await?;
        let about = match &args.about {
            Some((kind, name)) => Some(target::resource(&cluster, kind).await?.key(&namespace, name)),
            None => None,
        };
        let (mut read, mut has_answered) = (BTreeMap::new(), false);
        loop {
            let poll = async {
                let hosts = args.hosts.find(&cluster, &namespace).await?;
                fetch(&cluster, hosts, &id, about.as_ref(), &mut read).await?.with_context(|| {
                    format!("no running host serves the plugin {id}: check its name, and a Plugin's namespace")
                })
            };
            // Following outlasts a restart of the host, but not the user's rights.
            let may_pass =
                |error: &anyhow::Error| has_answered && !matches!(error.downcast_ref(), Some(Error::Usage(_)));
            let lines = poll.await.or_else(|error| if may_pass(&error) { Ok(Vec::new()) } else { Err(error) })?;
            has_answered = true;
            let text: String =
                lines.iter().map(|line| show(line, matches!(args.output, logging::Format::Json)) + "\n").collect();
            if !terminal::print_while_read(&text)? || !args.follow {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
    })
}

/// From all the hosts that serve the plugin, in order of time. `read` has the last line of each.
async fn fetch(
    cluster: &Cluster,
    hosts: impl IntoIterator<Item = Endpoint>,
    id: &str,
    about: Option<&Key>,
    read: &mut BTreeMap<Endpoint, u64>,
) -> Result<Option<Vec<Line>>> {
    let (mut all, mut failure) = (None::<Vec<Line>>, None);
    for host in hosts {
        match host.logs(cluster, id, about, read.get(&host).copied().unwrap_or_default()).await {
            Ok(None) => {}
            Ok(Some(lines)) => {
                read.extend(lines.last().map(|line| (host, line.number)));
                all.get_or_insert_default().extend(lines);
            }
            Err(error) => failure = Some(anyhow!(error)),
        }
    }
    all.iter_mut().for_each(|lines| lines.sort_by_key(|line| line.time));
    failure.filter(|_| all.is_none()).map_or(Ok(all), Err)
}

fn show(Line { time, level, about, text, .. }: &Line, is_json: bool) -> String {
    let (time, about, text) = (timestamp(*time), printable(&about.to_string(), 512), printable(text, 4096));
    if is_json {
        return json!({"time": time, "level": level, "about": about, "text": text}).to_string();
    }
    format!("{time} {:5} {about}: {text}", format!("{level:?}").to_uppercase())
}

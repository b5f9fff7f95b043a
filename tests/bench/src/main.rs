//! Benchmarks, each side by side with its baseline. They print Markdown, and judge nothing.

mod admission;
mod calls;
mod comparison;
mod contender;
mod figures;
mod footprint;
mod large;
mod latency;
mod neighbours;
mod reload;
mod shipping;
mod sites;

use clap::builder::TypedValueParser;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Arguments {
    /// All of them by default
    benchmarks: Vec<Benchmark>,
    #[command(flatten)]
    extent: Extent,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Extent {
    /// Runs of each measurement
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..).map(usize::from))]
    runs: usize,
    /// Parents in the comparison. The other sizes grow and shrink with it
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(100..=2000).map(usize::from))]
    parents: usize,
    /// Leaves out the peers, for profiling
    #[arg(long)]
    alone: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    Calls,
    Reload,
    Comparison,
    Large,
    Wide,
    Secrets,
    Plugins,
    Languages,
    Admission,
    Neighbours,
}

#[tokio::main]
async fn main() {
    let Arguments { benchmarks, extent } = Arguments::parse();
    for benchmark in if benchmarks.is_empty() { Benchmark::value_variants() } else { &benchmarks } {
        match benchmark {
            Benchmark::Calls => calls::run(extent),
            Benchmark::Reload => reload::run(extent).await,
            Benchmark::Comparison => comparison::run(extent).await,
            Benchmark::Large => large::run(extent).await,
            Benchmark::Wide => footprint::wide_parents(extent).await,
            Benchmark::Secrets => footprint::unrelated_secrets(extent).await,
            Benchmark::Plugins => footprint::many_plugins(extent).await,
            Benchmark::Languages => footprint::languages(extent).await,
            Benchmark::Admission => admission::run(extent).await,
            Benchmark::Neighbours => neighbours::run(extent).await,
        }
    }
}

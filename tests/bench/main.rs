//! Benchmarks, each side by side with its baseline. They print Markdown, and judge nothing.

mod latency;
mod neighbours;

#[tokio::main]
async fn main() {
    neighbours::run().await;
}

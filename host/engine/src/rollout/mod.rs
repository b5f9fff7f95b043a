//! How a new version reaches the parents: a preview, then canary steps.

pub mod canary;
mod findings;
mod history;
pub mod preview;
mod rules;
mod share;

pub use findings::{Findings, describe};
pub use history::{Build, History, Rollout, Step};
pub use rules::Rules;
pub use share::Share;

//! The pass at work on an offline cluster: its rules by example, and its promises as properties.

mod answers;
mod children;
mod garbage;
mod model;
mod pacing;
mod properties;
mod reporting;
mod rig;
mod rules;
mod simulation;
mod teardown;

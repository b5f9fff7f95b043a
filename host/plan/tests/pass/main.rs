//! The pass at work on an offline cluster: its rules by example, and its promises as properties.

mod abandonment;
mod access;
mod answers;
mod children;
mod clock;
mod echoes;
mod garbage;
mod lag;
mod model;
mod ownership;
mod pacing;
mod preview;
mod properties;
mod reporting;
mod rig;
mod rules;
mod simulation;
mod teardown;

//! End-to-end tests, a module per topic. `make test` builds the binary and the plugins that they run.

mod dev;
mod fixtures;
mod harness;
mod lease;
mod offline_commands;
mod reload;
mod site;
mod startup;

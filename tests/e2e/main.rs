//! End-to-end tests, a module per topic. `make test` builds the binary and the plugins that they run.

mod app_service;
mod authoring;
mod bundle;
mod charm;
mod contract;
mod dev;
mod examples;
mod faults;
mod fixtures;
mod harness;
mod languages;
mod lease;
mod microservice;
mod offline_commands;
mod policies;
mod postgres;
mod production;
mod registry;
mod reload;
mod reloader;
mod replicator;
mod shipping;
mod site;
mod startup;
mod tenants;
mod watches;

//! The sandbox's promises, each tried on a guest written in a few lines of WebAssembly text.

mod cache;
mod calls;
mod guest;
mod limits;
mod loading;
mod wasi;

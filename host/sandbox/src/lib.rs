//! Compiles plugins, and calls each in a fresh instance under limits.
//!
//! [`Sandbox::load`] and [`Program::call`] block, so async code runs them on a blocking thread.

mod adapter;
mod cache;
mod compiler;
mod describing;
mod error;
mod fault;
mod gate;
mod limits;
mod log;
mod pool;
mod program;
mod source;
mod state;
mod wasi;

pub use cache::default_cache_dir;
pub use compiler::{Compiler, compile_for_parent, compile_time};
pub use error::{LoadError, StartError};
pub use limits::{Limits, thread_time};
pub use program::{Options, Program, Sandbox};
pub use source::{MAX_COMPONENT_SIZE, read_component};

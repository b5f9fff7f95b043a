//! Compiles and calls plugins under limits.

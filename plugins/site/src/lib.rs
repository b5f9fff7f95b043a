//! Serves one page of content.

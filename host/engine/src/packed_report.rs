//! The report of a parent's last pass, in a fifth of the space.

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use pintle_plan::report::{ChildReport, Report, Standing};

const PHRASES: &[u8] = br#""reconciling","reason":"Progressing"{"plugin":"","parent":"/ConfigMap/Secret/Service/apps/Deployment/","standing":"ready","reason":"Ready","message":"all children are ready","failed":false,"children":[{"key":"","state":"progressing"},{"key":"","state":"ready","message":"","write":"apply","after":[],"bestEffort":false,"retained":false}]}"#;

pub struct PackedReport {
    pub standing: Standing,
    pub reason: Box<str>,
    pub has_troubled_child: bool,
    packed: Box<[u8]>,
}

impl PackedReport {
    pub fn new(report: &Report) -> Self {
        let json = serde_json::to_vec(report).unwrap_or_default();
        Self {
            standing: report.standing,
            reason: report.reason.as_str().into(),
            has_troubled_child: report.children.iter().any(ChildReport::is_in_trouble),
            // A copy, since shrinking the buffer in place would leave holes in the heap.
            packed: compress_prepend_size_with_dict(&json, PHRASES).as_slice().into(),
        }
    }

    pub fn report(&self) -> Option<Report> {
        serde_json::from_slice(&decompress_size_prepended_with_dict(&self.packed, PHRASES).ok()?).ok()
    }
}

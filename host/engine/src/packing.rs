//! A component as text: in a ConfigMap, or in a recording.

use std::io::{Read as _, Write as _};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use pintle_plan::Object;
use pintle_plan::object::text;
use pintle_sandbox::MAX_COMPONENT_SIZE;

/// The key under which Pintle itself stores a component.
pub const KEY: &str = "plugin.wasm.gz";
/// A ConfigMap holds 1 MiB, its keys included.
const LIMIT: usize = (1 << 20) - KEY.len();

/// Gzipped and in base64, or `None` if that does not fit in a ConfigMap. Blocks.
pub fn pack(component: &[u8]) -> Option<String> {
    gzip(component, Compression::default(), LIMIT)
}

/// Takes a plain or a gzipped component from `binaryData`. Blocks.
pub(crate) fn unpack(config_map: &Object, key: Option<&str>) -> Result<Vec<u8>, String> {
    let entries = config_map.value()["binaryData"].as_object().into_iter().flatten();
    let fitting: Vec<_> = entries.filter(|(name, _)| key.is_none_or(|key| key == *name)).collect();
    let bytes = match (fitting.as_slice(), key) {
        ([(_, only)], _) => BASE64_STANDARD.decode(text(only)).unwrap_or_default(),
        ([], _) => {
            let key = key.map(|key| format!(" under the key {key}")).unwrap_or_default();
            return Err(format!("it has no binaryData{key}: make it with `kubectl create configmap --from-file`"));
        }
        _ => return Err("it has several keys: name one in `key`".into()),
    };
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    gunzip(&bytes).map_err(|error| format!("its gzip is damaged ({error}): store it again"))
}

/// As a recording holds it: of any size, and quickly. Blocks.
pub(crate) fn for_recording(component: &[u8]) -> Option<String> {
    gzip(component, Compression::fast(), usize::MAX)
}

pub fn from_recording(packed: &str) -> Option<Vec<u8>> {
    gunzip(&BASE64_STANDARD.decode(packed).ok()?).ok()
}

fn gzip(component: &[u8], level: Compression, limit: usize) -> Option<String> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    for part in component.chunks(LIMIT) {
        encoder.write_all(part).ok().filter(|()| encoder.get_ref().len() <= limit)?;
    }
    encoder.finish().ok().filter(|packed| packed.len() <= limit).map(|packed| BASE64_STANDARD.encode(packed))
}

fn gunzip(packed: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut component = Vec::new();
    // One byte past the limit is enough for the sandbox to refuse it.
    GzDecoder::new(packed).take(MAX_COMPONENT_SIZE as u64 + 1).read_to_end(&mut component).map(|_| component)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use serde_json::json;

    use super::*;

    #[test]
    fn what_fits_comes_back_whole_and_what_does_not_is_refused() {
        let mut noise = vec![0; 2 << 20];
        rand::rngs::StdRng::seed_from_u64(1).fill_bytes(&mut noise);
        assert_eq!(pack(&noise), None);
        let component = [&noise[..900 << 10], &[0; 4 << 20]].concat();
        let config_map = Object::new(json!({"binaryData": {KEY: pack(&component)}}));
        assert!(unpack(&config_map, None).unwrap() == component);
        assert!(unpack(&config_map, Some("other")).unwrap_err().contains("under the key other"));
    }
}

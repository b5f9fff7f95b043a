//! Turns a file's bytes into text.

use std::io::{self, Read};

use super::SyntaxError;

pub const MAX_MIB: usize = 32;

pub fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than the limit of {MAX_MIB} MiB: split it")));
    }
    Ok(bytes)
}

/// Takes UTF-8, and UTF-16 that starts with a byte order mark.
pub fn decode(bytes: Vec<u8>) -> Result<String, SyntaxError> {
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes)?,
        _ => {
            String::from_utf8(bytes).map_err(|error| not_text(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?
        }
    };
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    // The YAML parser would take a NUL for the end of the file.
    if let Some(at) = text.bytes().position(|byte| byte < b' ' && !b"\t\n\r".contains(&byte)) {
        return Err(not_text(&text.as_bytes()[..at]));
    }
    // Files that were joined each bring their mark along.
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}

/// Undoes [`decode`]: `text` gets the encoding, the byte order mark and any lone `\r`s of `original`.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let has_lone_returns = original.contains(&b'\r') && !original.contains(&b'\n');
    let text = if has_lone_returns { &text.replace('\n', "\r") } else { text };
    let marked = format!("\u{feff}{text}");
    match original {
        [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xef, 0xbb, 0xbf, ..] => marked.into(),
        _ => text.into(),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, SyntaxError> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| not_text(text.as_bytes()))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(not_text(text.as_bytes())) }
}

pub fn count_newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

fn not_text(before: &[u8]) -> SyntaxError {
    let problem = "a control character or another encoding starts here: save the file as UTF-8 text";
    SyntaxError { line: count_newlines(before) + 1, problem: problem.into() }
}

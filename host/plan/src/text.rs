//! Makes text from users and plugins safe to show, and derives short names from long ones.

use sha2::{Digest, Sha256};

/// One line of at most `limit` bytes, in which nothing can steer a terminal or forge a log line.
pub fn printable(text: &str, limit: usize) -> String {
    const CUT: &str = "…";
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut line = String::new();
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
        if line.len() > limit {
            line.truncate(line.floor_char_boundary(limit.saturating_sub(CUT.len())));
            line.push_str(CUT);
            break;
        }
    }
    line
}

/// The first `digits` hexadecimal digits of a SHA-256, at most 64.
pub fn digest(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    let mut hex = String::with_capacity(64);
    for byte in Sha256::digest(bytes).iter().take(digits.div_ceil(2)) {
        hex.extend([byte >> 4, byte & 15].into_iter().filter_map(|half| char::from_digit(half.into(), 16)));
    }
    hex.truncate(digits);
    hex
}

/// The digest that names a component, or anything else in a registry.
pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", digest(bytes, 64))
}

/// `name` if it has at most `limit` bytes, else its start and a hash of the whole.
pub fn shorten(name: &str, limit: usize) -> String {
    const DIGITS: usize = 12;
    if name.len() <= limit {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(limit.saturating_sub(DIGITS + 1))];
    format!("{}-{}", start.trim_end_matches(['.', '-']), digest(name, DIGITS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\nb\u{1b}[2J\u{202e}é", 100), "a\\nb\\u{1b}[2J\\u{202e}é");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(printable(&"é".repeat(100), 10), "ééé…");
        assert_eq!(printable("0123456789", 10), "0123456789");
    }

    #[test]
    fn long_names_that_differ_at_the_end_stay_apart() {
        let long = |last: char| shorten(&format!("{}{last}", "a".repeat(252)), 63);
        assert_eq!(long('x').len(), 63);
        assert_ne!(long('x'), long('y'));
    }
}

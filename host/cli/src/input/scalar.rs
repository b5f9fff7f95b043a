//! What an unquoted YAML scalar means to kubectl, which follows YAML 1.1.

use serde_json::{Number, Value};

/// The value of a scalar without quotes or a tag. `None` for the numbers that JSON lacks.
pub fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

fn split_sign(text: &str) -> (i128, &str) {
    (if text.starts_with('-') { -1 } else { 1 }, text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    // After a leading point, an underscore must stand between digits.
    if text.strip_prefix('.').is_some_and(|fraction| fraction.split('_').any(str::is_empty)) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    integer(&text).or_else(|| float(text.parse().ok()?))
}

fn integer(text: &str) -> Option<Number> {
    let (sign, unsigned) = split_sign(text);
    let prefixed = |(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix));
    let (digits, radix) =
        [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)].into_iter().find_map(prefixed).unwrap_or((unsigned, 10));
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    Number::from_i128(sign * i128::from(magnitude))
}

/// A whole number is an integer by the time the API server has it, however it was spelled.
pub fn float(value: f64) -> Option<Number> {
    value.to_string().parse::<i64>().map(Number::from).ok().or_else(|| Number::from_f64(value))
}

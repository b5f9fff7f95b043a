//! Amounts of storage and memory.

const BINARY_UNITS: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_UNITS: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];

/// The bytes in a whole quantity such as `10Gi` or `500M`. The API server gives `1024Mi` back as
/// `1Gi`, so a desired size and a live one can be compared only by value.
pub fn parse_bytes(quantity: &str) -> Option<u128> {
    let (number, unit) = quantity.split_at(quantity.find(|it: char| !it.is_ascii_digit()).unwrap_or(quantity.len()));
    let scale = |base: u128, units: [&str; 7]| Some(base.pow(units.iter().position(|it| *it == unit)? as u32));
    number.parse::<u128>().ok()?.checked_mul(scale(1024, BINARY_UNITS).or(scale(1000, DECIMAL_UNITS))?)
}

#[cfg(test)]
mod tests {
    use super::parse_bytes;

    #[test]
    fn sizes_are_compared_by_value_whatever_their_unit() {
        assert_eq!(parse_bytes("1024Mi"), Some(1 << 30));
        assert_eq!(parse_bytes("1Gi"), parse_bytes("1073741824"));
        assert_eq!(parse_bytes("2G"), Some(2_000_000_000));
        for unreadable in ["", "Gi", "-1Gi", "1.5Gi", "1GB", "１Gi", "99999999999999999999999999999999Ei"] {
            assert_eq!(parse_bytes(unreadable), None, "{unreadable}");
        }
    }
}

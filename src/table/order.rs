//! The order of the values of keys, which are all text.

use std::cmp::Ordering;

/// Numbers are ordered as numbers, and come first. In other text each run of digits counts as one
/// number, which orders versions and dates.
pub fn compare_values(left: &str, right: &str) -> Ordering {
    match (number(left), number(right)) {
        // A float cannot tell neighbouring large integers apart.
        (Some(near_left), Some(near_right)) => near_left
            .total_cmp(&near_right)
            .then_with(|| exact(left, near_left).cmp(&exact(right, near_right))),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
        (None, None) => compare_texts(left, right),
    }
}

/// Compares a value with a bound, unless only the bound is a number. A version such as `2.1.7` can
/// still be compared with `2.1`.
pub fn compare_with_bound(value: &str, bound: &str) -> Option<Ordering> {
    let begins_with_digit = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    match (number(value), number(bound)) {
        (Some(_), Some(_)) => Some(compare_values(value, bound)),
        (None, Some(_)) if !begins_with_digit(value) => None,
        _ => Some(compare_texts(value, bound)),
    }
}

/// Whether a field's text can only be a number. `007`, `3.10` and `1e5` may as well be ids or versions.
pub fn is_plainly_number(text: &str) -> bool {
    let size = text.strip_prefix('-').unwrap_or(text);
    let (digits, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "+"));
    let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_padded = fraction.ends_with('0') && fraction.bytes().any(|digit| digit != b'0');
    number(text).is_some()
        && exponent.starts_with(['+', '-'])
        && (integer == "0" || !integer.starts_with(['0', '+']) && !is_padded)
}

pub fn number(text: &str) -> Option<f64> {
    // Adding zero turns -0 into 0.
    text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number + 0.0)
}

fn exact(text: &str, near: f64) -> i128 {
    text.parse().unwrap_or(near as i128)
}

fn compare_texts(left: &str, right: &str) -> Ordering {
    pieces(left).cmp(pieces(right))
}

/// Yields each byte by itself, but a run of digits as one piece that sorts by its length first.
fn pieces(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
    let pieces =
        text.as_bytes().chunk_by(|left, right| left.is_ascii_digit() && right.is_ascii_digit());
    pieces.map(|piece| {
        if !piece[0].is_ascii_digit() {
            return (piece[0], 0, piece);
        }
        let zeros = piece.iter().take_while(|&&digit| digit == b'0').count();
        (b'0', piece.len() - zeros, &piece[zeros..])
    })
}

/// Orders two texts by their bytes, as `cmp` does. That calls `memcmp`, which is very slow on the dangling pointer
/// of an empty string.
#[inline]
pub fn compare_bytes(left: &str, right: &str) -> Ordering {
    if left.is_empty() || right.is_empty() { left.len().cmp(&right.len()) } else { left.cmp(right) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_versions_and_dates_are_in_order() {
        let ordered = [
            "-2",
            "0.5",
            "2",
            "10",
            "9007199254740992",
            "9007199254740993",
            "2.9.1",
            "2.10.0",
            "2026-01-31",
            "2026-02-01",
            "a",
            "v9",
            "v10",
        ];
        for pair in ordered.windows(2) {
            assert_eq!(compare_values(pair[0], pair[1]), Ordering::Less, "{pair:?}");
        }
        assert_eq!(compare_values("1.0", "1"), Ordering::Equal);
    }
}

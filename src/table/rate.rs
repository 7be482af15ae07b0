//! A share between 0 and 1, to four places.

use std::fmt;

use serde::{Serialize, Serializer};

const ONE: u16 = 10_000;

/// A share between 0 and 1, rounded to four places, halves up. Whole rates print as `0` and `1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(u16);

impl Rate {
    pub(crate) fn new(part: u64, whole: u64) -> Self {
        Self(rounded_quotient(u128::from(part.min(whole)) * u128::from(ONE), whole) as u16)
    }

    /// The exact value: 313 for 0.0313.
    pub fn ten_thousandths(self) -> u16 {
        self.0
    }
}

impl From<Rate> for f64 {
    /// The nearest float, whose shortest spelling is the rate's own digits.
    fn from(rate: Rate) -> Self {
        Self::from(rate.0) / Self::from(ONE)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f64::from(*self).fmt(f)
    }
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            0 | ONE => serializer.serialize_u16(self.0 / ONE),
            _ => serializer.serialize_f64((*self).into()),
        }
    }
}

/// Halves round up, and a quotient of nothing is 0.
pub fn rounded_quotient(dividend: u128, divisor: u64) -> u64 {
    let divisor = u128::from(divisor);
    let quotient = (2 * dividend + divisor).checked_div(2 * divisor).unwrap_or(0);
    quotient.try_into().unwrap_or(u64::MAX)
}

/// The sum of what is known, which saturates. It is unknown only if both are.
#[inline]
pub fn known_sum(left: Option<u64>, right: Option<u64>) -> Option<u64> {
    left.or(right).map(|_| left.unwrap_or(0).saturating_add(right.unwrap_or(0)))
}

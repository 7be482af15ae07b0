//! Amounts of money.

use serde::{Deserialize, Serialize};

/// US dollars, to nine places. It serializes as it is stored, in whole billionths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usd(pub(crate) u64);

/// What something cost, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// What the known parts cost.
    pub at_least: Usd,
    /// Whether there are other parts.
    pub is_partial: bool,
    /// Whether it is of only the tokens that transcripts have logged, where they have left some out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_unlogged: bool,
}

impl Usd {
    /// The exact value.
    pub fn billionths(self) -> u64 {
        self.0
    }
}

impl Cost {
    pub(crate) const UNKNOWN: Self =
        Self { at_least: Usd(0), is_partial: true, lacks_unlogged: false };

    /// The cost, unless it leaves something out.
    pub fn exact(self) -> Option<Usd> {
        (!self.is_partial).then_some(self.at_least)
    }

    /// The least that it can be, if it leaves something out.
    pub fn bound(self) -> Option<Usd> {
        self.is_partial.then_some(self.at_least)
    }

    pub(crate) fn plus(mut self, other: Self) -> Self {
        self.merge(other);
        self
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.at_least = self.at_least + other.at_least;
        self.is_partial |= other.is_partial;
        self.lacks_unlogged |= other.lacks_unlogged;
    }

    /// Adds two costs, either of which may not apply.
    pub(crate) fn merge_some(sum: &mut Option<Self>, more: Option<Self>) {
        if let Some(more) = more {
            sum.get_or_insert_default().merge(more);
        }
    }

    pub(crate) fn partial_if(self, is_partial: bool) -> Self {
        Self { is_partial: self.is_partial || is_partial, ..self }
    }
}

impl From<Usd> for Cost {
    fn from(at_least: Usd) -> Self {
        Self { at_least, ..Self::default() }
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.0 as Self / 1e9
    }
}

/// Sums saturate.
impl std::ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// A difference is at least 0.
impl std::ops::Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), |sum, amount| sum + amount)
    }
}

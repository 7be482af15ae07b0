//! Amounts of money.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// US dollars, to nine places. It serializes as a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usd(pub(crate) u64);

/// What something cost, as far as that is known. It serializes as the key `cost_usd`. If the cost leaves
/// something out, that is null, and `cost_usd_at_least` stands beside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// What the known parts cost.
    pub at_least: Usd,
    /// Whether there are other parts.
    pub is_partial: bool,
}

impl Usd {
    /// The exact value.
    pub fn billionths(self) -> u64 {
        self.0
    }
}

impl Cost {
    pub(crate) const UNKNOWN: Self = Self { at_least: Usd(0), is_partial: true };

    /// The cost, unless it leaves something out.
    pub fn exact(self) -> Option<Usd> {
        (!self.is_partial).then_some(self.at_least)
    }

    /// The least that it can be, if it leaves something out.
    pub fn bound(self) -> Option<Usd> {
        self.is_partial.then_some(self.at_least)
    }

    /// Joins the two keys again, for the rows that have them as fields.
    pub(crate) fn of_keys(cost_usd: Option<Option<Usd>>, at_least: Option<Usd>) -> Option<Self> {
        Some(Self {
            at_least: cost_usd?.or(at_least).unwrap_or_default(),
            is_partial: cost_usd?.is_none(),
        })
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.at_least = Usd(self.at_least.0.saturating_add(other.at_least.0));
        self.is_partial |= other.is_partial;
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
        Self { at_least, is_partial: false }
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.0 as Self / 1e9
    }
}

impl std::iter::Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        Self(amounts.fold(0, |sum, amount| sum.saturating_add(amount.0)))
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64((*self).into())
    }
}

impl Serialize for Cost {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_under(["cost_usd", "cost_usd_at_least"], Some(*self), serializer)
    }
}

/// Serializes what later turns paid for reading some calls again, for a field that is flattened.
pub fn as_carried<S: Serializer>(cost: &Option<Cost>, serializer: S) -> Result<S::Ok, S::Error> {
    serialize_under(["carried_cost_usd", "carried_cost_usd_at_least"], *cost, serializer)
}

fn serialize_under<S: Serializer>(
    [key, key_of_bound]: [&str; 2],
    cost: Option<Cost>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut object = serializer.serialize_map(None)?;
    if let Some(cost) = cost {
        object.serialize_entry(key, &cost.exact())?;
        if let Some(bound) = cost.bound() {
            object.serialize_entry(key_of_bound, &bound)?;
        }
    }
    object.end()
}

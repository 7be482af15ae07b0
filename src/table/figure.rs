//! A value, with how well it is known. Gates decide by that, and every form shows it.

use serde::ser::SerializeMap;

use super::datum::{BILLION, Datum, Unit};
use super::prices::{Cost, Usd};
use super::rate::Rate;
use super::rate::known_sum;

#[derive(Clone, Debug, Default)]
pub struct Figure<'a> {
    pub datum: Datum<'a>,
    /// The datum in billionths, for a number.
    amount: i128,
    /// By how many billionths the truth may be lower.
    slack: i128,
    may_be_more: bool,
    /// By how many billionths the truth is estimated to be higher. Unlike a bound, this leaves the figure
    /// what its name says, so only text and gates heed it.
    unlogged: i128,
    /// A share before it was rounded, so that text need not round it twice.
    pub unrounded: Option<f64>,
    /// What the input lacks, if the figure is not exact. It completes "the trace …".
    pub doubt: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    AtLeast,
    AtMost,
    /// The truth may lie on either side.
    About,
}

/// How JSON spells a figure that is unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Absent {
    Null,
    /// The key always holds a number, so it is 0, and the row names it in its list `unknown`.
    Zero,
    Omitted,
    /// The key is left out for 0 too, which is what most rows have.
    Rare,
    /// The key is never written.
    Always,
}

/// A row whose figures can be asked for by name.
pub trait Figures {
    fn figure(&self, name: &str) -> Option<(Unit, Figure<'_>)>;
}

impl<'a> Figure<'a> {
    pub fn exact(datum: impl Into<Datum<'a>>) -> Self {
        let datum = datum.into();
        Self { amount: datum.billionths().unwrap_or(0), datum, ..Self::default() }
    }

    pub fn unknown(doubt: &'static str) -> Self {
        Self { doubt, ..Self::default() }
    }

    pub fn known_or(datum: Option<impl Into<Datum<'a>>>, doubt: &'static str) -> Self {
        datum.map_or(Self::unknown(doubt), Self::exact)
    }

    /// A share of nothing is unknown. One that is shown as 0 may still have risen from zero.
    pub fn share(part: u64, whole: u64, doubt: &'static str) -> Self {
        let mut figure = Self::known_or((whole > 0).then(|| Rate::new(part, whole)), doubt);
        if figure.amount == 0 && whole > 0 {
            figure.amount = (u128::from(part) * BILLION as u128).div_ceil(whole.into()) as i128;
        }
        Self { unrounded: (whole > 0).then(|| part as f64 / whole as f64), ..figure }
    }

    pub fn unknown_if(self, is_unknown: bool, doubt: &'static str) -> Self {
        if is_unknown { Self::unknown(doubt) } else { self }
    }

    pub fn at_least_if(self, may_be_more: bool, doubt: &'static str) -> Self {
        if may_be_more && self.is_known() { Self { may_be_more, doubt, ..self } } else { self }
    }

    /// Says that the truth may be lower by up to a whole number.
    pub fn less_by_up_to(self, slack: u64, doubt: &'static str) -> Self {
        let slack = self.amount.min(i128::from(slack).saturating_mul(BILLION));
        if slack > 0 { Self { slack, doubt, ..self } } else { self }
    }

    /// Says that transcripts have left out what is estimated to have cost this much.
    pub fn more_by_up_to(self, Usd(unlogged): Usd) -> Self {
        if unlogged == 0 || !self.is_known() || self.may_be_more {
            return self;
        }
        Self {
            unlogged: unlogged.into(),
            doubt: "has not logged all that its models wrote",
            ..self
        }
    }

    /// Returns another number that is known as well as this one.
    /// Adds up counts, times or dollars of one unit. The sum is a lower bound if a part is one, or is unknown.
    pub fn sum<'p>(parts: impl Iterator<Item = (Unit, Figure<'p>)>) -> Option<(Unit, Self)> {
        let (mut unit, mut sum, mut may_be_more) = (None, None::<u64>, false);
        for (of_part, part) in parts {
            let amount = if let Datum::Dollars(cost) = part.datum {
                Some(cost.billionths())
            } else {
                part.number()
            };
            (unit, sum) = (Some(of_part), known_sum(sum, amount));
            may_be_more |= amount.is_none() || part.bound().is_some();
        }
        let datum = if unit? == Unit::Dollars { Datum::from(sum.map(Usd)) } else { sum.into() };
        Some((unit?, Self::exact(datum).at_least_if(may_be_more, "")))
    }

    pub fn with_datum(&self, datum: impl Into<Datum<'a>>) -> Self {
        let Self { slack, may_be_more, unlogged, doubt, .. } = *self;
        Self { slack, may_be_more, unlogged, doubt, ..Self::exact(datum) }
            .unknown_if(!self.is_known(), doubt)
    }

    /// Returns 0 in the same unit, if the figure is known.
    pub fn zeroed(&self) -> Self {
        match self.datum {
            Datum::Unknown => self.clone(),
            Datum::Dollars(_) => Cost::default().into(),
            _ => Self::exact(0_u64),
        }
    }

    /// What stands before the figure in text.
    pub fn sign(&self) -> &'static str {
        self.bound().or((self.unlogged > 0).then_some(Bound::AtLeast)).map_or("", Bound::sign)
    }

    pub fn is_known(&self) -> bool {
        self.datum != Datum::Unknown
    }

    /// A lower bound of 0 says no more than that the figure is unknown.
    pub fn says_anything(&self) -> bool {
        self.is_known() && !(self.may_be_more && self.amount == 0)
    }

    pub fn is_zero(&self) -> bool {
        self.datum.billionths() == Some(0) && self.amount == 0
    }

    pub fn bound(&self) -> Option<Bound> {
        match (self.may_be_more, self.slack > 0) {
            (false, false) => None,
            (true, false) => Some(Bound::AtLeast),
            (false, true) => Some(Bound::AtMost),
            (true, true) => Some(Bound::About),
        }
    }

    /// The number as it is shown, and the least and the most that the truth can be, in billionths.
    pub fn range(&self) -> Option<[i128; 3]> {
        let most = if self.may_be_more { i128::MAX } else { self.amount + self.unlogged };
        self.datum.billionths().map(|_| [self.amount, self.amount - self.slack, most])
    }

    pub fn number(&self) -> Option<u64> {
        if let Datum::Number(number) = self.datum { Some(number) } else { None }
    }
}

impl From<Cost> for Figure<'_> {
    fn from(cost: Cost) -> Self {
        Self::exact(cost.at_least)
            .at_least_if(cost.is_partial, "lacks a price or some usage")
            .more_by_up_to(Usd(cost.lacks_unlogged.into()))
    }
}

impl Bound {
    pub fn sign(self) -> &'static str {
        match self {
            Self::AtLeast => "≥",
            Self::AtMost => "≤",
            Self::About => "≈",
        }
    }

    /// In JSON and in tables, a bound stands under its figure's name with this ending.
    pub fn ending(self) -> &'static str {
        match self {
            Self::AtLeast => "_at_least",
            Self::AtMost => "_at_most",
            Self::About => "_about",
        }
    }
}

/// Writes the figures of one row into a JSON object.
pub struct JsonRow<'n, Map> {
    pub map: Map,
    unknown: Vec<&'n str>,
}

impl<'n, Map: SerializeMap> JsonRow<'n, Map> {
    pub fn new(map: Map) -> Self {
        Self { map, unknown: Vec::new() }
    }

    pub fn add(
        &mut self,
        name: &'n str,
        figure: &Figure<'_>,
        absent: Absent,
    ) -> Result<(), Map::Error> {
        let datum = match (&figure.datum, absent) {
            (_, Absent::Always) | (Datum::Unknown, Absent::Omitted | Absent::Rare) => return Ok(()),
            (_, Absent::Rare) if figure.is_zero() => return Ok(()),
            (Datum::Unknown, Absent::Zero) => {
                self.unknown.push(name);
                &Datum::Number(0)
            }
            // Whoever adds up costs must not take a part for the whole.
            (Datum::Dollars(_), _) if figure.bound().is_some() => &Datum::Unknown,
            (datum, _) => datum,
        };
        self.map.serialize_entry(name, datum)?;
        match figure.bound() {
            Some(bound) => {
                self.map.serialize_entry(&[name, bound.ending()].concat(), &figure.datum)
            }
            None => Ok(()),
        }
    }

    pub fn end(mut self) -> Result<Map::Ok, Map::Error> {
        if !self.unknown.is_empty() {
            self.map.serialize_entry("unknown", &self.unknown)?;
        }
        self.map.end()
    }
}

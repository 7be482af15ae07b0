//! One cell of a table. Every figure is spelled here, with `?` for what is unknown and a sign before a bound.

use crate::query::report::{Measured, measure};
use crate::table::{BILLION, Datum, Figure, Position, Unit, is_plainly_number, units};

const UNKNOWN: &str = "?";

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// What a number sorts by, and for a share, the length of its bar from 0 to 1.
    pub value: Option<f64>,
    pub unit: Option<Unit>,
    pub distribution: Vec<u64>,
    /// Where a bar begins and ends, from 0 to 1.
    pub extent: Option<[f64; 2]>,
    /// More on the cell, where there is room.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Faint,
    /// It is no failure, but is worth a look.
    Notable,
    Bad,
    Good,
}

impl Measured {
    pub(super) fn cell(&self, name: &str, spell: fn(Unit, &Figure<'_>) -> Cell) -> Cell {
        spell(measure(name).unit, &self.get(name))
    }
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A text that is unknown is blank, since most rows simply have none.
    pub fn of(unit: Unit, figure: &Figure<'_>) -> Self {
        match &figure.datum {
            Datum::Text(text) if unit == Unit::Field => Self::of_key(text),
            Datum::Text(text) => Self::text(&**text),
            Datum::Position(position) => Self::position(position),
            _ if !unit.is_numeric() => Self::default(),
            _ if !figure.says_anything() => Self::unknown(),
            datum => {
                let value = datum.billionths().map(|billionths| billionths as f64 / BILLION as f64);
                let number =
                    figure.unrounded.map_or_else(|| units::number(datum, unit), units::percent);
                let text = match (figure.sign(), value) {
                    // A bound before the sign for "less than a cent" would say nothing.
                    (sign @ ("≥" | "≈"), Some(dollars)) if number.starts_with("<$") => {
                        format!("{sign}${dollars:.4}")
                    }
                    (sign, _) => [sign, &number].concat(),
                };
                Self { value, unit: Some(unit), ..Self::text(text) }
            }
        }
    }

    pub fn number(unit: Unit, number: impl Into<Datum<'static>>) -> Self {
        Self::of(unit, &Figure::exact(number))
    }

    /// Blank for zero, so that a column of them disappears.
    pub fn nonzero(unit: Unit, figure: &Figure<'_>) -> Self {
        if figure.is_zero() && figure.says_anything() {
            Self::default()
        } else {
            Self::of(unit, figure)
        }
    }

    pub fn unknown() -> Self {
        Self::text(UNKNOWN).toned(Tone::Faint)
    }

    pub fn share(part: u64, whole: u64) -> Self {
        let share = units::share(part, whole);
        Self { value: Some(share), unit: Some(Unit::Rate), ..Self::text(units::percent(share)) }
    }

    /// Shows a number of failures as bad, unless it is 0 or unknown.
    pub fn alarming(self) -> Self {
        let tone = if self.value > Some(0.0) { Tone::Bad } else { Tone::Faint };
        self.toned(tone)
    }

    /// Shows a random id by its start.
    pub fn shortened(self) -> Self {
        match units::short_id(&self.text) {
            short if short == self.text => self,
            short => Self { text: short.to_owned(), detail: Some(self.text.clone()), ..self },
        }
    }

    /// Shows ids whole again if two of a column have the same start.
    pub(super) fn tell_apart(column: &mut [Self]) {
        fn whole(cell: &Cell) -> Option<&String> {
            cell.detail.as_ref().filter(|id| **id != cell.text && units::short_id(id) == cell.text)
        }
        let mut ids = foldhash::HashMap::default();
        let mut shortened = column.iter().filter_map(|cell| Some((&cell.text, whole(cell)?)));
        if shortened.any(|(start, id)| *ids.entry(start).or_insert(id) != id) {
            for cell in column.iter_mut().filter(|cell| whole(cell).is_some()) {
                cell.text = cell.detail.take().unwrap_or_default();
            }
        }
    }

    /// A key's values are texts, and those that plainly spell numbers sort as such.
    pub fn of_key(text: &str) -> Self {
        Self { value: text.parse().ok().filter(|_| is_plainly_number(text)), ..Self::text(text) }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    pub(super) fn has_content(&self) -> bool {
        !self.text.is_empty() && (&*self.text, self.tone) != (UNKNOWN, Tone::Faint)
            || self.extent.is_some()
            || self.distribution.iter().any(|&calls| calls > 0)
    }

    fn position(Position { file, line, byte }: &Position) -> Self {
        // In a document that is all on one line, only the offset helps.
        let text = if *line == 1 && *byte > 0 {
            format!("{file} byte {byte}")
        } else {
            format!("{file}:{line}")
        };
        Self {
            detail: Some(format!("{file}, line {line}, byte {byte}")),
            ..Self::text(text).toned(Tone::Faint)
        }
    }
}

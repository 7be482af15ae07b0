//! A report's groups as CSV.

use std::io::{self, Write};

use crate::app::form::Form;
use crate::query::report::{Measured, Report};
use crate::table::measures::Measure;
use crate::table::{Absent, Bound, Datum, Figure, Unit};

/// A column has a measure's value, or only its bounds of one kind.
type Column = (String, &'static Measure, Option<Bound>);

/// Writes a row for each group or, if there are none, for each tool. The columns are the keys, and then
/// the figures of the JSON.
pub fn write_groups(report: &Report, is_terminal: bool, output: &mut dyn Write) -> io::Result<()> {
    let rows = report.groups.as_ref().unwrap_or(&report.tools);
    let layout = &rows.first().unwrap_or(&report.all_calls).layout;
    let columns: Vec<_> = layout
        .shown
        .iter()
        .flat_map(|&(_, measure, absent)| columns(rows, measure, absent))
        .collect();
    let name_of_key =
        |(name, _): &(String, Unit)| match columns.iter().any(|column| column.0 == *name) {
            true => format!("key.{name}"),
            false => name.clone(),
        };
    let keys: Vec<_> = layout.keys.iter().map(name_of_key).collect();
    let has_overflow = rows.iter().any(|row| row.values().is_none());
    let names = keys.iter().chain(columns.iter().map(|column| &column.0)).map(String::as_str);
    let header: Vec<_> =
        names.chain(has_overflow.then_some("overflow")).map(|name| (name, Unit::Name)).collect();
    let mut writer = super::writer(Form::Csv, &header, is_terminal, output)?;
    for row in rows {
        let keys = row.keys().map(|(_, value)| Datum::from(value));
        let figures = columns.iter().map(|(_, measure, bound)| datum(row.of(measure), *bound));
        let overflow = has_overflow.then(|| row.values().is_none().then_some("true").into());
        writer.write_row(&keys.chain(figures).chain(overflow).collect::<Vec<_>>())?;
    }
    writer.finish()
}

/// A column that the JSON would leave out of every row is left out here too.
fn columns(rows: &[Measured], measure: &'static Measure, absent: Absent) -> Vec<Column> {
    let (mut is_shown, mut bounds) = (matches!(absent, Absent::Zero | Absent::Null), Vec::new());
    for figure in rows.iter().map(|row| row.of(measure)).filter(Figure::is_known) {
        is_shown |= absent == Absent::Omitted || !figure.is_zero();
        bounds.extend(figure.bound().filter(|bound| !bounds.contains(bound)));
    }
    let of_bounds = bounds
        .into_iter()
        .map(|bound| ([measure.name, bound.ending()].concat(), measure, Some(bound)));
    [(measure.name.to_owned(), measure, None)]
        .into_iter()
        .chain(of_bounds)
        .filter(|_| is_shown)
        .collect()
}

fn datum(figure: Figure<'static>, column: Option<Bound>) -> Datum<'static> {
    let is_shown = match column {
        // Whoever adds up costs must not take a part for the whole.
        None => figure.bound().is_none() || !matches!(figure.datum, Datum::Dollars(_)),
        bound => bound == figure.bound(),
    };
    if is_shown { figure.datum } else { Datum::Unknown }
}

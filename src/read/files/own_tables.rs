//! Knows a table that `calls`, `turns` or `runs` has written. Beside its logs, it would count them twice.

use crate::scan::input::Stream;
use crate::scan::json::{Cursor, TopLevel};
use crate::table::Table;

pub const REASON: &str = "it is a table that agenttrace wrote";
/// Enough to tell, and few enough to come before a call's message, which may be of any length.
const COMPARED_COLUMNS: usize = 12;
const OPENING_BYTES: usize = 64 << 10;

pub fn has_our_columns<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let names: Vec<_> = names.take(COMPARED_COLUMNS).collect();
    Table::ALL.into_iter().any(|table| {
        let ours = table.columns().iter().map(|column| column.name);
        ours.take(COMPARED_COLUMNS).eq(names.iter().copied())
    })
}

/// Whether a text is such a table as JSON Lines.
pub fn is_in_lines(stream: &mut Stream<'_>) -> bool {
    let opening = stream.prefix(OPENING_BYTES);
    opening.starts_with(br#"{"run":"#)
        && has_our_columns(TopLevel::read(&mut Cursor::new(opening)).members().map(|(key, _)| key))
}

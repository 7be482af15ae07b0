//! Which rows a list has, in which order, and with which columns.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::table::filter::Filter;
use crate::table::prices::PricedBatch;
use crate::table::secrets::Secrets;
use crate::table::{
    AnyRow, Bound, Column, Datum, Grouping, Key, Position, Scope, Subject, Table, Unit, Wanted,
    Zone, packed,
};

/// The name that stands for no column: the rows stay in the order of the trace.
const TRACE_ORDER: &str = "order";
const SHORT_NAMES: [(&str, &str); 4] = [
    ("time", "started_at_ms"),
    ("duration", "duration_ms"),
    ("size", "context_bytes"),
    ("carried", "carried_tokens"),
];

/// Which rows to list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RowSelection {
    /// A column, `time`, or `order` for that of the trace. Numbers sort from the highest and texts from the
    /// lowest, and a row for which the column is unknown comes last.
    pub sort: String,
    /// How many rows to keep.
    pub len: usize,
    /// Whether to leave in texts the secrets that are otherwise masked.
    pub shows_secrets: bool,
    /// Each of these keys becomes a column, unless the table has one of its name.
    pub(crate) by: Option<Grouping>,
}

pub type Row = Vec<Datum<'static>>;

/// What any thread needs to make the rows of a list.
pub struct Plan {
    pub table: Table,
    pub selection: RowSelection,
    pub filter: Filter,
    /// The tests that decide what counts towards a turn or a run.
    pub counts: Filter,
    /// The tests that list only the turns or runs which have some call, if there are any.
    pub of_calls: Option<Filter>,
    /// The keys whose values a row gets: those of the selection, and then the fields that stand in for tested columns.
    pub keys: Option<Grouping>,
    /// The position of the column to sort by, and of the one with its lower bound.
    pub sort: Option<usize>,
    least: Option<usize>,
    /// Whether each run is wanted for its record. Its row then ends with the position of that.
    pub is_of_records: bool,
}

impl RowSelection {
    /// Every row, in the order of the trace. [Iterating](crate::Reader::for_each_row) over such rows keeps none.
    pub fn all() -> Self {
        Self { sort: TRACE_ORDER.to_owned(), len: usize::MAX, ..Self::default() }
    }

    /// The name and the unit of each column that rows will have: those of the table, and then the keys.
    pub fn columns(&self, table: Table) -> Vec<(&str, Unit)> {
        let unit = |key: &Key| match key.unit() {
            // A key's values are texts, whatever they spell.
            unit if unit.is_numeric() => Unit::Field,
            Unit::Position => Unit::Path,
            unit => unit,
        };
        let keys = self.keys(table).map(|(_, key)| (&*key.name, unit(key)));
        table.columns().iter().map(|column| (column.name, column.unit)).chain(keys).collect()
    }

    /// Adds the keys that an event has beside the columns of a call.
    pub(crate) fn with_scope(mut self, zone: &Zone) -> Result<Self> {
        let asked = self.by.iter().flat_map(|by| by.keys.iter().cloned()).collect::<Vec<_>>();
        let of_scope = Scope::KEYS.iter().filter(|name| asked.iter().all(|key| key.name != **name));
        let of_scope = of_scope.map(|name| Key::new(name, Table::Calls));
        let keys = of_scope.chain(asked.iter().cloned().map(Ok)).collect::<Result<_>>()?;
        self.by = Some(Grouping { keys, zone: zone.clone() });
        Ok(self)
    }

    /// Yields each key that is no column yet, with its position among all keys.
    fn keys(&self, table: Table) -> impl Iterator<Item = (usize, &Key)> {
        let keys = self.by.iter().flat_map(|by| by.keys.iter().enumerate());
        keys.filter(move |(_, key)| table.column(&key.name).is_none())
    }

    /// Yields all that a table can be sorted by, beside the keys.
    pub(crate) fn sort_names(table: Table) -> impl Iterator<Item = &'static str> {
        let short = SHORT_NAMES.into_iter().filter(move |(_, name)| table.column(name).is_some());
        short
            .map(|(short, _)| short)
            .chain([TRACE_ORDER])
            .chain(table.columns().iter().map(|it| it.name))
    }
}

impl Default for RowSelection {
    /// The latest 20, with their secrets hidden.
    fn default() -> Self {
        Self { sort: "time".to_owned(), len: 20, shows_secrets: false, by: None }
    }
}

impl Plan {
    pub fn new(table: Table, selection: RowSelection, filter: &Filter) -> Result<Self> {
        let position = |name: &str| selection.columns(table).iter().position(|(it, _)| *it == name);
        let short = SHORT_NAMES.iter().find(|(short, _)| *short == selection.sort);
        let sort = short.and_then(|(_, name)| position(name)).or_else(|| position(&selection.sort));
        if sort.is_none() && selection.sort != TRACE_ORDER {
            let names = RowSelection::sort_names(table).collect::<Vec<_>>().join(", ");
            let typed = &selection.sort;
            return Err(Error::usage(format!(
                "{typed:?} is no column to sort by; the possible values are {names}"
            )));
        }
        let is_above =
            |key: &Key| !key.picks_calls() && key.table().is_none_or(|of_key| of_key > table);
        let of_calls = (filter.tests_calls() || filter.has_causes()).then(|| filter.of_calls());
        let fields = filter.on_columns_of(table).filter_map(|(key, ..)| key.field_beside_column());
        let keys: Arc<[Key]> =
            selection.by.iter().flat_map(|by| by.keys.iter().cloned()).chain(fields).collect();
        let zone = selection.by.as_ref().map(|by| by.zone.clone()).unwrap_or_default();
        Ok(Self {
            table,
            keys: (!keys.is_empty()).then_some(Grouping { keys, zone }),
            least: position(&[&selection.sort, Bound::AtLeast.ending()].concat()),
            counts: filter.narrowed_to(is_above),
            of_calls,
            filter: filter.clone(),
            sort,
            selection,
            is_of_records: false,
        })
    }

    pub fn wanted(&self) -> Wanted {
        let is_of_calls = self.table == Table::Calls;
        let mut wanted = Wanted {
            turns: true,
            single_turns: self.table == Table::Turns,
            hints: is_of_calls,
            arguments: is_of_calls,
            ..Wanted::whole_events().with_runs()
        };
        // Our own events have places to sort by only in the ledger.
        wanted.settles_events =
            is_of_calls && self.sort_column().is_some_and(|it| it.unit == Unit::Position);
        if self.table == Table::Runs {
            wanted =
                Wanted { titles: true, records: self.is_of_records, ..wanted }.with_parts(["task"]);
        }
        self.keys.iter().fold(self.filter.add_wants(wanted), |wanted, by| by.add_wants(wanted))
    }

    /// Whether every row is wanted as it comes.
    pub fn is_whole(&self) -> bool {
        self.sort.is_none() && self.selection.len == usize::MAX
    }

    /// Whether a turn or a run passes the tests on its own columns.
    pub fn passes(&self, table: Table, row: AnyRow<'_, '_>) -> bool {
        self.filter.on_columns_of(table).all(|(key, column, condition)| {
            let (of_column, of_field) = (column.spelling(row), self.field_of(row, key));
            let value = match of_column.as_deref() {
                own if key.prefers_field() => of_field.or(own),
                own => own.or(of_field),
            };
            condition.holds(value, None)
        })
    }

    fn field_of<'a>(&self, row: AnyRow<'a, '_>, key: &Key) -> Option<&'a str> {
        let AnyRow::Run(run) = row else { return None };
        let position =
            self.keys.as_ref()?.keys.iter().position(|it| it.field() == Some(&key.name))?;
        packed::parts(run.group()).nth(position).filter(|value| !value.is_empty())
    }

    /// Returns a row's values for the keys, [packed].
    pub fn keys_of(&self, subject: Subject<'_>, batch: &PricedBatch<'_>) -> String {
        self.keys.as_ref().map(|by| by.name_of(subject, batch)).unwrap_or_default()
    }

    /// Returns the column to sort by, unless that is a key or there is none.
    pub fn sort_column(&self) -> Option<&'static Column> {
        self.table.columns().get(self.sort?)
    }

    /// A lower bound stands in for a value that is unknown.
    pub fn sorted_by<'r>(&self, row: &'r Row) -> &'r Datum<'static> {
        let least = self.least.map(|column| &row[column]).filter(|it| it.billionths() > Some(0));
        least.or(self.sort.map(|column| &row[column])).unwrap_or(&Datum::Unknown)
    }

    /// Likewise for a row that has not been made yet, unless the list is sorted by a key.
    pub fn sorted_by_column<'a>(&self, row: AnyRow<'a, '_>) -> Option<Datum<'a>> {
        self.sort_column().map(|column| column.least(row).unwrap_or_else(|| column.get(row)))
    }

    pub fn row(&self, row: AnyRow<'_, '_>, keys: &str) -> Row {
        let of_key = |(position, key): (usize, &Key)| {
            let of_column = key.column().and_then(|column| column.spelling(row));
            let value = of_column.or(packed::parts(keys).nth(position).map(Cow::from));
            Datum::from(value.filter(|value| !value.is_empty())).into_owned()
        };
        let columns = self.table.columns().iter().map(|column| column.get(row).into_owned());
        let mut data = Vec::with_capacity(columns.len() + self.selection.keys(self.table).count());
        data.extend(columns.chain(self.selection.keys(self.table).map(of_key)));
        if let AnyRow::Run(run) = row
            && self.is_of_records
        {
            data.push(run.record().cloned().into());
        }
        data
    }

    /// Gives the row of one of our own events its position, which takes work to find.
    pub fn place_call(row: &mut Row, position: impl FnOnce() -> Position) {
        let column =
            Table::Calls.columns().iter().rposition(|column| column.unit == Unit::Position);
        if let Some(datum @ Datum::Unknown) = column.map(|column| &mut row[column]) {
            *datum = position().into();
        }
    }

    /// Hides the secrets of some rows, and cuts what users wrote.
    pub fn hide<'r>(&self, rows: impl Iterator<Item = &'r mut Row>) {
        let (secrets, columns) =
            (Secrets::shown_if(self.selection.shows_secrets), self.selection.columns(self.table));
        // The next row mostly has the same text in a column, and then it need not be searched again.
        let mut harmless = vec![String::new(); columns.len()];
        for row in rows {
            for (position, (datum, harmless)) in row.iter_mut().zip(&mut harmless).enumerate() {
                let Datum::Text(text) = datum else { continue };
                let shown = match columns[position] {
                    _ if text == harmless => continue,
                    (_, Unit::Words) => secrets.opening(text),
                    (name, _) if position >= self.table.columns().len() => {
                        secrets.value(name, text)
                    }
                    _ => secrets.text(text),
                };
                match shown {
                    shown if shown == *text => (**text).clone_into(harmless),
                    shown => *text = shown.into_owned().into(),
                }
            }
        }
    }
}

//! Builds a table a column at a time.

use super::cell::{Cell, Tone};
use super::{Body, Column, Kind, Role, Row, Section, Table, terms};
use crate::query::top::KEPT;
use crate::table::{Figure, Figures, Unit, Zone, units};

/// The last argument of each column is its [dispensability](Column::dispensability).
pub struct Grid<'a, T> {
    items: Vec<&'a T>,
    table: Table,
    notes: Vec<String>,
}

impl<'a, T> Grid<'a, T> {
    pub fn of(items: impl IntoIterator<Item = &'a T>) -> Self {
        let items = Vec::from_iter(items);
        let rows =
            items.iter().map(|_| Row { cells: Vec::new(), role: Role::Item, depth: 0 }).collect();
        Self {
            items,
            table: Table { columns: Vec::new(), rows, is_sequence: false },
            notes: Vec::new(),
        }
    }

    /// Has the first `len` items, and says how many more there are.
    pub fn first(items: &'a [T], len: usize, noun: &str) -> Self {
        Self::of(items.iter().take(len)).out_of(items.len(), noun)
    }

    /// Likewise for a list of which a report has kept only the top.
    pub fn first_kept(items: &'a [T], len: usize, noun: &str) -> Self {
        if items.len() < KEPT {
            return Self::first(items, len, noun);
        }
        let note = format!(
            "These are the top {}; a report keeps no more than {KEPT}.",
            items.len().min(len)
        );
        Self::of(items.iter().take(len)).note(Some(note))
    }

    pub fn out_of(self, total: usize, noun: &str) -> Self {
        let more = units::more(total, self.items.len(), noun);
        self.note(more.map(|more| format!("…{more}.")))
    }

    pub fn note(mut self, note: Option<impl Into<String>>) -> Self {
        self.notes.extend(note.map(Into::into));
        self
    }

    pub fn roles(mut self, role: impl Fn(&T) -> Role) -> Self {
        self.table.rows.iter_mut().zip(&self.items).for_each(|(row, item)| row.role = role(item));
        self
    }

    pub fn in_sequence(mut self, depth: impl Fn(&T) -> u32) -> Self {
        self.table.rows.iter_mut().zip(&self.items).for_each(|(row, item)| row.depth = depth(item));
        self.table.is_sequence = true;
        self
    }

    /// A column without any known content is left out.
    pub fn cells(
        mut self,
        header: &str,
        kind: Kind,
        dispensability: u8,
        cell: impl Fn(&T) -> Cell,
    ) -> Self {
        let mut cells: Vec<_> = self.items.iter().map(|item| cell(item)).collect();
        Cell::tell_apart(&mut cells);
        if cells.iter().any(Cell::has_content) {
            let sum = cells.iter().find_map(|cell| cell.unit).filter(|_| terms::adds_up(header));
            self.table.columns.push(Column {
                header: header.to_owned(),
                kind,
                dispensability,
                sum,
            });
            self.table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.cells.push(cell));
        }
        self
    }

    pub fn numbers(self, header: &str, dispensability: u8, cell: impl Fn(&T) -> Cell) -> Self {
        self.cells(header, Kind::Number, dispensability, cell)
    }

    /// A table without rows makes no section.
    pub fn section(self, title: impl Into<String>) -> Option<Section> {
        let Self { items, table, notes } = self;
        (!items.is_empty()).then(|| Section { notes, ..Section::new(title, Body::Table(table)) })
    }
}

impl<T: Figures> Grid<'_, T> {
    pub fn figure(self, header: &str, name: &str, dispensability: u8) -> Self {
        self.figure_as(header, name, dispensability, Cell::of)
    }

    pub fn nonzero(self, header: &str, name: &str, dispensability: u8) -> Self {
        self.figure_as(header, name, dispensability, Cell::nonzero)
    }

    pub fn failures(self, header: &str, name: &str, dispensability: u8) -> Self {
        self.figure_as(header, name, dispensability, |unit, figure| {
            Cell::nonzero(unit, figure).alarming()
        })
    }

    pub fn started(self, dispensability: u8, zone: &Zone) -> Self {
        self.figure_as("started", "started_at_ms", dispensability, |_, figure| {
            match figure.number() {
                Some(ms) => Cell {
                    value: Some(ms as f64),
                    ..Cell::text(units::time(ms, 0, zone)).toned(Tone::Faint)
                },
                None => Cell::unknown(),
            }
        })
    }

    /// Shows the figure `name` with the subtool, as in `Bash: git push`.
    pub fn tool(self, header: &str, name: &str) -> Self {
        self.cells(header, Kind::Name, 0, |item| {
            let parts = [name, "subtool"]
                .map(|name| item.figure(name).and_then(|(_, it)| it.datum.into_spelling()));
            Cell::text(Vec::from_iter(parts.into_iter().flatten()).join(": "))
        })
    }

    pub fn figure_as(
        self,
        header: &str,
        name: &str,
        dispensability: u8,
        cell: impl Fn(Unit, &Figure<'_>) -> Cell,
    ) -> Self {
        let unit =
            self.items.iter().find_map(|item| Some(item.figure(name)?.0)).unwrap_or(Unit::Name);
        self.cells(header, kind_of(unit), dispensability, |item| {
            item.figure(name).map(|(unit, figure)| cell(unit, &figure)).unwrap_or_default()
        })
    }
}

pub fn kind_of(unit: Unit) -> Kind {
    match unit {
        Unit::Time => Kind::Label,
        Unit::Id | Unit::Path | Unit::Position => Kind::Path,
        Unit::Words | Unit::Message => Kind::Message,
        _ if unit.is_numeric() => Kind::Number,
        _ => Kind::Name,
    }
}

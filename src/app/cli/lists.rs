//! The commands that list runs, turns and calls.

use crate::app::cli::args::{self, usage_error};
use crate::app::cli::form::{AnyForm, Form, TableForm};
use crate::app::cli::output::{Output, Sources};
use crate::app::cli::{Stop, notes, progress};
use crate::app::{export, render, view};
use crate::{Grouping, Input, Order, Reader, Reading, RowSelection, Selection, Table};

/// All that a list is made from.
struct Request<'a> {
    args: &'a args::Rows,
    table: Table,
    selection: RowSelection,
    reader: Reader,
    inputs: Vec<Input<'static>>,
    output: Output,
}

pub fn list(table: Table, args: &args::Rows) -> Result<(), Stop> {
    let (command, source) = (table.name(), args.trace.source());
    let form = args.target.form(command, args.format, args::Rows::LAST_FORM)?;
    let reader =
        source.prepare(args.trace.reading.reader(command)?, args.filters.filter(command)?)?;
    let sources =
        Sources { reader: &reader, trace: &source, prices: args.pricing.prices.as_deref() };
    let output = Output::new(command, args.target.output.as_deref(), &sources)?;
    let is_whole =
        matches!(form, AnyForm::Table(_)) && args.top.is_none_or(|top| top == usize::MAX);
    let mut selection = if is_whole { RowSelection::all() } else { RowSelection::default() };
    selection.sort = args.sort.clone().unwrap_or(selection.sort);
    selection.len = args.top.unwrap_or(selection.len);
    (selection.shows_secrets, selection.prices) = (args.target.no_redact, args.pricing.prices()?);
    if !args.by.is_empty() {
        let by = Grouping::new(&args.by, args.filters.timezone.clone());
        selection.by = Some(by.map_err(|error| usage_error(command, error))?);
    }
    let request = Request { args, table, selection, reader, inputs: source.inputs()?, output };
    match form {
        AnyForm::Table(form) => request.export(form),
        AnyForm::Page(form) if table == Table::Calls => request.show_calls(form),
        AnyForm::Page(form) => request.show_rows(form),
    }
}

impl Request<'_> {
    fn export(self, form: TableForm) -> Result<(), Stop> {
        let Self { args, table, selection, reader, inputs, output } = self;
        let is_terminal = output.screen().is_terminal;
        if form == TableForm::Parquet && is_terminal {
            return Err(usage_error(table.name(), "Parquet is not for a terminal; give -o FILE"));
        }
        output.write(|output| {
            let columns = selection.columns(table);
            let mut writer = export::writer(form, &columns, is_terminal, output)?;
            // On a terminal, the progress bar would be drawn among the rows.
            let read =
                progress::watch(reader, args.trace.reading.quiet || is_terminal, |reader| {
                    reader.for_each_row(inputs, table, &selection, |row| writer.write_row(row))
                })?;
            describe(args, &read);
            Ok(writer.finish()?)
        })
    }

    fn show_rows(self, form: Form) -> Result<(), Stop> {
        let Self { args, table, selection, reader, inputs, output } = self;
        let (rows, read) = progress::watch(reader, args.trace.reading.quiet, |reader| {
            reader.list_rows(inputs, table, &selection)
        })?;
        describe(args, &read);
        let screen = output.screen();
        output.write(|output| match form {
            Form::Json => render::json(&rows, output),
            _ => render::page(
                &view::rows(&rows, &selection.sort, &args.filters.timezone),
                form,
                screen,
                output,
            ),
        })
    }

    /// In these forms a call is an event, rather than a row of the table.
    fn show_calls(self, form: Form) -> Result<(), Stop> {
        let Self { args, selection: rows, reader, inputs, output, .. } = self;
        if rows.by.is_some() {
            return Err(usage_error("calls", "--by needs the form csv, jsonl or parquet"));
        }
        let order: Order = serde_json::from_value(rows.sort.into())
            .map_err(|error| usage_error("calls", error))?;
        let mut selection = Selection::default();
        (selection.order, selection.len, selection.shows_secrets) =
            (order, rows.len, rows.shows_secrets);
        let (listing, read) = progress::watch(reader, args.trace.reading.quiet, |reader| {
            reader.list(inputs, selection)
        })?;
        describe(args, &read);
        let screen = output.screen();
        output.write(|output| match form {
            Form::Json => render::json(&listing, output),
            _ => render::page(
                &view::listing(&listing, order, &args.filters.timezone),
                form,
                screen,
                output,
            ),
        })
    }
}

fn describe(args: &args::Rows, read: &Reading) {
    if !args.trace.reading.quiet {
        notes::describe(read);
    }
}

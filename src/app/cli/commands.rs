//! A function for each command.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use crate::app::mcp::Server;
use crate::{Comparison, Filter, Fold, Input, Reader, Reading};
use clap::CommandFactory;

use crate::app::cli::args::{self, Cli, usage_error};
use crate::app::cli::form::{AnyForm, Form, TableForm};
use crate::app::cli::gate::Evidence;
use crate::app::cli::output::{Output, Sources};
use crate::app::cli::reporter::Reporter;
use crate::app::cli::source::TraceSource;
use crate::app::cli::{Stop, gate, notes, progress};
use crate::app::{export, render, view};

pub fn summarize(args: &args::Summarize) -> Result<(), Stop> {
    let reading = &args.trace.reading;
    let fold = Fold::new().max_errors(args.max_errors.unwrap_or(u64::MAX));
    let source = args.trace.source();
    let reader = source.prepare(reading.reader("summarize")?, Filter::default())?;
    let (fold, Reading { coverage, .. }) =
        fold_inputs(reader, source.inputs()?, fold, reading.quiet)?;
    let mut summary = fold.into_summary()?;
    if !reading.quiet
        && let Some(note) = view::missing_tokens(&coverage, &summary.totals())
    {
        notes::note(note);
    }
    Ok(summary.write_json(io::stdout().lock())?)
}

pub fn report(args: &args::Report) -> Result<(), Stop> {
    let (answer, reading) = (&args.answer, &args.trace.reading);
    answer.check_gates("report")?;
    let any_form = answer.target.form("report", args.format, args::Report::LAST_FORM)?;
    let source = args.trace.source();
    let reader = source.prepare(reading.reader("report")?, args.filters.filter("report")?)?;
    let sources =
        Sources { reader: &reader, trace: &source, prices: answer.pricing.prices.as_deref() };
    let output = Output::new("report", answer.target.output.as_deref(), &sources)?;
    let screen = output.screen();
    let (form, is_csv) = (any_form.page(), any_form == AnyForm::Table(TableForm::Csv));
    let order = args.by.order("report", args.sort.as_deref())?;
    let mut fold = args.by.fold("report", &args.filters.timezone)?;
    if answer.has_gate_on_means() {
        fold = fold.with_runs_of_events();
    }
    // Arguments may be private. Reports get shared, so only a terminal shows arguments unasked.
    if args.arguments || form == Form::Text && screen.is_terminal {
        fold = fold.with_arguments();
    }
    let mut report = Reporter::new(answer, reading)?.report(reader, source.inputs()?, fold)?;
    let tripped =
        gate::check(&answer.fail_if, Evidence { new: &report, base: None, ignores_noise: false })?;

    if let Some(order) = order {
        report.sort_groups(&order);
    }
    let top = view::Top::new(answer.top, form);
    let written = output.write(|output| {
        if is_csv {
            return Ok(export::write_groups(&report, screen.is_terminal, output)?);
        } else if form == Form::Json {
            report.keep_top(top.calls);
            return render::json(&report, output);
        }
        let (buckets, zone) = (screen.timeline_buckets(form), &args.filters.timezone);
        let page = if form == Form::Text && !args.all {
            let fits = |page: &view::Page| render::fits(page, screen);
            view::first_screen(&report, answer.top.map(|_| top), buckets, zone, fits)
        } else {
            view::report(&report, top, buckets, zone)
        };
        render::page(&page, form, screen, output)
    });
    // Freeing many groups one by one takes much of the total time, and the process is about to end.
    std::mem::forget(report);
    gate::outcome(tripped, written)
}

pub fn compare(args: &args::Compare) -> Result<(), Stop> {
    let (answer, reading) = (&args.answer, &args.reading);
    answer.check_gates("compare")?;
    let (reader, filter, split) =
        (reading.reader("compare")?, args.filters.filter("compare")?, args.split()?);
    let form = answer.target.form("compare", args.format, args::Compare::LAST_FORM)?.page();
    let sources = Sources {
        reader: &reader,
        trace: &args.whole_source(),
        prices: answer.pricing.prices.as_deref(),
    };
    let output = Output::new("compare", answer.target.output.as_deref(), &sources)?;
    let reporter = Reporter::new(answer, reading)?;
    let fold = || args.by.fold("compare", &args.filters.timezone).map(Fold::with_runs_of_events);
    let [base, new] = match &split {
        Some(split) => {
            let source = args.whole_source();
            reporter.report_halves(
                source.prepare(reader, filter)?,
                source.inputs()?,
                split,
                [fold()?, fold()?],
            )?
        }
        None => {
            let report = |source: TraceSource| {
                reporter.report(
                    source.prepare(reader.clone(), filter.clone())?,
                    source.inputs()?,
                    fold()?,
                )
            };
            let [base, new] = args.sources();
            [report(base)?, report(new)?]
        }
    };
    let mut comparison = Comparison::new(&base, &new);
    if let Some(split) = &split {
        comparison = comparison.of_split(split);
    }
    let evidence =
        Evidence { new: &new, base: Some((&base, &comparison)), ignores_noise: args.ignore_noise };
    let tripped = gate::check(&answer.fail_if, evidence)?;

    let screen = output.screen();
    let written = output.write(|output| match form {
        Form::Json => render::json(&comparison, output),
        _ => render::page(
            &view::comparison(
                &comparison,
                &gate::describe(&answer.fail_if, &tripped),
                view::Top::new(answer.top, form),
            ),
            form,
            screen,
            output,
        ),
    });
    gate::outcome(tripped, written)
}

pub fn events(args: &args::Events) -> Result<(), Stop> {
    let reading = &args.trace.reading;
    let source = args.trace.source();
    let reader = source.prepare(reading.reader("events")?, args.filters.filter("events")?)?;
    let mut output = BufWriter::with_capacity(128 << 10, io::stdout().lock());
    // On a terminal, the progress bar would be drawn among the events.
    let hides_bar = reading.quiet || io::stdout().is_terminal();
    let inputs = source.inputs()?;
    let read = progress::watch(reader, hides_bar, |reader| {
        reader.for_each(inputs, |event| {
            serde_json::to_writer(&mut output, event)?;
            output.write_all(b"\n")
        })
    });
    let flushed = output.flush();
    let read = read?;
    flushed?;
    if !reading.quiet {
        notes::describe(&read);
    }
    Ok(())
}

pub fn snapshot(args: &args::Snapshot) -> Result<(), Stop> {
    let reading = &args.trace.reading;
    let (source, path) = (args.trace.source(), args.output.as_deref());
    let reader = source.prepare(reading.reader("snapshot")?, Filter::default())?;
    path.map_or(Ok(()), |path| args::check_stored_name("snapshot", path))?;
    let sources =
        Sources { reader: &reader, trace: &source, prices: args.pricing.prices.as_deref() };
    let output = Output::new("snapshot", path, &sources)?.private_like(&sources)?;
    let fold =
        args.by.fold("snapshot", &args.timezone)?.max_errors(args.max_errors.unwrap_or(u64::MAX));
    let fold =
        fold.with_prices(args.pricing.prices()?.unwrap_or_default()).with_secrets(args.no_redact);
    let (fold, _) = fold_inputs(reader, source.inputs()?, fold, reading.quiet)?;
    if fold.has_dropped_groups() {
        notes::note("the snapshot has no groups, since its inputs do not all have the same");
    }
    output.write(|output| Ok(fold.write_snapshot(output)?))
}

pub fn completions(shell: clap_complete::Shell) -> Result<(), Stop> {
    // clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "agenttrace", &mut script);
    Output::STDOUT.write(|output| Ok(output.write_all(&script)?))
}

/// Client configs and `docker run -i` start the server without a command.
pub fn serve_or_show_usage() -> Result<(), Stop> {
    if !io::stdin().is_terminal() && Server::new(&[] as &[PathBuf])?.serve_stdio_if_json_rpc()? {
        return Ok(());
    }
    notes::say(&Cli::command().render_help().to_string());
    Err(usage_error("", "a command is needed; to summarize a trace, run: agenttrace summarize"))
}

fn fold_inputs(
    reader: Reader,
    inputs: Vec<Input<'_>>,
    mut fold: Fold,
    quiet: bool,
) -> Result<(Fold, Reading), Stop> {
    let reading = progress::watch(reader, quiet, |reader| reader.fold(inputs, &mut fold))?;
    if !quiet {
        notes::describe(&reading);
        for caveat in fold.caveats() {
            notes::note(&caveat);
        }
    }
    Ok((fold, reading))
}

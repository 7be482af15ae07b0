//! A function for each verb, which asks the request and writes its answer.

use std::io::{self, BufWriter, IsTerminal, Write};

use super::job::Job;
use super::output::{Lock, Output};
use super::stop::{Stop, say};
use crate::app::form::Form;
use crate::app::request::Verb;
use crate::app::view::{Page, Room, Top};
use crate::app::{export, render, view};
use crate::query::gate::Judged;
use crate::query::steps::Showing;
use crate::read::archive::Archive;
use crate::scan::input::Input;
use crate::table::Table;
use crate::table::units::{count, counted};

pub fn run(mut job: Job<'_>) -> Result<(), Stop> {
    match job.request.verb {
        Verb::Summarize => Ok(job
            .ask(|request, inputs| request.summarize(inputs))?
            .write_json(io::stdout().lock())?),
        Verb::Report => report(job),
        Verb::Compare => compare(job),
        Verb::Calls | Verb::Runs | Verb::Turns => match job.target()? {
            (output, Form::Records) => records(job, output),
            (output, form) if form.is_table() => export(job, output, form),
            (output, form) => list(job, output, form),
        },
        Verb::Show => show(job),
        Verb::Events => events(job),
        Verb::Archive => archive(job),
        Verb::Snapshot => snapshot(job),
    }
}

fn report(mut job: Job<'_>) -> Result<(), Stop> {
    let (output, form) = job.target()?;
    let (screen, asked) = (output.screen(), job.request.top);
    // Arguments may be private. Reports get shared, so only a terminal shows arguments unasked.
    job.request.keeps_arguments |= form == Form::Text && screen.is_terminal;
    job.request.keeps_steps = form == Form::Html;
    let (mut report, gates) = job.ask(|request, inputs| {
        let report = request.report(inputs)?;
        request.judge(&report, None).map(|gates| (report, gates))
    })?;
    let (top, points) = (Top::new(asked, form), screen.points(form));
    let zone = report.zone.clone().unwrap_or(job.request.zone().clone());
    let written = output.write(|output| {
        Ok(match form {
            Form::Csv => export::write_groups(&report, screen.is_terminal, output),
            Form::Json => {
                report.keep_top(top.calls);
                render::json(&report, output)
            }
            Form::Text if !job.matches.get_flag("all") => {
                let fits = |page: &Page| render::fits(page, screen);
                let page = view::first_screen(&report, asked.map(|_| top), points, &zone, fits);
                render::page(&page, form, screen, output)
            }
            _ => render::page(&view::report(&report, top, points, &zone), form, screen, output),
        }?)
    });
    // Freeing many groups one by one takes much of the total time, and the process is about to end.
    std::mem::forget(report);
    outcome(&gates, written)
}

fn compare(mut job: Job<'_>) -> Result<(), Stop> {
    let (output, form) = job.target()?;
    let reports = job.ask(|request, mut base| {
        let new = base.split_off(request.split.is_none().into());
        request.sides(base, new)
    })?;
    let comparison = job.request.compare(&reports);
    let gates = job.request.judge(&reports[1], Some(&comparison));
    job.say_notes();
    let (gates, screen, top) = (gates?, output.screen(), Top::new(job.request.top, form));
    let written = output.write(|output| match form {
        Form::Json => Ok(render::json(&comparison, output)?),
        _ => Ok(render::page(&view::comparison(&comparison, &gates, top), form, screen, output)?),
    });
    outcome(&gates, written)
}

/// A tripped gate counts even if nobody has read the answer to its end.
fn outcome(gates: &[Judged], written: Result<(), Stop>) -> Result<(), Stop> {
    let lines = gates
        .iter()
        .flat_map(|it| it.trips.iter().map(|how| format!("gate tripped: {}: {how}", it.gate)));
    match (written, lines.collect::<Vec<_>>()) {
        (Ok(()) | Err(Stop::PipeClosed), lines) if !lines.is_empty() => Err(Stop::Tripped(lines)),
        (written, _) => written,
    }
}

fn list(mut job: Job<'_>, output: Output, form: Form) -> Result<(), Stop> {
    let mut selection = job.request.selection(false);
    if form == Form::Json && job.request.verb.table() == Table::Calls {
        selection = selection.with_scope(job.request.zone())?;
    }
    let (list, screen) =
        (job.ask(|request, inputs| request.list(inputs, selection))?, output.screen());
    output.write(|output| match form {
        Form::Json => Ok(render::json(&list, output)?),
        _ => Ok(render::page(&view::list(&list, job.request.zone()), form, screen, output)?),
    })
}

fn export(mut job: Job<'_>, output: Output, form: Form) -> Result<(), Stop> {
    let (selection, is_terminal) = (job.request.selection(true), output.screen().is_terminal);
    if form == Form::Parquet && is_terminal {
        return Err(Stop::misuse("Parquet is not for a terminal; give -o FILE"));
    }
    // On a terminal, the progress bar would be drawn among the rows.
    job.hides_progress |= is_terminal;
    let columns = selection.columns(job.request.verb.table());
    output.write(|output| {
        let mut writer = export::writer(form, &columns, is_terminal, output)?;
        job.ask(|request, inputs| request.rows(inputs, &selection, |row| writer.write_row(row)))?;
        Ok(writer.finish()?)
    })
}

fn records(mut job: Job<'_>, output: Output) -> Result<(), Stop> {
    let selection = job.request.selection(true);
    job.hides_progress |= output.screen().is_terminal;
    output.write(|output| job.ask(|request, inputs| request.records(inputs, selection, output)))
}

fn show(mut job: Job<'_>) -> Result<(), Stop> {
    let (output, form) = job.target()?;
    let mut showing = job.ask(|request, inputs| request.show(inputs))?;
    let (request, screen) = (&job.request, output.screen());
    // Two runs are drawn from where they part, which takes all their calls to find.
    if form == Form::Json || matches!(showing, Showing::One(_)) {
        showing.keep(Some(request.skip.unwrap_or(0)), request.top.unwrap_or(usize::MAX));
    }
    let room = Room::new(form, request.has("full"), request.top, screen.points(form));
    let written = output.write(|output| match form {
        Form::Json => Ok(render::json(&showing, output)?),
        _ => {
            Ok(render::page(&view::showing(&showing, room, request.zone()), form, screen, output)?)
        }
    });
    // As with a report, freeing a long run step by step would only delay the end of the process.
    std::mem::forget(showing);
    written
}

fn events(mut job: Job<'_>) -> Result<(), Stop> {
    let mut output = BufWriter::with_capacity(128 << 10, io::stdout().lock());
    job.hides_progress |= io::stdout().is_terminal();
    job.ask(|request, inputs| {
        let read = request.events(inputs, |event| {
            serde_json::to_writer(&mut output, event)?;
            output.write_all(b"\n")
        });
        let flushed = output.flush();
        read.map(|()| flushed)
    })?
    .map_err(Stop::from)
}

fn snapshot(mut job: Job<'_>) -> Result<(), Stop> {
    job.check_stored_name()?;
    let output = Output::new(job.path(), &job.sources())?.private_like(&job.sources())?;
    let fold = job.ask(|request, inputs| request.snapshot(inputs))?;
    output.write(|output| Ok(fold.write_snapshot(output)?))
}

fn archive(mut job: Job<'_>) -> Result<(), Stop> {
    let (path, is_quiet) = (job.path().expect("it is required"), job.matches.get_flag("quiet"));
    let mut output = Output::new(Some(path), &job.sources())?;
    let tell = |line: String| {
        if !is_quiet {
            say(&line)
        }
    };
    let say_waiting =
        || tell(format!("note: waiting for another command that writes {}", path.display()));
    let _lock = output.is_whole_file().then(|| Lock::take(path, say_waiting)).transpose()?;
    // An archive that exists keeps the name and the permissions that its owner has given it.
    let before = match path.metadata() {
        Ok(existing) if output.is_whole_file() && existing.len() > 0 => {
            Archive::open(Input::path(path))?
        }
        _ => {
            job.check_stored_name()?;
            output = output.private_like(&job.sources())?;
            Archive::new()
        }
    };
    let [calls_before, _] = before.counts();
    let archive = job.ask(|request, inputs| request.archive(inputs, before))?;
    let [calls, turns] = archive.counts();
    if archive.has_changed() {
        output.write(|output| Ok(archive.write(output)?))?;
    }
    let (new, calls, turns) =
        (count(calls.saturating_sub(calls_before)), counted(calls, "call"), counted(turns, "turn"));
    tell(format!("{} has {calls} ({new} new) and {turns}", path.display()));
    Ok(())
}

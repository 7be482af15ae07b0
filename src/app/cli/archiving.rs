//! The command that makes an archive, or adds to one.

use crate::app::cli::args::{self, usage_error};
use crate::app::cli::output::{Lock, Output, Sources};
use crate::app::cli::{Stop, notes, progress};
use crate::app::render::printable;
use crate::table::units::{count, counted};
use crate::{Archive, Input};

pub fn archive(args: &args::Archive) -> Result<(), Stop> {
    let (reading, path, source) = (&args.trace.reading, &*args.output, args.trace.source());
    let reader = source.prepare(reading.reader("archive")?, args.filters.filter("archive")?)?;
    let sources = Sources { reader: &reader, trace: &source, prices: None };
    let mut output = Output::new("archive", Some(path), &sources)?;
    let say_waiting = || {
        if !reading.quiet {
            notes::note(&format!("waiting for another command that writes {}", path.display()));
        }
    };
    let _lock = output.is_whole_file().then(|| Lock::take(path, say_waiting)).transpose()?;
    // An archive that exists keeps the name and the permissions that its owner has given it.
    let mut archive = match path.metadata() {
        Ok(existing) if output.is_whole_file() && existing.len() > 0 => {
            Archive::open(Input::path(path))?
        }
        _ => {
            args::check_stored_name("archive", path)?;
            output = output.private_like(&sources)?;
            Archive::new()
        }
    };
    if args.no_text {
        archive = archive.without_text()?;
    }
    let misuse = |error| usage_error("archive", error);
    archive =
        args.by.iter().try_fold(archive, |archive, key| archive.with_key(key)).map_err(misuse)?;
    archive = args
        .label
        .iter()
        .try_fold(archive, |archive, label| archive.with_label(label))
        .map_err(misuse)?;

    let (inputs, [calls_before, _]) = (source.inputs()?, archive.counts());
    let read =
        progress::watch(reader, reading.quiet, |reader| reader.archive(inputs, &mut archive))?;
    let [calls, turns] = archive.counts();
    if archive.has_changed() {
        output.write(|output| Ok(archive.write(output)?))?;
    }
    if !reading.quiet {
        notes::describe(&read);
        let (calls, new, turns) = (
            counted(calls, "call"),
            count(calls.saturating_sub(calls_before)),
            counted(turns, "turn"),
        );
        notes::say(&printable(&format!("{} has {calls} ({new} new) and {turns}", path.display())));
    }
    Ok(())
}

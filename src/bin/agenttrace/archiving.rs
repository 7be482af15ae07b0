//! The command that makes an archive, or adds to one.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use agenttrace::{Archive, Input};
use flate2::write::GzEncoder;

use crate::args::{self, usage_error};
use crate::output::Output;
use crate::render::printable;
use crate::units::{count, counted};
use crate::{Stop, notes, progress};

/// An archive is written once a day and kept for years, so its size matters more than this time.
const ZSTD_LEVEL: i32 = 9;

pub fn archive(args: &args::Archive) -> Result<(), Stop> {
    let (reading, path, source) = (&args.trace.reading, &*args.output, args.trace.source());
    let reader = source.prepare(reading.reader("archive")?, args.filters.filter("archive")?)?;
    let output = if path.as_os_str() == "-" { Output::Stdout } else { Output::new(path)? };
    let is_file = matches!(output, Output::Whole(_));
    let _lock = if is_file { lock_folder_of(path) } else { None };
    let mut archive = match path.metadata() {
        Ok(existing) if is_file && existing.len() > 0 => Archive::open(Input::path(path))?,
        _ => Archive::new(),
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
    output.write(|output| write_compressed(archive, path, output))?;
    if !reading.quiet {
        notes::describe(&read);
        let (calls, new, turns) =
            (counted(calls, "call"), count(calls - calls_before), counted(turns, "turn"));
        notes::say(&printable(&format!("{} has {calls} ({new} new) and {turns}", path.display())));
    }
    Ok(())
}

/// Two commands that add to one archive at once would each lose what the other adds, so the second waits.
/// The file itself is replaced, and cannot hold the lock. Not every system can lock a folder.
fn lock_folder_of(path: &Path) -> Option<File> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).ok()?;
    File::open(path.parent()?).ok().filter(|folder| folder.lock().is_ok())
}

fn write_compressed(archive: Archive, path: &Path, output: &mut dyn Write) -> Result<(), Stop> {
    match path
        .extension()
        .and_then(|extension| extension.to_str())
        .map(str::to_lowercase)
        .as_deref()
    {
        Some("zst" | "zstd") => {
            let mut encoder = zstd::Encoder::new(output, ZSTD_LEVEL)?;
            archive.write(&mut encoder)?;
            encoder.finish()?;
        }
        Some("gz") => {
            let mut encoder = GzEncoder::new(output, flate2::Compression::default());
            archive.write(&mut encoder)?;
            encoder.finish()?;
        }
        _ => archive.write(output)?,
    }
    Ok(())
}

//! Prints the share of a run's CPU time that only the ordered thread can do. It needs Linux.
//!
//! `cargo bench --bench ordered_share -- summarize|report PATH`

use std::error::Error;
use std::{env, fs, io, thread};

use agenttrace::internals::Tuning;
use agenttrace::{Fold, Input, Reader};

const TICKS_PER_SECOND: f64 = 100.0;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().collect();
    let [_, command, path, ..] = &arguments[..] else {
        return Err("expected a command and a path".into());
    };
    // Each core gets a worker, and the ordered thread takes none of their jobs.
    let reader = Reader::new()
        .threads(thread::available_parallelism()?.saturating_add(1))
        .tuning(Tuning { caller_helps: false, ..Tuning::default() });
    let mut fold = if command == "report" { Fold::detailed().max_errors(0) } else { Fold::new() };
    reader.fold([Input::path(path)], &mut fold)?;
    if command == "report" {
        fold.into_report()?;
    } else {
        fold.into_summary()?.write_json(io::sink())?;
    }
    let ordered_seconds = field("/proc/thread-self/schedstat", 0)? / 1e9;
    let all_ticks = field("/proc/self/stat", 13)? + field("/proc/self/stat", 14)?;
    println!("{}", ordered_seconds * TICKS_PER_SECOND / all_ticks);
    Ok(())
}

/// proc(5) gives the fields: a thread's nanoseconds on a core, and a process's user and system time.
fn field(path: &str, index: usize) -> Result<f64, Box<dyn Error>> {
    Ok(fs::read_to_string(path)?.split_whitespace().nth(index).ok_or("too few fields")?.parse()?)
}

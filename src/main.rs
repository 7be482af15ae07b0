//! The program. It makes the two choices that belong to a whole process, and runs the command line.

use std::panic;
use std::process::ExitCode;

use agenttrace::cli;

/// Rows are made on one thread and freed on another, for which the system's allocator takes a lock.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if cfg!(panic = "abort") || !cli::PANIC_IS_EXPECTED.get() {
            usual_hook(info);
        }
    }));
    cli::run()
}

//! The progress bar.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::scan::input::Progress;

/// A reading that ends sooner shows no bar at all.
const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);

/// Calls `read`, with a bar on standard error if that is a terminal.
pub fn watch<T>(progress: &Progress, is_hidden: bool, read: impl FnOnce() -> T) -> T {
    if is_hidden || !std::io::stderr().is_terminal() {
        return read();
    }
    thread::scope(|scope| {
        // Dropped when `read` returns, which ends the drawing.
        let (_reading, has_ended) = mpsc::channel::<()>();
        let still_reads_after =
            move |time| has_ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        // Without a thread to draw it, there is simply no bar.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            if still_reads_after(DELAY) {
                let bar = new_bar(progress);
                while still_reads_after(INTERVAL) {
                    bar.set_position(progress.read_bytes());
                }
                bar.finish_and_clear();
            }
        });
        read()
    })
}

fn new_bar(progress: &Progress) -> ProgressBar {
    let (bar, template) = match progress.total_bytes() {
        Some(total) => (
            ProgressBar::new(total),
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}"),
    };
    let bar =
        bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"));
    bar.set_position(progress.read_bytes());
    // What was read before the bar appeared must not count towards the rate.
    bar.reset_eta();
    bar
}

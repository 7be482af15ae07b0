//! A temporary file that does not outlive an interrupted process.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::NamedTempFile;

static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

pub fn create_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Held throughout, so that a signal cannot fall between making the file and noting its name.
    let mut unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    #[cfg(unix)]
    remove_on_signal()?;
    // Created like any new file: tempfile's own are private to their owner.
    let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    unfinished.replace(file.path().to_owned());
    Ok(file)
}

#[cfg(unix)]
fn remove_on_signal() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let watch = move || {
        let signal = signals.forever().next()?;
        if let Some(path) = &*UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner) {
            // It is gone if it has taken its final name.
            let _ = std::fs::remove_file(path);
        }
        signal_hook::low_level::emulate_default_handler(signal).ok()
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

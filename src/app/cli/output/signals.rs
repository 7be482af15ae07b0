//! The signals that end a process.

use std::ffi::c_int;
use std::io;
use std::process::{Command, Stdio};

use signal_hook::consts::signal::*;
use signal_hook::iterator::Signals;

/// The faults SIGSEGV, SIGILL and SIGFPE are missing, since no safe code can handle them.
const ENDING: [c_int; 15] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTRAP, SIGABRT, SIGBUS, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU,
    SIGXFSZ, SIGVTALRM, SIGPROF, SIGSYS,
];

/// Calls `clean_up` at the first signal that would have ended the process, and then ends it. What
/// `clean_up` returns is kept until then.
pub fn before_ending<T: 'static>(clean_up: fn() -> T) -> io::Result<()> {
    let (mut signals, ignored) = (Signals::new([0; 0])?, ignored());
    for signal in ENDING.into_iter().chain(only_on_linux()) {
        if ignored >> (signal - 1) & 1 == 0 {
            // A C library or an emulator may keep a signal for itself.
            let _ = signals.add_signal(signal);
        }
    }
    let watch = move || {
        if let Some(signal) = signals.forever().next() {
            let _kept = clean_up();
            // This returns for Linux's own signals, which then get the status that a shell would show.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
            signal_hook::low_level::exit(128 + signal);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// SIGSTKFLT, SIGIO, SIGPWR and the real-time signals.
fn only_on_linux() -> impl Iterator<Item = c_int> {
    [16, SIGIO, 30].into_iter().chain(34..=64).filter(|_| cfg!(target_os = "linux"))
}

/// The signals that the process was started ignoring, as under `nohup`. Signal 1 is the lowest bit.
fn ignored() -> u64 {
    let in_proc = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let bits = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
        u64::from_str_radix(bits.trim(), 16).ok()
    };
    in_proc().unwrap_or_else(ignored_by_child)
}

/// A child inherits what is ignored, and so survives sending itself such a signal. A shell that starts a
/// job in the background ignores SIGQUIT along with SIGINT, and trying SIGQUIT would dump a core.
fn ignored_by_child() -> u64 {
    let survives = |signal: c_int| {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("kill -{signal} $$")]).stdin(Stdio::null());
        shell.status().is_ok_and(|status| status.success())
    };
    let bit = |signal: c_int| 1_u64 << (signal - 1);
    [(SIGHUP, 0), (SIGINT, bit(SIGQUIT)), (SIGTERM, 0)]
        .into_iter()
        .filter(|&(signal, _)| survives(signal))
        .fold(0, |bits, (signal, others)| bits | bit(signal) | others)
}

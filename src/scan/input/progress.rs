//! How far reading has come, and the way to stop it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::error::{Error, ErrorKind};

/// A handle through which another thread watches a [`Reader`](crate::Reader), or cancels it.
/// Clones share their state. Bytes are counted as stored, before decompression.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    read_bytes: AtomicU64,
    total_bytes: AtomicU64,
    has_stream: AtomicBool,
    cancelled: AtomicBool,
    parent: Option<Progress>,
    /// Whether it keeps its bytes from its parent.
    is_uncounted: bool,
}

impl Progress {
    /// The bytes read so far.
    pub fn read_bytes(&self) -> u64 {
        self.0.read_bytes.load(Relaxed)
    }

    /// The bytes to read in all; unknown before reading starts, and with a pipe among the inputs.
    pub fn total_bytes(&self) -> Option<u64> {
        let total = self.0.total_bytes.load(Relaxed);
        (total > 0 && !self.0.has_stream.load(Relaxed)).then_some(total)
    }

    /// Makes the reader stop promptly, with [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    pub(crate) fn expect(&self, len: Option<u64>) {
        match len {
            Some(len) => drop(self.0.total_bytes.fetch_add(len, Relaxed)),
            None => self.0.has_stream.store(true, Relaxed),
        }
    }

    /// For a part of the work, which can be cancelled or retracted by itself.
    pub(crate) fn child(&self) -> Self {
        Self(Arc::new(Counters { parent: Some(self.clone()), ..Counters::default() }))
    }

    /// For a look ahead at what will be read later, which is cancelled with the rest.
    pub(crate) fn uncounted(&self) -> Self {
        let parent = Some(self.clone());
        Self(Arc::new(Counters { parent, is_uncounted: true, ..Counters::default() }))
    }

    /// Takes over the bytes of a sibling, for `retract`.
    pub(crate) fn adopt(&self, sibling: &Self) {
        self.0.read_bytes.fetch_add(sibling.read_bytes(), Relaxed);
    }

    /// Takes back the bytes of a part that will be read again.
    pub(crate) fn retract(&self) {
        let len = self.read_bytes();
        self.counting().for_each(|counters| _ = counters.read_bytes.fetch_sub(len, Relaxed));
    }

    pub(crate) fn advance(&self, len: u64) {
        self.counting().for_each(|counters| _ = counters.read_bytes.fetch_add(len, Relaxed));
    }

    fn counting(&self) -> impl Iterator<Item = &Counters> {
        self.lineage().take_while(|counters| !counters.is_uncounted)
    }

    fn lineage(&self) -> impl Iterator<Item = &Counters> {
        std::iter::successors(Some(&*self.0), |counters| Some(&counters.parent.as_ref()?.0))
    }

    pub(crate) fn check_cancelled(&self) -> io::Result<()> {
        if self.lineage().any(|counters| counters.cancelled.load(Relaxed)) {
            return Err(io::Error::other(Error::new(ErrorKind::Cancelled, "cancelled")));
        }
        Ok(())
    }
}

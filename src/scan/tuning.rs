//! Sizes and routes that never change a result. Tests turn them to prove that.

use fearless_simd::Level;

/// How the reader goes about its work.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The scanner's instruction set. With none, no chunk is searched for stretches, and struson reads
    /// all of our own format.
    pub scanner: Option<Level>,
    /// What one thread reads and scans at a time. It should fit a core's own cache.
    pub chunk_bytes: usize,
    /// A longer event is left to struson, which needs no more than one token in memory.
    pub window_bytes: usize,
    /// How much of a file of sessions or spans becomes one part of the ledger, at least.
    pub part_bytes: usize,
    /// How much of its pieces the ledger holds in memory. Its other budgets follow from that.
    pub ledger_bytes: usize,
    /// How much of each end of a log a narrow question reads first. With none, it passes over no file.
    pub glimpse_bytes: Option<u64>,
    /// Whether the ordered thread takes jobs while it waits. If not, all its time is work that no
    /// other thread could do.
    pub caller_helps: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            scanner: Some(Level::new()),
            chunk_bytes: 256 << 10,
            window_bytes: 4 << 20,
            part_bytes: 4 << 20,
            ledger_bytes: 1 << 20,
            glimpse_bytes: Some(4 << 10),
            caller_helps: true,
        }
    }
}

#[cfg(feature = "tuning")]
impl Tuning {
    /// Every instruction set that this machine has, and the portable fallback.
    pub fn instruction_sets() -> Vec<Level> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = [
            best.as_avx512().map(Level::Avx512),
            best.as_avx2().map(Level::Avx2),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_sse2().map(Level::Sse2),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [Some(best)];
        levels.into_iter().flatten().chain([Level::fallback()]).collect()
    }
}

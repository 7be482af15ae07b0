//! What a snapshot keeps of each logged call and turn, so that one which two snapshots hold is noticed.

/// It has 62 bits of a hash, and then two that say what is hashed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoggedKey(pub u64);

impl LoggedKey {
    const KIND: u64 = 0b11;
    const OF_ROW: u64 = 0;
    const OF_TRANSCRIPT: u64 = 1;
    const OF_STREAM: u64 = 2;
    const OF_HEIR: u64 = 3;

    pub fn of_row(key: u64) -> Self {
        Self(key & !Self::KIND | Self::OF_ROW)
    }

    /// A provisional row has the key [of a row](Self::of_row) by its likeness. This is the key of one
    /// that it would give way to. Two of those may be different rows.
    pub fn of_heir(likeness: u64) -> Self {
        Self(likeness & !Self::KIND | Self::OF_HEIR)
    }

    /// A session's stream has the rows of its transcript, though perhaps under other keys.
    pub fn of_session(session: u64, is_stream: bool) -> Self {
        Self(session & !Self::KIND | if is_stream { Self::OF_STREAM } else { Self::OF_TRANSCRIPT })
    }

    pub fn hash(self) -> u64 {
        self.0 >> 2
    }

    /// Whether two sets of logs that have these keys hold something twice.
    pub fn clashes_with(self, other: Self) -> bool {
        let kinds = [self, other].map(|key| key.0 & Self::KIND);
        self.hash() == other.hash() && (kinds == [Self::OF_ROW; 2] || kinds[0] != kinds[1])
    }
}

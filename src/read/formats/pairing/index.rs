//! The indexes of a log's calls and turns. Each has its own type, so that neither can be taken for
//! the other.

/// The position of an entry in a [`ById`](super::id::ById).
pub trait EntryIndex: Copy {
    fn new(position: usize) -> Self;
    fn get(self) -> usize;
}

/// Names a call within its log. A later call has a greater index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallIndex(u32);

/// Names a turn within its log. A later turn has a greater index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TurnIndex(u32);

impl TurnIndex {
    /// The turn of a call that has none. An `Option` would cost every call four more bytes.
    pub(super) const NONE: Self = Self(u32::MAX);
    /// A turn that may have begun before the log did, and one that may end after the log has.
    pub const BEFORE: Self = Self(u32::MAX - 1);
    pub const AFTER: Self = Self(u32::MAX - 2);
}

impl EntryIndex for CallIndex {
    fn new(position: usize) -> Self {
        Self(position as u32)
    }

    fn get(self) -> usize {
        self.0 as usize
    }
}

impl EntryIndex for TurnIndex {
    fn new(position: usize) -> Self {
        Self(position as u32)
    }

    fn get(self) -> usize {
        self.0 as usize
    }
}

impl EntryIndex for usize {
    fn new(position: usize) -> Self {
        position
    }

    fn get(self) -> usize {
        self
    }
}

//! Cuts a log into records. It reads every whole one that can be told apart, counts the rest, and
//! holds one at a time.

use std::io::{self, Read};

use super::format_guard::FormatGuard;
use crate::error::Place;
use crate::input::Window;
use crate::json::Cursor;

const READ_BYTES: usize = 128 << 10;
/// A longer record is copied with its long strings clipped.
pub const UNCLIPPED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Cut {
    /// Records are the objects on each line.
    Lines,
    /// Records are the objects in every `spans` array, however the file is laid out.
    Spans,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Met {
    Familiar,
    /// It may be of another format.
    Unfamiliar,
}

/// Reads the object at the cursor and moves past it, or fails without effect.
pub type OnRecord<'a> = &'a mut dyn FnMut(&mut Cursor<'_>, Place) -> Option<Met>;

pub struct Records<'a> {
    stream: &'a mut dyn Read,
    pub window: Window,
    pub guard: FormatGuard,
    pub skipped: u64,
}

impl<'a> Records<'a> {
    pub fn new(stream: &'a mut dyn Read, guard: FormatGuard) -> Self {
        Self { stream, window: Window::new(), guard, skipped: 0 }
    }

    pub fn for_each(&mut self, cut: Cut, on_record: OnRecord<'_>) -> io::Result<()> {
        match cut {
            Cut::Lines => super::lines::for_each(self, on_record),
            Cut::Spans => super::spans::for_each(self, on_record),
        }
    }

    /// Adds to the window, unless the input has ended.
    pub fn fill(&mut self) -> io::Result<bool> {
        self.window.release(self.window.offset());
        self.window.read_from(self.stream, READ_BYTES)
    }

    /// Fills until `len` bytes are unread, or the input ends.
    pub fn fill_to(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.window.unread().len() < len && self.fill()? {}
        Ok(self.window.unread())
    }
}

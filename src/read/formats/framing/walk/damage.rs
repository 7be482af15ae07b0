//! The walk after damage: it counts what it passes, until it finds a whole record. How far it may
//! go back depends on the damage so far, so only the ordered thread does this.

use super::{HELD_BYTES, Layout, Mode, Stop, Text, Until, Walk};
use crate::read::formats::extract::{List, LogFormat, Shape, Ties};
use crate::read::formats::framing::search::{self, depth_of};
use crate::scan::json::Index;

#[derive(Clone, Copy)]
pub struct Search {
    damage_offset: u64,
    /// The damage is to a line of its own, so the next line is read whatever it holds.
    ends_with_line: bool,
    is_at_line_start: bool,
    /// The last byte that was no whitespace was a `,` or a `[`, so what follows is in a list.
    expects_element: bool,
}

impl<F: LogFormat> Walk<F> {
    /// As [`advance`](Self::advance), but it never stops at damage.
    pub fn advance_past_damage(&mut self, text: &mut Text<'_>, until: Until) -> Stop {
        loop {
            let recovery = match self.advance(text, until) {
                Stop::Damage { spoiled_bytes } => self.recover(text, spoiled_bytes),
                stop => Err(stop),
            };
            if let Err(stop) = recovery {
                return stop;
            }
        }
    }

    /// Ends the walk at the end of the input, which is at the stream offset `end`.
    pub fn finish(&mut self, end: u64) {
        let mut damage_offset = end;
        if let Mode::Searching(search) = self.footing.mode {
            damage_offset = search.damage_offset;
        } else if self.footing.in_array || !self.footing.open.is_empty() {
            self.facts.extracted.skip(1, 0);
            self.drop_broken_record(end);
        }
        self.close_broken_objects(0, damage_offset);
    }

    fn recover(&mut self, text: &mut Text<'_>, spoiled_bytes: usize) -> Result<(), Stop> {
        let damage_offset = text.stream_offset();
        let was_long = self.drop_broken_record(damage_offset);
        let is_own_line = self.layout == Layout::Lines && self.footing.open.is_empty();
        if is_own_line && !was_long && F::SHAPE.ties != Ties::Batch && self.salvage_line(text)? {
            return Ok(());
        }
        self.footing.in_array &= !is_own_line;
        self.facts.extracted.skip(1, 0);
        let mut search = Search {
            damage_offset,
            ends_with_line: is_own_line,
            is_at_line_start: was_long && spoiled_bytes == 0,
            expects_element: false,
        };
        if spoiled_bytes > 0 {
            let mut len = self.rereads.step(damage_offset, spoiled_bytes);
            if is_own_line {
                len = memchr::memchr(b'\n', &text.rest()[..len]).unwrap_or(len);
            }
            self.pass_damage(text, len, &mut search);
        }
        self.footing.mode = Mode::Searching(search);
        Ok(())
    }

    /// An object that was opened only because it is long is one record, and is lost as a whole.
    /// Returns whether the walk was in one.
    fn drop_broken_record(&mut self, damage_offset: u64) -> bool {
        let Some(object) = self.footing.open.pop_if(|object| !object.has_had_list) else {
            return false;
        };
        self.facts.extracted.skip(0, damage_offset - object.place.byte);
        true
    }

    /// Moves to the whole records at the end of a damaged line, or else to its end. A writer may have
    /// died in mid-record, and the next one appended to the same line. Returns false, having done
    /// nothing, if the line is too long to hold.
    fn salvage_line(&mut self, text: &mut Text<'_>) -> Result<bool, Stop> {
        let rest = text.rest();
        let line = match memchr::memchr(b'\n', &rest[..rest.len().min(HELD_BYTES)]) {
            Some(len) => &rest[..len],
            None if rest.len() >= HELD_BYTES => return Ok(false),
            None if text.is_last => rest,
            None => return Err(Stop::RanOut),
        };
        // An object here has already proved damaged, and one that is salvaged twice would never end.
        let was_salvaged = text.stream_offset() < self.salvaged_to;
        let lost = if was_salvaged { line.len() } else { search::start_of_last_objects(line) };
        self.facts.extracted.skip(1, lost as u64);
        self.salvaged_to = text.stream_offset() + line.len() as u64;
        self.footing.in_array = false;
        text.at += lost;
        text.index.restart(text.at);
        Ok(true)
    }

    pub(super) fn search(&mut self, text: &mut Text<'_>, mut search: Search) -> Result<(), Stop> {
        let lists = self.lists_to_resume_in();
        let shapes = search::shapes_along(F::SHAPE, &lists);
        let found = self.find_record(text, &shapes, &mut search);
        self.footing.mode = Mode::Searching(search);
        let depth = found?;

        self.footing.mode = Mode::Regular;
        text.index.restart(text.at);
        if F::SHAPE.ties == Ties::Batch {
            // The record may be of another batch, so nothing that this one has said holds for it.
            self.close_broken_objects(0, search.damage_offset);
            self.open_lists(&lists[..depth], self.place(text));
        } else {
            self.close_broken_objects(depth, search.damage_offset);
        }
        Ok(())
    }

    /// Moves to where reading can go on, and returns how many lists that is within.
    fn find_record(
        &mut self,
        text: &mut Text<'_>,
        shapes: &[&'static Shape],
        search: &mut Search,
    ) -> Result<usize, Stop> {
        loop {
            let rest = text.rest();
            let other_stop = if search.ends_with_line { b'\n' } else { b'{' };
            let len = memchr::memchr2(b'{', other_stop, rest).unwrap_or(rest.len());
            self.pass_damage(text, len, search);
            if *rest.get(len).ok_or(Stop::RanOut)? == b'\n' {
                return Ok(0);
            }

            text.index.restart(text.at);
            let depth = depth_of(&mut text.index, shapes);
            let spoiled_bytes = text.index.noticed_at() - text.at;
            match depth {
                _ if spoiled_bytes > HELD_BYTES => {}
                Some(depth) => return Ok(depth),
                None if text.index.ran_out() && !text.is_last => return Err(Stop::RanOut),
                None => {}
            }
            let is_in_list =
                self.footing.in_array || search.expects_element && !self.footing.open.is_empty();
            if search.is_at_line_start && !is_in_list {
                return Ok(0);
            }
            let len = self.rereads.step(text.stream_offset(), spoiled_bytes.min(HELD_BYTES));
            self.pass_damage(text, len, search);
        }
    }

    fn pass_damage(&mut self, text: &mut Text<'_>, len: usize, search: &mut Search) {
        let passed = &text.rest()[..len];
        if let Some(&last) = passed.last() {
            search.is_at_line_start = last == b'\n';
        }
        if let Some(last) = passed.trim_ascii_end().last() {
            search.expects_element = matches!(last, b',' | b'[');
        }
        self.facts.extracted.skip(0, len as u64);
        self.pass(text, text.at + len);
    }

    /// The lists, one within the other, whose records can be read after damage here.
    fn lists_to_resume_in(&self) -> Vec<&'static List> {
        let mut lists = Vec::new();
        let mut shape = F::SHAPE;
        while shape.ties == Ties::Batch {
            lists.push(&shape.lists[0]);
            shape = shape.lists[0].of;
        }
        if lists.is_empty() {
            let open = self.footing.open.iter().map_while(|object| object.list);
            let usable = open.take_while(|it| it.has_brackets && it.list.of.ties != Ties::Tight);
            lists.extend(usable.map(|open| open.list));
        }
        lists
    }

    /// Whether an object has the marker of a record that stands in another list than this one. The
    /// document round it was then cut short, or has lost its start.
    pub(super) fn belongs_elsewhere(&self, object: &[u8]) -> bool {
        if F::SHAPE.lists.is_empty() {
            return false;
        }
        let mut shapes = search::shapes_along(F::SHAPE, &self.lists_to_resume_in());
        shapes.push(self.shape());
        depth_of(&mut Index::new(object), &shapes).is_some_and(|depth| depth + 1 < shapes.len())
    }

    fn close_broken_objects(&mut self, depth: usize, damage_offset: u64) {
        while self.footing.open.len() > depth {
            // Only a whole object can prove to be of another format.
            let _ = self.close_object(Some(damage_offset));
        }
    }
}

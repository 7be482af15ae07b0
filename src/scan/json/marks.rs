//! Lists the *marks* of some JSON: the brackets, colons, commas and control bytes that stand outside
//! its strings. Nothing else in a string is ever looked at.
//!
//! ```text
//! text     { " a " : " x , \ " } " , " b " : [ 1 ] }
//! quotes   . 1 . 1 . 1 . . . . . 1 . 1 . 1 . . . . .    those that are not escaped
//! inside   . 1 1 . . 1 1 1 1 1 1 . . 1 1 . . . . . .    an odd number of quotes so far
//! marks    1 . . . 1 . . . . . . . 1 . . . 1 1 . 1 1
//! ```
//!
//! A *block* of 64 bytes gives one 64-bit mask for each kind of byte. The masks of a *group* of eight
//! blocks are the lanes of one vector, so the rows above are worked out for 512 bytes at once, and
//! without a branch.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, mask64x8, u8x16, u8x64, u32x16, u64x8};

use super::compresses_at_once;

const BLOCK_BYTES: usize = 64;
const GROUP_BLOCKS: usize = 8;
const GROUP_BYTES: usize = GROUP_BLOCKS * BLOCK_BYTES;
/// A scan begins with one group, since many readers want only the first few keys. Each next one goes
/// twice as far, up to what stays in the nearest cache.
const MAX_SCAN_GROUPS: usize = 32;
/// Masks are stored one by one and loaded together, which stalls unless the stores have had time to end.
const GROUPS_AT_ONCE: usize = 8;
/// A block's marks are written this many at a time, some in vain, because a branch for each would
/// cost more.
const WRITTEN_AT_ONCE: usize = 16;

const INDEXES: [u8; BLOCK_BYTES] = {
    let (mut indexes, mut index) = ([0; _], 0);
    while index < BLOCK_BYTES {
        indexes[index] = index as u8;
        index += 1;
    }
    indexes
};

/// A mark's distance from the start of its scan, and below that its byte.
#[derive(Clone, Copy)]
pub struct Mark(u32);

impl Mark {
    #[inline(always)]
    pub fn byte(self) -> u8 {
        self.0 as u8
    }
}

/// The marks of a text, listed a little ahead of its reader.
pub struct Marks {
    level: Level,
    /// `list[next..len]` have been listed and not yet taken.
    list: Vec<u32>,
    pub next: usize,
    len: usize,
    /// The bytes of the latest scan. All before them have been scanned too.
    pub scanned: Range<usize>,
    scan_groups: usize,
    carries: Carries,
    /// A control byte within a string. The string was never closed, so the marks end there.
    pub fault: Option<usize>,
    odd_escapes: Sightings,
    non_ascii: Sightings,
}

/// What the bytes so far mean for the next one.
#[derive(Clone, Copy, Default)]
struct Carries {
    in_string: bool,
    is_escaped: bool,
}

/// Where something has been seen, to the nearest group.
#[derive(Clone, Copy, Default)]
struct Sightings {
    /// The end of the last group of any earlier scan that had it.
    earlier_end: usize,
    /// A bit for each group of the latest scan.
    groups: u64,
}

impl Sightings {
    fn end_scan(&mut self, scan_start: usize) {
        if let Some(last) = std::mem::take(&mut self.groups).checked_ilog2() {
            self.earlier_end = self.earlier_end.max(scan_start + (last as usize + 1) * GROUP_BYTES);
        }
    }

    /// Returns a part of `bytes` that has all sightings among them.
    #[inline(always)]
    fn within(self, bytes: Range<usize>, scan_start: usize) -> Option<Range<usize>> {
        let first = bytes.start.saturating_sub(scan_start) / GROUP_BYTES;
        let end = bytes.end.saturating_sub(scan_start).div_ceil(GROUP_BYTES);
        let groups = self.groups >> first << first & ((1 << end) - 1);
        let position = |group: u32| (scan_start + group as usize * GROUP_BYTES).min(bytes.end);
        let start = match groups {
            _ if self.earlier_end > bytes.start => bytes.start,
            0 => return None,
            _ => position(groups.trailing_zeros()).max(bytes.start),
        };
        let end = groups.checked_ilog2().map_or(self.earlier_end, |last| position(last + 1));
        Some(start..end.min(bytes.end))
    }
}

/// Where each kind of byte is in a group.
#[derive(Clone, Copy, Default)]
struct Masks {
    backslashes: [u64; GROUP_BLOCKS],
    quotes: [u64; GROUP_BLOCKS],
    controls: [u64; GROUP_BLOCKS],
    punctuation: [u64; GROUP_BLOCKS],
    /// Of the letters that may follow a backslash, only `u` and `/` have an odd code.
    odd_codes: [u64; GROUP_BLOCKS],
    has_non_ascii: bool,
}

impl Marks {
    #[inline(always)]
    pub fn new(level: Level) -> Self {
        Self {
            level,
            list: Vec::new(),
            next: 0,
            len: 0,
            scanned: 0..0,
            scan_groups: 1,
            carries: Carries::default(),
            fault: None,
            odd_escapes: Sightings::default(),
            non_ascii: Sightings::default(),
        }
    }

    /// Forgets what was listed, and goes on from `at`, which must be outside any string.
    pub fn restart(&mut self, at: usize) {
        *self =
            Self { list: std::mem::take(&mut self.list), scanned: at..at, ..Self::new(self.level) };
    }

    /// Takes the next mark, if one has been listed.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Mark> {
        let mark = *self.list[..self.len].get(self.next)?;
        self.next += 1;
        Some(Mark(mark))
    }

    /// Returns the next `N` marks without taking them, if that many have been listed.
    #[inline(always)]
    pub fn ahead<const N: usize>(&self) -> Option<[Mark; N]> {
        Some(self.list.get(self.next..self.len)?.first_chunk::<N>()?.map(Mark))
    }

    #[inline(always)]
    pub fn listed(&self) -> impl Iterator<Item = Mark> {
        self.list[self.next..self.len].iter().copied().map(Mark)
    }

    #[inline(always)]
    pub fn position(&self, mark: Mark) -> usize {
        self.scanned.start + (mark.0 >> 8) as usize
    }

    /// Returns a part of some scanned bytes that has all their `\u` and `\/`.
    #[inline(always)]
    pub fn odd_escapes_in(&self, bytes: Range<usize>) -> Option<Range<usize>> {
        self.odd_escapes.within(bytes, self.scanned.start)
    }

    /// Likewise for the bytes that are not ASCII.
    #[inline(always)]
    pub fn non_ascii_in(&self, bytes: Range<usize>) -> Option<Range<usize>> {
        self.non_ascii.within(bytes, self.scanned.start)
    }

    /// Lists at least one more mark, unless `text` ends or has a fault before any.
    #[inline(never)]
    pub fn refill(&mut self, text: &[u8]) {
        (self.next, self.len) = (0, 0);
        while self.len == 0 && self.scanned.end < text.len() && self.fault.is_none() {
            self.odd_escapes.end_scan(self.scanned.start);
            self.non_ascii.end_scan(self.scanned.start);
            let start = self.scanned.end;
            self.scanned = start..text.len().min(start + self.scan_groups * GROUP_BYTES);
            self.scan_groups = MAX_SCAN_GROUPS.min(2 * self.scan_groups);
            let (groups, tail) = text[self.scanned.clone()].as_chunks();
            if groups.is_empty() {
                let mut padded = [b' '; GROUP_BYTES];
                padded[..tail.len()].copy_from_slice(tail);
                dispatch!(self.level, simd => self.scan(simd, &[padded]));
            } else {
                self.scanned.end -= tail.len();
                dispatch!(self.level, simd => self.scan(simd, groups));
            }
        }
    }

    /// Each step is a loop of its own over several groups, so that the processor can overlap them.
    #[inline(always)]
    fn scan<S: Simd>(&mut self, simd: S, groups: &[[u8; GROUP_BYTES]]) {
        let mut all_masks = [Masks::default(); GROUPS_AT_ONCE];
        let mut marks = [0; GROUPS_AT_ONCE * GROUP_BLOCKS];
        for (groups, first) in groups.chunks(GROUPS_AT_ONCE).zip((0..).step_by(GROUPS_AT_ONCE)) {
            for (masks, group) in all_masks.iter_mut().zip(groups) {
                masks.find(simd, group);
            }

            let (mut carries, mut blocks_with_marks) = (self.carries, 0);
            let (mut odd_escapes, mut non_ascii) = (0, 0);
            for (number, masks) in all_masks[..groups.len()].iter().enumerate() {
                let backslashes = u64x8::load_array_ref(simd, &masks.backslashes);
                let escaped = escaped_bytes(backslashes, &mut carries.is_escaped);
                let quotes = u64x8::load_array_ref(simd, &masks.quotes) & !escaped;
                let inside = inside_strings(quotes, &mut carries.in_string);
                let controls = u64x8::load_array_ref(simd, &masks.controls);
                let outside =
                    (u64x8::load_array_ref(simd, &masks.punctuation) | controls) & !inside;
                let own_marks = &mut marks.as_chunks_mut().0[number];
                outside.store_array(own_marks);
                blocks_with_marks |= lanes_with_bits(outside) << (number * GROUP_BLOCKS);

                let odd_codes = u64x8::load_array_ref(simd, &masks.odd_codes);
                odd_escapes |= u64::from(lanes_with_bits(escaped & odd_codes) != 0) << number;
                non_ascii |= u64::from(masks.has_non_ascii) << number;
                if lanes_with_bits(controls & inside) != 0 {
                    let fault = end_at_fault(own_marks, (controls & inside).to_array());
                    self.fault = Some(self.scanned.start + (first + number) * GROUP_BYTES + fault);
                    break;
                }
            }
            self.carries = carries;
            self.odd_escapes.groups |= odd_escapes << first;
            self.non_ascii.groups |= non_ascii << first;

            let (blocks, mut len) = (groups.as_flattened().as_chunks().0, self.len);
            while blocks_with_marks != 0 {
                let block = blocks_with_marks.trailing_zeros() as usize;
                let distance = first * GROUP_BYTES + block * BLOCK_BYTES;
                len = self.add(simd, &blocks[block], marks[block], distance as u32, len);
                blocks_with_marks &= blocks_with_marks - 1;
            }
            self.len = len;
            if self.fault.is_some() {
                return;
            }
        }
    }

    /// Lists the marks of a block after the first `len`, and returns the new length.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        block: &[u8; BLOCK_BYTES],
        mut marks: u64,
        distance: u32,
        len: usize,
    ) -> usize {
        let count = marks.count_ones() as usize;
        if self.list.len() < len + BLOCK_BYTES {
            self.grow();
        }
        let room = &mut self.list[len..len + BLOCK_BYTES];
        if compresses_at_once(simd) && count <= WRITTEN_AT_ONCE {
            let chosen = mask8x64::from_bitmask(simd, marks);
            let indexes = first_chosen(u8x64::load_array_ref(simd, &INDEXES), chosen);
            let bytes = first_chosen(u8x64::load_array_ref(simd, block), chosen);
            let listed = (indexes + distance) << 8 | bytes;
            listed.store_slice(&mut room[..WRITTEN_AT_ONCE]);
            return len + count;
        }
        for slots in room.as_chunks_mut::<{ WRITTEN_AT_ONCE / 4 }>().0 {
            for slot in slots {
                let index = marks.trailing_zeros() % BLOCK_BYTES as u32;
                *slot = (distance + index) << 8 | u32::from(block[index as usize]);
                marks &= marks.wrapping_sub(1);
            }
            if marks == 0 {
                break;
            }
        }
        len + count
    }

    #[inline(never)]
    fn grow(&mut self) {
        self.list.resize(2 * self.list.len().max(BLOCK_BYTES), 0);
    }
}

impl Masks {
    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, group: &[u8; GROUP_BYTES]) {
        // The four differ in their low halves, and a square bracket differs from its brace only in 0x20.
        // The two control bytes that pass for punctuation that way are marks in any case.
        let by_low_half =
            u8x64::block_splat(u8x16::load_array_ref(simd, b"\0\0\0\0\0\0\0\0\0\0:{,}\0\0"));
        let mut all_bytes = u8x64::splat(simd, 0);
        for (lane, block) in group.as_chunks().0.iter().enumerate() {
            let block = u8x64::load_array_ref(simd, block);
            self.backslashes[lane] = block.simd_eq(b'\\').to_bitmask();
            self.quotes[lane] = block.simd_eq(b'"').to_bitmask();
            self.controls[lane] = block.simd_le(0x1F).to_bitmask();
            let expected = by_low_half.swizzle_dyn_within_blocks(block & 0xF);
            self.punctuation[lane] = (block | 0x20).simd_eq(expected).to_bitmask();
            self.odd_codes[lane] = (block & 1).simd_eq(1).to_bitmask();
            all_bytes |= block;
        }
        self.has_non_ascii = all_bytes.cast_signed().simd_lt(0).any_true();
    }
}

#[inline(always)]
fn first_chosen<S: Simd>(bytes: u8x64<S>, chosen: mask8x64<S>) -> u32x16<S> {
    bytes.compress(chosen).widen().0.widen().0
}

#[inline(always)]
fn lanes_with_bits<S: Simd>(masks: u64x8<S>) -> u64 {
    masks.simd_ne(0).to_bitmask()
}

/// Has all ones in the lanes whose bits are set in `lanes`.
#[inline(always)]
fn full_lanes<S: Simd>(simd: S, lanes: u64) -> u64x8<S> {
    mask64x8::from_bitmask(simd, lanes).select(u64x8::splat(simd, u64::MAX), u64x8::splat(simd, 0))
}

#[inline(always)]
fn last_bits<S: Simd>(masks: u64x8<S>) -> u64 {
    masks.cast_signed().simd_lt(0).to_bitmask()
}

/// Marks each byte that a backslash escapes.
#[inline(always)]
fn escaped_bytes<S: Simd>(backslashes: u64x8<S>, is_escaped: &mut bool) -> u64x8<S> {
    // Whether a block ends in an open escape does not depend on how it begins, unless it has nothing but
    // backslashes. It then ends as it begins, and the addition carries that across it.
    let ends_open = last_bits(escapes(backslashes));
    let passes_on = backslashes.simd_eq(u64::MAX).to_bitmask();
    let begins_escaped = ((ends_open << 1 | u64::from(*is_escaped)) + passes_on) ^ passes_on;
    *is_escaped = begins_escaped >> GROUP_BLOCKS != 0;
    let first = full_lanes(backslashes.simd, begins_escaped) & 1;
    escapes(backslashes & !first) << 1 | first
}

/// Keeps the backslashes that begin an escape, which are the first, third and so on of each run.
///
/// Adding a run's first bit to the run clears it. That picks out the runs that begin at an even
/// position, whose escapes are at even positions too (lowest bit on the left):
///
/// ```text
/// position     0 1 2 3 4 5 6 7 8 9 0
/// backslashes  . 1 . . 1 1 . 1 1 1 .
/// even runs    . . . . 1 1 . . . . .
/// escapes      . 1 . . 1 . . 1 . 1 .
/// ```
#[inline(always)]
fn escapes<S: Simd>(backslashes: u64x8<S>) -> u64x8<S> {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let even_starts = backslashes & !(backslashes << 1) & EVEN;
    let odd_runs = (backslashes + even_starts) & backslashes;
    backslashes & (odd_runs ^ EVEN)
}

/// Sets each bit at which there has been an odd number of quotes, that one included.
#[inline(always)]
fn inside_strings<S: Simd>(quotes: u64x8<S>, in_string: &mut bool) -> u64x8<S> {
    let mut within_blocks = quotes;
    for shift in [1, 2, 4, 8, 16, 32] {
        within_blocks ^= within_blocks << shift;
    }
    let mut begins_inside = last_bits(within_blocks) << 1 | u64::from(*in_string);
    for shift in [1, 2, 4, 8] {
        begins_inside ^= begins_inside << shift;
    }
    *in_string = begins_inside >> GROUP_BLOCKS & 1 != 0;
    within_blocks ^ full_lanes(quotes.simd, begins_inside)
}

/// Drops a group's marks after its first fault, and returns the position of that.
#[cold]
fn end_at_fault(marks: &mut [u64; GROUP_BLOCKS], faults: [u64; GROUP_BLOCKS]) -> usize {
    let lane = faults.iter().take_while(|&&faults| faults == 0).count();
    let index = faults[lane].trailing_zeros() as usize;
    marks[lane] &= (1 << index) - 1;
    marks[lane + 1..].fill(0);
    lane * BLOCK_BYTES + index
}

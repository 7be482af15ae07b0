//! A position in a slice of JSON, and the ways to move it.
//!
//! A method that returns `None` has met something that is not JSON, or the end of the slice, and
//! leaves the cursor near that point. Reads past the end see zeros, which are valid nowhere, so no
//! loop tests for the end and no caller pads its buffer.

use fearless_simd::{Level, Simd, dispatch};

use super::is_whitespace;
use crate::limits;

/// Deeper values are refused here. The margin is for the levels around the value, which the cursor
/// does not know.
const MAX_DEPTH: usize = limits::NESTING - 8;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// Whether more bytes could have prevented the failure that left the cursor here.
    pub fn ran_out(&self) -> bool {
        // No token is given up on further than this before the byte that spoils it.
        self.at + 8 >= self.bytes.len()
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.bytes.get(self.at).copied().unwrap_or(0)
    }

    /// The next `N` bytes. Near the end they are copied to `spare`.
    #[inline(always)]
    pub fn ahead<'r, const N: usize>(&self, spare: &'r mut Option<[u8; N]>) -> &'r [u8; N]
    where
        'a: 'r,
    {
        #[cold]
        fn pad<'r, const N: usize>(
            bytes: &[u8],
            at: usize,
            spare: &'r mut Option<[u8; N]>,
        ) -> &'r [u8; N] {
            let rest = bytes.get(at..).unwrap_or_default();
            let padded = spare.insert([0; N]);
            padded[..rest.len()].copy_from_slice(rest);
            padded
        }
        match self.bytes.get(self.at..).and_then(<[u8]>::first_chunk) {
            Some(bytes) => bytes,
            None => pad(self.bytes, self.at, spare),
        }
    }

    /// Passes `expected` if it comes next.
    #[inline(always)]
    pub fn eat<const N: usize>(&mut self, expected: &[u8; N]) -> bool {
        let found = self.bytes.get(self.at..self.at + N) == Some(expected);
        if found {
            self.at += N;
        }
        found
    }

    /// Passes whitespace, then `byte`.
    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        (self.next_token() == byte).then(|| self.at += 1)
    }

    /// Passes whitespace, and returns the byte after it.
    #[inline(always)]
    pub fn next_token(&mut self) -> u8 {
        loop {
            let byte = self.peek();
            if byte > b' ' || byte != b' ' && !is_whitespace(byte) {
                return byte;
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    pub fn number(&mut self) -> Option<&'a [u8]> {
        let start = self.at;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"e") || self.eat(b"E") {
            let _ = self.eat(b"+") || self.eat(b"-");
            self.digits()?;
        }
        self.bytes.get(start..self.at)
    }

    #[inline(always)]
    fn digits(&mut self) -> Option<()> {
        let start = self.at;
        while self.peek().is_ascii_digit() {
            self.at += 1;
        }
        (self.at > start).then_some(())
    }

    /// Whether a whole and valid value comes next.
    pub fn has_value(mut self) -> bool {
        dispatch!(Level::new(), simd => self.skip_value(simd)).is_some()
    }

    /// Passes one value of any kind, validating all of it.
    #[inline(always)]
    pub fn skip_value<S: Simd>(&mut self, simd: S) -> Option<()> {
        // A bit for each open level, set for an object, with the innermost lowest. Every 64 levels,
        // the bits so far are put aside.
        let (mut objects, mut outer_objects) = (0_u64, [0; MAX_DEPTH.div_ceil(64)]);
        let mut depth = 0;
        loop {
            if objects & 1 == 1 {
                self.next_token();
                self.string(simd)?;
                self.expect(b':')?;
            }
            match self.next_token() {
                b'"' => drop(self.string(simd)?),
                opener @ (b'{' | b'[') if depth < MAX_DEPTH => {
                    self.at += 1;
                    // In ASCII, each closing bracket comes two after its opening one.
                    if self.expect(opener + 2).is_none() {
                        if depth % 64 == 63 {
                            outer_objects[depth / 64] = objects;
                        }
                        objects = objects << 1 | u64::from(opener == b'{');
                        depth += 1;
                        continue;
                    }
                }
                b'-' | b'0'..=b'9' => drop(self.number()?),
                _ => (self.eat(b"true") || self.eat(b"false") || self.eat(b"null")).then_some(())?,
            }
            while depth > 0 && self.expect(b',').is_none() {
                self.expect(if objects & 1 == 1 { b'}' } else { b']' })?;
                depth -= 1;
                objects = if depth % 64 == 63 { outer_objects[depth / 64] } else { objects >> 1 };
            }
            if depth == 0 {
                return Some(());
            }
        }
    }

    /// Runs `step` in a function of its own, on a copy of the cursor. The caller's loop stays
    /// small, and its cursor, whose address is never taken, stays in registers.
    #[inline(always)]
    pub fn out_of_line<S: Simd, T>(&mut self, simd: S, step: impl FnOnce(&mut Self) -> T) -> T {
        #[inline(never)]
        fn call<S: Simd, T>(simd: S, step: impl FnOnce() -> T) -> T {
            simd.vectorize(step)
        }
        let mut copy = *self;
        let result = call(
            simd,
            #[inline(always)]
            || step(&mut copy),
        );
        self.at = copy.at;
        result
    }
}

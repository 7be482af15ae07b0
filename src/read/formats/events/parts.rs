//! The scope of the event that the scanner is reading.

use fearless_simd::Simd;

use crate::scan::json::{Cursor, Raw};
use crate::table::{ScopeId, Scopes, Wanted};

/// Events take turns among a few values of a part, such as their models, so it keeps this many.
const RECENT: usize = 4;
const MAX_KNOWN_SCOPES: usize = 16;

/// Neighbouring events mostly share their scope, so it keeps the last few to compare with.
pub struct Parts {
    parts: Vec<Part>,
    /// A bit for each part that the current event has given.
    given: u64,
    /// Two bits for each part, which are its `current`.
    chosen: u128,
    /// The scopes that have been made of the recent values, by `given` and `chosen`.
    known: Vec<(u64, u128, ScopeId)>,
}

#[derive(Clone, Default)]
struct Part {
    recent: [String; RECENT],
    /// Indexes into `recent`.
    current: usize,
    newest: usize,
}

impl Parts {
    pub fn new(wanted: &Wanted) -> Self {
        let parts = vec![Part::default(); wanted.parts.len()];
        Self { parts, given: 0, chosen: 0, known: Vec::new() }
    }

    pub fn reset(&mut self) {
        self.given = 0;
        self.known.clear();
    }

    /// Reads the value of a key that is the first `key_len` bytes of the key of `part`.
    #[inline(always)]
    pub fn read<S: Simd>(
        &mut self,
        simd: S,
        cursor: &mut Cursor<'_>,
        [part, key_len]: [usize; 2],
        wanted: &Wanted,
    ) -> Option<()> {
        let key = &wanted.parts[part];
        if key.len() == key_len
            && let Some(text) = cursor.short_string(simd)
        {
            self.given |= 1 << part;
            let Part { recent, current, .. } = &self.parts[part];
            if text != &*recent[current % RECENT] {
                self.set(part, text.spelling());
            }
            return Some(());
        }
        // The gap may have been learned from an event with less space before the value.
        cursor.next_token();
        let start = cursor.at;
        cursor.skip_value(simd)?;
        self.search(Raw(&cursor.bytes[start..cursor.at]), &key[..key_len], wanted);
        Some(())
    }

    /// Ends the event.
    #[inline(always)]
    pub fn take(&mut self, scopes: &mut Scopes) -> ScopeId {
        let given = std::mem::take(&mut self.given);
        match self.known.iter().find(|known| (known.0, known.1) == (given, self.chosen)) {
            Some(&(.., scope)) => scope,
            None => self.intern(given, scopes),
        }
    }

    #[inline(never)]
    fn intern(&mut self, given: u64, scopes: &mut Scopes) -> ScopeId {
        let scope = scopes.intern(self.parts.iter().enumerate().map(|(index, part)| {
            if given >> index & 1 == 1 { &*part.recent[part.current] } else { "" }
        }));
        if self.known.len() == MAX_KNOWN_SCOPES {
            self.known.clear();
        }
        self.known.push((given, self.chosen, scope));
        scope
    }

    #[inline(never)]
    fn search(&mut self, value: Raw<'_>, path: &str, wanted: &Wanted) {
        for (key, inner) in value.members() {
            let path = format!("{path}.{}", key.decode());
            if wanted.part_through(&path).is_some() {
                self.search(inner, &path, wanted);
            }
        }
        if let Some(part) = wanted.part(path) {
            self.given |= 1 << part;
            self.set(part, value.scalar().unwrap_or_default().as_bytes());
        }
    }

    /// `text` is UTF-8.
    #[inline(never)]
    fn set(&mut self, index: usize, text: &[u8]) {
        let part = &mut self.parts[index];
        part.current = match part.recent.iter().position(|recent| recent.as_bytes() == text) {
            Some(position) => position,
            None => {
                part.newest = (part.newest + 1) % RECENT;
                str::from_utf8(text).unwrap_or_default().clone_into(&mut part.recent[part.newest]);
                self.known.clear();
                part.newest
            }
        };
        self.chosen = self.chosen & !(0b11 << (2 * index)) | (part.current as u128) << (2 * index);
    }
}

//! The scope of the event that the scanner is reading.

use fearless_simd::Simd;

use crate::json::{Cursor, de};
use crate::model::{ScopeId, Scopes, Wanted};

/// Neighbouring events mostly share their scope, so it keeps the last one's to compare with.
#[derive(Default)]
pub struct Parts {
    texts: Vec<String>,
    /// A bit for each part that the current event has given.
    given: u64,
    /// The parts that the last event gave, and its scope, until one of the texts changes.
    last: Option<(u64, ScopeId)>,
}

impl Parts {
    pub fn new(wanted: &Wanted) -> Self {
        Self { texts: vec![String::new(); wanted.parts.len()], ..Self::default() }
    }

    pub fn reset(&mut self) {
        (self.given, self.last) = (0, None);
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
            if text != &*self.texts[part] {
                self.set(part, str::from_utf8(text.spelling()).ok()?);
            }
            return Some(());
        }
        // The gap may have been learned from an event with less space before the value.
        cursor.next_token();
        let start = cursor.at;
        cursor.skip_value(simd)?;
        self.search(de::Raw(&cursor.bytes[start..cursor.at]), &key[..key_len], wanted);
        Some(())
    }

    /// Ends the event.
    #[inline(always)]
    pub fn take(&mut self, scopes: &mut Scopes) -> ScopeId {
        let given = std::mem::take(&mut self.given);
        match self.last {
            Some((last_given, scope)) if last_given == given => scope,
            _ => self.intern(given, scopes),
        }
    }

    #[inline(never)]
    fn intern(&mut self, given: u64, scopes: &mut Scopes) -> ScopeId {
        let texts = self.texts.iter().enumerate();
        let scope = scopes
            .intern(texts.map(|(part, text)| if given >> part & 1 == 1 { &**text } else { "" }));
        self.last.insert((given, scope)).1
    }

    #[inline(never)]
    fn search(&mut self, value: de::Raw<'_>, path: &str, wanted: &Wanted) {
        for (key, inner) in value.members() {
            let path = format!("{path}.{}", key.decode());
            if wanted.part_through(&path).is_some() {
                self.search(inner, &path, wanted);
            }
        }
        if let Some(part) = wanted.part(path) {
            self.given |= 1 << part;
            self.set(part, &value.scalar().unwrap_or_default());
        }
    }

    fn set(&mut self, part: usize, text: &str) {
        text.clone_into(&mut self.texts[part]);
        self.last = None;
    }
}

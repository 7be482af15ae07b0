//! Finds the name in the input that is nearest to a key which the input lacks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use crate::limits;
use crate::scan::json::Raw;

/// Names that are less alike than this, from 0 to 1, are not worth suggesting.
const MIN_LIKENESS: f64 = 0.6;
/// Objects within a record are searched this deep.
const MAX_DEPTH: usize = 3;

/// Parsers offer the names that they meet until the key itself has come up. So a key that exists costs next
/// to nothing, and one that does not is set against the whole input.
#[derive(Debug)]
pub struct KeySearch {
    key: String,
    is_found: AtomicBool,
    nearest: Mutex<Option<(f64, String)>>,
}

impl KeySearch {
    pub fn new(key: &str) -> Self {
        Self { key: key.to_owned(), is_found: false.into(), nearest: Mutex::default() }
    }

    pub fn is_open(&self) -> bool {
        !self.is_found.load(Relaxed)
    }

    pub fn offer(&self, name: &str) {
        if name == self.key {
            return self.is_found.store(true, Relaxed);
        }
        let likeness =
            if name.len() <= limits::KEY_BYTES { likeness(&self.key, name) } else { 0.0 };
        if likeness >= MIN_LIKENESS {
            let mut nearest = self.nearest.lock().unwrap_or_else(PoisonError::into_inner);
            // The name breaks ties, since offers come from several threads.
            if nearest.as_ref().is_none_or(|(most, known)| (likeness, &**known) > (*most, name)) {
                *nearest = Some((likeness, name.to_owned()));
            }
        }
    }

    /// Offers the dotted name of every field within a value that stands at `path`.
    pub fn offer_fields(&self, path: &str, value: Raw<'_>) {
        match value.0.first() {
            Some(b'{') if path.matches('.').count() < MAX_DEPTH => {
                for (key, inner) in value.members() {
                    let dot = if path.is_empty() { "" } else { "." };
                    self.offer_fields(&[path, dot, &key.decode()].concat(), inner);
                }
            }
            Some(b'{' | b'[') => {}
            _ => self.offer(path),
        }
    }

    pub fn nearest(&self) -> Option<String> {
        let nearest = self.nearest.lock().unwrap_or_else(PoisonError::into_inner);
        nearest.as_ref().map(|(_, name)| name.clone())
    }
}

/// A key may be mistyped, or lack the start or the end of a dotted name, or have a start too many.
fn likeness(key: &str, name: &str) -> f64 {
    let [key, name] = [key, name].map(str::to_lowercase);
    let alike = strsim::normalized_damerau_levenshtein;
    let last_of_key = key.rsplit('.').next().unwrap_or_default();
    let of_words = name.split(['.', '_']).chain(name.rsplit('.').next());
    let of_word = of_words.map(|word| alike(last_of_key, word)).fold(0.0, f64::max);
    let of_whole = alike(&key, &name);
    of_whole.max(0.8 * of_word + 0.1 * of_whole)
}

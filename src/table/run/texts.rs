//! Several [packed] texts about a run, of which each piece of the run may know some.

use crate::table::packed;

/// Gives some [packed] texts those of `later` that they lack, and those whose position `later_wins`.
pub fn complete(texts: &mut Box<str>, later: &str, later_wins: impl Fn(usize) -> bool) {
    if **texts == *later || later.is_empty() {
        return;
    }
    if texts.is_empty() {
        *texts = later.into();
        return;
    }
    let (mut completed, mut earlier) = (String::with_capacity(later.len()), packed::parts(texts));
    for (position, new) in packed::parts(later).enumerate() {
        let old = earlier.next().unwrap_or_default();
        let takes_new = old.is_empty() || !new.is_empty() && later_wins(position);
        packed::push(&mut completed, if takes_new { new } else { old });
    }
    for old in earlier {
        packed::push(&mut completed, old);
    }
    *texts = completed.into();
}

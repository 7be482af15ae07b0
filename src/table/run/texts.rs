//! Several [packed] texts about a run, of which each piece of the run may know some.

use crate::table::packed;

/// Gives some [packed] texts those of `later` that they lack, and those whose position `later_wins`.
pub fn complete<'a>(
    texts: &mut Box<str>,
    later: impl IntoIterator<Item = &'a str, IntoIter: Clone>,
    later_wins: impl Fn(usize) -> bool,
) {
    if texts.is_empty() {
        *texts = pack(later.into_iter());
        return;
    }
    // Each text comes with whether it is news, since most calls have none and then need no allocation.
    let (mut earlier, mut later) = (packed::parts(texts), later.into_iter());
    let later_wins = &later_wins;
    let completed = (0..).map_while(move |position| match (earlier.next(), later.next()) {
        (None, new) => Some((new?, true)),
        (Some(old), None | Some("")) => Some((old, false)),
        (Some(old), Some(new)) if old.is_empty() || later_wins(position) => Some((new, new != old)),
        (Some(old), Some(_)) => Some((old, false)),
    });
    if completed.clone().any(|(_, is_news)| is_news) {
        *texts = pack(completed.map(|(text, _)| text));
    }
}

fn pack<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> Box<str> {
    let mut packed = String::with_capacity(texts.clone().map(packed::len).sum());
    texts.for_each(|text| packed::push(&mut packed, text));
    packed.into()
}

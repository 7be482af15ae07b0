//! Passes over the logs that cannot change the answer to a narrow question.
//!
//! ```text
//!  every log ─► a glimpse of its ends ─┬─► may hold the focus ─► outlined whole ─► the runs that matter
//!                                      │                              ▲                    │
//!                                      └─► the others ── tied to one? ┴────────────────────┘
//!                                               └─► passed over
//! ```
//!
//! A row's figures depend on its whole run, and on any run that has copies of that run's rows. So the
//! files of all those are kept, until no further one is tied to them. Whatever is in doubt is read, and
//! so is everything if outlining the kept files would cost more than the others save.

mod glimpse;
mod outline;
mod relevant;
mod scout;

use std::sync::Arc;

use aho_corasick::AhoCorasick;
use glimpse::{Glimpse, Need};
use relevant::{Names, Relevant};
use scout::Scout;

use super::Reader;
use super::each_file::for_each_file;
use super::schedule::Entries;
use crate::scan::input::Entry;
use crate::scan::pool::Pool;
use crate::table::{Coverage, Wanted};

/// Clocks differ between machines, so a file must be this much older than what is asked about.
const MARGIN_MS: u64 = 60 * 60 * 1000;
/// Where none of this many first files can be passed over for a run, they are likely all of an evaluation.
const MAX_KEPT_AT_FIRST: usize = 200;
const SEARCH_BUFFER_BYTES: usize = 128 << 10;

/// The rows that a question can be about.
#[derive(Clone)]
enum Focus {
    Session(String),
    /// The runs whose names begin with one of these.
    Runs(Arc<[String]>),
    Since {
        ms: u64,
    },
}

/// A file that has not been read, by its index among the entries.
type Unread = (usize, Glimpse);

impl Reader {
    /// Takes such logs out of `entries`, and returns the coverage that stands for them.
    pub(super) fn pass_over(
        &self,
        entries: &mut Entries<'_>,
        wanted: &Wanted,
        pool: &Pool,
    ) -> Coverage {
        let all: Vec<&Entry> = entries.iter().map(|(entry, _)| entry).collect();
        let unread = Narrowing::new(self, wanted, &all, pool)
            .and_then(Narrowing::finish)
            .unwrap_or_default();
        let (mut coverage, mut is_kept) = (Coverage::default(), vec![true; all.len()]);
        for (index, glimpse) in unread {
            is_kept[index] = false;
            coverage.merge(&glimpse.coverage());
        }
        let mut is_kept = is_kept.into_iter();
        entries.retain(|_| is_kept.next() == Some(true));
        coverage
    }

    fn focus(&self, wanted: &Wanted) -> Option<Focus> {
        let runs = || (!wanted.runs.is_empty()).then(|| Focus::Runs(wanted.runs.clone()));
        let since = || Some(Focus::Since { ms: self.filter.since_ms()? });
        self.last_session.clone().map(Focus::Session).or_else(runs).or_else(since)
    }
}

/// Each step returns `None` to have everything read.
struct Narrowing<'a> {
    scout: Arc<Scout>,
    entries: &'a [&'a Entry],
    pool: &'a Pool,
    /// How many more bytes may be kept. They are parsed twice, so at half of all the gain is gone.
    bytes_left: u64,
    relevant: Relevant,
}

impl<'a> Narrowing<'a> {
    fn new(
        reader: &Reader,
        wanted: &Wanted,
        entries: &'a [&'a Entry],
        pool: &'a Pool,
    ) -> Option<Self> {
        let are_files = entries.len() > 1 && entries.iter().all(|entry| entry.is_file());
        let focus = reader.focus(wanted).filter(|_| are_files && reader.mapping.is_none())?;
        let (relevant, scout) = (Relevant::new(&focus), Scout::new(reader, focus)?.into());
        let bytes_left = entries.iter().filter_map(|entry| entry.len).sum::<u64>() / 2;
        Some(Self { scout, entries, pool, bytes_left, relevant })
    }

    fn finish(mut self) -> Option<Vec<Unread>> {
        let (mut unread, mut kept) = self.glimpse_all()?;
        loop {
            self.outline(&kept)?;
            kept = self.take_needed(&mut unread)?;
            if kept.is_empty() {
                // Otherwise a note or an error will say what the whole input has, or lacks.
                return self.relevant.has_answer(self.scout.own_keys()).then_some(unread);
            }
        }
    }

    /// Returns the files that may be passed over, and the indexes of the others.
    fn glimpse_all(&mut self) -> Option<(Vec<Unread>, Vec<usize>)> {
        let scout = self.scout.clone();
        let look = move |entry: &Entry, _: &mut [u8]| Glimpse::of(entry, &scout);
        let glimpses = for_each_file(self.entries.iter().copied(), self.pool, 0, look);
        let (mut unread, mut kept) = (Vec::new(), Vec::new());
        for (index, glimpse) in glimpses.enumerate() {
            match glimpse {
                Some(glimpse) => unread.push((index, glimpse)),
                None if unread.is_empty()
                    && index >= MAX_KEPT_AT_FIRST
                    && matches!(self.scout.focus, Focus::Runs(_)) =>
                {
                    return None;
                }
                None => kept.push(self.keep(index)?),
            }
        }
        Some((unread, kept))
    }

    fn keep(&mut self, index: usize) -> Option<usize> {
        self.bytes_left = self.bytes_left.checked_sub(self.entries[index].len?)?;
        Some(index)
    }

    fn outline(&mut self, indexes: &[usize]) -> Option<()> {
        let (scout, entries) = (self.scout.clone(), self.entries);
        let look = move |entry: &Entry, _: &mut [u8]| scout.outline_file(entry);
        for outlines in for_each_file(indexes.iter().map(|&it| entries[it]), self.pool, 0, look) {
            self.relevant.add(outlines?)?;
        }
        self.relevant.spread()
    }

    /// Takes out the files that are tied to a relevant run, and returns their indexes.
    fn take_needed(&mut self, unread: &mut Vec<Unread>) -> Option<Vec<usize>> {
        let mut needs: Vec<Need> = unread.iter().map(|(_, it)| it.need(&self.relevant)).collect();
        // A search reads whole files, so it waits until all that is cheaper has shown nothing more.
        for names in [Names::OfAllRuns, Names::OfRootless] {
            if !needs.contains(&Need::Yes) {
                self.search(names, unread, &mut needs);
            }
        }
        let mut needs = needs.into_iter();
        let needed = unread.extract_if(.., |_| needs.next() == Some(Need::Yes));
        needed.map(|(index, _)| self.keep(index)).collect()
    }

    /// Settles each need that depends on whether a file mentions these names.
    fn search(&self, names: Names, unread: &[Unread], needs: &mut [Need]) {
        let doubtful: Vec<usize> =
            (0..needs.len()).filter(|&at| needs[at] == Need::IfItMentions(names)).collect();
        let names = self.relevant.names(names);
        if doubtful.is_empty() || names.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        let (scout, searcher) =
            (self.scout.clone(), names.and_then(|it| AhoCorasick::new(it).ok()));
        let look = move |entry: &Entry, buffer: &mut [u8]| {
            scout.mentions(entry, searcher.as_ref()?, buffer)
        };
        let files = doubtful.iter().map(|&at| self.entries[unread[at].0]);
        let mentions = for_each_file(files, self.pool, SEARCH_BUFFER_BYTES, look);
        for (&at, mentions) in doubtful.iter().zip(mentions) {
            needs[at] = if mentions == Some(false) { Need::No } else { Need::Yes };
        }
    }
}

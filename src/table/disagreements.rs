//! Where logs state totals of their own that differ from ours. Such a difference is how a misread count or a
//! wrong price shows.

use std::iter::zip;
use std::sync::Arc;

use super::Usage;
use super::prices::Usd;
use super::units::{count, counted};

const MILLIONTH_OF_DOLLAR: u64 = 1000;

/// What a total is of. A cost is in billionths of a dollar.
#[derive(Clone, Copy)]
pub enum Stated {
    InputTokens,
    OutputTokens,
    Cost,
}

impl Stated {
    pub const ALL: [Self; 3] = [Self::InputTokens, Self::OutputTokens, Self::Cost];
}

#[derive(Clone, Default)]
pub struct Disagreements {
    of_runs: ByKind,
    /// The totals that a file states of all the runs of an evaluation.
    of_evaluations: ByKind,
}

#[derive(Clone, Default)]
struct ByKind([Option<Box<Disagreement>>; Stated::ALL.len()]);

/// Each pair is of our figure and the stated one.
#[derive(Clone)]
struct Disagreement {
    count: u64,
    in_all: [u64; 2],
    largest: [u64; 2],
    file_of_largest: Arc<str>,
}

impl Disagreements {
    /// Notes our figure and the stated one for a run, unless they differ by `rounding` at most.
    pub fn compare(&mut self, of: Stated, figures: [u64; 2], rounding: u64, file: &Arc<str>) {
        self.of_runs.compare(of, figures, rounding, file);
    }

    /// Likewise for what the runs of an evaluation have used together, and what its file states.
    pub fn compare_evaluation(&mut self, [ours, stated]: [Usage; 2], file: &Arc<str>) {
        let figures = |usage: Usage| [usage.input_tokens, usage.output_tokens, usage.stated_cost.0];
        for (of, figures) in Stated::ALL.into_iter().zip(zip(figures(ours), figures(stated))) {
            // Both costs are sums of the same floats, but in another order.
            let rounding = if matches!(of, Stated::Cost) { MILLIONTH_OF_DOLLAR } else { 0 };
            if figures.1 > 0 {
                self.of_evaluations.compare(of, figures.into(), rounding, file);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.of_runs.merge(other.of_runs);
        self.of_evaluations.merge(other.of_evaluations);
    }

    /// Forgets the costs that were compared with ours. That of an evaluation is compared with what its runs state.
    pub fn forget_costs(&mut self) {
        self.of_runs.0[Stated::Cost as usize] = None;
    }

    /// Yields a sentence for each kind of total that differs.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let of_evaluations = self.of_evaluations.notes("evaluation", "in the runs that are here");
        self.of_runs.notes("run", "here").chain(of_evaluations)
    }
}

impl ByKind {
    fn compare(&mut self, of: Stated, figures: [u64; 2], rounding: u64, file: &Arc<str>) {
        if figures[0].abs_diff(figures[1]) > rounding {
            let file_of_largest = file.clone();
            self.add(
                of,
                Disagreement { count: 1, in_all: figures, largest: figures, file_of_largest },
            );
        }
    }

    fn merge(&mut self, other: Self) {
        for (of, theirs) in Stated::ALL.into_iter().zip(other.0) {
            theirs.into_iter().for_each(|theirs| self.add(of, *theirs));
        }
    }

    /// `noun` is what states the totals, and `here` says where our figures are from.
    fn notes(&self, noun: &'static str, here: &'static str) -> impl Iterator<Item = String> {
        Stated::ALL.into_iter().zip(&self.0).filter_map(move |(of, found)| {
            let found = found.as_deref()?;
            let both = |[ours, stated]: [u64; 2]| match of {
                Stated::InputTokens => {
                    format!("{} input tokens, against {} {here}", count(stated), count(ours))
                }
                Stated::OutputTokens => {
                    format!("{} output tokens, against {} {here}", count(stated), count(ours))
                }
                Stated::Cost => {
                    format!("a cost of {}, against {} {here}", dollars(stated), dollars(ours))
                }
            };
            let (file, largest) = (&found.file_of_largest, both(found.largest));
            Some(match found.count {
                1 => format!("{file} states {largest}"),
                several => format!(
                    "{} state {}; the one that differs most, in {file}, states {largest}",
                    counted(several, noun),
                    both(found.in_all),
                ),
            })
        })
    }

    fn add(&mut self, of: Stated, more: Disagreement) {
        let Some(own) = &mut self.0[of as usize] else {
            self.0[of as usize] = Some(more.into());
            return;
        };
        own.count += more.count;
        own.in_all = [0, 1].map(|side| own.in_all[side].saturating_add(more.in_all[side]));
        // Ties are broken, since the order in which runs are settled depends on the threads.
        let rank = |it: &Disagreement| {
            (it.largest[0].abs_diff(it.largest[1]), it.largest, it.file_of_largest.clone())
        };
        if rank(&more) > rank(own) {
            (own.largest, own.file_of_largest) = (more.largest, more.file_of_largest);
        }
    }
}

/// Two costs may differ by less than a cent, so this has up to six places.
fn dollars(billionths: u64) -> String {
    let amount = format!("{:.6}", f64::from(Usd(billionths)));
    let (whole, places) = amount.split_once('.').unwrap_or_default();
    format!("${whole}.{:0<2}", places.trim_end_matches('0'))
}

//! What a run's logs state of its cost and its tokens, beside our own figures.
//!
//! A stated cost stands in for the turns that the built-in list cannot price. The user's own prices play no part
//! here, so that a snapshot holds the same whichever table it is made with.

use std::sync::Arc;

use super::run::used_by;
use crate::read::ledger::piece::{At, Piece};
use crate::read::ledger::rows::{Fate, Turn, TurnKind};
use crate::table::prices::{Bill, Cost, Prices, Rates, Usd};
use crate::table::{Disagreements, Shortfall, Stated, Usage};

const CENT: u64 = 10_000_000;
/// Producers add up floats, and some keep only six places.
const NOISE: u64 = 1000;

/// It gathers the comparisons of one run. A total of more rows replaces those of fewer.
pub struct Audit {
    /// Nothing is priced where no turns are wanted.
    is_wanted: bool,
    of_turns: Comparison,
    /// For each kind of [total](Stated).
    of_logs: [Option<Comparison>; 3],
}

#[derive(Clone, Copy, Default)]
struct Comparison {
    ours: u64,
    stated: u64,
    rounding: u64,
}

impl Audit {
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, of_turns: Comparison::default(), of_logs: [None; 3] }
    }

    /// Decides what each turn's counts leave out, and compares the cost that it states itself.
    pub fn check_turns(&mut self, pieces: &mut [Piece]) {
        for piece in pieces.iter_mut().filter(|_| self.is_wanted) {
            for index in 0..piece.turns.len() {
                let turn = &piece.turns[index];
                let is_placeholder = turn.usage.shortfall == Shortfall::Placeholder
                    || turn.usage.estimated_output_tokens > 0;
                if !is_placeholder && !turn.error.is_some() && !turn.usage.has_stated_cost() {
                    continue;
                }
                let mut usage = turn.usage.with_placeholder_judged();
                if turn.error.is_some() {
                    usage = usage.or_nothing();
                }
                if usage.has_stated_cost() && turn.head.fate == Fate::Counts {
                    let rates = rates(piece, turn);
                    if usage.shortfall == Shortfall::Cache
                        && turn.kind != TurnKind::Total
                        && !rates.is_none_or(|rates| may_be_of_cache(rates, usage))
                    {
                        usage.shortfall = Shortfall::None;
                    }
                    let ours = Bill::of(rates, usage, inputs(turn)).cost.at_least;
                    self.of_turns.add(Comparison::of_costs(ours, usage.stated_cost));
                }
                piece.turns[index].usage = usage;
            }
        }
    }

    /// Splits what a total states beyond the known costs over the rows whose cost is not known.
    pub fn share_cost(&self, pieces: &mut [Piece], rows: &[At], stated: Usd) {
        if !self.is_wanted || stated == Usd::default() {
            return;
        }
        let (mut known, mut open) = (Usd::default(), Vec::new());
        for &at in rows {
            match bill(pieces, at).cost.exact() {
                Some(cost) => known = known + cost,
                None => open.push(at),
            }
        }
        let is_more = stated.0 > known.0.saturating_add(rounding(stated));
        if open.is_empty() && is_more {
            open = totals_with_room(pieces, rows, stated - known);
            for &at in &open {
                known = known - bill(pieces, at).cost.at_least;
                at.get_mut::<Turn>(pieces).usage.shortfall = Shortfall::Rates;
            }
        }
        split(pieces, &open, stated - known);
    }

    /// Compares a log's own total with its rows.
    pub fn check_log(&mut self, pieces: &[Piece], rows: &[At], stated: Usage) {
        let found = self.compare(pieces, rows, stated);
        for (own, found) in self.of_logs.iter_mut().zip(found) {
            found.into_iter().for_each(|found| own.get_or_insert_default().add(found));
        }
    }

    /// Likewise a total of all the run's logs.
    pub fn check_run(&mut self, pieces: &[Piece], rows: &[At], stated: Usage) {
        let found = self.compare(pieces, rows, stated);
        self.of_logs = [0, 1, 2].map(|kind| found[kind].or(self.of_logs[kind]));
    }

    /// Claude Code's own total includes requests that its transcript leaves out, such as those for a title or a
    /// compaction. Its `holder` gets what they cost, as unlogged.
    pub fn check_transcript(
        &mut self,
        pieces: &mut [Piece],
        rows: &[At],
        holder: At,
        stated: Usage,
    ) {
        let [input, output, cost] = self.compare(pieces, rows, stated);
        let Some(Comparison { ours, stated, rounding }) = cost else {
            self.of_logs = [input, output, None];
            return;
        };
        self.of_logs = [None, None, cost];
        let estimated: Usd = rows.iter().map(|&at| bill(pieces, at).unlogged).sum();
        let stated_cost = Usd(stated) - Usd(ours) - estimated;
        if stated_cost.0 > rounding {
            holder.get_mut::<Turn>(pieces).usage =
                Usage { stated_cost, shortfall: Shortfall::Placeholder, ..Usage::default() };
        }
    }

    pub fn finish(mut self, file: &Arc<str>, disagreements: &mut Disagreements) {
        self.of_logs[Stated::Cost as usize].get_or_insert(self.of_turns);
        for (of, comparison) in Stated::ALL.into_iter().zip(self.of_logs) {
            let Comparison { ours, stated, rounding } = comparison.unwrap_or_default();
            disagreements.compare(of, [ours, stated], rounding, file);
        }
    }

    fn compare(&self, pieces: &[Piece], rows: &[At], stated: Usage) -> [Option<Comparison>; 3] {
        if !self.is_wanted {
            return [None; 3];
        }
        let used = used_by(pieces, rows);
        let of_tokens =
            |ours, stated| (stated > 0).then_some(Comparison { ours, stated, rounding: 0 });
        let of_costs = || {
            let ours = rows.iter().map(|&at| bill(pieces, at).cost.at_least).sum();
            Comparison::of_costs(ours, stated.stated_cost)
        };
        [
            of_tokens(used.input_tokens, stated.input_tokens),
            of_tokens(used.output_tokens, stated.output_tokens),
            stated.has_stated_cost().then(of_costs),
        ]
    }
}

impl Comparison {
    fn of_costs(Usd(ours): Usd, stated: Usd) -> Self {
        Self { ours, stated: stated.0, rounding: rounding(stated) }
    }

    fn add(&mut self, other: Self) {
        self.ours = self.ours.saturating_add(other.ours);
        self.stated = self.stated.saturating_add(other.stated);
        self.rounding += other.rounding;
    }
}

/// An amount may have been rounded to its last place that is not 0, but to no more than a cent.
fn rounding(Usd(stated): Usd) -> u64 {
    let mut places = std::iter::successors(Some(CENT), |place| Some(place / 10));
    NOISE + places.find(|&place| stated.is_multiple_of(place)).unwrap_or(0) / 2
}

fn rates(piece: &Piece, turn: &Turn) -> Option<Rates<'static>> {
    Prices::listed(piece.scope(&turn.head).model?)
}

fn inputs(turn: &Turn) -> [u64; 2] {
    [if turn.kind == TurnKind::Total { 0 } else { turn.usage.input_tokens }; 2]
}

fn bill(pieces: &[Piece], at: At) -> Bill {
    let turn: &Turn = at.get(pieces);
    Bill::of(rates(&pieces[at.piece as usize], turn), turn.usage, inputs(turn))
}

/// Returns a usage as it would be if all its fresh input had been written to the cache, at the dearest rate.
fn with_fresh_written(usage: Usage) -> Usage {
    let written = usage.input_tokens.saturating_sub(usage.cache_read_tokens);
    Usage { cache_write_tokens: written, long_write_tokens: written, ..usage }
}

/// Whether some use of the cache would give a turn's tokens the cost that it states.
fn may_be_of_cache(rates: Rates<'_>, usage: Usage) -> bool {
    let all_read = Usage { cache_read_tokens: usage.input_tokens, ..usage };
    let [least, most] = [all_read, with_fresh_written(usage)]
        .map(|it| rates.cost(it, [usage.input_tokens; 2]).at_least);
    let rounding = Usd(rounding(usage.stated_cost));
    (least - rounding..=most + rounding).contains(&usage.stated_cost)
}

/// A total does not say how large its requests were, on which terms each was served, or always what they wrote to
/// the cache. This returns the totals among `rows`, if that could make them cost `more` than we take them to.
fn totals_with_room(pieces: &[Piece], rows: &[At], more: Usd) -> Vec<At> {
    let all = used_by(pieces, rows);
    let room = |at: At| {
        let turn: &Turn = at.get(pieces);
        let rates =
            rates(&pieces[at.piece as usize], turn).filter(|_| turn.kind == TurnKind::Total)?;
        let dearest = Usage { terms: all.terms, ..with_fresh_written(turn.usage) };
        let Cost { at_least: most, .. } = rates.cost(dearest, [all.input_tokens; 2]);
        Some(most - bill(pieces, at).cost.at_least).filter(|room| room.0 > 0)
    };
    let has_enough = rows.iter().filter_map(|&at| room(at)).sum::<Usd>() + Usd(NOISE) >= more;
    rows.iter().copied().filter(|&at| has_enough && room(at).is_some()).collect()
}

/// Splits an amount over rows by their tokens or, unless all have some, evenly over their requests.
fn split(pieces: &mut [Piece], rows: &[At], amount: Usd) {
    let turns = || rows.iter().map(|at| at.get::<Turn>(pieces));
    let have_tokens = turns().all(|turn| turn.usage.has_tokens());
    let weight = |turn: &Turn| match have_tokens {
        true => u128::from(turn.usage.input_tokens) + u128::from(turn.usage.output_tokens),
        false => turn.requests().into(),
    };
    // A share of 0 would say nothing, so each request has a billionth of a dollar to begin with.
    let least = |turn: &Turn| u64::from(turn.requests());
    let Some(rest) = amount.0.checked_sub(turns().map(least).sum()) else { return };
    let (whole, mut so_far, mut given) = (turns().map(weight).sum::<u128>(), 0, 0);
    for at in rows {
        let turn: &mut Turn = at.get_mut(pieces);
        // Rounding the running sum loses nothing.
        so_far += weight(turn);
        let up_to_here = (u128::from(rest).saturating_mul(so_far) / whole) as u64;
        turn.usage.stated_cost = Usd(up_to_here - given + least(turn));
        given = up_to_here;
    }
}

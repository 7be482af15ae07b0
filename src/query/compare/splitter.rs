//! The sink that gives each call, turn and run to one of two folds.
//!
//! The ledger says when a log's runs began. A session of our own events is on the side of its
//! first event, which a worker can only guess from its own rows. The ordered thread decides.

use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;

use crate::error::Result;
use crate::query::fold::{Fold, Partial, Recipe};
use crate::table::filter::{Filter, Rule, Sieve};
use crate::table::prices::PricedBatch;
use crate::table::units::counted;
use crate::table::{
    Batch, Events, Prepare, Row, RunKey, ScopeId, Side, Sink, Subject, Table, Wanted,
};

const SIDES: [Side; 2] = [Side::Base, Side::New];

pub struct Splitter<'a> {
    folds: &'a mut [Fold; 2],
    sorter: Arc<Sorter>,
    valueless_calls: u64,
    undated_calls: u64,
    /// The sessions that are on the new side, and have had an event from before the split.
    misplaced: foldhash::HashSet<RunKey>,
}

/// What any thread needs to sort a batch.
struct Sorter {
    filter: Arc<Filter>,
    rule: Rule,
    recipes: [Recipe; 2],
    sessions: RwLock<HashMap<RunKey, Side>>,
}

struct Halves {
    partials: [Partial; 2],
    doubts: Doubts,
}

#[derive(Default)]
struct Doubts {
    /// The sessions that had no side yet, each with the one that it was given.
    guesses: HashMap<RunKey, Side>,
    misplaced: Vec<RunKey>,
    /// These have no value at all for the key of the split.
    valueless_calls: u64,
    undated_calls: u64,
}

impl<'a> Splitter<'a> {
    pub fn new(folds: &'a mut [Fold; 2], rule: &Rule) -> Self {
        let recipes = folds.each_ref().map(Fold::recipe);
        let sorter = Sorter {
            filter: folds[0].filter.clone(),
            rule: rule.clone(),
            recipes,
            sessions: RwLock::default(),
        };
        Self {
            folds,
            sorter: sorter.into(),
            undated_calls: 0,
            valueless_calls: 0,
            misplaced: Default::default(),
        }
    }

    pub fn caveats(&self) -> Vec<String> {
        let left_out = [
            (self.undated_calls, "of runs with no known start"),
            (self.valueless_calls, "without the key of the split"),
        ];
        let left_out = left_out.into_iter().filter(|&(calls, _)| calls > 0);
        let notes = left_out.map(|(calls, why)| {
            format!("left out of both sides: {} {why}", counted(calls, "call"))
        });
        let what = "counted as new in spite of a start before the split, which came only late in the input";
        let misplaced = counted(self.misplaced.len() as u64, "run");
        notes.chain((!self.misplaced.is_empty()).then(|| format!("{misplaced} {what}"))).collect()
    }
}

impl Sorter {
    fn sort(&self, batch: &Batch, rows: &[Row]) -> Halves {
        let batch = &PricedBatch::new(&self.filter.prices, batch);
        let (mut doubts, mut sieve) = (Doubts::default(), Sieve::new(&self.filter, batch));
        let mut side_of: Box<dyn FnMut(Subject<'_>) -> Option<Side>> = match &self.rule {
            Rule::At(split_at_ms) => {
                let of_scopes = self.sides_of_scopes(batch, rows, *split_at_ms, &mut doubts);
                Box::new(move |subject| match of_scopes[subject.scope.slot()] {
                    OfScope::Run(side) => side,
                    OfScope::NoRun => subject.at_ms.map(|at_ms| Side::of(at_ms, *split_at_ms)),
                })
            }
            Rule::By(filters, _) => {
                let mut sieves = filters.each_ref().map(|filter| Sieve::new(filter, batch));
                Box::new(move |subject| {
                    SIDES.into_iter().find(|&it| sieves[it as usize].keeps(subject))
                })
            }
        };
        let mut of_key = match &self.rule {
            Rule::At(_) => None,
            Rule::By(_, of_key) => Some(Sieve::new(of_key, batch)),
        };
        let mut halves = [(); 2].map(|()| Vec::with_capacity(rows.len()));
        for row in sieve.calls(rows).iter() {
            let subject = Subject::of_call(batch, row);
            match (side_of(subject), &mut of_key) {
                (Some(side), _) => halves[side as usize].push(*row),
                (None, Some(of_key)) => doubts.valueless_calls += u64::from(!of_key.keeps(subject)),
                (None, None) => doubts.undated_calls += 1,
            }
        }
        let of_split = of_key.map_or(Table::Runs, |of_key| of_key.picks_among());
        let picked = of_split.min(sieve.picks_among());
        let partials = SIDES.map(|side| {
            // A key that only calls have says nothing of turns, so both sides get those.
            let keeps = &mut |subject: Subject<'_>| {
                (of_split == Table::Calls || side_of(subject) == Some(side)) && sieve.keeps(subject)
            };
            let rows = std::mem::take(&mut halves[side as usize]);
            self.recipes[side as usize].partial(batch, rows.into(), keeps, picked)
        });
        Halves { partials, doubts }
    }

    fn sides_of_scopes(
        &self,
        batch: &Batch,
        rows: &[Row],
        split_at_ms: u64,
        doubts: &mut Doubts,
    ) -> Vec<OfScope> {
        let mut of_scopes = vec![OfScope::NoRun; batch.scopes.len() + 1];
        if batch.has_runs() {
            for (of_scope, run) in of_scopes[1..].iter_mut().zip(&batch.runs) {
                *of_scope =
                    OfScope::Run(run.start_ms.map(|start_ms| Side::of(start_ms, split_at_ms)));
            }
            return of_scopes;
        }
        let decided = self.sessions.read().unwrap_or_else(PoisonError::into_inner);
        for row in rows.iter().filter(|row| row.scope != ScopeId::NONE) {
            let own_side =
                batch.start_and_failure(row).map(|(at_ms, _)| Side::of(at_ms, split_at_ms));
            let known = &mut of_scopes[row.scope.slot()];
            if !matches!(known, OfScope::Run(Some(_))) && batch.run_name(row.scope).is_some() {
                let run = batch.run_key(row.scope);
                let guess = || Some(*doubts.guesses.entry(run).or_insert(own_side?));
                *known = OfScope::Run(decided.get(&run).copied().or_else(guess));
            }
            if own_side == Some(Side::Base) && matches!(known, OfScope::Run(Some(Side::New))) {
                doubts.misplaced.push(batch.run_key(row.scope));
            }
        }
        of_scopes
    }
}

#[derive(Clone, Copy)]
enum OfScope {
    NoRun,
    /// A run without any known time has no side.
    Run(Option<Side>),
}

impl Sink for Splitter<'_> {
    fn wanted(&self) -> Wanted {
        match &self.sorter.rule {
            Rule::At(_) => self.folds[0].wanted(),
            Rule::By(filters, _) => {
                self.sorter.filter.add_wants(filters[0].add_wants(self.folds[0].wanted()))
            }
        }
    }

    fn prepare(&self) -> Option<Prepare> {
        let sorter = self.sorter.clone();
        Some(Arc::new(move |batch, rows| Box::new(sorter.sort(batch, rows))))
    }

    fn begin_file(&mut self, name: &str) -> Result<()> {
        self.folds.iter_mut().try_for_each(|fold| fold.begin_file(name))
    }

    fn record(&mut self, Events { batch, rows, prepared, locate }: Events<'_>) -> Result<()> {
        let has_guessed_right = |halves: &Halves| {
            let decided = self.sorter.sessions.read().unwrap_or_else(PoisonError::into_inner);
            halves
                .doubts
                .guesses
                .iter()
                .all(|(run, side)| decided.get(run).is_none_or(|known| known == side))
                && (halves.doubts.undated_calls == 0 || batch.has_runs())
        };
        let halves =
            prepared.map(|prepared| *prepared.downcast::<Halves>().expect("`prepare` made it"));
        let Halves { partials, doubts } =
            halves.filter(has_guessed_right).unwrap_or_else(|| self.sorter.sort(batch, rows));
        if !doubts.guesses.is_empty() {
            self.sorter
                .sessions
                .write()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(doubts.guesses);
        }
        self.undated_calls += doubts.undated_calls;
        self.valueless_calls += doubts.valueless_calls;
        self.misplaced.extend(doubts.misplaced);
        for (half, fold) in partials.into_iter().zip(self.folds.iter_mut()) {
            fold.merge_partial(half, Events { batch, rows, prepared: None, locate: &mut *locate })?;
        }
        Ok(())
    }

    fn end_file(&mut self) {
        for fold in self.folds.iter_mut() {
            fold.end_file();
        }
    }
}

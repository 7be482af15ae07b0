//! Reads a trace into a report, and says on standard error what the report cannot.

use crate::app::cli::gate::Gate;
use crate::app::cli::{Stop, args, notes, progress};
use crate::app::view;
use crate::{Fold, Input, Prices, Reader, Reading, Report, Split};

pub struct Reporter<'a> {
    answer: &'a args::Answer,
    prices: Prices,
    quiet: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(answer: &'a args::Answer, reading: &args::Reading) -> Result<Self, Stop> {
        Ok(Self {
            answer,
            prices: answer.pricing.prices()?.unwrap_or_default(),
            quiet: reading.quiet,
        })
    }

    pub fn report(
        &self,
        reader: Reader,
        inputs: Vec<Input<'_>>,
        fold: Fold,
    ) -> Result<Report, Stop> {
        let mut fold = self.prepare(fold);
        let reading = progress::watch(reader, self.quiet, |reader| reader.fold(inputs, &mut fold))?;
        self.describe(&reading);
        self.finish(fold, &reading)
    }

    pub fn report_halves(
        &self,
        reader: Reader,
        inputs: Vec<Input<'_>>,
        split: &Split,
        folds: [Fold; 2],
    ) -> Result<[Report; 2], Stop> {
        let mut folds = folds.map(|fold| self.prepare(fold));
        let reading = progress::watch(reader, self.quiet, |reader| {
            reader.fold_split(inputs, split, &mut folds)
        })?;
        self.describe(&reading);
        let [base, new] = folds;
        Ok([self.finish(base, &reading)?, self.finish(new, &reading)?])
    }

    fn prepare(&self, fold: Fold) -> Fold {
        fold.max_errors(0)
            .with_prices(self.prices.clone())
            .with_secrets(self.answer.target.no_redact)
    }

    fn describe(&self, reading: &Reading) {
        // A gate may pass only because input was lost, so even --quiet does not hide that.
        if !self.quiet || !self.answer.fail_if.is_empty() && notes::has_losses(&reading.coverage) {
            notes::add_to_head(reading);
        }
    }

    fn finish(&self, fold: Fold, reading: &Reading) -> Result<Report, Stop> {
        if !self.quiet {
            for caveat in fold.caveats() {
                notes::note(&caveat);
            }
        }
        let mut report = fold.into_report()?;
        // Whoever gives prices has asked for a cost. Otherwise the head says what is missing.
        if !self.quiet
            && self.prices.list_date().is_none()
            && let Some(missing) = view::missing_cost(&report)
        {
            notes::note(&missing);
        }
        if report.all_calls.stats.calls == 0 && self.answer.fail_if.iter().any(Gate::is_of_calls) {
            notes::say(notes::NO_CALL_TO_GATE);
        }
        reading.explain(&mut report);
        Ok(report)
    }
}

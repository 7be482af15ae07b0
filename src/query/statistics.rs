//! The tests and intervals behind every verdict. `tests/interop` holds them against SciPy and statsmodels.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::erf::erfc;
use statrs::function::factorial::ln_binomial;

use crate::table::measures::Moments;

/// Chance alone gives a verdict at most this often.
pub const LEVEL: f64 = 0.05;
/// A normal variable is this many standard deviations from its mean as often as that.
const Z: f64 = 1.959_963_984_540_054;
/// Past this many degrees of freedom, a series in their inverse is more exact than the library's search.
const MANY_FREEDOMS: f64 = 1000.0;

/// What a comparison says of a figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It is higher in the new trace, by more than chance would explain.
    Rose,
    /// It is lower, likewise.
    Fell,
    /// Chance could explain the difference, or the figure is unknown.
    #[default]
    Unclear,
}

impl Verdict {
    pub fn of(is_clear: bool, difference: f64) -> Self {
        match difference {
            _ if !is_clear || difference == 0.0 => Self::Unclear,
            ..0.0 => Self::Fell,
            _ => Self::Rose,
        }
    }
}

/// Returns the wider of Welch's and the pooled interval for a difference of means, and the larger of their
/// p-values. Welch's alone is too narrow where a small sample of a skewed figure has missed the tail, and the
/// pooled one where it has hit it.
pub fn compare_means(base: &Moments, new: &Moments) -> ([f64; 2], f64) {
    let [base_count, new_count] = [base.count, new.count].map(|count| count as f64);
    let [base_error, new_error] = [base.variance() / base_count, new.variance() / new_count];
    let (squared_error, difference) = (base_error + new_error, new.mean() - base.mean());
    if squared_error == 0.0 {
        return ([difference; 2], f64::from(difference == 0.0));
    }
    let freedom = squared_error.powi(2)
        / (base_error.powi(2) / (base_count - 1.0) + new_error.powi(2) / (new_count - 1.0));
    let pooled_error = pooled_variance(base, new) * (1.0 / base_count + 1.0 / new_count);
    let (mut reach, mut p_value) = (0.0_f64, 0.0_f64);
    for (freedom, squared_error) in
        [(freedom, squared_error), (base_count + new_count - 2.0, pooled_error)]
    {
        reach = reach.max(t_quantile(freedom) * squared_error.sqrt());
        p_value =
            p_value.max(2.0 * students_t(freedom).sf(difference.abs() / squared_error.sqrt()));
    }
    ([difference - reach, difference + reach], p_value)
}

/// Returns the p-value of Pearson's chi-squared test for two shares, each a part and a whole. Yates's
/// correction keeps it cautious at small counts.
pub fn chi_squared(base: [u64; 2], new: [u64; 2]) -> f64 {
    let [[base_part, base_whole], [new_part, new_whole]] =
        [base, new].map(|it| it.map(|count| count as f64));
    let (whole, part) = (base_whole + new_whole, base_part + new_part);
    let excess = ((base_part * new_whole - new_part * base_whole).abs() - whole / 2.0).max(0.0);
    let statistic = whole * excess * excess / (base_whole * new_whole * part * (whole - part));
    if excess > 0.0 { erfc((statistic / 2.0).sqrt()) } else { 1.0 }
}

pub fn pooled_variance(base: &Moments, new: &Moments) -> f64 {
    let [base_freedom, new_freedom] = [base.count, new.count].map(|count| count as f64 - 1.0);
    (base_freedom * base.variance() + new_freedom * new.variance()) / (base_freedom + new_freedom)
}

/// Returns Newcombe's interval for a difference of shares, which joins Wilson's interval of each.
pub fn interval_of_shares(base: &Moments, new: &Moments) -> [f64; 2] {
    let [[base_below, base_above], [new_below, new_above]] = [base, new].map(|side| {
        let (share, count) = (side.mean(), side.count as f64);
        let centre = (share + Z * Z / (2.0 * count)) / (1.0 + Z * Z / count);
        let reach = Z * (share * (1.0 - share) / count + Z * Z / (4.0 * count * count)).sqrt()
            / (1.0 + Z * Z / count);
        [share - (centre - reach), centre + reach - share]
    });
    let difference = new.mean() - base.mean();
    [difference - new_below.hypot(base_above), difference + new_above.hypot(base_below)]
}

/// Returns the two-sided p-value of Fisher's exact test for two shares.
pub fn fisher(base: &Moments, new: &Moments) -> f64 {
    let (base_hits, hits) = (base.sum as u64, (base.sum + new.sum) as u64);
    let ln_ways =
        |in_base: u64| ln_binomial(base.count, in_base) + ln_binomial(new.count, hits - in_base);
    let possible = hits.saturating_sub(new.count)..=hits.min(base.count);
    chance_of_as_rare(possible.map(ln_ways), ln_ways(base_hits))
}

/// Returns the two-sided p-value of the exact sign test.
pub fn sign_test(ups: u64, downs: u64) -> f64 {
    let ln_ways = |up: u64| ln_binomial(ups + downs, up);
    chance_of_as_rare((0..=ups + downs).map(ln_ways), ln_ways(ups))
}

/// Takes the logarithm of the ways in which each outcome can come about, and of those for the one seen.
fn chance_of_as_rare(outcomes: impl Iterator<Item = f64> + Clone, seen: f64) -> f64 {
    // Outcomes that are equally rare may differ by rounding.
    const TOLERANCE: f64 = 1e-7;
    let most = outcomes.clone().fold(f64::MIN, f64::max);
    let (mut as_rare, mut all) = (0.0, 0.0);
    for ln_ways in outcomes {
        let ways = (ln_ways - most).exp();
        all += ways;
        as_rare += if ln_ways <= seen + TOLERANCE { ways } else { 0.0 };
    }
    as_rare / all
}

/// Pairs of figures, summed for a paired t-test. A pair that is never added counts as two zeros.
#[derive(Clone, Copy, Default)]
pub struct Pairs {
    pub sums: [f64; 2],
    squared_differences: f64,
}

impl Pairs {
    pub fn add(&mut self, [first, second]: [f64; 2]) {
        self.sums = [self.sums[0] + first, self.sums[1] + second];
        self.squared_differences += (first - second).powi(2);
    }

    /// Returns the two-sided p-value, given how many pairs there are in all. Differences that are all
    /// the same have no variance to go by, and are judged by their signs.
    pub fn p_value(&self, pairs: u64) -> f64 {
        let (count, sum) = (pairs as f64, self.sums[0] - self.sums[1]);
        let spread = self.squared_differences - sum * sum / count;
        if self.squared_differences == 0.0 {
            return 1.0;
        } else if spread <= 1e-9 * self.squared_differences {
            return sign_test(pairs, 0);
        }
        let t = sum.abs() / (count * spread / (count - 1.0)).sqrt();
        2.0 * students_t(count - 1.0).sf(t)
    }
}

/// Returns each p-value as Holm's method corrects it for the other tests. Each test comes with a weight, and
/// has that share of the level among the tests that are still undecided.
pub fn holm(tests: &[(f64, f64)]) -> Vec<f64> {
    let weighted = |test: usize| tests[test].0 / tests[test].1;
    let mut order: Vec<usize> = (0..tests.len()).collect();
    order.sort_by(|&left, &right| weighted(left).total_cmp(&weighted(right)));
    let (mut corrected, mut highest) = (vec![1.0; tests.len()], 0.0_f64);
    let mut weight_left: f64 = tests.iter().map(|&(_, weight)| weight).sum();
    for test in order {
        highest = highest.max(weighted(test) * weight_left);
        corrected[test] = highest.min(1.0);
        weight_left -= tests[test].1;
    }
    corrected
}

fn t_quantile(freedom: f64) -> f64 {
    if freedom < MANY_FREEDOMS {
        return students_t(freedom).inverse_cdf(1.0 - LEVEL / 2.0);
    }
    let second_term = (5.0 * Z.powi(5) + 16.0 * Z.powi(3) + 3.0 * Z) / 96.0;
    Z + (Z.powi(3) + Z) / 4.0 / freedom + second_term / freedom.powi(2)
}

fn students_t(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom).expect("there are two samples or more")
}

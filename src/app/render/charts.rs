//! The pictures of a page.

use std::ops::Range;

use maud::{Markup, html};

use crate::app::view::{Chart, Series, Table};
use crate::table::units::{self, counted, share};

/// Each is a hundred times the one before, or the next round figure.
const TICKS_MS: [u64; 6] = [1, 100, 10_000, 600_000, 36_000_000, 8_640_000_000];
const FINE_TICKS_MS: [u64; 7] = [1, 10, 100, 1000, 10_000, 60_000, 600_000];
/// Up to this many doublings leave room for the fine ticks.
const FEW_DOUBLINGS: usize = 14;
const TIME_TICKS: usize = 4;

/// The axis that all distributions of a table share, so that they can be compared down the column.
pub struct Durations(Range<usize>);

impl Durations {
    pub fn of(table: &Table) -> Self {
        let all = || table.rows.iter().flat_map(|row| &row.cells).map(|cell| &cell.distribution);
        let first = all()
            .filter_map(|counts| counts.iter().position(|&count| count > 0))
            .min()
            .unwrap_or(0);
        // Wide enough for two ticks.
        Self(first.saturating_sub(4)..all().map(Vec::len).max().unwrap_or(0).max(first + 4))
    }

    pub fn axis(&self) -> Markup {
        html! { "calls by time, log scale" (self.labels()) }
    }

    fn labels(&self) -> Markup {
        html! {
            div.ticks {
                @for (ms, at) in self.ticks() {
                    span style={ "left:" (percent(at / self.0.len() as f64)) } { (units::round_duration(ms)) }
                }
            }
        }
    }

    /// `counts` has one for each doubling.
    pub fn draw(&self, counts: &[u64]) -> Markup {
        let filled = counts.iter().enumerate().filter(|(_, count)| **count > 0);
        let Some((mode, &peak)) = filled.max_by_key(|(_, count)| **count) else {
            return html! {};
        };
        let bar = |(index, &count): (usize, &u64)| {
            let height = (share(count, peak) * 20.0).max(2.0);
            (count > 0).then(|| format!("M{} 20h.85v-{height:.0}h-.85z", index - self.0.start))
        };
        let [from, to] = [mode, mode + 1].map(|doubling| units::duration(lowest_ms(doubling)));
        html! {
            svg role="img" viewBox={ "0 0 " (self.0.len()) " 20" } preserveAspectRatio="none" {
                title { "Most often " (from) " to " (to) ": " (counted(peak, "call")) }
                path.grid d=(self.ticks().map(|(_, at)| format!("M{at:.1} 0v20")).collect::<String>()) {}
                path d=(counts.iter().enumerate().filter_map(bar).collect::<String>()) {}
            }
            // A narrow screen has no header above the column, so there each picture has its own labels.
            div.own-ticks aria-hidden="true" { (self.labels()) }
        }
    }

    /// Each with its place, in doublings from the start.
    fn ticks(&self) -> impl Iterator<Item = (u64, f64)> {
        let ticks: &[u64] = if self.0.len() <= FEW_DOUBLINGS { &FINE_TICKS_MS } else { &TICKS_MS };
        let place = |&ms: &u64| (ms, (ms as f64).log2() + 1.0 - self.0.start as f64);
        ticks.iter().map(place).filter(|&(_, at)| (0.0..=self.0.len() as f64).contains(&at))
    }
}

/// A slider over the points, so that a pointer, a finger or the arrow keys can read any of them.
pub fn over_time(Chart { points, series, .. }: &Chart, title: &str) -> Markup {
    let reading = |at: usize| {
        format!(
            "{}: {}",
            points[at].range,
            Vec::from_iter(series.iter().map(|it| &*it.bars[at].1)).join(", ")
        )
    };
    let plot = |series: &Series| {
        html! {
            @if let Some(peak) = series.peak() {
                p.peak { "Peak: " b { (series.bars[peak].1) } ", " (points[peak].range) }
                div.plot {
                    div.scale { span { (series.top) } span { "0" } }
                    div.timeline.failures[series.is_bad] {
                        @for (at, &(value, _)) in series.bars.iter().enumerate() {
                            span title=(reading(at)) { @if value > 0 { i style={ "height:" (percent(share(value, series.bars[peak].0))) } {} } }
                        }
                    }
                }
            }
        }
    };
    html! {
        div.chart role="slider" tabindex="0" aria-label=(title) aria-valuemin="0" aria-valuenow="0" aria-valuemax=(points.len() - 1) {
            @for series in series { (plot(series)) }
            div.times {
                @for (at, point) in points.iter().enumerate().step_by(points.len().div_ceil(TIME_TICKS)) {
                    span style={ "left:" (percent(share(at as u64, points.len() as u64))) } { (point.tick) }
                }
            }
        }
        output.note {}
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// The shortest duration with this many significant bits.
fn lowest_ms(doubling: usize) -> u64 {
    (1_u128 << doubling >> 1).try_into().unwrap_or(u64::MAX)
}

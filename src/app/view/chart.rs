//! Pictures of figures over time.

use super::{Body, Section};
use crate::query::report::{Bucket, Report};
use crate::table::Zone;
use crate::table::units::{self, counted, short_count};

/// Some series of bars that share their points.
pub struct Chart {
    pub points: Vec<Point>,
    /// Where the last point ends.
    pub end: String,
    pub series: Vec<Series>,
}

pub struct Point {
    /// What stands on the axis, and what says all that the point covers.
    pub tick: String,
    pub range: String,
}

/// Each has a scale of its own.
pub struct Series {
    /// It is a word of at most six letters.
    pub label: &'static str,
    pub is_bad: bool,
    /// For each point, its value and the words for that.
    pub bars: Vec<(u64, String)>,
    /// The highest value, in few characters.
    pub top: String,
}

impl Series {
    pub fn of_counts(
        label: &'static str,
        noun: &str,
        values: impl Iterator<Item = u64> + Clone,
    ) -> Self {
        let top = short_count(values.clone().max().unwrap_or(0));
        Self { label, is_bad: false, bars: values.map(|it| (it, counted(it, noun))).collect(), top }
    }

    /// Returns the position of the first highest bar, unless all are empty.
    pub fn peak(&self) -> Option<usize> {
        (0..self.bars.len())
            .rev()
            .max_by_key(|&at| self.bars[at].0)
            .filter(|&at| self.bars[at].0 > 0)
    }
}

pub fn of_calls(report: &Report, max_points: usize, zone: &Zone) -> Option<Section> {
    timeline(
        "Timeline",
        ["calls", "call"],
        &report.timeline,
        report.totals.total_events,
        max_points,
        zone,
    )
}

pub fn of_requests(report: &Report, max_points: usize, zone: &Zone) -> Option<Section> {
    let [_, all] = report.failed_turns()?;
    timeline(
        "Requests to models over time",
        ["sent", "request"],
        &report.turn_timeline,
        all,
        max_points,
        zone,
    )
}

fn timeline(
    title: &str,
    [label, noun]: [&'static str; 2],
    buckets: &[Bucket],
    all: u64,
    max_points: usize,
    zone: &Zone,
) -> Option<Section> {
    let buckets = Bucket::coarse(buckets, max_points);
    let [Bucket { width_ms, .. }, .., last] = buckets[..] else { return None };
    let time = |start_ms: u64, widths: u64| {
        units::time(start_ms.saturating_add(widths * width_ms), width_ms, zone)
    };
    let point = |&Bucket { start_ms, .. }: &Bucket| Point {
        tick: time(start_ms, 0),
        range: format!("{} to {}", time(start_ms, 0), time(start_ms, 1)),
    };
    let failures = Series::of_counts("failed", "failure", buckets.iter().map(|it| it.errors));
    let series = vec![
        Series::of_counts(label, noun, buckets.iter().map(|it| it.calls)),
        Series { is_bad: true, ..failures },
    ];
    let chart =
        Chart { points: buckets.iter().map(point).collect(), end: time(last.start_ms, 1), series };
    let dated: u64 = buckets.iter().map(|bucket| bucket.calls).sum();
    let note = (dated < all).then(|| {
        let share = units::percent(units::share(dated, all));
        format!(
            "It covers {} of the {} ({share}); the others have no known start.",
            units::count(dated),
            counted(all, noun)
        )
    });
    let title = format!("{title} ({} a bar, {zone})", units::round_duration(width_ms));
    Some(Section { notes: Vec::from_iter(note), ..Section::new(title, Body::Chart(chart)) })
}

//! As much of a report as fits one screen, the most telling first.

use super::{Page, Top, causes, groups, head, report as whole, story, tools};
use crate::query::report::Report;
use crate::table::Zone;

const FOOTER: &str =
    "--all shows every section and explains the columns; -o report.html makes a page.";
const MOST_ROWS: usize = 8;
/// Findings give way before the tables get shorter than this.
const FEW_ROWS: usize = 2;

/// With `rows`, each table has that many, whatever `fits` says.
pub fn first_screen(
    report: &Report,
    rows: Option<Top>,
    timeline_buckets: usize,
    zone: &Zone,
    fits: impl Fn(&Page) -> bool,
) -> Page {
    let is_grouped = report.groups.is_some() && rows.is_none();
    let main = |top: Top| {
        [
            story::story(report, top.prompts, zone),
            causes::of_runs(report, top),
            causes::of_turns(report, top),
            tools::by_time(report, top),
            causes::of_calls(report, top),
        ]
    };
    let with = |findings: usize, top: Top| {
        // Whoever asks for groups wants them more than the rest.
        let sections = match is_grouped {
            true => vec![groups::groups(report, Top { tools: 2 * top.tools, ..top })],
            false => [groups::groups(report, top)].into_iter().chain(main(top)).collect(),
        };
        let mut page = head::head(report);
        page.findings.truncate(findings);
        Page {
            sections: sections.into_iter().flatten().collect(),
            footer: Some(FOOTER.to_owned()),
            ..page
        }
    };
    if let Some(top) = rows {
        return with(usize::MAX, top);
    }
    let top = |rows: usize| Top {
        tools: rows,
        subtools: rows.div_ceil(3),
        failing: rows.min(3),
        causes: rows.div_ceil(2).max(rows.min(FEW_ROWS)),
        calls: 3,
        prompts: rows,
    };
    let sizes = (FEW_ROWS..=MOST_ROWS).rev().map(|rows| (usize::MAX, rows));
    let sizes = sizes.chain((0..=report.findings.len()).rev().map(|findings| (findings, 1)));
    let mut page = sizes
        .map(|(findings, rows)| with(findings, top(rows)))
        .find(&fits)
        .unwrap_or_else(|| with(0, top(0)));
    let extras = [
        whole::approvals(report, top(MOST_ROWS / 2)),
        whole::costliest(report, top(MOST_ROWS), zone),
        whole::models(report, top(MOST_ROWS)),
        tools::by_context(report, top(MOST_ROWS)),
        whole::slowest(report, top(MOST_ROWS), zone),
        whole::timeline(report, timeline_buckets, zone),
    ];
    let displaced = is_grouped.then(|| main(top(MOST_ROWS / 2))).into_iter().flatten();
    for section in displaced.chain(extras).flatten() {
        page.sections.push(section);
        if !fits(&page) {
            page.sections.pop();
        }
    }
    page
}

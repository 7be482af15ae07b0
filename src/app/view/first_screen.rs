//! As much of a report as fits one screen, the most telling first.

use super::{Page, Top, causes, chart, groups, head, report as whole, story, tools};
use crate::query::report::Report;
use crate::table::Zone;

const FOOTER: &str =
    "--all shows every section and explains the columns; -o report.html makes a page.";
const FOOTER_WITHOUT_COMMANDS: &str =
    "--all shows every section and each finding's command; -o report.html, a page.";
const MOST_ROWS: usize = 8;
/// Every finding and this many tools are shown, even if they take more than a screen.
const FEWEST_TOOLS: usize = 4;

/// With `rows`, each table has that many, whatever `fits` says.
pub fn first_screen(
    report: &Report,
    rows: Option<Top>,
    max_points: usize,
    zone: &Zone,
    fits: impl Fn(&Page) -> bool,
) -> Page {
    let mut head = head::head(report, zone);
    head.findings.iter_mut().for_each(|finding| finding.evidence = None);
    head.opening.extend(groups::groups(report, rows.map_or(Top::GROUPS, |top| top.groups)));
    head.footer = Some(FOOTER.to_owned());
    let main = |top: Top| {
        let sections = [
            story::story(report, top.prompts, zone).filter(|_| top.prompts > 0),
            causes::of_runs(report, top).filter(|_| top.causes > 0),
            causes::of_turns(report, top).filter(|_| top.causes > 0),
            tools::by_time(report, top),
            causes::of_calls(report, top).filter(|_| top.causes > 0),
        ];
        Vec::from_iter(sections.into_iter().flatten())
    };
    if let Some(top) = rows {
        return Page { sections: main(top), ..head };
    }

    let top = |rows: usize| Top {
        tools: rows.max(FEWEST_TOOLS),
        subtools: rows.saturating_sub(2).div_ceil(3),
        failing: rows.saturating_sub(2).min(3),
        causes: rows.div_ceil(2).max(rows.min(2)),
        calls: 3,
        prompts: rows.max(2),
        groups: Top::GROUPS,
    };
    let mut page = head;
    for rows in (0..=MOST_ROWS).rev() {
        page.sections = main(top(rows));
        if fits(&page) {
            break;
        }
    }
    // A table of groups may fill the screen by itself, and nothing is then gained by leaving more out.
    if page.opening.is_empty() && !fits(&page) {
        page.sections.iter_mut().for_each(|section| section.notes.clear());
        for last in (0..page.findings.len()).rev() {
            if !fits(&page) {
                (page.findings[last].command, page.footer) =
                    (None, Some(FOOTER_WITHOUT_COMMANDS.to_owned()));
            }
        }
    }
    let extras = [
        whole::approvals(report, top(MOST_ROWS / 2)),
        whole::costliest(report, top(MOST_ROWS), zone),
        whole::models(report, top(MOST_ROWS)),
        tools::by_context(report, top(MOST_ROWS)),
        whole::slowest(report, top(MOST_ROWS), zone),
        chart::of_calls(report, max_points, zone),
    ];
    for section in extras.into_iter().flatten() {
        page.sections.push(section);
        if !fits(&page) {
            page.sections.pop();
        }
    }
    page
}

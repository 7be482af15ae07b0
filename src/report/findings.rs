//! The few facts of a report that are most worth acting on.

use std::collections::HashSet;

use serde::Serialize;

use super::{Invocation, Metrics, Ranking, Report, ToolReport};
use crate::cause::CauseKind;
use crate::filter::{Flag, exact_glob};
use crate::fold::{Cause, is_edit};
use crate::model::server_of;
use crate::units::{bytes, count, counted, duration, percent, share, short_count};

const MAX_FINDINGS: usize = 5;
const NAME_CHARS: usize = 40;
const CAUSE_CHARS: usize = 90;

// Less than these is no finding, whatever its share.
const MIN_MS: u64 = 1000;
const MIN_TOKENS: u64 = 10_000;
const MIN_BYTES: u64 = 20_000;
const MIN_FAILURES: u64 = 3;
/// Of the time or the tokens, for a command or a tool.
const LARGE_SHARE: f64 = 0.15;
/// Naming a tool that has this much says little, so its heaviest command is named instead.
const NEARLY_ALL: f64 = 0.9;
/// Of the calls or their time, for a failure or a loop.
const NOTABLE_SHARE: f64 = 0.02;

/// One fact, with its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// A sentence with its figure and its share.
    pub text: String,
    /// What shows the calls behind it, quoted for a POSIX shell.
    pub command: String,
}

/// What a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A cause that lost the most time, or that came most often.
    Failure,
    /// A tool or a command that has many of the failures, for different causes.
    FailingTool,
    /// The tool or command that took the most time.
    Time,
    /// Time spent waiting.
    Waiting,
    /// The tool whose calls cost the most tokens.
    Tokens,
    /// What was in the context before the first call.
    StartingContext,
    /// A call that was made again and again, with the same result or failing each time.
    Loop,
    /// MCP servers that were on offer and never called.
    UnusedServer,
}

/// With its share of the calls, the time or the tokens.
type Ranked = (f64, Finding);

struct Finder<'a> {
    report: &'a Report,
    invocation: &'a Invocation,
}

/// A tool, or one of its subtools.
#[derive(Clone, Copy)]
struct Named<'a> {
    tool: &'a str,
    subtool: Option<&'a str>,
    metrics: &'a Metrics,
}

/// The costliest first. Failures, time and tokens each have a place before any has a second.
pub fn of(report: &Report, invocation: &Invocation) -> Vec<Finding> {
    let finder = Finder { report, invocation };
    let (causes, by_share) =
        (finder.causes(), |left: &Ranked, right: &Ranked| right.0.total_cmp(&left.0));
    let [costliest, commonest] = causes.map(|cause| finder.failure(cause?));
    let families = [
        vec![costliest, commonest, finder.failing_tool(causes)],
        vec![finder.time()],
        vec![finder.tokens()],
    ];
    let others = [
        finder.starting_context(),
        finder.waiting(),
        finder.repeat().or_else(|| finder.streak()),
        finder.unused_servers(),
    ];
    let (mut kept, mut rest) = (Vec::new(), Vec::from_iter(others.into_iter().flatten()));
    for family in families {
        let mut found = family.into_iter().flatten();
        kept.extend(found.next());
        rest.extend(found);
    }
    rest.sort_by(by_share);
    kept.extend(rest);
    kept.truncate(MAX_FINDINGS);
    kept.sort_by(by_share);
    kept.into_iter().map(|(_, finding)| finding).collect()
}

impl<'a> Finder<'a> {
    /// The one that lost the most time, if that is much, and the one that came most often.
    fn causes(&self) -> [Option<&'a Cause>; 2] {
        let causes = || {
            self.report
                .causes
                .iter()
                .rev()
                .filter(|cause| matches!(cause.kind, CauseKind::Failure | CauseKind::Denial))
        };
        let costliest = causes().max_by_key(|cause| cause.total_duration_ms);
        let costliest = costliest.filter(|cause| {
            cause.total_duration_ms >= MIN_MS
                && self.of_time(cause.total_duration_ms) >= NOTABLE_SHARE
        });
        let commonest = causes()
            .max_by_key(|cause| cause.count)
            .filter(|cause| self.are_many_failures(cause.count));
        [
            costliest,
            commonest
                .filter(|cause| costliest.is_none_or(|costliest| cause.count > costliest.count)),
        ]
    }

    fn failure(&self, cause: &Cause) -> Option<Ranked> {
        let (of_calls, of_time) =
            (self.of_calls(cause.count), self.of_time(cause.total_duration_ms));
        let at_least = if cause.lower_bound { "at least " } else { "" };
        let lost = match cause.total_duration_ms {
            ms @ MIN_MS.. => {
                format!(", losing {} ({} of all tool time)", duration(ms), percent(of_time))
            }
            _ => String::new(),
        };
        let text = match &cause.tool {
            Some(tool) => {
                let (tool, why) = (cut(tool, NAME_CHARS), cut(&cause.cause, CAUSE_CHARS));
                format!(
                    "{tool} failed {at_least}{} ({} of calls){lost}, with: {why}",
                    times(cause.count),
                    percent(of_calls)
                )
            }
            None => format!(
                "A rule or a hook denied {} ({} of all){lost}.",
                counted(cause.count, "call"),
                percent(of_calls)
            ),
        };
        self.found(
            FindingKind::Failure,
            of_calls.max(of_time),
            text,
            &[("--cause", cause.id.to_string())],
        )
    }

    /// Unless one of `causes` already accounts for most of its failures.
    fn failing_tool(&self, causes: [Option<&Cause>; 2]) -> Option<Ranked> {
        let failures = self.report.totals.total_errors;
        let worst = self.heaviest(|it| it.stats.errors, failures, NEARLY_ALL)?;
        let stats = &worst.metrics.stats;
        let of_tool = |cause: &&Cause| cause.tool.as_deref() == Some(worst.tool);
        let is_told = causes
            .into_iter()
            .flatten()
            .filter(of_tool)
            .any(|cause| 2 * cause.count > stats.errors);
        let has_own_causes = self.report.causes.iter().filter(of_tool).nth(1).is_some();
        (has_own_causes && !is_told && self.are_many_failures(stats.errors)).then_some(())?;
        let text = format!(
            "{} failed in {} of its {}, {} of all failures.",
            worst.name(),
            if stats.errors == stats.calls { "all".to_owned() } else { count(stats.errors) },
            counted(stats.calls, "call"),
            percent(share(stats.errors, failures))
        );
        let flags = [worst.flag(), ("--status", "error".into())];
        self.found(FindingKind::FailingTool, self.of_calls(stats.errors), text, &flags)
    }

    fn time(&self) -> Option<Ranked> {
        const SLOW_MS: u64 = 5000;
        let (ranking, all) = (self.report.ranked_by, &self.report.all_calls);
        let ms = |named: &Named<'_>| ranking.time_ms(named.metrics);
        let part = |named: &Named<'_>| share(ms(named), ranking.time_ms(all));
        let top = self.heaviest(|it| ranking.time_ms(it), ranking.time_ms(all), 0.0)?;
        let calls = top.metrics.timed_calls;
        let is_slow = part(&top) >= 1.5 * share(calls, all.timed_calls)
            || ms(&top) / calls.max(1) >= SLOW_MS
            || ms(&top) >= MIN_MS * calls && part(&top) >= 0.5 && calls < all.timed_calls;
        (is_slow && ms(&top) >= MIN_MS && part(&top) >= LARGE_SHARE).then_some(())?;
        let of = if ranking == Ranking::CappedWorkMs { "the tools' work" } else { "all tool time" };
        let caveat = match top.metrics.work_ms {
            // An edit itself takes milliseconds.
            _ if ranking == Ranking::CappedWorkMs && is_edit(top.tool) => {
                ", with any waits for approval".to_owned()
            }
            work_ms if ranking == Ranking::CappedWorkMs && work_ms > ms(&top) => {
                format!(" ({} if no call is capped at 2m)", duration(work_ms))
            }
            _ => String::new(),
        };
        let text = format!(
            "{} took {} in {}, {} of {of}{caveat}.",
            top.name(),
            duration(ms(&top)),
            counted(calls, "call"),
            percent(part(&top))
        );
        self.found(
            FindingKind::Time,
            part(&top),
            text,
            &[top.flag(), ("--sort", "duration".into())],
        )
    }

    fn waiting(&self) -> Option<Ranked> {
        let ms = self.report.all_calls.waiting_ms;
        (ms >= 60 * MIN_MS && self.of_time(ms) >= 2.0 * LARGE_SHARE).then_some(())?;
        let most = self.heaviest(|it| it.waiting_ms, ms, NEARLY_ALL)?;
        let text = format!(
            "Calls waited {} for the user or for other calls, {} of all tool time; {} waited most.",
            duration(ms),
            percent(self.of_time(ms)),
            most.name()
        );
        self.found(
            FindingKind::Waiting,
            self.of_time(ms),
            text,
            &[most.flag(), ("--sort", "duration".into())],
        )
    }

    /// By the best measure that the trace has.
    fn tokens(&self) -> Option<Ranked> {
        let all = &self.report.all_calls;
        let most = |weight: fn(&Metrics) -> u64, total: u64, least: u64| {
            let top = self.heaviest(weight, total, NEARLY_ALL)?;
            let amount = weight(top.metrics);
            (amount >= least).then(|| (top, amount, share(amount, total)))
        };
        let stands_out = |&(top, _, part): &(Named<'_>, u64, f64)| {
            part >= LARGE_SHARE && part >= 1.25 * self.of_calls(top.metrics.stats.calls)
        };
        let (top, part, text, sort) = if let Some(carried) =
            all.carried_tokens.filter(|&tokens| tokens > 0)
        {
            let (total, of) =
                self.report.context.map_or((carried, "what all calls carried"), |context| {
                    (context.total(), "the models' input")
                });
            let (top, tokens, part) = most(|it| it.carried_tokens.unwrap_or(0), total, MIN_TOKENS)
                .filter(|it| it.2 >= LARGE_SHARE / 3.0)?;
            let text = format!(
                "{} cost {} tokens as later turns reread its {}, {} of {of}.",
                top.name(),
                short_count(tokens),
                counted(top.metrics.stats.calls, "call"),
                percent(part)
            );
            (top, part, text, "carried")
        } else if all.context_bytes > 0 {
            let (top, size, part) = most(|it| it.context_bytes, all.context_bytes, MIN_BYTES)
                .filter(|it| stands_out(it) || it.2 >= 0.5)?;
            let text = format!(
                "{} put {} into the context in {}, {} of what all calls did.",
                top.name(),
                bytes(size),
                counted(top.metrics.stats.calls, "call"),
                percent(part)
            );
            (top, part, text, "size")
        } else {
            let tokens =
                |it: &Metrics| it.stats.input_tokens.saturating_add(it.stats.output_tokens);
            let (top, tokens, part) = most(tokens, tokens(all), MIN_TOKENS).filter(stands_out)?;
            let text = format!(
                "{} took {} tokens in {}, {} of all.",
                top.name(),
                short_count(tokens),
                counted(top.metrics.stats.calls, "call"),
                percent(part)
            );
            (top, part, text, "time")
        };
        self.found(FindingKind::Tokens, part, text, &[top.flag(), ("--sort", sort.into())])
    }

    fn starting_context(&self) -> Option<Ranked> {
        let context = self.report.context?;
        let part = share(context.start_tokens, context.total());
        (context.start_tokens >= 5 * MIN_TOKENS && part >= 2.0 * LARGE_SHARE).then_some(())?;
        let text = format!(
            "The starting context took {} tokens over {}, {} of the models' input.",
            short_count(context.start_tokens),
            counted(self.report.models.iter().flatten().map(|model| model.turns).sum(), "turn"),
            percent(part)
        );
        Some((
            part,
            Finding {
                kind: FindingKind::StartingContext,
                text,
                command: self.invocation.report_by("session"),
            },
        ))
    }

    fn repeat(&self) -> Option<Ranked> {
        let part = |count, ms: Option<u64>| self.of_calls(count).max(self.of_time(ms.unwrap_or(0)));
        let repeats =
            self.report.repeats.iter().rev().map(|it| (part(it.count, it.total_duration_ms), it));
        let (part, repeat) = repeats
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .filter(|it| it.0 >= NOTABLE_SHARE)?;
        let named = Named {
            tool: &repeat.tool,
            subtool: repeat.subtool.as_deref(),
            metrics: &self.report.all_calls,
        };
        let text = format!(
            "{} ran {} with the same arguments and result{}{}",
            named.name(),
            times(repeat.count),
            self.cost(repeat.count, repeat.total_duration_ms.unwrap_or(0)),
            repeat
                .argument
                .as_deref()
                .map_or(".".to_owned(), |it| format!(": {}", cut(it, CAUSE_CHARS)))
        );
        let session = repeat
            .session
            .as_deref()
            .map(|session| ("--where", format!("session={}", exact_glob(session))));
        self.found(
            FindingKind::Loop,
            part,
            text,
            &Vec::from_iter([named.flag()].into_iter().chain(session)),
        )
    }

    fn streak(&self) -> Option<Ranked> {
        let streak = self.report.streaks.first()?;
        let part = self.of_calls(streak.errors).max(self.of_time(streak.total_duration_ms));
        (part >= NOTABLE_SHARE).then_some(())?;
        let named = Named {
            tool: &streak.tool,
            subtool: streak.subtool.as_deref(),
            metrics: &self.report.all_calls,
        };
        let text = format!(
            "{} failed {} in a row{}.",
            named.name(),
            times(streak.errors),
            self.cost(streak.errors, streak.total_duration_ms)
        );
        let file = streak
            .position
            .as_ref()
            .filter(|_| self.report.coverage.files > 1)
            .map(|at| ("--where", format!("file={}", exact_glob(&at.file))));
        self.found(
            FindingKind::Loop,
            part,
            text,
            &Vec::from_iter([named.flag(), ("--status", "error".into())].into_iter().chain(file)),
        )
    }

    /// What it costs is not recorded, so it comes last.
    fn unused_servers(&self) -> Option<Ranked> {
        let unused = &self.report.unused_servers;
        let used: HashSet<_> =
            self.report.tools.iter().filter_map(|tool| server_of(&tool.tool)).collect();
        let (of, names) = (
            counted((unused.len() + used.len()) as u64, "MCP server"),
            cut(&unused.join(", "), CAUSE_CHARS),
        );
        let text = format!("Of {of}, {} had no call: {names}", unused.len());
        (!unused.is_empty()).then(|| {
            (
                0.0,
                Finding {
                    kind: FindingKind::UnusedServer,
                    text,
                    command: self.invocation.report_by("server"),
                },
            )
        })
    }

    /// The tool with the most `weight`. If that has `least_share` of the `total`, its heaviest subtool
    /// says more, unless the weight is spread over many or lies with calls that have none.
    fn heaviest(
        &self,
        weight: impl Fn(&Metrics) -> u64,
        total: u64,
        least_share: f64,
    ) -> Option<Named<'a>> {
        let ToolReport { tool, metrics, subtools } =
            self.report.tools.iter().rev().max_by_key(|tool| weight(&tool.metrics))?;
        let unnamed = subtools
            .iter()
            .map(|it| weight(&it.metrics))
            .fold(weight(metrics), u64::saturating_sub);
        let says_more = |part: &Metrics| {
            part.stats.calls == metrics.stats.calls
                || share(weight(metrics), total) >= least_share
                    && share(weight(part), total) >= LARGE_SHARE
                    && weight(part) >= unnamed
        };
        let part = subtools
            .iter()
            .rev()
            .max_by_key(|it| weight(&it.metrics))
            .filter(|it| says_more(&it.metrics));
        Some(Named {
            tool,
            subtool: part.map(|it| &*it.subtool),
            metrics: part.map_or(metrics, |it| &it.metrics),
        })
    }

    fn are_many_failures(&self, failures: u64) -> bool {
        let is_unhealthy = self.of_calls(self.report.totals.total_errors) >= NOTABLE_SHARE / 2.0;
        is_unhealthy && failures >= MIN_FAILURES || self.of_calls(failures) >= 2.5 * NOTABLE_SHARE
    }

    fn cost(&self, calls: u64, ms: u64) -> String {
        match ms {
            MIN_MS.. if self.of_time(ms) > self.of_calls(calls) => format!(
                ", taking {} ({} of all tool time)",
                duration(ms),
                percent(self.of_time(ms))
            ),
            _ => format!(" ({} of calls)", percent(self.of_calls(calls))),
        }
    }

    fn of_calls(&self, calls: u64) -> f64 {
        share(calls, self.report.totals.total_events)
    }

    fn of_time(&self, ms: u64) -> f64 {
        share(ms, self.report.totals.total_duration_ms)
    }

    fn found(&self, kind: FindingKind, part: f64, text: String, flags: &[Flag]) -> Option<Ranked> {
        Some((part, Finding { kind, text, command: self.invocation.calls(flags) }))
    }
}

impl Named<'_> {
    fn whole_name(self) -> String {
        self.subtool
            .map_or_else(|| self.tool.to_owned(), |subtool| format!("{}: {subtool}", self.tool))
    }

    fn name(self) -> String {
        cut(&self.whole_name(), NAME_CHARS)
    }

    fn flag(self) -> Flag {
        ("--tool", exact_glob(&self.whole_name()))
    }
}

fn times(number: u64) -> String {
    if number == 1 { "once".to_owned() } else { counted(number, "time") }
}

fn cut(text: &str, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

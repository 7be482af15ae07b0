//! Findings on where the time and the tokens went.

use std::collections::HashSet;

use super::{
    CAUSE_CHARS, Finder, Finding, FindingKind, LARGE_SHARE, MIN_MS, NEARLY_ALL, Named, Ranked, cut,
};
use crate::model::{is_edit, server_of};
use crate::report::{Metrics, Ranking};
use crate::units::{bytes, counted, duration, percent, share, short_count};

// Less than these is no finding, whatever its share.
const MIN_TOKENS: u64 = 10_000;
const MIN_BYTES: u64 = 20_000;

impl Finder<'_> {
    pub fn time(&self) -> Option<Ranked> {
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

    pub fn waiting(&self) -> Option<Ranked> {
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
    pub fn tokens(&self) -> Option<Ranked> {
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

    pub fn starting_context(&self) -> Option<Ranked> {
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
                command: self.invocation.whole_report(),
            },
        ))
    }

    /// What it costs is not recorded, so it comes last.
    pub fn unused_servers(&self) -> Option<Ranked> {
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
                    command: self.invocation.whole_report(),
                },
            )
        })
    }
}

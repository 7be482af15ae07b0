//! Findings on where the dollars and the tokens went.

use std::collections::HashSet;

use super::finder::{
    CAUSE_CHARS, Finder, Found, LARGE_SHARE, NAME_CHARS, NEARLY_ALL, NOTABLE_SHARE, Named, cut,
    times,
};
use super::{Figures, FindingKind};
use crate::query::fold::{CostlyRun, Exhibit, Prompt, Repeat, Topic};
use crate::query::report::Metrics;
use crate::table::filter::exact_glob;
use crate::table::prices::{Cost, Usd};
use crate::table::units::{self, bytes, counted, dollars, duration, percent, share, short_count};
use crate::table::{Rate, server_of};

// Less than these is no finding, whatever its share.
const MIN_TOKENS: u64 = 10_000;
const MIN_BYTES: u64 = 20_000;
const MIN_COST: Usd = Usd(50_000_000);
/// Coding agents begin with 10,000 to 30,000 tokens of their own.
const LARGE_START_TOKENS: u64 = 50_000;

impl<'a> Finder<'a> {
    pub fn costly_run(&self) -> Option<Found> {
        let run = self.report.costliest_runs.first().filter(|run| run.cost.at_least >= MIN_COST)?;
        let title = run
            .title
            .as_ref()
            .map(|title| format!(" ({})", cut(title, NAME_CHARS)))
            .unwrap_or_default();
        let text = format!(
            "{} cost {}; the costliest was {}{title}, at {} ({} of that) for {}.",
            self.runs(self.run_count()),
            units::cost(self.report.cost()?)?,
            cut(&run.run, NAME_CHARS),
            units::cost(run.cost)?,
            percent(self.of_cost(run.cost)),
            counted(run.calls, "call")
        );
        let figures = Figures {
            name: Some(run.run.clone()),
            count: Some(run.calls),
            runs: Some(self.run_count()),
            ..self.cost_figures(run.cost)
        };
        let exhibit = |run: &CostlyRun| Exhibit {
            run: Some(run.run.clone()),
            text: run.title.clone(),
            started_at_ms: run.started_at_ms,
            duration_ms: run.duration_ms,
            tokens: Some(run.input_tokens),
            cost_usd: run.cost.exact(),
            ..Exhibit::default()
        };
        let command = self.invocation.list("runs", &[("--sort", "cost_usd".into())]);
        // One of a few runs has a large share by itself, so only what it has beyond its due counts.
        let weight = self.of_cost(run.cost) - share(2, self.run_count());
        Some(
            Found::new(FindingKind::CostlyRun, weight, text, command, figures)
                .shown_by(self.report.costliest_runs.iter().map(exhibit)),
        )
    }

    pub fn costly_prompt(&self) -> Option<Found> {
        let mut prompts: Vec<&Prompt> = self
            .report
            .prompts
            .iter()
            .filter(|it| it.prompt.is_some() && it.cost.is_some())
            .collect();
        prompts.sort_by_key(|prompt| std::cmp::Reverse(prompt.cost.map(|cost| cost.at_least)));
        let [prompt, _, ..] = prompts[..] else { return None };
        let (number, cost) =
            (prompt.prompt?, prompt.cost.filter(|cost| cost.at_least >= MIN_COST)?);
        let lasted =
            prompt.duration_ms.map(|ms| format!(" over {}", duration(ms))).unwrap_or_default();
        let words =
            prompt.text.as_ref().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let text = format!(
            "The session cost {}; prompt {number} cost {} ({} of that) in {}{lasted}{}",
            units::cost(self.report.cost()?)?,
            units::cost(cost)?,
            percent(self.of_cost(cost)),
            counted(prompt.turns, "turn"),
            words.map_or(".".to_owned(), |words| format!(": {}", cut(&words, CAUSE_CHARS)))
        );
        let figures = Figures {
            name: Some(number.to_string()),
            count: Some(prompt.turns),
            duration_ms: prompt.duration_ms,
            ..self.cost_figures(cost)
        };
        let exhibit = |prompt: &&Prompt| Exhibit {
            name: prompt.prompt.map(|number| format!("prompt {number}")),
            text: prompt.text.clone(),
            started_at_ms: prompt.started_at_ms,
            duration_ms: prompt.duration_ms,
            tokens: prompt.input_tokens,
            cost_usd: prompt.cost.and_then(Cost::exact),
            position: prompt.position.clone(),
            ..Exhibit::default()
        };
        let command = self.invocation.list(
            "turns",
            &[("--where", format!("prompt={number}")), ("--sort", "cost_usd".into())],
        );
        Some(
            Found::new(FindingKind::CostlyPrompt, self.of_cost(cost), text, command, figures)
                .shown_by(prompts.iter().map(exhibit)),
        )
    }

    pub fn cache_breaks(&self) -> Option<Found> {
        let breaks = self.report.cache_breaks.as_ref()?;
        let (total, most) = (&breaks.total, breaks.by_reason.first()?);
        let (weight, amount) = self.amount(total.lost_tokens, Some(total.cost));
        if weight < NOTABLE_SHARE {
            return None;
        }
        let why = match most.reason.as_deref()? {
            "unknown" => "for a reason that the log does not give".to_owned(),
            "pause" => "after a pause in which the cache expired".to_owned(),
            "model_changed" => "after a change of model".to_owned(),
            stated => format!("with the reason {stated}"),
        };
        let how_many = if most.count < total.count {
            format!(", {} of them", units::count(most.count))
        } else {
            ",".to_owned()
        };
        let text = format!(
            "The prompt cache broke {}{how_many} {why}. That cost {amount}.",
            times(total.count)
        );
        let figures = Figures {
            name: most.reason.clone(),
            count: Some(total.count),
            ..self.token_figures(total.lost_tokens, Some(total.cost))
        };
        let command = self.invocation.list(
            "turns",
            &[("--where", "cache_break=*".into()), ("--sort", "lost_tokens".into())],
        );
        Some(
            Found::new(FindingKind::CacheBreaks, weight, text, command, figures)
                .shown_by(self.exhibits(Topic::CacheBreak)),
        )
    }

    pub fn repeat(&mut self) -> Option<Found> {
        let of_cost = |repeat: &Repeat| {
            self.amount(repeat.carried_tokens.unwrap_or(0), repeat.carried_cost).0
        };
        let weigh = |repeat: &Repeat| self.of_calls(repeat.count).max(of_cost(repeat));
        let is_told = |repeat: &Repeat| {
            let told =
                self.report.causes.iter().filter(|cause| self.told_causes.contains(&cause.id));
            told.flat_map(|cause| &cause.exhibits)
                .any(|exhibit| exhibit.position == repeat.position)
        };
        let repeats = self.report.repeats.iter().rev().filter(|repeat| !is_told(repeat));
        let repeat = repeats.max_by(|left, right| weigh(left).total_cmp(&weigh(right)))?;
        if weigh(repeat) < NOTABLE_SHARE {
            return None;
        }
        // Several commands may go round in one cycle.
        let of_its_session =
            self.report.repeats.iter().filter(|other| other.session == repeat.session);
        let all_repeats = of_its_session.map(|other| other.count).fold(0, u64::saturating_add);
        // A repeat touches one run, and so weighs no more than a failure that does.
        let most = if self.run_count() > 1 { share(1, self.run_count()) / 2.0 } else { 1.0 };
        let weight = self.of_calls(all_repeats).min(most).max(of_cost(repeat));
        let (named, carried) = (
            Named { tool: &repeat.tool, subtool: repeat.subtool.as_deref() },
            repeat.carried_tokens.unwrap_or(0),
        );
        let mut text = format!(
            "{} ran {} with the same arguments and result",
            named.name(),
            times(repeat.count)
        );
        let of_turns = self.cost_of_calls(all_repeats).filter(|&cost| {
            cost >= MIN_COST && cost > repeat.carried_cost.unwrap_or_default().at_least
        });
        text += &match (of_turns, carried) {
            (Some(cost), _) => format!(
                "; such repeats were {} ({} of all) and cost about {}",
                counted(all_repeats, "call"),
                percent(self.of_calls(all_repeats)),
                dollars(cost.billionths())
            ),
            (None, MIN_TOKENS..) => {
                format!(", which cost {}", self.amount(carried, repeat.carried_cost).1)
            }
            _ => format!(" ({} of all calls)", percent(self.of_calls(repeat.count))),
        };
        text += &match (&repeat.argument, &repeat.position) {
            (Some(argument), _) => format!(": {}", cut(argument, CAUSE_CHARS)),
            (None, Some(first)) => {
                format!(", first at line {} of {}.", first.line, file_name(&first.file))
            }
            (None, None) => ".".to_owned(),
        };
        let mut flags = vec![named.flag()];
        flags.extend(
            repeat
                .session
                .as_deref()
                .map(|session| ("--where", format!("session={}", exact_glob(session)))),
        );
        let figures = Figures {
            count: Some(repeat.count),
            tokens: repeat.carried_tokens,
            cost: of_turns.map(Cost::from).or(repeat.carried_cost),
            ..named.figures()
        };
        let first = Exhibit {
            run: repeat.session.clone(),
            name: Some(repeat.tool.clone()),
            subtool: repeat.subtool.clone(),
            text: repeat.argument.clone(),
            position: repeat.position.clone(),
            ..Exhibit::default()
        };
        self.told_repeat = Some((&repeat.tool, carried));
        Some(
            Found::new(
                FindingKind::Loop,
                weight,
                text,
                self.invocation.list("calls", &flags),
                figures,
            )
            .shown_by([first]),
        )
    }

    /// Tells of the tool that cost most, by the best measure that the trace has.
    pub fn tokens(&self) -> Option<Found> {
        let all = &self.report.all_calls;
        if all.carried_tokens > Some(0) {
            return self.carried();
        }
        let has_sizes = all.context_bytes > 0;
        let amount_of = |of: &Metrics| {
            if has_sizes {
                of.context_bytes
            } else {
                of.stats.input_tokens.saturating_add(of.stats.output_tokens)
            }
        };
        let (named, metrics) = self.heaviest(amount_of, amount_of(all), NEARLY_ALL)?;
        let (amount, calls) = (amount_of(metrics), metrics.stats.calls);
        let part = share(amount, amount_of(all));
        let stands_out =
            part >= LARGE_SHARE && part >= 1.25 * self.of_calls(calls) || has_sizes && part >= 0.5;
        if !stands_out || amount < if has_sizes { MIN_BYTES } else { MIN_TOKENS } {
            return None;
        }

        let mut figures = Figures {
            count: Some(calls),
            share: Some(Rate::new(amount, amount_of(all))),
            ..named.figures()
        };
        let (name, calls, of_all) = (named.name(), counted(calls, "call"), percent(part));
        let (text, sort) = if has_sizes {
            figures.context_bytes = Some(amount);
            (
                format!(
                    "{name} put {} into the context in {calls}, {of_all} of what all calls did.",
                    bytes(amount)
                ),
                "size",
            )
        } else {
            figures.tokens = Some(amount);
            (
                format!(
                    "{name} took {} tokens in {calls}, {of_all} of all calls' tokens.",
                    short_count(amount)
                ),
                "input_tokens",
            )
        };
        let command = self.invocation.list("calls", &[named.flag(), ("--sort", sort.into())]);
        let evidence = self.exhibits_of(named, Topic::Carried, &self.report.largest);
        // Such a share says where the tokens went, and not that they could be saved.
        Some(Found::new(FindingKind::Tokens, part / 2.0, text, command, figures).shown_by(evidence))
    }

    fn carried(&self) -> Option<Found> {
        let carried = |of: &Metrics| of.carried_tokens.unwrap_or(0);
        let (named, metrics) = self.heaviest(carried, self.input_tokens(), NEARLY_ALL)?;
        let (tokens, calls) = (carried(metrics), metrics.stats.calls);
        let (weight, amount) = self.amount(tokens, metrics.carried_cost);
        let is_told = self
            .told_repeat
            .is_some_and(|(tool, repeated)| tool == named.tool && 2 * repeated > tokens);
        if tokens < MIN_TOKENS || weight < LARGE_SHARE / 3.0 || is_told {
            return None;
        }
        let text = format!(
            "Keeping the arguments and results of {} of {} in the context cost {amount}.",
            counted(calls, "call"),
            named.name()
        );
        let own = named.figures();
        let figures = Figures {
            tool: own.tool,
            subtool: own.subtool,
            count: Some(calls),
            ..self.token_figures(tokens, metrics.carried_cost)
        };
        let command = self.invocation.list("calls", &[named.flag(), ("--sort", "carried".into())]);
        let evidence = self.exhibits_of(named, Topic::Carried, &self.report.largest);
        Some(Found::new(FindingKind::Tokens, weight, text, command, figures).shown_by(evidence))
    }

    pub fn starting_context(&self) -> Option<Found> {
        let tokens = self.report.context?.start_tokens;
        let turns: u64 = self
            .report
            .models
            .iter()
            .flatten()
            .map(|model| model.turns)
            .fold(0, u64::saturating_add);
        let part = share(tokens, self.input_tokens());
        if tokens / turns.max(1) < LARGE_START_TOKENS || part < 2.0 * LARGE_SHARE {
            return None;
        }
        let input_cost = self.report.input_cost;
        let cost = Cost {
            at_least: Usd((input_cost.at_least.billionths() as f64 * part) as u64),
            ..input_cost
        };
        let (weight, amount) = self.amount(tokens, Some(cost));
        let text = format!(
            "The context held {} tokens before the first call, and {} read that. It cost {amount}.",
            short_count(tokens / turns.max(1)),
            counted(turns, "turn")
        );
        let figures = Figures { count: Some(turns), ..self.token_figures(tokens, Some(cost)) };
        let command = self.invocation.list("turns", &[("--sort", "order".into())]);
        Some(Found::new(FindingKind::StartingContext, weight / 2.0, text, command, figures))
    }

    /// No log records what such a server costs, so the finding comes last.
    pub fn unused_servers(&self) -> Option<Found> {
        let unused = &self.report.unused_servers;
        if unused.is_empty() {
            return None;
        }
        let used: HashSet<_> =
            self.report.tools.iter().filter_map(|tool| server_of(&tool.tool)).collect();
        let all = counted((unused.len() + used.len()) as u64, "MCP server");
        let text = format!(
            "Of {all}, {} had no call: {}",
            unused.len(),
            cut(&unused.join(", "), CAUSE_CHARS)
        );
        let figures = Figures { count: Some(unused.len() as u64), ..Figures::default() };
        Some(Found::new(
            FindingKind::UnusedServer,
            0.0,
            text,
            self.invocation.whole_report(),
            figures,
        ))
    }

    fn input_tokens(&self) -> u64 {
        self.report
            .context
            .map_or(self.report.all_calls.carried_tokens.unwrap_or(0), |context| context.total())
    }

    /// Returns the share of some input tokens, and words for them: in dollars where those are known.
    fn amount(&self, tokens: u64, cost: Option<Cost>) -> (f64, String) {
        match cost.filter(|cost| cost.at_least > Usd(0)) {
            Some(cost) => {
                let (part, at_least) =
                    (self.of_cost(cost), if cost.is_partial { "at least " } else { "" });
                (
                    part,
                    format!(
                        "{at_least}{} for {} tokens, {} of {}",
                        dollars(cost.at_least.billionths()),
                        short_count(tokens),
                        percent(part),
                        self.whole_cost()
                    ),
                )
            }
            None => {
                let part = share(tokens, self.input_tokens());
                let of = if self.report.context.is_some() {
                    "the models' input"
                } else {
                    "what all calls carried"
                };
                (part, format!("{} tokens, {} of {of}", short_count(tokens), percent(part)))
            }
        }
    }

    fn cost_figures(&self, cost: Cost) -> Figures {
        let share = Rate::new(cost.at_least.billionths(), self.total_cost().billionths());
        Figures { cost: Some(cost), share: Some(share), ..Figures::default() }
    }

    fn token_figures(&self, tokens: u64, cost: Option<Cost>) -> Figures {
        let without_cost = || Figures {
            share: Some(Rate::new(tokens, self.input_tokens())),
            ..Figures::default()
        };
        let figures = cost
            .filter(|cost| cost.at_least > Usd(0))
            .map_or_else(without_cost, |cost| self.cost_figures(cost));
        Figures { tokens: Some(tokens), ..figures }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

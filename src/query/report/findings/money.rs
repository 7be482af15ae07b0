//! Findings on where the dollars and the tokens went.

use std::collections::HashSet;

use super::finder::{
    CAUSE_CHARS, Finder, Found, LARGE_SHARE, NAME_CHARS, NEARLY_ALL, NOTABLE_SHARE, Named, times,
};
use super::{Facts, FindingKind};
use crate::query::fold::{MIN_START_TOKENS, Topic};
use crate::query::report::Measured;
use crate::query::rows::{CostlyRun, Exhibit, Prompt, Repeat};
use crate::table::filter::exact_glob;
use crate::table::prices::{Cost, Usd};
use crate::table::units::{
    self, bytes, counted, cut, dollars, duration, percent, share, short_count,
};
use crate::table::{Rate, server_of};

// Less than these is no finding, whatever its share.
const MIN_TOKENS: u64 = 10_000;
const MIN_BYTES: u64 = 20_000;
const MIN_COST: Usd = Usd(50_000_000);

impl<'a> Finder<'a> {
    pub fn costly_run(&self) -> Option<Found> {
        let run =
            self.report.costliest_runs.first().filter(|run| run.cost_usd.at_least >= MIN_COST)?;
        let cost = self.report.cost()?;
        let text = format!(
            "{} cost {}; the costliest{} was {}, at {} ({} of that) for {}.",
            self.runs(self.run_count()),
            units::cost(cost)?,
            if cost.is_partial { " that is known" } else { "" },
            run.name(NAME_CHARS),
            units::cost(run.cost_usd)?,
            percent(self.of_cost(run.cost_usd)),
            counted(run.calls, "call")
        );
        let facts = Facts {
            name: Some(run.run.clone()),
            count: Some(run.calls),
            runs: Some(self.run_count()),
            ..self.cost_facts(run.cost_usd)
        };
        let exhibit = |run: &CostlyRun| Exhibit {
            run: Some(run.run.clone()),
            name: run.project.clone(),
            text: run.title.clone(),
            started_at_ms: run.started_at_ms,
            duration_ms: run.duration_ms,
            tokens: Some(run.input_tokens),
            cost_usd: run.cost_usd.exact(),
            marked_cost: Some(run.cost_usd),
            ..Exhibit::default()
        };
        let command = self.invocation.list("runs", &[("--sort", "cost_usd".into())]);
        // One of a few runs has a large share by itself, so only what it has beyond its due counts.
        let weight = self.of_cost(run.cost_usd) - share(2, self.run_count());
        Some(
            Found::new(FindingKind::CostlyRun, weight, text, command, facts)
                .shown_by(self.report.costliest_runs.iter().map(exhibit)),
        )
    }

    pub fn costly_prompt(&self) -> Option<Found> {
        let mut prompts: Vec<&Prompt> = self
            .report
            .prompts
            .iter()
            .filter(|it| it.prompt.is_some() && it.cost_usd.is_some())
            .collect();
        prompts.sort_by_key(|prompt| std::cmp::Reverse(prompt.cost_usd.map(|cost| cost.at_least)));
        let [prompt, _, ..] = prompts[..] else { return None };
        let (number, cost) =
            (prompt.prompt?, prompt.cost_usd.filter(|cost| cost.at_least >= MIN_COST)?);
        let lasted =
            prompt.duration_ms.map(|ms| format!(" over {}", duration(ms))).unwrap_or_default();
        let words = prompt.text.as_deref().map(units::one_line);
        let text = format!(
            "The session cost {}; prompt {number} cost {} ({} of that) in {}{lasted}{}",
            units::cost(self.report.cost()?)?,
            units::cost(cost)?,
            percent(self.of_cost(cost)),
            counted(prompt.turns, "turn"),
            words.map_or(".".to_owned(), |words| format!(": {}", cut(&words, CAUSE_CHARS)))
        );
        let facts = Facts {
            name: Some(number.to_string()),
            count: Some(prompt.turns),
            duration_ms: prompt.duration_ms,
            ..self.cost_facts(cost)
        };
        let exhibit = |prompt: &&Prompt| Exhibit {
            name: prompt.prompt.map(|number| format!("prompt {number}")),
            text: prompt.text.clone(),
            started_at_ms: prompt.started_at_ms,
            duration_ms: prompt.duration_ms,
            tokens: prompt.input_tokens,
            cost_usd: prompt.cost_usd.and_then(Cost::exact),
            marked_cost: prompt.cost_usd,
            position: prompt.position.clone(),
            ..Exhibit::default()
        };
        let command = self.invocation.list(
            "turns",
            &[("--where", format!("turn.prompt={number}")), ("--sort", "cost_usd".into())],
        );
        Some(
            Found::new(FindingKind::CostlyPrompt, self.of_cost(cost), text, command, facts)
                .shown_by(prompts.iter().map(exhibit)),
        )
    }

    pub fn cache_breaks(&self) -> Option<Found> {
        let breaks = self.report.cache_breaks.as_ref()?;
        let (total, most) = (&breaks.total, breaks.by_reason.first()?);
        let (weight, amount) = self.amount(total.lost_tokens, Some(total.cost_usd));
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
        let facts = Facts {
            name: most.reason.clone(),
            count: Some(total.count),
            ..self.token_facts(total.lost_tokens, Some(total.cost_usd))
        };
        let command = self.invocation.list(
            "turns",
            &[("--where", "cache_break=*".into()), ("--sort", "lost_tokens".into())],
        );
        Some(
            Found::new(FindingKind::CacheBreaks, weight, text, command, facts)
                .shown_by(self.exhibits(Topic::CacheBreak)),
        )
    }

    pub fn repeat(&mut self) -> Option<Found> {
        let of_cost = |repeat: &Repeat| {
            self.amount(repeat.carried_tokens.unwrap_or(0), repeat.carried_cost_usd).0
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
            cost >= MIN_COST && cost > repeat.carried_cost_usd.unwrap_or_default().at_least
        });
        text += &match (of_turns, carried) {
            (Some(cost), _) => format!(
                "; such repeats were {} ({} of all) and cost about {}",
                counted(all_repeats, "call"),
                percent(self.of_calls(all_repeats)),
                dollars(cost.billionths())
            ),
            (None, MIN_TOKENS..) => {
                format!(", which cost {}", self.amount(carried, repeat.carried_cost_usd).1)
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
        let facts = Facts {
            count: Some(repeat.count),
            tokens: repeat.carried_tokens,
            cost_usd: of_turns.map(Cost::from).or(repeat.carried_cost_usd),
            ..named.facts()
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
                facts,
            )
            .shown_by([first]),
        )
    }

    /// Tells of the tool that cost most, by the best measure that the trace has.
    pub fn tokens(&self) -> Option<Found> {
        let all = &self.report.all_calls;
        if all.profile.carried_tokens > Some(0) {
            return self.carried();
        }
        let has_sizes = all.profile.context_bytes > 0;
        let amount_of =
            |of: &Measured| if has_sizes { of.profile.context_bytes } else { of.tally.tokens() };
        let (named, row) = self.heaviest(amount_of, amount_of(all), NEARLY_ALL)?;
        let (amount, calls) = (amount_of(row), row.tally.calls);
        let part = share(amount, amount_of(all));
        let stands_out =
            part >= LARGE_SHARE && part >= 1.25 * self.of_calls(calls) || has_sizes && part >= 0.5;
        if !stands_out || amount < if has_sizes { MIN_BYTES } else { MIN_TOKENS } {
            return None;
        }

        let mut facts = Facts {
            count: Some(calls),
            share: Some(Rate::new(amount, amount_of(all))),
            ..named.facts()
        };
        let (name, calls, of_all) = (named.name(), counted(calls, "call"), percent(part));
        let (text, sort) = if has_sizes {
            facts.context_bytes = Some(amount);
            (
                format!(
                    "{name} put {} into the context in {calls}, {of_all} of what all calls did.",
                    bytes(amount)
                ),
                "size",
            )
        } else {
            facts.tokens = Some(amount);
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
        Some(Found::new(FindingKind::Tokens, part / 2.0, text, command, facts).shown_by(evidence))
    }

    fn carried(&self) -> Option<Found> {
        let carried = |of: &Measured| of.profile.carried_tokens.unwrap_or(0);
        let (named, row) = self.heaviest(carried, self.input_tokens(), NEARLY_ALL)?;
        let (tokens, calls) = (carried(row), row.tally.calls);
        let (weight, amount) = self.amount(tokens, row.profile.carried_cost_usd);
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
        let own = named.facts();
        let facts = Facts {
            tool: own.tool,
            subtool: own.subtool,
            count: Some(calls),
            ..self.token_facts(tokens, row.profile.carried_cost_usd)
        };
        let command = self.invocation.list("calls", &[named.flag(), ("--sort", "carried".into())]);
        let evidence = self.exhibits_of(named, Topic::Carried, &self.report.largest);
        Some(Found::new(FindingKind::Tokens, weight, text, command, facts).shown_by(evidence))
    }

    pub fn starting_context(&self) -> Option<Found> {
        let tokens = self.report.context?.start_tokens;
        let turns = self.report.all_calls.models.total().turns;
        let part = share(tokens, self.input_tokens());
        if tokens / turns.max(1) < MIN_START_TOKENS || part < 2.0 * LARGE_SHARE {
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
        let facts = Facts { count: Some(turns), ..self.token_facts(tokens, Some(cost)) };
        let command = self.invocation.list("turns", &[("--sort", "order".into())]);
        Some(
            Found::new(FindingKind::StartingContext, weight / 2.0, text, command, facts)
                .shown_by(self.exhibits(Topic::Start)),
        )
    }

    /// No log records what such a server costs, so the finding comes last.
    pub fn unused_servers(&self) -> Option<Found> {
        let unused = &self.report.unused_servers;
        if unused.is_empty() {
            return None;
        }
        let used: HashSet<_> =
            self.report.tools.iter().filter_map(|tool| server_of(tool.name())).collect();
        let all = counted((unused.len() + used.len()) as u64, "MCP server");
        let text = format!(
            "Of {all}, {} had no call: {}",
            unused.len(),
            cut(&unused.join(", "), CAUSE_CHARS)
        );
        let facts = Facts { count: Some(unused.len() as u64), ..Facts::default() };
        Some(
            Found::new(FindingKind::UnusedServer, 0.0, text, self.invocation.whole_report(), facts)
                .shown_by(
                    unused
                        .iter()
                        .map(|server| Exhibit { name: Some(server.clone()), ..Exhibit::default() }),
                ),
        )
    }

    fn input_tokens(&self) -> u64 {
        self.report
            .context
            .map_or(self.report.all_calls.profile.carried_tokens.unwrap_or(0), |context| {
                context.total()
            })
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

    fn cost_facts(&self, cost: Cost) -> Facts {
        let share = Rate::new(cost.at_least.billionths(), self.total_cost().billionths());
        Facts { cost_usd: Some(cost), share: Some(share), ..Facts::default() }
    }

    fn token_facts(&self, tokens: u64, cost: Option<Cost>) -> Facts {
        let without_cost =
            || Facts { share: Some(Rate::new(tokens, self.input_tokens())), ..Facts::default() };
        let facts = cost
            .filter(|cost| cost.at_least > Usd(0))
            .map_or_else(without_cost, |cost| self.cost_facts(cost));
        Facts { tokens: Some(tokens), ..facts }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

//! Writes a snapshot.

use std::io::Write;

use super::VERSION;
use super::lines::{
    Header, Line, StoredAttempts, StoredModel, StoredPeriod, StoredSpread, in_order,
};
use crate::error::Result;
use crate::query::fold::{Detail, Fold, Group, LoggedKeys, Source};
use crate::scan::stored_lines::LineWriter;
use crate::table::LoggedKey;
use crate::table::cause::MASKS_VERSION;
use crate::table::secrets::{Mask, Secrets};

impl Fold {
    /// Ends a [detailed](Self::detailed) fold by storing it, for a [`Reader`](crate::Reader) to
    /// read like any other input. `output` needs no buffering. Secrets are masked unless the fold is
    /// [with secrets](Self::with_secrets).
    pub fn write_snapshot(mut self, output: impl Write) -> Result<()> {
        let detail = self.finish()?;
        save(self, detail, output)
    }
}

/// The only way by which a line reaches a snapshot.
struct MaskingWriter<W: Write> {
    writer: LineWriter<W>,
    secrets: Secrets,
}

impl<W: Write> MaskingWriter<W> {
    fn write(&mut self, mut line: Line<'_>) -> Result<()> {
        if self.secrets == Secrets::Masked {
            line.mask();
        }
        self.writer.write(&line)
    }
}

fn save(mut fold: Fold, detail: Detail, output: impl Write) -> Result<()> {
    let mut writer = LineWriter::new(output);
    writer.write(&Header { agenttrace_snapshot: VERSION, masks: MASKS_VERSION })?;
    let mut lines = MaskingWriter { writer, secrets: fold.secrets };
    lines.write(Line::Trace {
        coverage: fold.coverage,
        span: StoredPeriod::of(fold.period),
        has_hints: detail.has_hints,
        has_all_turns: !detail.lacks_turns,
        has_all_outcomes: !detail.lacks_outcomes,
        lacks_subtool_calls: detail.lacks_subtool_calls,
        cost: (!detail.lacks_dollars).then(|| detail.models.cost(&detail.recipe.prices)),
        offered_servers: detail.offered_servers,
    })?;
    for ((name, &tally), profile) in fold.tools.iter().zip(detail.tools) {
        lines.write(Line::Tool { name: name.into(), tally, profile: profile.into() })?;
    }
    for ((tool, name), (tally, profile)) in detail.subtools {
        lines.write(Line::Subtool {
            tool,
            name: (*name).into(),
            tally,
            profile: profile.into(),
        })?;
    }
    StoredModel::all_of(&detail.models).try_for_each(|model| lines.write(Line::Model(model)))?;
    for (reason, models) in &detail.cache_breaks.0 {
        lines.write(Line::CacheBreaks {
            reason: reason.as_str().into(),
            models: StoredModel::all_of(models).collect(),
        })?;
    }
    if let Some(groups) = &detail.groups {
        let keys = groups.by.keys.iter().map(|key| key.name.clone()).collect();
        lines.write(Line::Grouping {
            keys,
            zone: groups.by.zone.to_string(),
            may_lack_calls: groups.may_lack_calls,
        })?;
        for (values, group @ Group { tally, profile, models, runs, .. }) in groups.iter() {
            lines.write(Line::Group {
                values: values
                    .map(|values| values.into_iter().map(|value| value.map(Into::into)).collect()),
                tally: *tally,
                profile: profile.clone().into(),
                models: StoredModel::all_of(models).collect(),
                runs: *runs,
                outcomes: group.outcomes(),
            })?;
        }
    }
    lines.write(Line::Tasks { unrewarded: detail.runs.tasks.unrewarded })?;
    for (name, sum) in detail.runs.tasks.by_name() {
        let users =
            detail.runs.tasks.users(sum).map(|(tool, users)| (tool.into(), users)).collect();
        lines.write(Line::Task {
            name: name.into(),
            attempts: sum.attempts.map(StoredAttempts),
            users,
        })?;
    }
    let source = |Source { file, calls, errors, total_duration_ms, .. }| Line::Source {
        file,
        calls,
        errors,
        total_duration_ms,
    };
    [
        Line::Runs(
            detail.runs.spreads.map(|(values, max)| StoredSpread { values: in_order(values), max }),
        ),
        Line::Outcomes(detail.runs.outcomes),
        Line::Moments(detail.runs.moments.0.map(|it| (it.count, it.sum, it.squares))),
        Line::Context(detail.context),
        Line::Timeline(detail.timeline),
    ]
    .into_iter()
    .chain(detail.causes.finish().into_iter().map(Line::Cause))
    .chain(detail.turn_causes.finish().into_iter().map(Line::TurnCause))
    .chain(detail.run_causes.finish().into_iter().map(Line::RunCause))
    .chain(detail.hooks.finish().into_iter().map(Line::Hook))
    .chain(detail.runs.costliest.0.finish().into_iter().map(Line::CostlyRun))
    .chain(
        detail.exhibits.finish().into_iter().map(|(topic, exhibit)| Line::Exhibit(topic, exhibit)),
    )
    .chain(detail.story.finish().into_iter().map(Line::Prompt))
    .chain(detail.streaks.longest.finish().into_iter().map(Line::Streak))
    .chain(detail.repeats.most.finish().into_iter().map(Line::Repeat))
    .chain(detail.slowest.finish().into_iter().map(Line::Slowest))
    .chain(detail.largest.finish().into_iter().map(Line::Largest))
    .chain(detail.sources.finish().into_iter().map(source))
    .try_for_each(|line| lines.write(line))?;
    write_keys(&fold.logged_keys, &mut lines)?;
    let mut failures = fold.failures.read()?;
    while let Some(failure) = failures.next()? {
        lines.write(Line::Failure {
            index: failure.index,
            tool: failure.slot,
            error: failure.text(),
        })?;
    }
    lines.writer.finish(|crc32| Line::End { crc32 })
}

fn write_keys(keys: &LoggedKeys, lines: &mut MaskingWriter<impl Write>) -> Result<()> {
    const KEYS_PER_LINE: usize = 4096;
    let (mut distances, mut before) = (Vec::new(), 0);
    keys.for_each(|LoggedKey(key)| {
        if distances.len() == KEYS_PER_LINE {
            lines.write(Line::Keys(std::mem::take(&mut distances)))?;
            before = 0;
        }
        distances.push(key - std::mem::replace(&mut before, key));
        Ok(())
    })?;
    if distances.is_empty() { Ok(()) } else { lines.write(Line::Keys(distances)) }
}

//! Writes a snapshot.

use std::borrow::Cow;
use std::io::Write;

use super::VERSION;
use super::lines::{Header, Line, StoredModel, StoredSpread};
use crate::error::Result;
use crate::query::fold::{Detail, Fold, Groups, LoggedKeys, Subtools};
use crate::scan::stored_lines::LineWriter;
use crate::table::cause::MASKS_VERSION;
use crate::table::measures::Profile;
use crate::table::{LoggedKey, packed};

impl Fold {
    /// Ends a [detailed](Self::detailed) fold by storing it, for a [`Reader`](crate::Reader) to
    /// read like any other input. `output` needs no buffering. Secrets are masked unless the fold is
    /// [with secrets](Self::with_secrets).
    pub fn write_snapshot(mut self, output: impl Write) -> Result<()> {
        let (mut detail, mut lines) = (self.finish()?, LineWriter::new(output));
        detail.profiles_mut().for_each(|profile| profile.sort());
        detail.runs.spreads.iter_mut().for_each(|(values, _)| values.sort());
        lines.write(&Header { agenttrace_snapshot: VERSION, masks: MASKS_VERSION })?;
        write_sums(&self, &mut detail, &mut lines)?;
        write_records(detail, &mut lines)?;
        write_keys(&self.logged_keys, &mut lines)?;
        self.failures.for_each(|failure| {
            let message = failure.text();
            let error = message.as_deref().map(|message| self.secrets.text(message));
            lines.write(&Line::Failure { index: failure.index, tool: failure.slot, error })
        })?;
        lines.finish(|crc32| Line::End { crc32 })
    }
}

fn write_sums(fold: &Fold, detail: &mut Detail, lines: &mut LineWriter<impl Write>) -> Result<()> {
    let Detail { of_turns, lacks, .. } = &*detail;
    let sums = Profile::SUMS.iter().filter(|name| !lacks.sums.contains(name));
    lines.write(&Line::Trace {
        coverage: fold.coverage.clone(),
        span: Some(fold.period).filter(|period| !period.is_empty()),
        has_hints: detail.has_hints,
        has_all_turns: !lacks.turns,
        has_all_outcomes: !lacks.outcomes,
        lacks_subtool_calls: detail.subtools.may_lack_calls,
        cost: (!lacks.dollars).then(|| of_turns.models.bill(&detail.recipe.prices).cost),
        offered_servers: of_turns.offered_servers.clone(),
        sums: sums.map(|&name| name.into()).collect(),
    })?;
    for ((name, &tally), profile) in fold.tools.iter().zip(&detail.tools) {
        lines.write(&Line::Tool { name: name.into(), tally, profile: Cow::Borrowed(profile) })?;
    }
    for (key, group) in detail.subtools.rows.iter() {
        let ((tool, name), profile) = (Subtools::split_key(key), Cow::Borrowed(&group.profile));
        lines.write(&Line::Subtool { tool, name: name.into(), tally: group.tally, profile })?;
    }
    StoredModel::all_of(&of_turns.models).try_for_each(|model| lines.write(&Line::Model(model)))?;
    let mut cache_breaks = Vec::from_iter(of_turns.cache_breaks.iter());
    cache_breaks.sort_by_key(|&(reason, _)| reason);
    for (reason, models) in cache_breaks {
        let models = StoredModel::all_of(models).collect();
        lines.write(&Line::CacheBreaks { reason: reason.into(), models })?;
    }
    detail.groups.iter().try_for_each(|groups| write_groups(groups, lines))?;
    lines.write(&Line::Tasks { unrewarded: detail.runs.tasks.unrewarded })?;
    for (name, sum) in detail.runs.tasks.by_name() {
        let users = sum.users.iter().map(|(tool, users)| (tool.as_str().into(), *users)).collect();
        let (attempts, unrewarded) = (sum.attempts, sum.unrewarded);
        lines.write(&Line::Task { name: name.into(), attempts, unrewarded, users })?;
    }
    let spreads = std::mem::take(&mut detail.runs.spreads);
    lines.write(&Line::Runs(spreads.map(|(values, max)| StoredSpread { values, max })))?;
    lines.write(&Line::Outcomes(detail.all_runs.outcomes()))?;
    let moments = detail.all_runs.moments.take().unwrap_or_default();
    lines.write(&Line::Moments(moments.0.map(|it| (it.count, it.sum, it.squares))))?;
    lines.write(&Line::Context(detail.of_turns.context))
}

fn write_groups(
    Groups { by, rows, may_lack_calls }: &Groups,
    lines: &mut LineWriter<impl Write>,
) -> Result<()> {
    let keys = by.keys.iter().map(|key| key.name.clone()).collect();
    lines.write(&Line::Grouping {
        keys,
        zone: by.zone.to_string(),
        may_lack_calls: *may_lack_calls,
    })?;
    let values = |key| packed::parts(key).map(|value| (!value.is_empty()).then(|| value.into()));
    let keyed = rows.iter().map(|(key, group)| (Some(values(key).collect()), group));
    for (values, group) in keyed.chain(rows.overflow.iter().map(|group| (None, group))) {
        lines.write(&Line::Group {
            values,
            tally: group.tally,
            profile: Cow::Borrowed(&group.profile),
            models: StoredModel::all_of(&group.models).collect(),
            runs: group.runs,
            outcomes: group.outcomes.clone(),
        })?;
    }
    Ok(())
}

fn write_records(mut detail: Detail, lines: &mut LineWriter<impl Write>) -> Result<()> {
    let exhibits = detail.exhibits.finish().into_iter();
    let (spending, of_turns) = (
        std::mem::take(&mut detail.of_turns.spending),
        std::mem::take(&mut detail.of_turns.timeline),
    );
    let has_turns = !detail.of_turns.models.is_empty();
    std::iter::once(Line::Timeline(detail.timeline))
        .chain(
            [Line::TurnTimeline(of_turns), Line::Spending(spending)]
                .into_iter()
                .filter(|_| has_turns),
        )
        .chain(detail.causes.finish().into_iter().map(Line::Cause))
        .chain(detail.turn_causes.finish().into_iter().map(Line::TurnCause))
        .chain(detail.run_causes.finish().into_iter().map(Line::RunCause))
        .chain(detail.of_turns.take_hooks().into_iter().map(Line::Hook))
        .chain(detail.runs.costliest.finish().into_iter().map(Line::CostlyRun))
        .chain(exhibits.map(|(topic, exhibit)| Line::Exhibit(topic, exhibit)))
        .chain(detail.story.finish().into_iter().map(Line::Prompt))
        .chain(detail.streaks.longest.finish().into_iter().map(Line::Streak))
        .chain(detail.repeats.most.finish().into_iter().map(Line::Repeat))
        .chain(detail.slowest.finish().into_iter().map(Line::Slowest))
        .chain(detail.largest.finish().into_iter().map(Line::Largest))
        .chain(detail.sources.finish().into_iter().map(Line::Source))
        .try_for_each(|line| lines.write(&line))
}

fn write_keys(keys: &LoggedKeys, lines: &mut LineWriter<impl Write>) -> Result<()> {
    const KEYS_PER_LINE: usize = 4096;
    let (mut distances, mut before) = (Vec::new(), 0);
    keys.for_each(|LoggedKey(key)| {
        if distances.len() == KEYS_PER_LINE {
            lines.write(&Line::Keys(std::mem::take(&mut distances)))?;
            before = 0;
        }
        distances.push(key - std::mem::replace(&mut before, key));
        Ok(())
    })?;
    if distances.is_empty() { Ok(()) } else { lines.write(&Line::Keys(distances)) }
}

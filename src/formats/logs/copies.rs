//! Turns logs into events, in path order, and drops what an earlier file already had. Resumed and
//! forked sessions copy their history into new files.

use foldhash::HashSet;

use super::id::{ById, Id};
use super::log::{Log, State, Usage};
use super::nested_spans::NestedSpans;
use crate::error::{Place, Result};
use crate::formats::{Coverage, Format};
use crate::model::{Batch, Event, Events, Sink, Status};

const BATCH_EVENTS: usize = 1024;

#[derive(Default)]
pub struct Seen {
    answered: ById<()>,
    /// Calls that no file so far has answered.
    unanswered: HashSet<Id>,
    turns: ById<()>,
    nested_spans: NestedSpans,
}

impl Seen {
    /// Passes on the new events of `log`. If it `is_last`, no memory is spent on remembering them.
    pub fn record(&mut self, mut log: Log, is_last: bool, sink: Sink<'_>) -> Result<Coverage> {
        if log.format == Format::Otlp {
            self.nested_spans.mark_copies(&mut log, is_last);
        }
        let Log { mut coverage, calls, turns, labels, messages, .. } = log;
        let (mut calls, mut turns) = (calls.into_entries(), turns.into_entries());

        // How many of each turn's calls become events.
        let mut shares = vec![0_u32; turns.len()];
        for (id, call) in &mut calls {
            let is_copy = self.answered.contains(*id)
                || call.state == State::Copy
                || call.state == State::Unanswered && !self.unanswered.insert(*id);
            if call.state != State::Unanswered {
                coverage.duplicate_calls += u64::from(self.unanswered.remove(id));
                if !is_last {
                    self.answered.insert(*id, ());
                }
            }
            if is_copy {
                coverage.duplicate_calls += 1;
                call.state = State::Copy;
            } else if call.state != State::Unanswered
                && let Some(share) = shares.get_mut(call.turn as usize)
            {
                *share += 1;
            }
        }
        for ((id, usage), &share) in turns.iter_mut().zip(&shares) {
            if self.turns.contains(*id) {
                *usage = Usage::default();
            } else if !is_last {
                self.turns.insert(*id, ());
            }
            if share == 0 {
                let Coverage {
                    unattributed_input_tokens: input,
                    unattributed_output_tokens: output,
                    ..
                } = &mut coverage;
                *input = input.saturating_add(usage.input_tokens);
                *output = output.saturating_add(usage.output_tokens);
            }
        }

        let mut batch = Batch::default();
        for (first, group) in (0..).step_by(BATCH_EVENTS).zip(calls.chunks(BATCH_EVENTS)) {
            batch.clear();
            for (index, (_, call)) in (first..).zip(group) {
                let status = match call.state {
                    State::Succeeded => Status::Ok,
                    State::Failed => Status::Error,
                    State::Unanswered | State::Copy => continue,
                };
                let turn = call.turn as usize;
                let usage =
                    turns.get_mut(turn).map(|(_, usage)| take_share(usage, &mut shares[turn]));
                let Usage { input_tokens, output_tokens } = usage.unwrap_or_default();
                let tool = &labels[call.tool as usize];
                let event = Event {
                    error: messages.get(&(index as u32)).map(|&label| &*labels[label as usize]),
                    input_tokens,
                    output_tokens,
                    subtool: labels.get_index(call.subtool as usize).map(|label| &**label),
                    context_bytes: call.has_context.then_some(call.context_bytes.into()),
                    spent_on: call.spent_on,
                    ..Event::new(tool, call.started_at_ms, call.duration_ms, status)
                };
                batch.push(&event, index as u64);
            }
            let mut locate = |index: u64| {
                let call = &calls[index as usize].1;
                Place { line: call.line.into(), byte: call.byte }
            };
            sink(Events { batch: &batch, rows: &batch.rows, prepared: None, locate: &mut locate })?;
        }
        Ok(coverage)
    }

    pub fn unanswered_calls(&self) -> u64 {
        self.unanswered.len() as u64
    }
}

/// One of `shares` even parts of what is left of a turn's usage. The first takes the remainder.
fn take_share(left: &mut Usage, shares: &mut u32) -> Usage {
    let count = u64::from(*shares);
    let take = |tokens: &mut u64| {
        let share = *tokens / count + *tokens % count;
        *tokens -= share;
        share
    };
    *shares -= 1;
    Usage {
        input_tokens: take(&mut left.input_tokens),
        output_tokens: take(&mut left.output_tokens),
    }
}

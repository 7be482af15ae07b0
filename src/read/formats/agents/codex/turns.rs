//! A turn ends with its usage. That is in a count, which also has the session's running total, and in newer
//! versions first in a record of its own.

use super::records::Tokens;
use super::uncounted::Uncounted;
use crate::error::Place;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{CallIndex, Log, TurnIndex};
use crate::table::{Service, Stated, Terms, Usage};

#[derive(Default)]
pub struct Turns {
    /// The running total at the last count. Half of all counts only repeat it.
    last_total: Option<Tokens>,
    last_count_at_ms: Option<u64>,
    /// What the last usage record said, which the next count says again.
    last_recorded: Option<Tokens>,
    /// The calls since the last usage, and the identity of the first, which may have been a copy.
    calls: Vec<CallIndex>,
    first_call: Option<Id>,
    opening: Opening,
    pub service: Service,
    /// How many of the calls since the last usage were searches.
    searches: u32,
    /// By how much the counts say that their turns have raised the running total, and by how much it has risen.
    rises: [Usage; 2],
    /// Whether the session has had a turn with its usage. Until then, its items are noted too.
    has_counts: bool,
    uncounted: Uncounted,
}

/// What the first records of a log show of whether it goes on from another file.
#[derive(Default)]
struct Opening {
    has_spoken: bool,
    has_first_turn: bool,
    turns: u64,
}

impl Opening {
    /// Notes a turn, and returns whether another file may have a part of it. A file may begin with a count
    /// that it repeats, and then with a turn whose first call it lacks.
    fn may_share_turn(&mut self, is_first_of_session: bool) -> bool {
        self.turns += 1;
        self.has_first_turn |= is_first_of_session && self.has_spoken;
        self.turns <= 2 && !self.has_first_turn
    }
}

impl Turns {
    pub fn begin_session(&mut self) {
        (self.service, self.has_counts) = (Service::Standard, false);
        (self.last_count_at_ms, self.first_call) = (None, None);
        self.calls.clear();
    }

    pub fn speak(&mut self, at_ms: Option<u64>, log: &mut Log) {
        self.opening.has_spoken = true;
        log.speak(at_ms);
    }

    pub fn hear(&mut self, call: Option<Id>, at_ms: Option<u64>) {
        if !self.has_counts {
            self.uncounted.hear(call, at_ms);
        }
    }

    /// Notes an item that the model has written in this session, rather than in one that it replays.
    pub fn add_item(&mut self, item: Id, at_ms: Option<u64>, place: Place, log: &Log) {
        if !self.has_counts && log.wanted().turns {
            self.uncounted.speak(item, at_ms, place, log);
        }
    }

    /// A turn is named after its first call, whose identity survives being copied to another session.
    pub fn name_by_call(&mut self, call: Id, log: &Log) {
        self.first_call = self.first_call.or_else(|| log.identity_of(call));
    }

    pub fn add_call(&mut self, call: CallIndex, is_search: bool) {
        self.searches += u32::from(is_search);
        self.calls.push(call);
        self.uncounted.add_call(call);
    }

    /// Notes a count, and returns whether it tells of a turn that nothing else has.
    pub fn count(
        &mut self,
        total: Tokens,
        last: Tokens,
        at_ms: Option<u64>,
        log: &mut Log,
    ) -> bool {
        // A count from before the last one has been written a second time.
        if at_ms.is_some_and(|at_ms| Some(at_ms) < self.last_count_at_ms)
            && self.last_total.is_some_and(|latest| total.is_below(latest))
        {
            return false;
        }
        self.last_count_at_ms = at_ms;
        chain(total, last, log);
        let before = self.last_total.replace(total);
        let is_new = before.map_or(last != Tokens::default(), |before| before != total);
        // A total that falls has begun again, and one that a usage record has raised has more than this turn.
        if let Some(before) =
            before.filter(|&it| is_new && !total.is_below(it) && self.last_recorded.is_none())
        {
            let [of_turns, of_total] = &mut self.rises;
            *of_turns = of_turns.zip(last.0, u64::saturating_add);
            *of_total = of_total.zip(total.zip(before, u64::saturating_sub).0, u64::saturating_add);
        }
        is_new && self.last_recorded.take() != Some(last)
    }

    /// Notes a usage record, and returns the total that the next count will state. A rest may not know that.
    pub fn record(
        &mut self,
        usage: Tokens,
        stated_total: Option<Tokens>,
        is_of_rest: bool,
        log: &mut Log,
    ) -> Option<Tokens> {
        self.last_recorded = Some(usage);
        let sum = self.last_total.map(|last| last.zip(usage, u64::saturating_add));
        let total = sum.or(stated_total).or((!is_of_rest).then_some(usage))?;
        // No count may ever state the total, as after a compaction, so the last one that did holds.
        if self.last_total.is_none() {
            chain(total, usage, log);
        }
        Some(total)
    }

    /// A turn is known by its response and, where its two records are in different files, by its total.
    pub fn end(
        &mut self,
        [response, total]: [Id; 2],
        at_ms: Option<u64>,
        tokens: Tokens,
        session: &str,
        log: &mut Log,
    ) {
        (self.has_counts, self.uncounted) = (true, Uncounted::default());
        let owner = self.first_call.take().unwrap_or_else(|| Id::of(session));
        let terms = Terms { service: self.service, ..Terms::default() };
        let usage = Usage { terms, searches: std::mem::take(&mut self.searches), ..tokens.0 };
        let turn = log.turn(owner.with(response), at_ms, usage);
        // In a rest, the keys of all turns lack the session.
        let is_provisional =
            self.opening.may_share_turn(total == tokens.id()) || session.is_empty();
        log.liken_turn(turn, || total, is_provisional);
        for call in self.calls.drain(..) {
            log.put_in_turn(call, turn);
        }
    }

    pub fn finish(mut self, session: &str, log: &mut Log) {
        for &call in &self.calls {
            log.put_in_turn(call, TurnIndex::AFTER);
        }
        self.end_session(session, log);
    }

    pub fn end_session(&mut self, session: &str, log: &mut Log) {
        std::mem::take(&mut self.uncounted).finish(session, log);
        let [of_turns, of_total] = std::mem::take(&mut self.rises);
        log.compare_total(Stated::InputTokens, [of_turns.input_tokens, of_total.input_tokens]);
        log.compare_total(Stated::OutputTokens, [of_turns.output_tokens, of_total.output_tokens]);
    }
}

/// Records have no ids, but each running total tells the one before it.
fn chain(total: Tokens, last: Tokens, log: &mut Log) {
    let id = |total: Tokens| if total == Tokens::default() { Id::NONE } else { total.id() };
    log.note_previous(id(total.zip(last, u64::saturating_sub)));
    log.note_last(id(total));
}

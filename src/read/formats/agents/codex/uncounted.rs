//! Early versions, and providers that state no usage, leave a session without counts to end its turns. Each
//! stretch of the model's items is then one. Only the log's end shows that no count will come, so they wait for that.

use crate::error::Place;
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::{CallIndex, Log};
use crate::read::ledger::rows::OpenEnds;
use crate::table::ScopeId;

#[derive(Default)]
pub struct Uncounted {
    stretches: Vec<Stretch>,
    /// What the model was last given to reply to. A turn whose first item has no unique id is named after that.
    heard: Option<Id>,
    heard_at_ms: Option<u64>,
    is_speaking: bool,
}

struct Stretch {
    name: Id,
    last_item: Id,
    /// When the model was asked, and when it wrote its first item and its last.
    times_ms: [Option<u64>; 3],
    opens_log: bool,
    place: Place,
    scope: ScopeId,
    calls: Vec<CallIndex>,
}

impl Uncounted {
    /// Notes the output of a call, or else a message. One without a time is known by what came before it.
    pub fn hear(&mut self, call: Option<Id>, at_ms: Option<u64>) {
        let name = call.or(self.heard.filter(|_| at_ms.is_none())).unwrap_or(Id::NONE);
        self.heard = Some(name.and(at_ms.unwrap_or(0).to_le_bytes()));
        (self.heard_at_ms, self.is_speaking) = (at_ms, false);
    }

    pub fn speak(&mut self, item: Id, at_ms: Option<u64>, place: Place, log: &Log) {
        if !std::mem::replace(&mut self.is_speaking, true) {
            let of_opening = || Id::of("opening").and(at_ms.unwrap_or(0).to_le_bytes());
            self.stretches.push(Stretch {
                name: if item.may_recur() { self.heard.unwrap_or_else(of_opening) } else { item },
                last_item: item,
                times_ms: [self.heard_at_ms, at_ms, at_ms],
                opens_log: self.heard.is_none(),
                place,
                scope: log.current_scope(),
                calls: Vec::new(),
            });
        } else if let Some(stretch) = self.stretches.last_mut() {
            (stretch.last_item, stretch.times_ms[2]) = (item, at_ms);
        }
    }

    pub fn add_call(&mut self, call: CallIndex) {
        if let Some(stretch) = self.stretches.last_mut() {
            stretch.calls.push(call);
        }
    }

    pub fn finish(self, session: &str, log: &mut Log) {
        let count = self.stretches.len();
        for (number, stretch) in (1..).zip(self.stretches) {
            let Stretch { name, last_item, times_ms, opens_log, place, scope, calls } = stretch;
            let ends = OpenEnds { start: opens_log, end: number == count && self.is_speaking };
            let turn = log.inferred_turn(Id::of(session).with(name), times_ms, ends, scope, place);
            // In a rest, the keys of all turns lack the session, and the first may lack its start.
            let likeness = if last_item.may_recur() { Id::NONE } else { last_item };
            log.liken_turn(turn, || likeness, session.is_empty());
            calls.into_iter().for_each(|call| log.put_in_turn(call, turn));
        }
    }
}

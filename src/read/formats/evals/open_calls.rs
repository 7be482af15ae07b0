//! The calls of a run that have no result yet.

use foldhash::HashMap;

use crate::read::formats::pairing::CallIndex;
use crate::read::formats::pairing::id::Id;

#[derive(Clone, Copy)]
pub struct OpenCall {
    pub id: Id,
    pub index: CallIndex,
    pub at_ns: Option<u64>,
}

/// Finding a call takes constant time, however many never get a result.
#[derive(Default)]
pub struct OpenCalls {
    /// The calls in order, each with the position of the one before it that had its id. A call is
    /// taken out when it is answered.
    calls: Vec<(Option<OpenCall>, Option<usize>)>,
    open_count: usize,
    /// The position of the latest call with each id.
    latest: HashMap<Id, usize>,
    /// No call of the latest turn that comes before this position is open.
    turn_start: usize,
}

impl OpenCalls {
    pub fn begin_turn(&mut self) {
        if self.open_count == 0 && !self.calls.is_empty() {
            self.calls.clear();
            self.latest.clear();
            self.latest.shrink_to(16);
        }
        self.turn_start = self.calls.len();
    }

    pub fn add(&mut self, call: OpenCall) {
        let before = self.latest.insert(call.id, self.calls.len());
        self.calls.push((Some(call), before));
        self.open_count += 1;
    }

    /// Takes the latest open call with this id. Failing that, it takes the first open call of the
    /// latest turn, provided that either the call or the result has no id.
    pub fn take(&mut self, id: Id) -> Option<OpenCall> {
        let call = self.take_by_id(id).or_else(|| self.take_in_order(id))?;
        self.open_count -= 1;
        Some(call)
    }

    fn take_by_id(&mut self, id: Id) -> Option<OpenCall> {
        if id == Id::NONE {
            return None;
        }
        while let Some(position) = self.latest.remove(&id) {
            let (call, before) = &mut self.calls[position];
            if let Some(before) = *before {
                self.latest.insert(id, before);
            }
            if call.is_some() {
                return call.take();
            }
        }
        None
    }

    fn take_in_order(&mut self, id: Id) -> Option<OpenCall> {
        while self.calls.get(self.turn_start)?.0.is_none() {
            self.turn_start += 1;
        }
        self.calls[self.turn_start].0.take_if(|call| id == Id::NONE || call.id == Id::NONE)
    }
}

//! Events that no run's record encloses are a *conversation*, provided that their ids are unique. Like any
//! session, it may be cut into files, so this notes what the ledger needs in order to join them.

use super::records::{Event, Total};
use crate::error::Place;
use crate::read::formats::pairing::Conversation;
use crate::read::formats::pairing::id::Id;
use crate::read::ledger::{Bounds, Seam, joint_extent};

/// An export may leave out the events before the first prompt, which are taken to be no more than this many.
const MAX_EVENTS_BEFORE_PROMPT: u64 = 10;

/// The conversation so far.
pub struct Ongoing {
    first_event: Id,
    first_action: Option<Id>,
    latest_event: Id,
    /// How many events have come since the latest one with a unique id.
    unnamed_events: u64,
    has_start: bool,
    first_step: Option<Place>,
    has_had_turn: bool,
    bounds: Bounds,
    /// The tokens that had been used before its first total, and by its last.
    used: [Option<u64>; 2],
}

impl Ongoing {
    pub fn begin(first_event: Id, parent: Option<Id>) -> Self {
        Self {
            first_event,
            first_action: None,
            latest_event: first_event,
            unnamed_events: 0,
            has_start: false,
            first_step: None,
            has_had_turn: false,
            bounds: Bounds { previous_event: parent.map_or(0, Id::short), ..Bounds::default() },
            used: [None; 2],
        }
    }

    /// Notes an event, and returns the id that its rows go by.
    pub fn add_event(&mut self, event: Event) -> Id {
        self.has_start |= event.is_start && self.first_step.is_none();
        self.bounds.times_ms = joint_extent(self.bounds.times_ms, event.at_ms.map(|it| [it; 2]));
        self.bounds.numbers = joint_extent(self.bounds.numbers, event.number.map(|it| [it; 2]));
        let Some(id) = event.id else {
            self.unnamed_events += 1;
            return self.latest_event.and(self.unnamed_events.to_le_bytes());
        };
        (self.latest_event, self.unnamed_events) = (id, 0);
        id
    }

    /// Whether the event is the start of another conversation, which `cat` has joined to this one.
    pub fn is_over_at(&self, event: &Event) -> bool {
        let has_begun = self.has_start || self.first_step.is_some();
        event.is_start && has_begun && event.id != Some(self.first_event)
    }

    /// Notes an action, an observation or a total.
    pub fn add_step(&mut self, place: Place) {
        self.first_step.get_or_insert(place);
    }

    /// Returns the id that an action's rows go by. A number and a time may be those of an event of another
    /// conversation, so the action's `content` goes into that too.
    pub fn name_action(&mut self, event: Id, content: Id) -> Id {
        let id = event.with(content);
        self.first_action.get_or_insert(id);
        id
    }

    pub fn add_total(&mut self, total: &Total) {
        let [before, so_far] = &mut self.used;
        if so_far.is_none() {
            *before = total.before_last_request;
        }
        *so_far = Some(total.of_agent).max(*so_far);
    }

    /// Notes a turn, and returns whether the file before may have other actions of it.
    pub fn add_turn(&mut self) -> bool {
        !std::mem::replace(&mut self.has_had_turn, true) && !self.has_start
    }

    pub fn id_of_total(&self) -> Id {
        self.first_event.with(self.latest_event)
    }

    /// An array is taken for a whole export, unless it shows that events have come before it.
    pub fn end(self, is_array: bool) -> Conversation {
        let name = |tokens: Option<u64>| tokens.map_or(0, |it| Id::of(it.to_le_bytes()).short());
        let [previous, last] = self.used.map(name);
        let bounds = Some(Bounds { last_event: self.latest_event.short(), ..self.bounds });
        let is_late = self.bounds.previous_event != 0
            || self.bounds.numbers.is_some_and(|[first, _]| first > MAX_EVENTS_BEFORE_PROMPT);
        let first_action = self.first_action.filter(|_| self.bounds.numbers.is_some());
        let is_rest = !self.has_start && (!is_array || is_late);
        Conversation {
            name: first_action.map_or(self.first_event, |action| self.first_event.with(action)),
            first_step: self.first_step,
            seam: Seam { is_rest, previous, last, bounds, ..Seam::default() },
            results: Vec::new(),
        }
    }
}

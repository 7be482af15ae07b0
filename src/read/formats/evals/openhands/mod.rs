//! OpenHands' events: an action, and later its observation. Its SDK names each event's `kind`, and
//! the application that came before it names the `action` or the `observation`.

mod conversation;
mod records;

use conversation::Ongoing;
use foldhash::HashSet;
use records::{Event, Fact, Record};
use smol_str::SmolStr;

use super::pairing::RunPairing;
use super::steps::{RunEnds, RunStep};
use crate::error::Place;
use crate::read::formats::extract::{
    Confidence, Extraction, List, LogFormat, Shape, Traits, WrittenAs,
};
use crate::read::formats::pairing::Log;
use crate::read::formats::pairing::facts::shared_scope;
use crate::read::formats::pairing::id::Id;
use crate::scan::json::TopLevel;
use crate::table::{Scope, Usage};

#[derive(Default)]
pub struct Events {
    pairing: RunPairing,
    ends: RunEnds,
    /// The actions and observations of the run so far, since a replay may have them twice.
    seen: HashSet<Id>,
    /// The model's response that the latest action came from.
    response: Option<Id>,
    /// The most that the run has said it used in all, and the model that it named with that.
    stated: Usage,
    stated_model: SmolStr,
    /// The error that has stopped the run, unless the agent has gone on since.
    crash: Option<Box<str>>,
    /// Whether the run so far is of bare events.
    is_bare: bool,
    conversation: Option<Ongoing>,
}

static RUN: Shape = Shape {
    lists: &[events("history"), events("trajectory")],
    ..Shape::marked_by(&["history", "trajectory"])
};
static EVENT: Shape = Shape::marked_by(&["source"]);

const fn events(key: &'static str) -> List {
    List { key, of: &EVENT, written_as: WrittenAs::Anything }
}

impl LogFormat for Events {
    const SHAPE: &'static Shape = &RUN;
    const TRAITS: Traits = Traits::RUNS;

    type Record<'a> = Record<'a>;
    type Fact = Fact;

    fn sniff(record: &TopLevel<'_>) -> Option<Confidence> {
        let has_events = |key| record.objects_in(key).any(|it| is_event(&it));
        // Some sets have the same run as a chat too, which then counts.
        let is_of_resolver = ["issue", "issue_type"].iter().all(|key| record.has(key));
        if is_of_resolver && record.has("history")
            || has_events("trajectory")
            || has_events("history") && !record.has("messages")
        {
            return Some(Confidence::Unmistakable);
        }
        is_event(record).then_some(Confidence::Certain)
    }

    fn is_familiar(record: &Record<'_>) -> bool {
        record.is_event()
    }

    fn extract_heading(_: Record<'_>, out: &mut Extraction<'_, Fact>) {
        out.push(Fact::Step(RunStep::Begin));
    }

    fn extract(record: &mut Record<'_>, out: &mut Extraction<'_, Fact>) {
        record.extract(out);
    }

    fn end_of_array() -> Option<Fact> {
        Some(Fact::Step(RunStep::EndOfArray))
    }

    fn apply(&mut self, fact: Fact, place: Place, log: &mut Log) {
        match fact {
            Fact::Step(RunStep::EndOfArray) => self.end_bare_list(true, log),
            Fact::Step(mut step) => {
                if matches!(step, RunStep::Begin) && self.conversation.is_some() {
                    self.end_bare_list(false, log);
                }
                if let RunStep::End(ending) = &mut step {
                    ending.end.error = ending.end.error.take().or(self.crash.take());
                    ending.fill_model(&self.stated_model, log);
                    self.note_total(log);
                    self.stated_model = SmolStr::default();
                }
                self.pairing.apply(step, place, log);
            }
            Fact::Bare(event) => self.add_bare(event, place, log),
            Fact::OtherEvent(id) => {
                if self.pairing.first_record.is_none() {
                    self.pairing.prelude.get_or_insert(id);
                }
            }
            Fact::Action { id: Some(id), call, .. } if self.seen.contains(&id) => {
                if call.is_some() {
                    log.count_duplicate();
                }
            }
            Fact::Observation { id: Some(id), .. } if self.seen.contains(&id) => {}
            Fact::Action { id, is_unique, response, turn, call } => {
                if self.pairing.first_record.is_none() {
                    (self.pairing.first_record, self.pairing.has_unique_records) = (id, is_unique);
                }
                self.seen.extend(id);
                self.add_step(place);
                self.crash = None;
                self.name_action(call.as_deref(), response);
                if response.is_none() || std::mem::replace(&mut self.response, response) != response
                {
                    self.add_turn(*turn, response, place, log);
                }
                if let Some(call) = call {
                    self.pairing.apply(*call, place, log);
                }
            }
            Fact::Observation { id, result, is_optional } => {
                self.seen.extend(id);
                if !is_optional {
                    self.add_step(place);
                }
                self.pairing.expects_strays = is_optional;
                self.pairing.apply(*result, place, log);
            }
            Fact::Said(id, message) => {
                if id.is_none_or(|id| self.seen.insert(id.and("said"))) {
                    self.pairing.apply(RunStep::Said(message), place, log);
                }
            }
            Fact::Crash(message) => {
                self.add_step(place);
                self.crash = Some(message);
            }
            Fact::UsedSoFar(total) => {
                self.add_step(place);
                self.stated = self.stated.or_fuller(total.usage);
                self.stated_model = total.model.clone();
                match &mut self.conversation {
                    Some(conversation) => conversation.add_total(&total),
                    None => drop(self.pairing.apply(RunStep::total(Usage::default()), place, log)),
                }
            }
        }
    }

    fn ends_run(&mut self, fact: &Fact) -> bool {
        self.ends.is_at(if let Fact::Step(step) = fact { step } else { &RunStep::Unmatched })
    }

    fn finish(mut self, log: &mut Log) {
        self.end_bare_list(false, log);
    }
}

impl Events {
    fn add_bare(&mut self, event: Event, place: Place, log: &mut Log) {
        if self.conversation.as_ref().is_some_and(|it| it.is_over_at(&event)) {
            self.end_bare_list(false, log);
        }
        if !std::mem::replace(&mut self.is_bare, true) && !log.is_of_trial() {
            self.conversation = event.id.map(|id| Ongoing::begin(id, event.parent));
        }
        if let Some(conversation) = &mut self.conversation {
            self.pairing.event = Some(conversation.add_event(event));
            self.pairing.apply(RunStep::Begin, place, log);
        }
    }

    fn add_step(&mut self, place: Place) {
        if let Some(conversation) = &mut self.conversation {
            conversation.add_step(place);
        }
    }

    fn name_action(&mut self, call: Option<&RunStep>, response: Option<Id>) {
        let Some((conversation, event)) = self.conversation.as_mut().zip(self.pairing.event) else {
            return;
        };
        let fingerprint = match call {
            Some(RunStep::Call { call, .. }) => call.arguments.as_ref().map(|it| it.fingerprint),
            _ => None,
        };
        let content = response.unwrap_or(Id::NONE).and(fingerprint.unwrap_or(0).to_le_bytes());
        self.pairing.event = Some(conversation.name_action(event, content));
    }

    fn add_turn(&mut self, mut turn: RunStep, response: Option<Id>, place: Place, log: &mut Log) {
        let RunStep::Turn { usage, ref mut model, .. } = turn else { return };
        // Only an action that calls a tool names its model.
        if model.is_empty() {
            model.clone_from(self.pairing.main_model());
        }
        self.pairing.apply(turn, place, log);
        let Some(turn) = self.pairing.turn() else { return };
        if let Some((conversation, response)) = self.conversation.as_mut().zip(response) {
            log.liken_turn(turn, || response.with(Id::of_counts(usage)), conversation.add_turn());
        }
    }

    fn end_bare_list(&mut self, is_array: bool, log: &mut Log) {
        self.note_total(log);
        let (error, model) = (self.crash.take(), std::mem::take(&mut self.stated_model));
        if !model.is_empty() {
            log.scope_group(shared_scope(
                Scope { model: Some(&model), ..Scope::default() }.parts(),
            ));
        }
        match self.conversation.take() {
            Some(conversation) => {
                self.pairing.end_conversation(conversation.end(is_array), error, log)
            }
            None => self.pairing.end_bare_list(error, log),
        }
    }

    /// Notes what the run has used in all, and forgets its events.
    fn note_total(&mut self, log: &mut Log) {
        self.pairing.event = self.conversation.as_ref().map(Ongoing::id_of_total);
        let stated = std::mem::take(&mut self.stated);
        if stated.has_amounts() {
            self.pairing.apply(RunStep::total(stated), Place::START, log);
        }
        (self.seen, self.response, self.is_bare) = Default::default();
    }
}

fn is_event(record: &TopLevel<'_>) -> bool {
    let has_source = matches!(record.word("source"), b"agent" | b"user" | b"environment");
    let has_message = record.has("message") || has_source;
    has_source && record.has("id") && record.word("kind").ends_with(b"Event")
        || record.has_string("action")
            && !record.has_string("observation")
            && (has_source || has_message && record.has("args"))
        || record.has_string("observation") && record.has("content") && has_message
}

//! What a format has to hand while it extracts a record's facts.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::extracted::Extracted;
use super::{prompt, shell};
use crate::error::Place;
use crate::read::formats::argument;
use crate::read::formats::pairing::facts::{
    Answer, Arguments, NewCall, Prompt, SharedScope, shared_scope,
};
use crate::read::formats::pairing::id::Id;
use crate::read::formats::pairing::quote::Quote;
use crate::read::formats::pairing::timestamps::timestamp_ms;
use crate::read::ledger::name_hash;
use crate::scan::json::{Needle, Raw, Text, compacted, decoded_len};
use crate::table::{Scope, ScopeParts, Steps, Wanted, packed};

/// Where the facts of one record after another are gathered.
pub struct Facts<Fact> {
    pub extracted: Extracted<Fact>,
    pub wanted: Wanted,
    /// What is wanted of a run that is not to be shown.
    wanted_of_others: Wanted,
    /// The keys of the lists that the next record stands in.
    pub lists: Vec<&'static str>,
    /// Neighbouring records mostly share their scope.
    last_scope: SharedScope,
}

impl<Fact> Facts<Fact> {
    pub fn new(wanted: &Wanted) -> Self {
        let (lists, last_scope) = Default::default();
        let wanted_of_others =
            Wanted { hints: false, arguments: false, steps: Steps::None, ..wanted.clone() };
        Self {
            extracted: Extracted::new(),
            wanted: wanted.clone(),
            wanted_of_others,
            lists,
            last_scope,
        }
    }
}

/// The middle of a string that was too long to hold, and that the copy of its record lacks.
#[derive(Clone, Copy, Default)]
pub struct Cut {
    /// The position within the copy.
    pub at: usize,
    pub spelled_bytes: u64,
    pub decoded_bytes: u64,
    pub hash: u64,
}

/// The parts of a [`Scope`] as a record states them. A part that is empty is unknown.
#[derive(Default)]
pub struct StatedScope<T> {
    pub session: T,
    pub project: T,
    pub model: T,
    pub agent: T,
    pub outcome: T,
}

impl<T> StatedScope<T> {
    fn into_parts(self) -> ScopeParts<T> {
        [self.session, self.project, self.model, self.agent, self.outcome]
    }
}

pub struct Extraction<'a, Fact> {
    /// The record's spelling.
    pub json: &'a [u8],
    /// If damage has ended the object before its time, this is how long it had been.
    pub bytes_before_damage: Option<u64>,
    /// What clipping has left out of `json`, in order.
    cuts: &'a [Cut],
    place: Place,
    is_of_other_run: bool,
    facts: &'a mut Facts<Fact>,
}

impl<'a, Fact> Extraction<'a, Fact> {
    pub fn new(json: &'a [u8], cuts: &'a [Cut], place: Place, facts: &'a mut Facts<Fact>) -> Self {
        Self { json, bytes_before_damage: None, cuts, place, is_of_other_run: false, facts }
    }

    #[inline]
    pub fn push(&mut self, fact: Fact) {
        // A fact is large, and `push` would copy it once more while the list might grow.
        self.facts.extracted.facts.extend(std::iter::once_with(|| (fact, self.place)));
    }

    /// Notes a record's own id, if later ones name it by that, and the id of the record before it.
    pub fn chain(&mut self, own: Text<'_>, previous: Text<'_>) {
        let id = |name: Text<'_>| (name != "").then(|| Id::of(name.spelling()));
        let extracted = &mut self.facts.extracted;
        extracted.previous.get_or_insert_with(|| id(previous).unwrap_or(Id::NONE));
        extracted.last = id(own).or(extracted.last);
    }

    /// Some of the facts just before this record, the latest first. There may be none at hand, so
    /// they can only spare work whose result would not have been used.
    pub fn latest_facts(&self) -> impl Iterator<Item = &Fact> {
        self.facts.extracted.facts.iter().rev().take(16).map(|(fact, _)| fact)
    }

    /// Packs a scope, and shares it with the record before if that had the same one.
    pub fn scope(&mut self, stated: StatedScope<Text<'_>>) -> SharedScope {
        if self.wanted().parts.is_empty() {
            return SharedScope::default();
        }
        let paths = self.wanted().paths_of_keys;
        if paths.iter().any(|(key, _)| self.wanted().part(key).is_some()) {
            let [session, project, model, agent, outcome] =
                stated.into_parts().map(|part| Some(part.decode()));
            return self.scope_with_fields(
                StatedScope { session, project, model, agent, outcome },
                |wanted| {
                    let mut paths = paths.iter().filter(|(key, _)| *key == wanted);
                    paths.find_map(|(_, path)| Raw(self.json).at(path).scalar())
                },
            );
        }
        let parts = stated.into_parts();
        let last = &mut self.facts.last_scope;
        let is_same = |(part, last): (&Text<'_>, &str)| {
            *part == last || part.has_escapes() && part.decode() == last
        };
        if last.is_empty() || !parts.iter().zip(packed::parts(last)).all(is_same) {
            *last = shared_scope(parts.map(Text::decode));
        }
        last.clone()
    }

    /// Packs a scope of which only the model is known.
    pub fn scope_of_model(&mut self, model: Text<'_>) -> SharedScope {
        self.scope(StatedScope { model, ..Default::default() })
    }

    /// Packs a scope with any further fields that are wanted. `field` looks one up by its key.
    pub fn scope_with_fields<'t>(
        &self,
        stated: StatedScope<Option<Cow<'t, str>>>,
        field: impl Fn(&str) -> Option<Cow<'t, str>>,
    ) -> SharedScope {
        let fields = self.wanted().parts.iter().skip(Scope::KEYS.len()).map(|key| field(key));
        shared_scope(stated.into_parts().into_iter().chain(fields).map(Option::unwrap_or_default))
    }

    /// Says that every field of the record can be a key.
    pub fn offer_fields(&self) {
        self.wanted().open_searches().for_each(|search| search.offer_fields("", Raw(self.json)));
    }

    pub fn wanted(&self) -> &Wanted {
        if self.is_of_other_run { &self.facts.wanted_of_others } else { &self.facts.wanted }
    }

    /// Says that all the record's facts are of one session. That spares work if only other runs are to be shown.
    pub fn confine_to(&mut self, session: Text<'_>) {
        let wanted = &self.facts.wanted;
        self.is_of_other_run = !wanted.runs.is_empty() && !wanted.shows_run(&session.decode());
    }

    /// Reads a time that only the durations of turns depend on, if those are wanted.
    pub fn time_for_turns(&self, timestamp: Text<'_>) -> Option<u64> {
        if self.wanted().turns { timestamp_ms(timestamp) } else { None }
    }

    /// Makes a prompt, if turns are wanted. One without a time is told from others by its whole record.
    pub fn prompt(&self, at_ms: Option<u64>, text: Text<'_>) -> Option<Prompt> {
        (self.wanted().turns && prompt::is_for_model(text)).then(|| {
            let id = match at_ms {
                Some(at_ms) => Id::of(text.spelling()).and(at_ms.to_le_bytes()),
                None => Id::of(self.json),
            };
            Prompt {
                id,
                at_ms,
                text: self.shown(|| Some(prompt::as_typed(self.kept(text).decode()))),
            }
        })
    }

    /// The keys of the lists that the record stands in, outermost first.
    pub fn lists(&self) -> &[&'static str] {
        &self.facts.lists
    }

    /// Makes a call whose arguments are JSON, perhaps within a string. A shell's call gets a
    /// subtool.
    pub fn call(
        &self,
        id: Id,
        tool: &str,
        arguments: Raw<'_>,
        started_at_ms: Option<u64>,
    ) -> NewCall {
        let label = |arguments: Raw<'_>| {
            let script = argument::script(arguments)?;
            if argument::is_typed(arguments) {
                shell::label_of_keys(&script)
            } else {
                shell::label(&script)
            }
        };
        let subtool = if self.wants_subtool(tool) { arguments.unquoted(label) } else { None };
        let arguments = match arguments.0.first() {
            Some(b'"') => self.text_arguments(arguments.text()),
            _ => self.json_arguments(arguments),
        };
        let (tool, subtool) = (tool.into(), subtool.map(Into::into));
        NewCall { id, tool, subtool, started_at_ms, arguments: Some(arguments), spent_on: None }
    }

    /// Makes a call that is written out as `text`. `about` is the script or path that it concerns.
    pub fn written_call(&self, tool: &str, text: &str, about: &str) -> NewCall {
        let subtool = if self.wants_subtool(tool) { shell::label(about) } else { None };
        let mut arguments = self.arguments(
            text.as_bytes(),
            self.cuts,
            text.len() as u64,
            self.shown(|| argument::of_text(about)),
        );
        self.examine(&mut arguments, || text.into());
        if self.wants_path() && !shell::is_shell(tool) && !about.contains(char::is_whitespace) {
            arguments.path.get_or_insert_with(|| about.into());
        }
        let (tool, subtool) = (tool.into(), subtool.map(Into::into));
        NewCall {
            id: Id::NONE,
            tool,
            subtool,
            started_at_ms: None,
            arguments: Some(arguments),
            spent_on: None,
        }
    }

    fn wants_subtool(&self, tool: &str) -> bool {
        self.wanted().hints && shell::is_shell(tool)
    }

    /// Makes the answer of a call that succeeded with these texts.
    pub fn answer<'t>(&self, texts: impl Iterator<Item = Text<'t>> + Clone) -> Answer {
        let text_bytes = texts.clone().map(|text| self.text_len(text)).sum();
        let is_found = self.finds_in_result(texts.clone());
        Answer {
            text_bytes,
            is_found,
            whole: self.whole_result(texts.clone()),
            digest: self.digest(texts.map(Text::spelling)),
            ..Answer::default()
        }
    }

    /// The length of a string once decoded, with what was clipped from it. A size is a hint, so
    /// where no hints are wanted, the length of the spelling will do.
    pub fn text_len(&self, text: Text<'_>) -> u64 {
        if !self.wanted().hints {
            return text.spelling().len() as u64;
        }
        let clipped: u64 = self.cuts_in(text.spelling()).iter().map(|cut| cut.decoded_bytes).sum();
        decoded_len(text.spelling()) + clipped
    }

    /// Measures arguments that are a string.
    pub fn text_arguments(&self, text: Text<'_>) -> Arguments {
        let whole = if self.quotes_arguments() { self.quote([text]) } else { None };
        let shown = self.shown(|| argument::of_text(&whole.is_none().then(|| text.decode())?));
        let mut arguments = self.arguments(
            text.spelling(),
            self.cuts_in(text.spelling()),
            self.text_len(text),
            shown,
        );
        arguments.whole = whole;
        self.examine(&mut arguments, || text.decode());
        arguments
    }

    /// Measures arguments that are any JSON value. Pretty-printing changes neither their size nor
    /// their fingerprint.
    pub fn json_arguments(&self, Raw(json): Raw<'_>) -> Arguments {
        let cuts = self.cuts_in(json);
        let clipped: u64 = cuts.iter().map(|cut| cut.spelled_bytes).sum();
        let whole = (self.quotes_arguments() && !json.is_empty()).then(|| {
            let mut whole = Vec::with_capacity(json.len());
            self.append_with_cuts(json, &mut whole);
            Quote(whole.into())
        });
        let json = compacted(json);
        let shown = self.shown(|| argument::of_json(whole.is_none().then_some(Raw(&json))?));
        let mut arguments = self.arguments(&json, cuts, json.len() as u64 + clipped, shown);
        arguments.whole = whole;
        self.examine(&mut arguments, || String::from_utf8_lossy(&json));
        arguments
    }

    /// Finds what only some commands want of the whole arguments, which are JSON or plain text.
    pub fn examine<'t>(&self, arguments: &mut Arguments, whole: impl FnOnce() -> Cow<'t, str>) {
        let search = &self.wanted().in_arguments;
        let lacks_whole = self.wanted().steps >= Steps::WithArguments && arguments.whole.is_none();
        if self.wants_path() || !search.is_empty() || lacks_whole {
            let whole = whole();
            if lacks_whole && !whole.is_empty() {
                arguments.whole = Some(Quote::of_plain(&whole));
            }
            arguments.path = if self.wants_path() { argument::path(&whole) } else { None };
            arguments.is_found = search.finds_in_json(&whole);
        }
    }

    /// Whether the search in results finds something in these texts.
    pub fn finds_in_result<'t>(&self, texts: impl IntoIterator<Item = Text<'t>>) -> bool {
        let search = &self.wanted().in_results;
        !search.is_empty() && texts.into_iter().any(|text| search.finds(&text.decode()))
    }

    /// Returns the run that a log puts the rows of this session in.
    pub fn run_of_session(&self, session: Text<'_>) -> u64 {
        match self.wanted().parts.is_empty() {
            true => Id::of(session.spelling()).short(),
            false if session.has_escapes() => name_hash(session.decode().as_bytes()),
            false => name_hash(session.spelling()),
        }
    }

    /// Returns those of a record's own fields that an archive will not keep, each on a line. It returns
    /// `None` if there are none, or if no archive is involved.
    pub fn unwanted_fields<'t>(&self, keys: impl Iterator<Item = Text<'t>>) -> Option<String> {
        self.wanted().identities.then_some(())?;
        let unwanted = keys.map(Text::decode).filter(|key| self.wanted().lacks_field(key));
        Some(unwanted.collect::<Vec<_>>().join("\n")).filter(|names| !names.is_empty())
    }

    fn wants_path(&self) -> bool {
        self.wanted().part("path").is_some()
    }

    fn arguments(
        &self,
        spelling: &[u8],
        cuts: &[Cut],
        bytes: u64,
        shown: Option<Box<str>>,
    ) -> Arguments {
        // The first letter is left out, to match both `sleep 5` and `Start-Sleep 5`.
        static SLEEP: Needle = Needle::new("leep ");
        let sleeps = self.wanted().needs_repeats() && SLEEP.is_in(spelling);
        Arguments {
            bytes,
            fingerprint: hash(spelling, cuts),
            sleeps,
            shown,
            ..Arguments::default()
        }
    }

    /// Hashes the pieces of a result. Only the search for repeats needs that, which comes with
    /// turns.
    pub fn digest<'p>(&self, pieces: impl IntoIterator<Item = &'p [u8]>) -> Option<u64> {
        let add = |digest: u64, piece| digest.rotate_left(1) ^ hash(piece, self.cuts_in(piece));
        self.wanted().turns.then(|| pieces.into_iter().fold(0, add))
    }

    /// Works out the argument to show, if that is wanted.
    pub fn shown(&self, argument: impl FnOnce() -> Option<Box<str>>) -> Option<Box<str>> {
        if self.wanted().arguments { argument() } else { None }
    }

    /// Works out a run's title, if that is wanted.
    pub fn title(&self, title: Text<'_>) -> Option<Box<str>> {
        (self.wanted().titles && title != "").then(|| title.decode().into())
    }

    pub(super) fn cuts_in(&self, piece: &[u8]) -> &[Cut] {
        let start = piece.first().and_then(|first| self.json.element_offset(first));
        let Some(start) = start.filter(|_| !self.cuts.is_empty()) else { return &[] };
        let before = |end: usize| self.cuts.partition_point(|cut| cut.at < end);
        &self.cuts[before(start)..before(start + piece.len())]
    }
}

/// Hashes a text together with what was cut from it.
fn hash(text: &[u8], cuts: &[Cut]) -> u64 {
    cuts.iter().fold(xxh3_64(text), |hash, cut| hash.rotate_left(1) ^ cut.hash)
}

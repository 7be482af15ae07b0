//! What a format has to hand while it extracts a record's facts.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use xxhash_rust::xxh3::xxh3_64;

use super::{LogFormat, argument, shell};
use crate::error::Place;
use crate::formats::framing::clip::Cut;
use crate::formats::ledger::Log;
use crate::formats::ledger::facts::{Answer, Arguments, NewCall, SharedScope, shared_scope};
use crate::formats::ledger::id::Id;
use crate::json::de::Raw;
use crate::json::{Text, compacted, decoded_len};
use crate::model::{Scope, ScopeParts, Wanted, packed};

/// Facts that wait for their turn, each with its record's place.
pub struct Facts<Fact> {
    /// Lines count from 0, since a worker does not know at which one it began.
    facts: Vec<(Fact, Place)>,
    /// How many facts came before the end of each group.
    group_ends: Vec<usize>,
    /// Neighbouring records mostly share their scope.
    last_scope: SharedScope,
    wanted: Wanted,
    /// The keys of the [lists](crate::formats::framing::Outline::lists) that the next record stands in.
    pub lists: Vec<&'static str>,
}

impl<Fact> Facts<Fact> {
    pub fn new(wanted: &Wanted) -> Self {
        let (facts, group_ends, last_scope, lists) = Default::default();
        Self { facts, group_ends, last_scope, wanted: wanted.clone(), lists }
    }

    pub fn take(&mut self) -> Self {
        let room = Vec::with_capacity(self.facts.len());
        Self {
            facts: std::mem::replace(&mut self.facts, room),
            group_ends: std::mem::take(&mut self.group_ends),
            last_scope: self.last_scope.clone(),
            wanted: self.wanted.clone(),
            lists: Vec::new(),
        }
    }

    pub fn end_group(&mut self) {
        self.group_ends.push(self.facts.len());
    }

    pub fn apply(
        &mut self,
        format: &mut impl LogFormat<Fact = Fact>,
        first_line: u64,
        log: &mut Log,
    ) {
        let mut group_ends = self.group_ends.drain(..).peekable();
        for (index, (fact, place)) in self.facts.drain(..).enumerate() {
            while group_ends.next_if_eq(&index).is_some() {
                log.begin_group();
            }
            format.apply(fact, Place { line: first_line + place.line, ..place }, log);
        }
        group_ends.for_each(|_| log.begin_group());
    }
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
    /// The text that the record is part of, and what clipping has left out of that.
    clipped: (&'a [u8], &'a [Cut]),
    place: Place,
    facts: &'a mut Facts<Fact>,
}

impl<'a, Fact> Extraction<'a, Fact> {
    pub fn new(
        json: &'a [u8],
        clipped: (&'a [u8], &'a [Cut]),
        place: Place,
        facts: &'a mut Facts<Fact>,
    ) -> Self {
        Self { json, clipped, place, facts }
    }

    pub fn push(&mut self, fact: Fact) {
        self.facts.facts.push((fact, self.place));
    }

    /// Packs a scope, and shares it with the record before if that had the same one.
    pub fn scope(&mut self, stated: StatedScope<Text<'_>>) -> SharedScope {
        let parts = stated.into_parts();
        let last = &mut self.facts.last_scope;
        let is_same = |(part, last): (&Text<'_>, &str)| *part == last || part.decode() == last;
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

    pub fn wanted(&self) -> &Wanted {
        &self.facts.wanted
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
        let label = |arguments: Raw<'_>| shell::label(&argument::script(arguments)?);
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
        let arguments = self.arguments(
            text.as_bytes(),
            text.len() as u64,
            self.shown(|| argument::of_text(about)),
        );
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
        Answer { text_bytes, digest: self.digest(texts.map(Text::spelling)), ..Answer::default() }
    }

    /// The length of a string once decoded, with what was clipped from it.
    pub fn text_len(&self, text: Text<'_>) -> u64 {
        let clipped: u64 = self.cuts_in(text.spelling()).iter().map(|cut| cut.decoded_bytes).sum();
        decoded_len(text.spelling()) + clipped
    }

    /// Measures arguments that are a string.
    pub fn text_arguments(&self, text: Text<'_>) -> Arguments {
        let shown = self.shown(|| argument::of_text(&text.decode()));
        self.arguments(text.spelling(), self.text_len(text), shown)
    }

    /// Measures arguments that are any JSON value. Pretty-printing changes neither their size nor
    /// their fingerprint.
    pub fn json_arguments(&self, Raw(json): Raw<'_>) -> Arguments {
        let clipped: u64 = self.cuts_in(json).iter().map(|cut| cut.spelled_bytes).sum();
        let json = compacted(json);
        let shown = self.shown(|| argument::of_json(Raw(&json)));
        self.arguments(&json, json.len() as u64 + clipped, shown)
    }

    fn arguments(&self, spelling: &[u8], bytes: u64, shown: Option<Box<str>>) -> Arguments {
        // The first letter is left out, to match both `sleep 5` and `Start-Sleep 5`.
        static SLEEP: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("leep "));
        let sleeps = self.wanted().turns && SLEEP.find(spelling).is_some();
        Arguments { bytes, fingerprint: xxh3_64(spelling), sleeps, shown }
    }

    /// Hashes the pieces of a result. Only the search for repeats needs that, which comes with
    /// turns.
    pub fn digest<'p>(&self, pieces: impl IntoIterator<Item = &'p [u8]>) -> Option<u64> {
        let add = |digest: u64, piece| {
            let clipped: u64 = self.cuts_in(piece).iter().map(|cut| cut.spelled_bytes).sum();
            (digest.rotate_left(1) ^ xxh3_64(piece)).wrapping_add(clipped)
        };
        self.wanted().turns.then(|| pieces.into_iter().fold(0, add))
    }

    /// Works out the argument to show, if that is wanted.
    pub fn shown(&self, argument: impl FnOnce() -> Option<Box<str>>) -> Option<Box<str>> {
        if self.wanted().arguments { argument() } else { None }
    }

    fn cuts_in(&self, piece: &[u8]) -> &[Cut] {
        let (text, cuts) = self.clipped;
        let Some(start) = piece.first().and_then(|first| text.element_offset(first)) else {
            return &[];
        };
        let before = |end: usize| cuts.partition_point(|cut| cut.at < end);
        &cuts[before(start)..before(start + piece.len())]
    }
}

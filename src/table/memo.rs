//! Remembers something that follows from the values of some keys, within one batch. Most calls differ from
//! an earlier one in nothing that the keys look at.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::key::Kind;
use super::prices::PricedBatch;
use super::{Key, Label, ScopeId, Subject, Zone};

pub struct Memo<'a, T> {
    keys: &'a [Key],
    zone: &'a Zone,
    seen: Seen,
    known: HashMap<(ScopeId, Label, Label, u64, u32, bool), T>,
    /// This stands for `known` where the keys look at nothing but the scope. Its first is for no scope.
    of_scope: Vec<Option<T>>,
    last_day: Range<u64>,
}

/// What some keys look at.
#[derive(Default)]
struct Seen {
    scope: bool,
    tool: bool,
    subtool: bool,
    prompt: bool,
    day: bool,
    minute: bool,
    /// A column may differ for every row.
    column: bool,
}

impl<'a, T: Copy> Memo<'a, T> {
    pub fn new(keys: &'a [Key], zone: &'a Zone) -> Self {
        let mut seen = Seen::default();
        for key in keys {
            seen.scope |= key.field().is_some() || matches!(key.kind, Kind::RunName);
            seen.tool |= matches!(key.kind, Kind::Tool | Kind::Server);
            seen.subtool |= matches!(key.kind, Kind::Subtool);
            seen.prompt |= matches!(key.kind, Kind::Prompt);
            seen.day |= key.is_of_calendar();
            // In some zones an hour does not begin with one of UTC, but a minute always does.
            seen.minute |= matches!(key.kind, Kind::Hour | Kind::Minute);
            seen.column |= key.column().is_some();
        }
        let is_of_scope = |key: &Key| matches!(key.kind, Kind::Part);
        let of_scope = if keys.iter().all(is_of_scope) { vec![None] } else { Vec::new() };
        Self { keys, zone, seen, known: HashMap::default(), of_scope, last_day: 0..0 }
    }

    /// Returns what is known already of every row of a scope, which spares making a subject.
    #[inline(always)]
    pub fn of_scope(&self, scope: ScopeId) -> Option<T> {
        *self.of_scope.get(scope.slot())?
    }

    /// `work_out` gets a value for each key.
    #[inline]
    pub fn get(
        &mut self,
        of: Subject<'_>,
        batch: &PricedBatch<'_>,
        work_out: impl FnOnce(&mut dyn Iterator<Item = Option<Cow<'_, str>>>) -> T,
    ) -> T {
        let (keys, zone, seen) = (self.keys, self.zone, &self.seen);
        let work_out = || work_out(&mut keys.iter().map(|key| key.value(of, batch, zone)));
        if seen.column {
            return work_out();
        } else if !self.of_scope.is_empty() {
            self.of_scope.resize(batch.scopes.len() + 1, None);
            return *self.of_scope[of.scope.slot()].get_or_insert_with(work_out);
        }
        let only_if =
            |is_seen, label: Option<Label>| label.filter(|_| is_seen).unwrap_or(Label::NONE);
        let stretch = of.at_ms.filter(|_| seen.day).and_then(|at_ms| {
            if seen.minute {
                return Some(at_ms / 60_000);
            } else if !self.last_day.contains(&at_ms) {
                self.last_day = zone.day(at_ms)?;
            }
            Some(self.last_day.start)
        });
        let signature = (
            only_if(seen.scope, Some(of.scope)),
            only_if(seen.tool, of.call.map(|row| row.tool)),
            only_if(seen.subtool, of.call.map(|row| row.subtool)),
            stretch.unwrap_or(u64::MAX),
            if seen.prompt { of.prompt } else { 0 },
            of.call.is_some(),
        );
        *self.known.entry(signature).or_insert_with(work_out)
    }
}

//! Numbers the prompts of each session, over all its files, and gives each call and turn the number of
//! the prompt that it follows.

use foldhash::{HashMap, HashSet};

use crate::formats::ledger::id::{ById, Id};
use crate::formats::ledger::log::Log;
use crate::formats::ledger::scoping::Counts;
use crate::model::ScopeId;

/// The prompts of the files so far.
#[derive(Default)]
pub struct Prompts {
    /// The number of each prompt, by its id joined with its session's.
    numbers: ById<u32>,
    /// When each session's prompts were written. These times never fall.
    times_ms: HashMap<Id, Vec<u64>>,
}

/// For each call and turn of one log, its prompt's number from 1, or 0 for none. Both lists are empty
/// where there are no prompts.
#[derive(Default)]
pub struct PromptNumbers {
    pub of_calls: Vec<u32>,
    pub of_turns: Vec<u32>,
}

/// Where a prompt stands in its log.
struct Boundary {
    session: Id,
    number: u32,
    before: Counts,
}

impl Prompts {
    pub fn number(&mut self, log: &mut Log) -> PromptNumbers {
        let (mut boundaries, mut in_this_log) = (Vec::new(), HashSet::default());
        for (id, before) in std::mem::take(&mut log.prompts) {
            let (session, _) = speaker(log, log.notes[before.notes].scope);
            let (id, note) = (id.with(session), &mut log.notes[before.notes]);
            if !self.numbers.contains(id) {
                let times_ms = self.times_ms.entry(session).or_default();
                times_ms.push(note.at_ms.or_zero().max(times_ms.last().copied().unwrap_or(0)));
                self.numbers.insert(id, times_ms.len() as u32);
            }
            note.prompt = self.numbers.get(id).copied().unwrap_or(0);
            if in_this_log.insert(id) {
                boundaries.push(Boundary { session, number: note.prompt, before });
            }
        }
        if self.times_ms.is_empty() {
            return PromptNumbers::default();
        }
        let calls =
            log.calls.entries.iter().map(|(_, call)| {
                (log.call_kinds[call.kind as usize].scope, call.started_at_ms.get())
            });
        let turns = log.turns.entries.iter().map(|(_, turn)| (turn.scope, turn.at_ms.get()));
        PromptNumbers {
            of_calls: self.number_all(log, calls, &boundaries, |before| before.calls),
            of_turns: self.number_all(log, turns, &boundaries, |before| before.turns),
        }
    }

    /// The order of the file decides for a session's main agent. A subagent works beside that, perhaps in
    /// a file of its own, so for it the time decides.
    fn number_all(
        &self,
        log: &Log,
        items: impl Iterator<Item = (ScopeId, Option<u64>)>,
        boundaries: &[Boundary],
        count: fn(&Counts) -> usize,
    ) -> Vec<u32> {
        let (mut numbers, mut passed, mut last) = (Vec::new(), 0, None);
        for (index, (scope, at_ms)) in items.enumerate() {
            while boundaries.get(passed).is_some_and(|next| count(&next.before) <= index) {
                passed += 1;
            }
            if last.is_none_or(|(known, _)| known != scope) {
                last = Some((scope, speaker(log, scope)));
            }
            let (session, is_main) = last.map_or((Id::NONE, false), |(_, speaker)| speaker);
            let in_file = boundaries[..passed].last().filter(|latest| latest.session == session);
            numbers.push(match (in_file, at_ms) {
                (Some(latest), _) if is_main => latest.number,
                (_, Some(at_ms)) => self
                    .times_ms
                    .get(&session)
                    .map_or(0, |times| times.partition_point(|&time| time <= at_ms) as u32),
                (latest, None) => latest.map_or(0, |latest| latest.number),
            });
        }
        numbers
    }
}

/// Returns a scope's session, and whether the scope is that of its main agent.
fn speaker(log: &Log, scope: ScopeId) -> (Id, bool) {
    let scope = log.scopes.get(scope);
    (Id::of(scope.session.unwrap_or(log.file())), scope.agent.is_none())
}

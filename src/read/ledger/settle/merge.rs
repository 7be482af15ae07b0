//! The one merge. Of two rows with one key the more complete stays, and takes over what only the other
//! knew. Neither the order of the pieces nor merging a piece twice changes a figure.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::Tally;
use super::run::{Run, Speakers, with_latest_times};
use crate::read::ledger::piece::{At, Piece, RunKind, Source, Table};
use crate::read::ledger::rows::{
    Call, Fate, Head, Likeness, Note, NoteKind, RunningTotal, State, Tie, Turn, TurnKind,
};
use crate::read::ledger::shelf::Shelf;

/// A provisional row is compared with this many that are like it, on either side.
const NEAR_ROWS: usize = 8;

trait Merge: Table + Clone {
    /// Whether a copy in another dialogue is a replay, which fills that dialogue's context too.
    const IS_IN_DIALOGUE: bool = true;
    /// Whether a provisional row can stand for a later one, as the first of a turn's records does.
    const HAS_PROVISIONAL_HEIRS: bool = false;

    fn likeness(&self) -> Likeness;

    /// Of two copies, the one that says more has the greater first number or, after all else, the
    /// greater second.
    fn completeness(&self) -> (u8, [u64; 3]);

    /// Takes over what only a lesser copy knows.
    fn absorb(&mut self, _lesser: &Self) {}
}

impl Merge for Call {
    fn likeness(&self) -> Likeness {
        self.likeness
    }

    /// A call that goes on in the background gets longer, and may yet fail.
    fn completeness(&self) -> (u8, [u64; 3]) {
        let later =
            [self.state as u64, self.head.duration_ms.or_zero(), self.context_bytes.or_zero()];
        (u8::from(!self.is_hollow()) + u8::from(self.state != State::Open), later)
    }

    fn absorb(&mut self, lesser: &Self) {
        self.is_found_in_arguments |= lesser.is_found_in_arguments;
        self.is_found_in_result |= lesser.is_found_in_result;
        self.is_script |= lesser.is_script;
        if lesser.likeness.is_provisional {
            return;
        }
        if self.turn == 0 || !self.has_turn() && lesser.has_turn() {
            self.turn = lesser.turn;
        }
        if self.tie == Tie::None || lesser.tie == Tie::BeganAndEnded {
            (self.tie, self.tied_to) = (lesser.tie, lesser.tied_to);
        }
    }
}

impl Merge for Turn {
    const HAS_PROVISIONAL_HEIRS: bool = true;

    fn likeness(&self) -> Likeness {
        self.likeness
    }

    fn completeness(&self) -> (u8, [u64; 3]) {
        let usage = self.stated_usage();
        // A turn that was cut in two began with the part that has the earlier time.
        let earliness = !self.head.at_ms.or_zero();
        (self.running_total.is_some().into(), [usage.input_tokens, earliness, usage.output_tokens])
    }

    fn absorb(&mut self, lesser: &Self) {
        self.follows_compaction |= lesser.follows_compaction;
        self.lead_ms = self.lead_ms.max(lesser.lead_ms);
        self.head.duration_ms = self.head.duration_ms.max(lesser.head.duration_ms);
        if !self.error.is_some() {
            self.error = lesser.error;
        }
        if let (TurnKind::Inferred(own), Some(theirs)) = (&mut self.kind, lesser.open_ends()) {
            own.end &= theirs.end;
        }
        match (&mut self.running_total, &lesser.running_total) {
            (Some(own), Some(theirs)) => {
                // The log that began first has inherited the least, and may be one that does not say.
                let inherited = match (own.inherited, theirs.inherited) {
                    (Some(own), Some(theirs)) => Some(own.zip(theirs, u64::min)),
                    (own, theirs) => own.or(theirs).filter(|it| !it.has_tokens()),
                };
                **own = RunningTotal {
                    stated: own.stated.or_fuller(theirs.stated),
                    inherited,
                    since_ms: own.since_ms.into_iter().chain(theirs.since_ms).min(),
                    ..**own
                };
            }
            (None, None) => {
                let (own, mut both) = (self.usage, self.usage.or_fuller(lesser.usage));
                // An archive of version 1 does not mark what its counts leave out.
                if both.counts() == own.counts() && own.has_tokens() {
                    both.shortfall = own.shortfall;
                }
                self.usage = both;
            }
            _ => {}
        }
    }
}

impl Merge for Note {
    const IS_IN_DIALOGUE: bool = false;

    fn likeness(&self) -> Likeness {
        Likeness::default()
    }

    fn completeness(&self) -> (u8, [u64; 3]) {
        (self.error.is_some().into(), [0; 3])
    }
}

/// `copies` are the keys of the rows that count in other runs.
pub fn merge(run: &mut Run<'_>, copies: &HashSet<u64>, tally: &mut Tally) {
    let is_whole = |piece: &Piece| piece.kind == RunKind::Attempt || piece.has_distinct_keys;
    if run.pieces.len() > 1 || !is_whole(&run.pieces[0]) {
        rekey_prompts(run.pieces);
        let mut merger = Merger::new(run.pieces, run.shelf);
        tally.duplicate_calls += merger.merge_table::<Call>(&mut run.calls);
        merger.merge_table::<Turn>(&mut run.turns);
        merger.merge_table::<Note>(&mut run.notes);
        let heirs = merger.heirs;
        for call in run.pieces.iter_mut().flat_map(|piece| &mut piece.calls) {
            if let Some([own, heir]) = heirs.get(&call.turn) {
                // A record that only repeats an earlier turn's usage does not end the calls before it.
                let is_repeat = heir.at_ms < own.at_ms
                    && heir.at_ms <= call.head.at_ms
                    && call.head.byte < own.byte;
                call.turn = if is_repeat { Call::TURN_AFTER } else { heir.key };
            }
        }
    }
    if !copies.is_empty() {
        for piece in run.pieces.iter_mut() {
            mark_copies(piece, copies, tally);
        }
    }
    run.forget_merged();
}

struct Merger<'m> {
    pieces: &'m mut [Piece],
    shelf: &'m Shelf,
    /// For each piece, its last time and its number of rows. Both rise as a log grows.
    growths: Vec<(Option<u64>, usize)>,
    /// The rows of the current table that follow later ones in their file. In a session, such a row may
    /// have been written a second time, and a copy that stands in its proper place is the one to keep.
    late: HashSet<At>,
    /// How many rows of logs have given way to other rows of logs.
    duplicates: u64,
    /// For the key of each provisional row that is gone: its head, and that of the row which has replaced it.
    heirs: HashMap<u64, [Head; 2]>,
}

impl<'m> Merger<'m> {
    fn new(pieces: &'m mut [Piece], shelf: &'m Shelf) -> Self {
        let growth = |piece: &Piece| (piece.extent_ms().map(|[_, last_ms]| last_ms), piece.len());
        Self {
            growths: pieces.iter().map(growth).collect(),
            pieces,
            shelf,
            late: HashSet::default(),
            duplicates: 0,
            heirs: HashMap::default(),
        }
    }

    /// Leaves one row of each key in `order`, where the first of them stood. Returns the duplicates.
    fn merge_table<R: Merge>(&mut self, order: &mut Vec<At>) -> u64 {
        if self.pieces[0].kind != RunKind::Trace {
            self.late = late_rows::<R>(self.pieces).collect();
        }
        let speakers = Speakers::of(self.pieces);
        let dialogue = |&at: &At| {
            if R::IS_IN_DIALOGUE { speakers.at::<R>(at, self.pieces).dialogue } else { 0 }
        };
        let mut rows: Vec<(At, u64)> = order.iter().map(|at| (*at, dialogue(at))).collect();

        let (mut kept, mut position_of) = (0, HashMap::with_capacity(rows.len()));
        for index in 0..rows.len() {
            let (at, dialogue) = rows[index];
            match position_of.entry((at.get::<R>(self.pieces).head().key, dialogue)) {
                Entry::Occupied(position) => {
                    let first: &mut (At, u64) = &mut rows[*position.get()];
                    first.0 = self.join::<R>([*first, (at, dialogue)], Fate::Merged).0;
                }
                Entry::Vacant(position) => {
                    rows[*position.insert(kept)] = (at, dialogue);
                    kept += 1;
                }
            }
        }
        rows.truncate(kept);

        if rows.iter().any(|&(_, dialogue)| dialogue != rows[0].1) {
            let mut best = HashMap::with_capacity(rows.len());
            for &row in &rows {
                let key = row.0.get::<R>(self.pieces).head().key;
                best.entry(key)
                    .and_modify(|best| *best = self.join::<R>([*best, row], Fate::Copy))
                    .or_insert(row);
            }
        }
        self.replace_provisional::<R>(&rows);
        *order = rows.into_iter().map(|(at, _)| at).collect();
        std::mem::take(&mut self.duplicates)
    }

    fn replace_provisional<R: Merge>(&mut self, rows: &[(At, u64)]) {
        let likeness = |&(at, _): &(At, u64), pieces: &[Piece]| at.get::<R>(pieces).likeness();
        if !rows.iter().any(|row| likeness(row, self.pieces).is_provisional) {
            return;
        }
        let mut alike = HashMap::<u64, Vec<usize>>::default();
        for (position, row) in rows.iter().enumerate() {
            let Likeness { hash, is_provisional } = likeness(row, self.pieces);
            if hash != 0 && (R::HAS_PROVISIONAL_HEIRS || !is_provisional) {
                alike.entry(hash).or_default().push(position);
            }
        }
        for (position, &(at, dialogue)) in rows.iter().enumerate() {
            if let Likeness { hash, is_provisional: true } = at.get::<R>(self.pieces).likeness()
                && at.get::<R>(self.pieces).head().fate == Fate::Counts
                && let Some(alike) = alike.get(&hash)
                && let Some((better, its_dialogue)) = self.heir::<R>(position, alike, rows)
            {
                let fate = if its_dialogue == dialogue { Fate::Merged } else { Fate::Copy };
                self.give_way::<R>(at, better, fate);
                let heads = [at, better].map(|at| *at.get::<R>(self.pieces).head());
                self.heirs.extend((fate == Fate::Merged).then_some((heads[0].key, heads)));
            }
        }
    }

    /// Chooses the row that stands for a provisional one. `alike` are the positions of those with its likeness.
    fn heir<R: Merge>(
        &self,
        position: usize,
        alike: &[usize],
        rows: &[(At, u64)],
    ) -> Option<(At, u64)> {
        let (own, own_dialogue) = rows[position];
        let is_of_stream = |at: At| self.pieces[at.piece as usize].medium.is_stream();
        let time = |at: At| at.get::<R>(self.pieces).head().at_ms.or_zero();
        // A likeness may recur, and then only the nearest rows can be meant.
        let middle = alike.partition_point(|&other| other < position);
        let near = alike.iter().skip(middle.saturating_sub(NEAR_ROWS)).take(2 * NEAR_ROWS);
        let fits = |&&other: &&usize| {
            let ((at, dialogue), row) = (rows[other], rows[other].0.get::<R>(self.pieces));
            let is_earlier = other < position && row.head().fate == Fate::Counts;
            // What another dialogue has replayed keeps its time.
            (if dialogue == own_dialogue { at.piece != own.piece } else { time(at) == time(own) })
                && (!row.likeness().is_provisional || is_earlier && dialogue == own_dialogue)
                // A stream's turns give way to its transcript, so none can stand for a row of that.
                && is_of_stream(at) <= is_of_stream(own)
        };
        near.filter(fits).map(|&other| rows[other]).min_by_key(|&(at, dialogue)| {
            let is_provisional = at.get::<R>(self.pieces).likeness().is_provisional;
            (
                is_provisional,
                is_of_stream(at),
                dialogue != own_dialogue,
                time(at).abs_diff(time(own)),
            )
        })
    }

    /// Gives the lesser of two copies its `fate`, and returns the other. Each comes with its dialogue.
    fn join<R: Merge>(&mut self, mut copies: [(At, u64); 2], fate: Fate) -> (At, u64) {
        copies.sort_by_key(|&(at, dialogue)| {
            let (piece, row) = (&self.pieces[at.piece as usize], at.get::<R>(self.pieces));
            let (is_complete, later) = row.completeness();
            let standing =
                (!piece.medium.is_stream(), !row.likeness().is_provisional, dialogue == 0);
            // A log knows more than an archive of it, which has cut its texts.
            let has_text = piece.has_text && self.shelf.keeps_text;
            let has_model = R::IS_IN_DIALOGUE && piece.scope(row.head()).model.is_some();
            let (is_in_place, growth) = (!self.late.contains(&at), self.growths[at.piece as usize]);
            let state = (!piece.is_frozen, has_text, has_model, is_in_place, growth, piece.source);
            (is_complete, standing, later, state, Reverse((piece.serial, at.row)))
        });
        let [(lesser, _), better] = copies;
        self.give_way::<R>(lesser, better.0, fate);
        better
    }

    fn give_way<R: Merge>(&mut self, lesser: At, better: At, fate: Fate) {
        lesser.get_mut::<R>(self.pieces).head_mut().fate = fate;
        let lesser_row = lesser.get::<R>(self.pieces).clone();
        let [theirs, own] = [lesser, better].map(|at| &self.pieces[at.piece as usize]);
        self.duplicates += u64::from(theirs.source == Source::LIVE && own.source == Source::LIVE);
        if self.shelf.layout.has_own_keys() {
            let heads = [lesser_row.head(), better.get::<R>(self.pieces).head()];
            // A row of a log may have taken its labels from a stored copy already.
            let is_older = (!heads[0].is_stored, theirs.source) < (!heads[1].is_stored, own.source);
            let (of_copy, scope) =
                (&theirs.scopes[heads[0].scope as usize], &own.scopes[heads[1].scope as usize]);
            let scope = self.shelf.layout.inherit(scope, of_copy, is_older);
            let index = self.pieces[better.piece as usize].scope_index(scope);
            better.get_mut::<R>(self.pieces).head_mut().scope = index;
        }
        let row = better.get_mut::<R>(self.pieces);
        row.head_mut().is_stored |= lesser_row.head().is_stored;
        row.absorb(&lesser_row);
    }
}

fn late_rows<R: Table>(pieces: &[Piece]) -> impl Iterator<Item = At> {
    with_latest_times::<R>(pieces).filter_map(|(latest_ms, at)| {
        let at_ms = at.get::<R>(pieces).head().at_ms.get()?;
        (Some(at_ms) < latest_ms).then_some(at)
    })
}

fn mark_copies(piece: &mut Piece, copies: &HashSet<u64>, tally: &mut Tally) {
    let is_copy = |key, fate| fate == Fate::Counts && copies.contains(&key);
    if piece.source == Source::LIVE {
        let calls = piece.calls.iter().filter(|call| call.state != State::Superseded);
        tally.duplicate_calls +=
            calls.filter(|call| is_copy(call.head.key, call.head.fate)).count() as u64;
    }
    for head in piece.heads_mut().filter(|head| is_copy(head.key, head.fate)) {
        head.fate = Fate::Copy;
    }
}

/// A rest knows a prompt by its time alone, and so does an archive of version 1. Each takes the key that a
/// better log has for that time.
fn rekey_prompts(pieces: &mut [Piece]) {
    let is_prompt = |note: &Note| note.kind == NoteKind::Prompt;
    let vagueness = |is_frozen: bool, head: &Head| {
        (is_frozen, head.key == Note::key(NoteKind::Prompt, [head.at_ms.get(), None], 0))
    };
    let mut keys = HashMap::default();
    for piece in pieces.iter() {
        for Note { head, .. } in piece.notes.iter().filter(|note| is_prompt(note)) {
            let own = (vagueness(piece.is_frozen, head), head.key);
            let best = keys.entry(head.at_ms.get()).or_insert(own);
            *best = own.min(*best);
        }
    }
    for piece in pieces {
        for Note { head, .. } in piece.notes.iter_mut().filter(|note| is_prompt(note)) {
            let (least_vague, key) = keys[&head.at_ms.get()];
            if vagueness(piece.is_frozen, head) > least_vague {
                head.key = key;
            }
        }
    }
}

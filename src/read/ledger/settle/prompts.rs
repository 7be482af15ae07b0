//! Numbers the prompts of a session, and gives each row the number of the prompt that it follows.

use foldhash::{HashMap, HashSet};

use super::run::{Run, Speakers};
use crate::read::ledger::piece::{At, Piece, Table};
use crate::read::ledger::rows::{Call, Note, NoteKind, Turn};

struct Prompts {
    /// When each prompt was written. These times never fall.
    times_ms: Vec<u64>,
    /// For each piece, the byte and the number of each prompt that it has.
    of_pieces: Vec<Vec<(u64, u32)>>,
}

pub fn number(run: &mut Run<'_>) {
    let (mut times_ms, mut numbers) = (Vec::new(), HashMap::default());
    let notes = run.notes.iter().map(|at| at.get::<Note>(run.pieces));
    for note in notes.filter(|note| note.kind == NoteKind::Prompt) {
        times_ms.push(note.head.at_ms.or_zero().max(times_ms.last().copied().unwrap_or(0)));
        numbers.insert(note.head.key, times_ms.len() as u32);
    }
    if times_ms.is_empty() {
        return;
    }
    let mut of_pieces = Vec::with_capacity(run.pieces.len());
    for piece in run.pieces.iter_mut() {
        let (mut own, mut had) = (Vec::new(), HashSet::default());
        for note in piece.notes.iter_mut().filter(|note| note.kind == NoteKind::Prompt) {
            note.head.prompt = numbers.get(&note.head.key).copied().unwrap_or(0);
            // A prompt that a file has a second time begins nothing.
            if note.head.prompt > 0 && had.insert(note.head.prompt) {
                own.push((note.head.byte, note.head.prompt));
            }
        }
        of_pieces.push(own);
    }
    let (prompts, speakers) = (Prompts { times_ms, of_pieces }, Speakers::of(run.pieces));
    let is_hook = |at: &At| at.get::<Note>(run.pieces).kind == NoteKind::Hook;
    let hooks: Vec<At> = run.notes.iter().copied().filter(is_hook).collect();
    prompts.give::<Call>(&run.calls, run.pieces, &speakers);
    prompts.give::<Turn>(&run.turns, run.pieces, &speakers);
    prompts.give::<Note>(&hooks, run.pieces, &speakers);
}

impl Prompts {
    /// The order of the file decides for the main agent, between prompts that the file has. A subagent
    /// works beside that, perhaps in a file of its own, so for it the time decides.
    fn give<R: Table>(&self, rows: &[At], pieces: &mut [Piece], speakers: &Speakers) {
        for &at in rows {
            let is_main = speakers.at::<R>(at, pieces).dialogue == 0;
            let (own, head) =
                (&self.of_pieces[at.piece as usize], at.get_mut::<R>(pieces).head_mut());
            let passed = own.partition_point(|&(byte, _)| byte <= head.byte);
            let in_file = passed.checked_sub(1).map(|last| own[last].1);
            let has_next =
                |number: u32| own.get(passed).is_some_and(|&(_, next)| next == number + 1);
            let by_time = |at_ms| self.times_ms.partition_point(|&time| time <= at_ms) as u32;
            head.prompt = match (in_file, head.at_ms.get()) {
                (Some(number), _) if is_main && has_next(number) => number,
                (Some(number), Some(at_ms)) if is_main => number.max(by_time(at_ms)),
                (_, Some(at_ms)) => by_time(at_ms),
                (in_file, None) => in_file.unwrap_or(0),
            };
        }
    }
}

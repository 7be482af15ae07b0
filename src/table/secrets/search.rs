//! One pass over a text, for the words that may lead to a secret. Each such clue is then looked at closely.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::commands::{self, Grammar};
use super::programs::FAMILIES;
use super::shapes::{self, Shape};
use super::variables;
use super::words::{value_at, with_punctuation};

/// A command may name its own program again, as an operand or in a nested script. Only this many
/// readings by one grammar overlap, which keeps the search linear.
const MAX_OVERLAPS: usize = 4;

#[derive(Clone, Copy)]
enum Clue {
    Shape(Shape),
    Variable,
    /// A program's name, with the number of its grammar.
    Program(usize, Grammar),
    HereString,
}

struct Clues {
    finder: AhoCorasick,
    /// By the finder's number for each.
    meanings: Vec<(Clue, &'static str)>,
}

static CLUES: LazyLock<Clues> = LazyLock::new(|| {
    let others: [(Grammar, &[&str]); 3] = [
        (Grammar::Htpasswd, &["htpasswd"]),
        (Grammar::Echo, &["echo", "printf"]),
        (Grammar::Setting, &["set", "setx", "setenv", "config", "env"]),
    ];
    let grammars =
        FAMILIES.iter().map(|family| (Grammar::Flags(family), family.names)).chain(others);
    let programs = grammars
        .enumerate()
        .map(|(number, (grammar, names))| (Clue::Program(number, grammar), names));
    let meanings: Vec<_> =
        (shapes::CLUES.iter().map(|&(shape, words)| (Clue::Shape(shape), words)))
            .chain([(Clue::Variable, variables::CLUES), (Clue::HereString, &["<<<"][..])])
            .chain(programs)
            .flat_map(|(clue, words)| words.iter().map(move |&word| (clue, word)))
            .collect();
    let finder = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .build(meanings.iter().map(|(_, word)| word));
    Clues { finder: finder.expect("the words are few and short"), meanings }
});

/// Returns the places of the secrets, in no order. They may overlap or be empty.
pub fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    // The end of the latest secret that directly followed its clue. Clues within it are passed over.
    let mut passed = 0;
    // The number of the grammar, and the end, of each command that reaches past the latest clue.
    let mut readings: Vec<(usize, usize)> = Vec::new();
    let mut in_commands = Vec::new();
    for found in CLUES.finder.find_overlapping_iter(text) {
        if found.start() < passed {
            continue;
        }
        let secret = match CLUES.meanings[found.pattern()] {
            (Clue::Shape(shape), word) => shape.secret_after(text, found.range(), word),
            (Clue::Variable, _) => variables::value_of_name_at(text, found.range()),
            (Clue::HereString, _) => commands::is_given_secret(&text[..found.start()]).then(|| {
                value_at(text, text.len() - text[found.end()..].trim_start_matches(' ').len())
            }),
            (Clue::Program(number, grammar), _) => {
                if let Some(start) = commands::arguments_start(text, found.range()) {
                    readings.retain(|&(_, end)| end > start);
                    if readings.iter().filter(|(other, _)| *other == number).count() < MAX_OVERLAPS
                    {
                        readings.push((number, grammar.find(text, start, &mut in_commands)));
                    }
                }
                None
            }
        };
        if let Some(secret) = secret {
            passed = secret.end;
            secrets.push(secret);
        }
    }
    in_commands.sort_unstable_by_key(|secret| secret.end);
    // Secrets that lie in one long word share its rest, which is searched only once.
    let mut extended_to = 0;
    for secret in in_commands {
        let secret = if secret.end < extended_to { secret } else { with_punctuation(text, secret) };
        extended_to = extended_to.max(secret.end);
        secrets.push(secret);
    }
    secrets
}

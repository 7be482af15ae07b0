//! Finds the secrets in one command, from just after its program's name.

use std::ops::Range;

use super::programs::{Family, Takes};
use super::variables;
use super::words::{Words, unquoted};

/// A subcommand comes within this many words of its program.
const WORDS_BEFORE_SUBCOMMAND: usize = 8;
const VERSION_BYTES: usize = 8;
/// No further than this from a clue is the command before or after it looked at.
const NEAR_BYTES: usize = 256;
/// A command that has one of these reads a secret from its standard input.
const READER_SIGNS: [&str; 6] =
    ["-stdin", "--with-token", "--passphrase-fd 0", "chpasswd", "secret set ", " su "];
/// After one of these, a program's name is that of a package, a host, a container or a folder.
const NAMING_WORDS: [&str; 9] =
    ["install", "--name", "--network", "--link", "--hostname", "ssh", "scp", "find", "mkdir"];
/// These run no program that is named later in their command.
const NAMING_COMMANDS: [&str; 14] = [
    "cargo build ",
    "cargo check ",
    "cargo clippy ",
    "cargo test ",
    "chown ",
    "cp ",
    "docker logs ",
    "go test ",
    "grep ",
    "journalctl ",
    "kubectl logs ",
    "ls ",
    "pytest ",
    "systemctl ",
];
/// These are `find`'s, after a folder that has the name of a program.
const TESTS_OF_FIND: [&str; 6] = ["-path", "-perm", "-print", "-print0", "-printf", "-prune"];

/// How the secrets of a command are found.
#[derive(Clone, Copy)]
pub enum Grammar {
    Flags(&'static Family),
    Htpasswd,
    /// `echo` and its like, whose words are a secret if they are piped to a command that reads one.
    Echo,
    /// A name and its value as two words, as in `aws configure set NAME VALUE`.
    Setting,
}

/// Returns where the arguments begin, if the name at `name` is a whole word that may be a program.
pub fn arguments_start(text: &str, name: Range<usize>) -> Option<usize> {
    let (before, after) = (&text[..name.start], &text[name.end..]);
    let after = [".exe", ".cmd"].iter().find_map(|end| after.strip_prefix(end)).unwrap_or(after);
    // A version may follow the name, as in `mysql5.7`.
    let version =
        after.bytes().take(VERSION_BYTES).take_while(|byte| b"0123456789.".contains(byte));
    let after = if after.starts_with('.') { after } else { &after[version.count()..] };
    let is_word = after.starts_with([' ', '\t', '"', '\'', '\\', ','])
        && super::shapes::ends_word(before)
        && !before.ends_with(['.', '-', '_', '@']);
    let previous = before.strip_suffix(' ').unwrap_or_default();
    let is_named_by = |word: &&str| {
        previous.strip_suffix(word).is_some_and(|rest| rest.is_empty() || rest.ends_with(' '))
    };
    let is_operand = || {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_/.=".contains(c);
        let near = last_of(before);
        let command = near[near.trim_end_matches(is_plain).len()..].trim_start();
        NAMING_COMMANDS.iter().any(|naming| command.starts_with(naming))
    };
    (is_word && !NAMING_WORDS.iter().any(is_named_by) && !is_operand())
        .then_some(text.len() - after.len())
}

impl Grammar {
    /// Adds the command's secrets to `secrets`, and returns how far it has read.
    pub fn find(self, text: &str, start: usize, secrets: &mut Vec<Range<usize>>) -> usize {
        let mut words = Words::after_program(text, start);
        match self {
            Self::Flags(family) => after_flags(family, text, &mut words, secrets),
            Self::Htpasswd => secrets.extend(of_htpasswd(text, &mut words)),
            Self::Echo => secrets.extend(piped(text, &mut words)),
            Self::Setting => secrets.extend(of_setting(text, &mut words)),
        }
        words.read_to()
    }
}

fn after_flags(
    family: &Family,
    text: &str,
    words: &mut Words<'_>,
    secrets: &mut Vec<Range<usize>>,
) {
    let is_subcommand = |word: Range<usize>| family.subcommands.contains(&&text[word]);
    if !family.subcommands.is_empty() && !words.take(WORDS_BEFORE_SUBCOMMAND).any(is_subcommand) {
        return;
    }
    if let [("", takes)] = *family.flags {
        let word = match takes {
            Takes::Operand(number) => operands(text, words).nth(number - 1),
            Takes::LastOperand => operands(text, words).last(),
            _ => operands(text, words).next(),
        };
        secrets.extend(word.and_then(|word| secret_in(text, word, takes)));
        return;
    }
    let mut follows_flag = false;
    while let Some(word) = words.next() {
        let spelling = &text[word.clone()];
        let matched = family.flags.iter().find_map(|&(flag, takes)| {
            Some((takes, attached_value(spelling, flag, takes, family.switches)?))
        });
        let Some((takes, attached)) = matched else {
            let is_flag = spelling.starts_with('-');
            if family.is_wrapper && !is_flag && !follows_flag {
                return;
            }
            follows_flag = is_flag && !["-e", "-v"].contains(&spelling) && spelling.len() == 2;
            continue;
        };
        let value = match takes {
            Takes::Operand(number) => operands(text, words).nth(number - 1),
            _ if !attached.is_empty() => Some(unquoted(text, word.end - attached.len()..word.end)),
            Takes::Attached | Takes::Prefixed => None,
            _ => next_value(text, words),
        };
        secrets.extend(value.and_then(|value| secret_in(text, value, takes)));
        follows_flag = false;
    }
}

/// If `word` is `flag`, returns what the word has after the flag.
fn attached_value<'a>(word: &'a str, flag: &str, takes: Takes, switches: &str) -> Option<&'a str> {
    match (takes, flag.as_bytes()) {
        (Takes::Operand(_) | Takes::Separate, _) => (word == flag).then_some(""),
        (Takes::Prefixed, _) => word.strip_prefix(flag),
        _ if TESTS_OF_FIND.contains(&word) => None,
        (_, &[b'-', letter]) => {
            let letters = word.strip_prefix('-')?.trim_start_matches(|c| switches.contains(c));
            letters.strip_prefix(char::from(letter))
        }
        (Takes::Attached, _) => word.strip_prefix(flag),
        _ => word.strip_prefix(flag).and_then(|rest| match rest {
            "" => Some(""),
            _ => rest.strip_prefix('='),
        }),
    }
}

/// A flag that is followed by a long flag was given no value, and makes the program ask for one.
fn next_value(text: &str, words: &mut Words<'_>) -> Option<Range<usize>> {
    let is_flag = |word: &str| {
        let is_long =
            |name: &str| name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        word.strip_prefix("--").is_some_and(is_long) || word.len() == 2 && word.starts_with('-')
    };
    words.next().filter(|word| !is_flag(&text[word.clone()]))
}

/// The words before any redirection that are no flags.
fn operands(text: &str, words: &mut Words<'_>) -> impl Iterator<Item = Range<usize>> {
    words
        .take_while(|word| !is_redirection(&text[word.clone()]))
        .filter(|word| !text[word.clone()].starts_with('-'))
}

fn is_redirection(word: &str) -> bool {
    word.trim_start_matches(['1', '2']).starts_with('>') || word == "<"
}

fn secret_in(text: &str, value: Range<usize>, takes: Takes) -> Option<Range<usize>> {
    let spelling = &text[value.clone()];
    let (Takes::UserAnd(separator) | Takes::After(separator)) = takes else {
        return (!is_port_mapping(spelling)).then_some(value);
    };
    let end_of_name = value.start + spelling.find(separator)?;
    let secret = unquoted(text, end_of_name + 1..value.end);
    let is_token = secret.is_empty() && takes == Takes::UserAnd(separator);
    Some(if is_token { value.start..end_of_name } else { secret })
}

/// As in `docker run -e DB=mongo -p 27017:27017`, where the flag is not the named program's.
fn is_port_mapping(value: &str) -> bool {
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    let mut parts = value.rsplit(':');
    parts.next().is_some_and(is_port) && parts.next().is_some_and(is_port)
}

/// With `-b`, the password follows the file and the user. With `-n`, there is no file.
fn of_htpasswd(text: &str, words: &mut Words<'_>) -> Option<Range<usize>> {
    let (mut has_password, mut has_file, mut operands) = (false, true, 0);
    while let Some(word) = words.next() {
        match text[word.clone()].strip_prefix('-').filter(|_| operands == 0) {
            Some(letters) => {
                has_password |= letters.contains('b');
                has_file &= !letters.contains('n');
                if letters.ends_with(['C', 'r']) {
                    words.next();
                }
            }
            None if operands == 1 + usize::from(has_file) => return has_password.then_some(word),
            None => operands += 1,
        }
    }
    None
}

fn piped(text: &str, words: &mut Words<'_>) -> Vec<Range<usize>> {
    let is_printed =
        |word: &Range<usize>| !matches!(&text[word.clone()], "-n" | "-e" | "-ne" | "%s" | r"%s\n");
    let printed: Vec<_> = words.filter(is_printed).collect();
    let Some(reader) = text[words.read_to()..].strip_prefix('|') else { return Vec::new() };
    let reader = &reader[..reader.floor_char_boundary(NEAR_BYTES)];
    let reader = reader.split([';', '|', '&']).next().unwrap_or_default();
    // The pipe may end its line.
    let reader = reader.trim_start_matches([' ', '\\', '\n']).replace("\\\n", " ");
    let reader = reader.lines().next().unwrap_or_default();
    if reads_secret(&format!(" {reader} ")) { printed } else { Vec::new() }
}

/// Whether the command that ends at `<<<` reads a secret.
pub fn is_given_secret(before: &str) -> bool {
    last_of(before).rsplit([';', '|', '&', '\n']).next().is_some_and(reads_secret)
}

fn last_of(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(NEAR_BYTES))..]
}

fn reads_secret(command: &str) -> bool {
    let mut after_sudo = command.split(' ').skip_while(|word| !word.ends_with("sudo"));
    let reads_input = |word: &str| {
        word == "--stdin"
            || word
                .strip_prefix('-')
                .is_some_and(|flags| flags.contains('S') && !flags.contains('-'))
    };
    after_sudo.any(reads_input)
        || READER_SIGNS.iter().any(|sign| command.contains(sign))
            && (!command.contains("-stdin")
                || command.contains("pass")
                || command.contains("token"))
}

/// The name may follow a flag or two, as in `set -x NAME VALUE`.
fn of_setting(text: &str, words: &mut Words<'_>) -> Option<Range<usize>> {
    let name = words.take(3).find(|word| !text[word.clone()].starts_with('-'))?;
    let (name, value) = (&text[name], words.next()?);
    // In a sentence, such as "set API_KEY to your key", more words follow.
    let is_last = words
        .next()
        .map(|word| &text[word])
        .is_none_or(|word| word.starts_with('-') || is_redirection(word));
    (is_last && variables::is_setting_of_secret(name, &text[value.clone()])).then_some(value)
}

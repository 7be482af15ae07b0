//! Reads what stands between a name and the value that it is given, in any language.

/// No further than this from its name is a value looked for, which keeps the search linear.
const GAP_BYTES: usize = 64;
const BLANKS: [char; 2] = [' ', '\t'];
/// These may close a name, as in `os.environ["NAME"]`, and do so in a string within a string too.
const CLOSERS: [char; 4] = ['\\', '"', '\'', ']'];
/// Each comes before any other that it begins with.
const OPERATORS: [&str; 5] = ["=>", ":=", "?=", "+=", "="];

pub struct Assignment {
    /// It is counted from the end of the name.
    pub value_start: usize,
    /// A colon after a name without quotes may be that of a sentence.
    pub may_be_prose: bool,
}

/// What a name is, going by what comes before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    /// Its value is the next word, or the next item of a list.
    Flag,
    /// It is the first argument of a call, as in `define("NAME", "value")`.
    Argument,
    Other,
}

/// `after` is the text that follows the name.
pub fn assignment(name: Name, after: &str) -> Option<Assignment> {
    let after = &after[..after.floor_char_boundary(GAP_BYTES)];
    let closed = after.trim_start_matches(CLOSERS);
    let (is_quoted, sign) = (closed.len() < after.len(), closed.trim_start_matches(BLANKS));
    let operator = OPERATORS.iter().find_map(|operator| sign.strip_prefix(operator));
    let (value, may_be_prose) = match (operator, sign.split_at_checked(1)?) {
        (Some(value), _) => (value, false),
        (_, (":", rest)) => after_type(rest).map_or((rest, !is_quoted), |value| (value, false)),
        (_, (",", rest)) if is_quoted && name != Name::Other => (rest.trim_start(), false),
        _ if name == Name::Flag && after.starts_with(BLANKS) => {
            (after.trim_start_matches(BLANKS).trim_start_matches("\\\n"), false)
        }
        _ => (after_key_value(closed)?, false),
    };
    let value = value.trim_start_matches(BLANKS).trim_start_matches(r"\t");
    Some(Assignment { value_start: after.len() - value.len(), may_be_prose })
}

/// Passes the type of a text, as in `password: str = "value"`.
fn after_type(after_colon: &str) -> Option<&str> {
    let (kind, value) = after_colon.split_once(" = ")?;
    let is_of_type = |c: char| c.is_ascii_alphabetic() || " &'<>[]|?".contains(c);
    (kind.chars().all(is_of_type) && kind.to_ascii_lowercase().contains("str")).then_some(value)
}

/// Containers' manifests give a variable as two keys, `name` and then `value`.
fn after_key_value(after_name: &str) -> Option<&str> {
    let next = after_name.strip_prefix([',', '\n'])?.trim_start().trim_start_matches(CLOSERS);
    next.strip_prefix("value")?.trim_start_matches(CLOSERS).strip_prefix(':')
}

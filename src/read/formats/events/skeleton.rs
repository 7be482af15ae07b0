//! The top-level keys of an input's first objects, however long their values are. Detection sees
//! only a prefix, which one long value can fill.

use serde_json::{Map, Value, json};
use struson::reader::ValueType;

use super::EventSource;
use super::pull::{Context, Pull};
use crate::error::{Error, Result};

/// How many objects it reads once it is past what detection has seen.
const MORE_OBJECTS: usize = 8;
const MAX_KEYS: usize = 1000;
const WORD_BYTES: usize = 64;

/// Each object on a line, with every value but its `type` emptied. It ends early at
/// anything that is not such an object, and at an array of `events`.
pub fn skeleton(source: &mut EventSource<'_>, seen_bytes: usize) -> Vec<u8> {
    let (mut lines, mut more) = (Vec::new(), MORE_OBJECTS);
    while more > 0 && matches!(source.skip_blank(), Ok(true)) {
        let mut members = Map::new();
        let read = read_object(&mut Pull::resume(source, Context::BeforeValue, 0), &mut members);
        lines.extend(format!("{}\n", Value::from(members)).bytes());
        if read.is_err() {
            break;
        }
        more -= usize::from(source.window.offset() > seen_bytes as u64);
    }
    lines
}

fn read_object(pull: &mut Pull<'_, '_>, members: &mut Map<String, Value>) -> Result<()> {
    let stop = || Error::invalid("the skeleton ends here");
    if pull.peek()? == ValueType::Array {
        pull.begin_array()?;
        pull.has_next()?.then_some(()).ok_or_else(stop)?;
    }
    (pull.peek()? == ValueType::Object).then_some(()).ok_or_else(stop)?;
    pull.begin_object()?;
    while let Some(key) = pull.next_key()? {
        let value = match pull.peek()? {
            ValueType::Array if key == "events" => {
                members.insert(key, json!([]));
                return Err(stop());
            }
            ValueType::String if key == "type" => json!(pull.string(WORD_BYTES, None)?),
            ValueType::Array => pull.skip_value().map(|()| json!([]))?,
            _ => pull.skip_value().map(|()| Value::Null)?,
        };
        members
            .extend((members.len() < MAX_KEYS && key.len() <= WORD_BYTES).then_some((key, value)));
    }
    pull.hand_back()
}

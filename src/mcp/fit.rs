//! Cuts a reply down to what a client will show its model, and says in it what was left out.

use serde_json::{Map, Value};

/// For the result as structured content and as text together, with room left for the envelope.
const REPLY_BYTES: usize = 31_000;
/// More items of any one list than could ever fit.
pub const MAX_ITEMS: usize = 500;
/// Texts are cut to the shorter length only if lists would otherwise have to be.
const LONG_TEXT_BYTES: usize = 4 << 10;
const SHORT_TEXT_BYTES: usize = 300;
/// For texts so full of escapes that not one item of each list would fit.
const SHORTEST_TEXT_BYTES: usize = 30;
/// Short lists that would mislead if they were cut.
const WHOLE_LISTS: [&str; 3] = ["timeline", "formats", "caveats"];

/// `omitted` counts what `reply` already lacks, by the key of each list.
pub fn fit(reply: &Value, omitted: &Map<String, Value>) -> String {
    let render = |max_items, max_text_bytes| {
        let mut cutter = Cutter { max_items, max_text_bytes, omitted: omitted.clone() };
        let mut reply = cutter.cut("", reply);
        if !cutter.omitted.is_empty() {
            reply["omitted"] = cutter.omitted.into();
        }
        reply.to_string()
    };
    let fits = |json: &String| json.len() + Value::from(&**json).to_string().len() <= REPLY_BYTES;
    Some(render(MAX_ITEMS, LONG_TEXT_BYTES)).filter(fits).unwrap_or_else(|| {
        let lens: Vec<usize> = (1..=MAX_ITEMS).collect();
        let has_room = fits(&render(1, SHORT_TEXT_BYTES));
        let text_bytes = if has_room { SHORT_TEXT_BYTES } else { SHORTEST_TEXT_BYTES };
        render(lens.partition_point(|&len| fits(&render(len, text_bytes))), text_bytes)
    })
}

/// Shortens the texts of an item to a length that `fit` will still see as too long.
pub fn precut(item: Value) -> Value {
    Cutter { max_items: MAX_ITEMS, max_text_bytes: 2 * LONG_TEXT_BYTES, omitted: Map::new() }
        .cut("", &item)
}

struct Cutter {
    max_items: usize,
    max_text_bytes: usize,
    omitted: Map<String, Value>,
}

impl Cutter {
    fn cut(&mut self, key: &str, value: &Value) -> Value {
        match value {
            Value::String(text) if text.len() > self.max_text_bytes => {
                self.count("shortened_texts", 1);
                format!("{}…", &text[..text.floor_char_boundary(self.max_text_bytes)]).into()
            }
            Value::Array(items) if !WHOLE_LISTS.contains(&key) => {
                self.count(key, items.len().saturating_sub(self.max_items));
                items.iter().take(self.max_items).map(|item| self.cut(key, item)).collect()
            }
            Value::Object(members) => Value::Object(
                members.iter().map(|(key, value)| (key.clone(), self.cut(key, value))).collect(),
            ),
            other => other.clone(),
        }
    }

    fn count(&mut self, key: &str, more: usize) {
        if more > 0 {
            let count = self.omitted.entry(key).or_insert(0.into());
            *count = (count.as_u64().unwrap_or(0) + more as u64).into();
        }
    }
}

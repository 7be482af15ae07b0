//! Cuts a reply down to what a client will show its model, and says in it what was left out.

use std::cmp::Reverse;

use serde_json::{Map, Value};

/// For the result as structured content and as text together, with room left for the envelope.
const REPLY_BYTES: usize = 31_000;
/// This is for a report for which the client has asked nothing in particular.
const MODEST_REPLY_BYTES: usize = 20_000;
/// More items of any one list than could ever fit.
pub const MAX_ITEMS: usize = 500;
/// Texts are cut to the shorter length only if lists would otherwise have to be.
const LONG_TEXT_BYTES: usize = 4 << 10;
const SHORT_TEXT_BYTES: usize = 300;
/// For texts so full of escapes that not one item of each list would fit.
const SHORTEST_TEXT_BYTES: usize = 30;
/// A finding's next call is kept whole, since a part of it would ask something else. Only a huge one is cut.
const NEXT: &str = "next";
/// These would mislead if they were cut, so not even `top` bounds them.
const WHOLE_LISTS: [&str; 7] =
    ["gates", "unknown", "summary", "interval", "filters", "formats", "caveats"];
/// These are short, and are never cut for want of room.
const SHORT_LISTS: [&str; 6] =
    ["pass_at_k", "pass_all_k", "by_reason", "findings", "timeline", "turn_timeline"];
/// They get a few items each until the others have had their share, so asking for more of them
/// never costs a tool or a cause.
const MINOR_LISTS: [&str; 8] = [
    "largest",
    "slowest",
    "streaks",
    "repeats",
    "sources",
    "subtools",
    "cost_by_day",
    "cost_by_project",
];
const FEW_ITEMS: usize = 2;
/// A reply that has groups was asked for them, so every other list of it gets only the room that is left.
const GROUPS: &str = "groups";
const BRIEF: &str = "groups_in_brief";
/// A group in brief takes about a tenth of the room of a whole one.
const BRIEF_ROWS_PER_GROUP: usize = 16;
/// Room for the counts of what those lack, whose length depends on how many were asked for.
const MINOR_COUNTS_BYTES: usize = 300;
/// The lists that are rankings by each of these keys, as well as by their order.
const RANKED_LISTS: [&str; 3] = ["tools", "subtools", "groups"];
const RANKING_KEYS: [&str; 6] = [
    "carried_tokens",
    "errors",
    "context_bytes",
    "model_input_tokens",
    "calls",
    "total_duration_ms",
];

#[derive(Default)]
pub struct Reply {
    pub value: Value,
    /// What `value` already lacks, by the key of each list.
    pub omitted: Map<String, Value>,
    /// Members that replace or join those of `value` if it has to be cut. Each `file` is then given
    /// from the `folder` among them.
    pub if_cut: Map<String, Value>,
    pub is_modest: bool,
    /// The most items of any list, if the client has said so.
    pub top: Option<usize>,
}

#[derive(Clone, Copy)]
struct Limits {
    items: usize,
    minor_items: usize,
    text_bytes: usize,
}

impl Limits {
    const WHOLE: Self =
        Self { items: MAX_ITEMS, minor_items: MAX_ITEMS, text_bytes: LONG_TEXT_BYTES };
}

impl Reply {
    /// Whether no list would have to be cut.
    pub fn fits_whole(&self) -> bool {
        size(&self.cut(Limits::WHOLE).to_string()) + MINOR_COUNTS_BYTES <= REPLY_BYTES
    }

    pub fn fit(mut self) -> String {
        let room = if self.is_modest { MODEST_REPLY_BYTES } else { REPLY_BYTES };
        let few = if self.has_groups() { 0 } else { FEW_ITEMS };
        let whole = self.cut(Limits::WHOLE).to_string();
        if size(&whole) <= room {
            return whole;
        }
        std::mem::take(&mut self.if_cut)
            .into_iter()
            .for_each(|(key, value)| self.value[key] = value);
        let fits_alone = |items: usize, text_bytes| {
            let mut reply = self.cut(Limits { items, minor_items: items.min(few), text_bytes });
            if let Some(omitted) = reply.get_mut("omitted").and_then(Value::as_object_mut) {
                omitted.retain(|key, _| !is_minor(key, self.has_groups()));
            }
            size(&reply.to_string()) + MINOR_COUNTS_BYTES <= room
        };
        let lens: Vec<usize> = (1..=MAX_ITEMS).collect();
        let text_bytes =
            if fits_alone(1, SHORT_TEXT_BYTES) { SHORT_TEXT_BYTES } else { SHORTEST_TEXT_BYTES };
        let items = lens.partition_point(|&items| fits_alone(items, text_bytes));
        let render = |minor_items| self.cut(Limits { items, minor_items, text_bytes }).to_string();
        render(lens.partition_point(|&len| size(&render(len)) <= room))
    }

    fn has_groups(&self) -> bool {
        self.value.get(GROUPS).is_some()
    }

    fn cut(&self, limits: Limits) -> Value {
        let folder = self.value["folder"].as_str().unwrap_or_default();
        let mut cutter = Cutter {
            has_groups: self.has_groups(),
            top: self.top.unwrap_or(usize::MAX),
            limits,
            folder,
            omitted: self.omitted.clone(),
        };
        let mut reply = cutter.cut("", &self.value);
        if !cutter.omitted.is_empty() {
            reply["omitted"] = cutter.omitted.into();
        }
        reply
    }
}

/// A result is sent twice: as structured content, and as text.
fn size(json: &str) -> usize {
    json.len() + Value::from(json).to_string().len()
}

fn is_minor(list: &str, has_groups: bool) -> bool {
    MINOR_LISTS.contains(&list) || has_groups && list != GROUPS && list != BRIEF
}

/// Shortens the texts of an item to a length that `fit` will still see as too long.
pub fn precut(item: Value) -> Value {
    let limits =
        Limits { items: MAX_ITEMS, minor_items: MAX_ITEMS, text_bytes: 2 * LONG_TEXT_BYTES };
    Cutter { has_groups: false, top: usize::MAX, limits, folder: "", omitted: Map::new() }
        .cut("", &item)
}

/// Which `keep` of `len` items to keep, in order. The list's own order and each of `N` rankings take
/// turns to name their best. `ranks` gives an item's figure in each.
pub fn leaders<const N: usize>(
    len: usize,
    keep: usize,
    ranks: impl Fn(usize) -> [u64; N],
) -> Vec<usize> {
    if len <= keep {
        return (0..len).collect();
    }
    let ranks: Vec<_> = (0..len).map(ranks).collect();
    let mut best_places: Vec<usize> = (0..len).collect();
    for figures in
        (0..N).map(|ranking| ranks.iter().map(|ranks| ranks[ranking]).collect::<Vec<_>>())
    {
        let mut ranked: Vec<usize> = (0..len).filter(|&item| figures[item] > 0).collect();
        ranked.sort_by_key(|&item| Reverse(figures[item]));
        ranked
            .into_iter()
            .enumerate()
            .for_each(|(place, item)| best_places[item] = best_places[item].min(place));
    }
    let mut kept: Vec<usize> = (0..len).collect();
    kept.sort_by_key(|&item| best_places[item]);
    kept.truncate(keep);
    kept.sort_unstable();
    kept
}

struct Cutter<'a> {
    has_groups: bool,
    top: usize,
    limits: Limits,
    folder: &'a str,
    omitted: Map<String, Value>,
}

impl Cutter<'_> {
    fn cut(&mut self, key: &str, value: &Value) -> Value {
        match value {
            _ if key == NEXT && value.to_string().len() <= LONG_TEXT_BYTES / 4 => value.clone(),
            Value::String(text) => {
                let text = text.strip_prefix(self.folder).filter(|_| key == "file").unwrap_or(text);
                let kept = &text[..text.floor_char_boundary(self.limits.text_bytes)];
                if kept.len() == text.len() {
                    return text.into();
                }
                self.count("shortened_texts", 1);
                format!("{kept}…").into()
            }
            Value::Array(items) => {
                // Each row of the brief is a list too, and the first names its columns.
                let is_row = key == BRIEF && !items.first().is_some_and(Value::is_array);
                let is_pair_of_runs = items.first().is_some_and(|run| run.get("steps").is_some());
                if WHOLE_LISTS.contains(&key) || is_row || is_pair_of_runs {
                    return items.iter().map(|item| self.cut(key, item)).collect();
                }
                let asked = self.top.saturating_add((key == BRIEF).into());
                let room = match self.limits {
                    _ if SHORT_LISTS.contains(&key) => items.len(),
                    limits if key == BRIEF => limits.items * BRIEF_ROWS_PER_GROUP,
                    limits if is_minor(key, self.has_groups) => limits.minor_items,
                    limits => limits.items,
                };
                let keep = asked.min(room);
                self.count(key, items.len().saturating_sub(keep));
                let items = &items[..items.len().min(asked)];
                let is_ranked = RANKED_LISTS.contains(&key);
                let ranks = |item: usize| {
                    RANKING_KEYS
                        .map(|by| items[item][by].as_u64().filter(|_| is_ranked).unwrap_or(0))
                };
                leaders(items.len(), keep, ranks)
                    .into_iter()
                    .map(|item| self.cut(key, &items[item]))
                    .collect()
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

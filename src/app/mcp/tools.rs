//! Answers a call of each tool. Every result is JSON text.

use serde::Serialize;
use serde_json::json;

use super::arguments::Arguments;
use super::files::Files;
use super::sandbox::Sandbox;
use super::schemas::Tool;
use crate::error::{Error, Result};
use crate::scan::input::Progress;
use crate::table::rules::NO_EVENTS;

const MAX_ERROR_BYTES: usize = 4 << 10;

impl Tool {
    pub fn call(
        self,
        mut arguments: Arguments,
        sandbox: &Sandbox,
        progress: &Progress,
    ) -> Result<String> {
        let Some(verb) = self.verb else { return summarize_inline(arguments) };
        let unknown = self.drop_unknown(&mut arguments);
        let mut files =
            Files { arguments: &arguments, sandbox, request: arguments.request(verb, sandbox)? };
        files.request.reader.progress = progress.clone();
        files.request.note_all(unknown);
        let mut reply = files.answer()?;
        reply.top = arguments.count("top").ok().flatten().and_then(|top| top.try_into().ok());
        if let caveats @ [_, ..] = &*Vec::from_iter(files.request.notes()) {
            reply.value["caveats"] = caveats.into();
        }
        Ok(reply.fit())
    }

    /// Removes the arguments that the tool does not take, and returns a caveat for each.
    fn drop_unknown(self, arguments: &mut Arguments) -> Vec<String> {
        let Arguments { values, unknown_keys, events, .. } = arguments;
        values.retain(|key, value| {
            let is_known = self.takes(key);
            if !is_known && !value.is_null() {
                unknown_keys.push(key.clone());
            }
            is_known
        });
        let keys = unknown_keys.iter().map(String::as_str).chain(events.as_ref().map(|_| "events"));
        keys.map(|key| format!("the argument {key:?} is unknown, and was ignored")).collect()
    }

    pub fn explain(self, error: &Error) -> String {
        // The message is cut because it may quote an argument of any length.
        let mut message = error.to_string();
        message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
        if self.reads_files()
            && let Some(remedy) = error.lenient_remedy()
        {
            format!("{message}\nWith lenient set to true, it would {remedy}.")
        } else if let Some(hint) = error.hint() {
            format!("{message}\n{hint}")
        } else {
            message
        }
    }
}

pub fn summarize_inline(arguments: Arguments) -> Result<String> {
    let max_errors = arguments.count("max_errors");
    if let Some(fault) = arguments.fault {
        return Err(fault);
    }
    let fold = arguments.events.unwrap_or_else(|| Err(Error::invalid(NO_EVENTS)))?;
    let summary = fold.max_errors(max_errors?.unwrap_or(u64::MAX)).into_summary()?;
    let mut json = br#"{"tools":"#.to_vec();
    append_list(&mut json, summary.tools().map(Ok))?;
    json.extend(br#","errors":"#);
    append_list(&mut json, summary.errors()?)?;
    json.extend(format!(r#","totals":{}}}"#, json!(summary.totals())).bytes());
    Ok(String::from_utf8(json).expect("serde_json writes UTF-8"))
}

fn append_list(
    json: &mut Vec<u8>,
    items: impl Iterator<Item = Result<impl Serialize>>,
) -> Result<()> {
    json.push(b'[');
    for (index, item) in items.enumerate() {
        if index > 0 {
            json.push(b',');
        }
        serde_json::to_writer(&mut *json, &item?).map_err(|error| Error::writing(error.into()))?;
    }
    json.push(b']');
    Ok(())
}

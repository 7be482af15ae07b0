//! Masks the whole arguments or the whole result of a call, which are often JSON.

use std::borrow::Cow;

use serde_json::Value;

use super::{REDACTED, Secrets, masked};

impl Secrets {
    /// JSON's escapes would hide where a line or a word of a string begins, so each string is also masked decoded.
    pub fn whole(self, text: &str) -> Cow<'_, str> {
        let may_be_json = self == Self::Masked && text.trim_start().starts_with(['{', '[']);
        let Some(mut json) = may_be_json.then(|| serde_json::from_str(text).ok()).flatten() else {
            return self.text(text);
        };
        if mask("", &mut json) {
            self.text(&json.to_string()).into_owned().into()
        } else {
            self.text(text)
        }
    }
}

/// Returns whether the value, which stands under `key`, has changed.
fn mask(key: &str, value: &mut Value) -> bool {
    let hidden = match value {
        Value::String(text) if Secrets::Masked.value(key, text) == REDACTED => REDACTED.to_owned(),
        Value::String(text) => Secrets::Masked.whole(text).into_owned(),
        Value::Object(members) => {
            return members.iter_mut().fold(false, |changed, (key, it)| mask(key, it) | changed);
        }
        Value::Array(_) => {
            // The words of a command show a secret only together.
            let is_words = value.as_array().into_iter().flatten().all(Value::is_string);
            let words = if is_words { value.to_string() } else { String::new() };
            let together = masked(&words);
            if together != words {
                *value = serde_json::from_str(&together).unwrap_or_else(|_| (*together).into());
            }
            let items = value.as_array_mut().into_iter().flatten();
            return items.fold(together != words, |changed, item| mask(key, item) | changed);
        }
        _ => return false,
    };
    std::mem::replace(value, hidden.into()) != *value
}

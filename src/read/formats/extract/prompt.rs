//! Tells what a user has asked of the model from the other things that agents log in the user's name.

use std::borrow::Cow;

use crate::scan::json::Text;

/// Claude Code logs a command that it carries out itself, that command's output, the end of a background task
/// and an interruption with these openings. A command that is sent to the model opens with `<command-message>` instead.
const LOCAL_OPENINGS: [&str; 7] = [
    "<command-name>",
    "<local-command-",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "[Request interrupted by user",
];
/// Other agents log their own commands as they were typed.
const LOCAL_COMMANDS: [&str; 16] = [
    "about", "clear", "compact", "compress", "cost", "exit", "help", "login", "logout", "model",
    "new", "quit", "resume", "stats", "status", "usage",
];

pub fn is_for_model(text: Text<'_>) -> bool {
    let spelling = text.spelling();
    match spelling.strip_prefix(b"/") {
        Some(rest) => {
            let word = rest.split(|&byte| byte == b' ' || byte == b'\\').next();
            !LOCAL_COMMANDS.iter().any(|command| word == Some(command.as_bytes()))
        }
        None => !LOCAL_OPENINGS.iter().any(|opening| spelling.starts_with(opening.as_bytes())),
    }
}

/// Returns a prompt as the user typed it, which for a command of their own is its name and its arguments.
pub fn as_typed(text: Cow<'_, str>) -> Box<str> {
    let within = |tag: &str| {
        let (_, rest) = text.split_once(&format!("<{tag}>"))?;
        rest.split(&format!("</{tag}>")).next()
    };
    match text.starts_with("<command-message>").then(|| within("command-name")).flatten() {
        Some(name) => [name, within("command-args").unwrap_or_default()].join(" ").trim().into(),
        None => text.into(),
    }
}

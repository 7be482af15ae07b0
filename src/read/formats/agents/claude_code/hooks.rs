//! The names of hooks. A name holds no argument, since those may hold secrets.

use crate::read::formats::extract::shell;
use crate::scan::json::Text;

const SCRIPT_ENDINGS: [&str; 10] =
    [".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".ts", ".rb", ".go", ".ps1"];
const PART_BYTES: usize = 80;
const NAMED_PROGRAMS: usize = 3;

#[derive(PartialEq)]
pub struct Hook {
    /// What it ran on, such as `PreToolUse:Bash` or `Stop`.
    pub event: Box<str>,
    program: Option<Box<str>>,
}

impl Hook {
    pub fn new(event: Text<'_>, command: Text<'_>) -> Self {
        let short = |text: &str| Box::from(&text[..text.floor_char_boundary(PART_BYTES)]);
        let command = command.decode();
        let program =
            script_in(&command).map(short).or_else(|| Some(short(&shell::label(&command)?)));
        Self { event: short(&event.or(Text::plain("hook")).decode()), program }
    }

    pub fn follows_tool(&self) -> bool {
        self.event.starts_with("PostToolUse")
    }

    pub fn name(&self) -> String {
        Self::name_of_all(std::slice::from_ref(self)).unwrap_or_default()
    }

    /// Names hooks whose times cannot be told apart, as in `PreToolUse:Bash (lint.sh, guard.py)`.
    pub fn name_of_all(hooks: &[Self]) -> Option<String> {
        let mut names = Vec::new();
        for hooks in hooks.chunk_by(|left, right| left.event == right.event) {
            let mut programs: Vec<&str> =
                hooks.iter().filter_map(|hook| hook.program.as_deref()).collect();
            if programs.len() > NAMED_PROGRAMS {
                programs.truncate(NAMED_PROGRAMS);
                programs.push("…");
            }
            names.push(match programs.is_empty() {
                true => hooks[0].event.to_string(),
                false => format!("{} ({})", hooks[0].event, programs.join(", ")),
            });
        }
        (!names.is_empty()).then(|| names.join(" or "))
    }
}

/// Returns the name of the first script in a command, which says more than its interpreter.
fn script_in(command: &str) -> Option<&str> {
    let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';']));
    let scripts = words.filter(|word| SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending)));
    scripts.filter_map(|word| word.rsplit(['/', '\\']).next()).find(|name| !name.contains('='))
}

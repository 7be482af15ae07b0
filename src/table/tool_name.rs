//! What the name of a tool says of it.

/// The MCP server of a tool that is named `mcp__SERVER__TOOL`.
pub fn server_of(tool: &str) -> Option<&str> {
    Some(tool.strip_prefix("mcp__")?.split_once("__")?.0).filter(|server| !server.is_empty())
}

/// Whether a tool changes files.
pub fn is_edit(tool: &str) -> bool {
    let edits = ["edit", "edits", "editor", "multiedit", "write", "overwrite", "patch", "replace"];
    has_word(tool, &edits) && !has_word(tool, &["todo", "todos", "stdin"])
}

/// Whether asking again is what a tool is for.
pub fn is_poll(tool: &str) -> bool {
    matches!(tool, "TaskOutput" | "BashOutput" | "write_stdin" | "read_agent" | "read_bash")
        || has_word(tool, &["wait", "await", "poll", "sleep"])
}

/// Words end at anything but a letter, and where a small letter meets a capital.
fn has_word(name: &str, wanted: &[&str]) -> bool {
    let is_one_word = |left: &u8, right: &u8| {
        left.is_ascii_alphabetic()
            && right.is_ascii_alphabetic()
            && !(left.is_ascii_lowercase() && right.is_ascii_uppercase())
    };
    let mut words = name.as_bytes().chunk_by(is_one_word);
    words.any(|word| wanted.iter().any(|wanted| word.eq_ignore_ascii_case(wanted.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count() {
        for tool in ["Edit", "NotebookEdit", "apply_patch", "str_replace_editor", "write-file"] {
            assert!(is_edit(tool), "{tool}");
        }
        for tool in ["check_credit", "dispatch", "TodoWrite", "write_stdin"] {
            assert!(!is_edit(tool), "{tool}");
        }
        assert!(
            is_poll("waitForSelector")
                && !is_poll("get_air_pollution")
                && !is_poll("join_waitlist")
        );
    }
}

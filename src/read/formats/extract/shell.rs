//! A short label for a shell command, such as `git commit`. It never holds an argument, since
//! arguments hold secrets: wherever a word might be one, the label stops.

use super::well_known::is_well_known;

const MAX_WORD_BYTES: usize = 40;
const USUAL_WORDS: usize = 16;
/// Commands that prepare for the work, and the shell's own grammar.
const UNINTERESTING: &[&str] = &[
    "cd",
    "source",
    ".",
    "export",
    "echo",
    "sleep",
    "set",
    "true",
    "for",
    "case",
    "done",
    "fi",
    "esac",
    "chdir",
    "Set-Location",
    "Push-Location",
    "Pop-Location",
    "Write-Host",
    "Write-Output",
    "Start-Sleep",
];
const SCRIPT_EXTENSIONS: [&str; 8] = [".sh", ".py", ".js", ".rb", ".ps1", ".bat", ".cmd", ".exe"];
/// The shells of Windows, which agents name where others leave the shell unsaid.
const WINDOWS_SHELLS: [&str; 3] = ["powershell", "pwsh", "cmd"];
/// Words that stand before the real program.
const WRAPPERS: [&str; 12] =
    ["sudo", "npx", "uvx", "bunx", "env", "time", "nohup", "if", "while", "then", "else", "do"];
const WITH_SUBCOMMANDS: [&str; 20] = [
    "apt",
    "apt-get",
    "brew",
    "bun",
    "cargo",
    "deno",
    "docker",
    "dotnet",
    "gh",
    "git",
    "go",
    "kubectl",
    "npm",
    "pip",
    "pip3",
    "pnpm",
    "poetry",
    "terraform",
    "uv",
    "yarn",
];

/// Whether a tool runs scripts, going by its name.
pub fn is_shell(tool: &str) -> bool {
    let is_name = |word: &[u8]| {
        ["bash", "shell", "terminal"].iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
    };
    tool.as_bytes().split(|&byte| byte == b'_').any(is_name)
        || matches!(tool, "exec" | "exec_command" | "powershell" | "PowerShell")
}

/// The first two distinct programs of a script, joined by `+`.
pub fn label(script: &str) -> Option<String> {
    label_if(script, |words, is_cut| words.len() > 1 || is_cut || is_surely_program(words[0]))
}

/// Likewise for keys that are typed into a terminal, where any line may answer a prompt for a password.
pub fn label_of_keys(keys: &str) -> Option<String> {
    label_if(keys, |words, _| is_surely_program(words[0]))
}

/// The first well-known program of a label, with the second if that directly follows it.
pub fn well_known_part(label: &str) -> Option<&str> {
    let (first, second) = label.split_once('+').unwrap_or((label, ""));
    let known = |command| str::split(command, ' ').next().filter(|program| is_well_known(program));
    match (known(first), known(second)) {
        (Some(program), Some(next)) if program == first => {
            label.get(..first.len() + 1 + next.len())
        }
        (program, next) => program.or(next),
    }
}

/// A word that stands alone may be a password, which a shell that stays open is given like a command.
fn is_surely_program(word: &str) -> bool {
    let word = word.trim_end_matches(')');
    is_well_known(base_name(word))
        || ["/", "./", "../", "~/", ".\\"].iter().any(|start| word.starts_with(start))
        || SCRIPT_EXTENSIONS.iter().any(|extension| word.ends_with(extension))
}

/// `is_command` gets the words of each command, of which there is at least one, and whether more
/// were cut off at a quote.
fn label_if(script: &str, is_command: fn(&[&str], bool) -> bool) -> Option<String> {
    let script = inside_windows_shell(script).unwrap_or(script);
    let (plain, rest) = script.split_at(plain_len(script.as_bytes()));
    let joined = plain.contains('\\').then(|| plain.replace('\r', "").replace("\\\n", " "));
    let lines =
        joined.as_deref().unwrap_or(plain).lines().filter_map(|line| line.split('#').next());
    let mut commands = lines.flat_map(commands).peekable();
    let mut labels = std::iter::from_fn(|| {
        let command = commands.next()?;
        let is_cut = commands.peek().is_none() && !rest.is_empty() && plain.ends_with(' ');
        Some(command_label(command, |words| is_command(words, is_cut)))
    })
    .flatten();
    let first = labels.next()?;
    Some(match labels.find(|label| *label != first) {
        Some(second) => [&first, "+", &second].concat(),
        None => first,
    })
}

/// Labels a command that is given as separate words, which are often `bash -lc SCRIPT`.
pub fn label_of_words(words: &[impl AsRef<str>]) -> Option<String> {
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    if let [shell, ref rest @ ..] = words[..]
        && is_windows_shell(shell)
        && let Some(flag) = rest.iter().position(|word| is_script_flag(word))
    {
        return match rest[flag + 1..] {
            [script] => label(script),
            ref words => program_label(words),
        };
    }
    match words[..] {
        [_, "-c" | "-lc" | "-Command", script, ..] => label(script),
        _ => program_label(&words),
    }
}

/// The script of `powershell -NoProfile -Command "…"` or `cmd /c …`.
fn inside_windows_shell(script: &str) -> Option<&str> {
    const MAX_FLAGS: usize = 6;
    let (shell, mut rest) = script.trim_start().split_once(' ')?;
    if !is_windows_shell(shell) {
        return None;
    }
    for _ in 0..MAX_FLAGS {
        let (word, after) = rest.trim_start().split_once(' ')?;
        if is_script_flag(word) {
            let inner = after.trim_start();
            return Some(inner.strip_prefix(['"', '\'']).unwrap_or(inner));
        }
        rest = after;
    }
    None
}

fn is_windows_shell(program: &str) -> bool {
    WINDOWS_SHELLS.iter().any(|shell| base_name(program).eq_ignore_ascii_case(shell))
}

fn is_script_flag(word: &str) -> bool {
    ["-Command", "-c", "/c"].iter().any(|flag| word.eq_ignore_ascii_case(flag))
}

/// How much of a script comes before anything past which a separator may be part of an argument.
fn plain_len(script: &[u8]) -> usize {
    let ends_here = |&at: &usize| match script[at..] {
        [b'"' | b'\'' | b'`', ..] | [b'<', b'<', ..] | [b'\\', b';' | b'&' | b'|', ..] => true,
        [b'(', ..] => script[..at].ends_with(b"="),
        _ => false,
    };
    (0..script.len()).find(ends_here).unwrap_or(script.len())
}

/// The pieces of a line between `;`, `&&` and `||`.
fn commands(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let separator = |at: usize| match text.as_bytes()[at..] {
            [b';', ..] => Some((at, 1)),
            [b'&', b'&', ..] | [b'|', b'|', ..] => Some((at, 2)),
            _ => None,
        };
        let Some((at, len)) =
            memchr::memchr3_iter(b';', b'&', b'|', text.as_bytes()).find_map(separator)
        else {
            return Some(text);
        };
        rest = Some(&text[at + len..]);
        Some(&text[..at])
    })
}

fn command_label(command: &str, is_command: impl Fn(&[&str]) -> bool) -> Option<String> {
    let command = command.split('|').next()?.trim_start_matches([' ', '\t', '(', '{', '!']);
    let mut words = Vec::with_capacity(USUAL_WORDS);
    words.extend(command.split_whitespace());
    let label = program_label(&words)?;
    let is_known = label.split(' ').next().is_some_and(is_well_known);
    (is_known || is_command(&words)).then_some(label)
}

fn program_label(mut words: &[&str]) -> Option<String> {
    loop {
        words = match words {
            // The assignment's value may continue into the next words, so none of them is safe to
            // show.
            [assignment, ..] if assignment.contains('=') && assignment.contains(['(', '\\']) => {
                return None;
            }
            [word, rest @ ..]
                if word.contains(['=', '>']) && !word.ends_with('>') || WRAPPERS.contains(word) =>
            {
                rest
            }
            ["uv" | "poetry", "run", rest @ ..] | ["-y" | "--yes", rest @ ..] => rest,
            [python, "-m", rest @ ..] if base_name(python).starts_with("python") => rest,
            _ => break,
        };
    }
    let (program, mut arguments) = words.split_first()?;
    let program = base_name(program.trim_end_matches(')'));
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if !is_word(program, is_name)
        || UNINTERESTING.iter().any(|word| program.eq_ignore_ascii_case(word))
    {
        return None;
    }
    while let ["-C" | "-c", _, rest @ ..] | ["--no-pager" | "+nightly" | "+stable", rest @ ..] =
        arguments
    {
        arguments = rest;
    }
    let subcommand = arguments.first().map(|word| word.trim_end_matches(')')).filter(|word| {
        WITH_SUBCOMMANDS.contains(&program)
            && is_word(word, |byte| byte.is_ascii_lowercase() || byte == b'-')
    });
    Some(match subcommand {
        Some(subcommand) => [program, " ", subcommand].concat(),
        None => program.to_owned(),
    })
}

fn base_name(path: &str) -> &str {
    let name = &path[memchr::memrchr2(b'/', b'\\', path.as_bytes()).map_or(0, |slash| slash + 1)..];
    [".exe", ".EXE", ".cmd"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension))
        .unwrap_or(name)
}

fn is_word(word: &str, is_allowed: impl Fn(u8) -> bool) -> bool {
    (1..=MAX_WORD_BYTES).contains(&word.len())
        && !word.starts_with('-')
        && word.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_name_programs_and_never_arguments() {
        for (script, expected) in [
            ("git add . && git commit -m 'x' && git push", Some("git add+git commit")),
            ("cd /srv; RUST_LOG=1 sudo /usr/bin/cargo test --all | tail", Some("cargo test")),
            ("uv run python3 -m pytest -x", Some("pytest")),
            ("npx -y tsc || npx tsc\nls", Some("tsc+ls")),
            ("git -C /srv --no-pager log", Some("git log")),
            ("cat <<EOF\nhunter2\nEOF", Some("cat")),
            ("curl \\\n hunter2", Some("curl")),
            ("npm --token hunter publish", Some("npm")),
            ("KEY=$(echo hunter2 | rev) make", None),
            ("echo hunter2; sleep 1", None),
            ("# login; hunter2\n2>/dev/null ls", Some("ls")),
            ("curl \\\r\n hunter2", Some("curl")),
            ("echo a\\;hunter2", None),
            ("list=(\nhunter2\n)", None),
            (r#"pwsh -NoProfile -command "cd C:\w; git.exe status""#, Some("git status")),
            (r"cmd.exe /C npm.cmd test", Some("npm test")),
            ("hunter2\n", None),
            ("su admin\nhunter2\n./check", Some("su+check")),
            ("deploy 'a b'", Some("deploy")),
            ("deploy --all", Some("deploy")),
            ("", None),
        ] {
            assert_eq!(label(script).as_deref(), expected, "{script}");
        }
        assert_eq!(label_of_words(&["zsh", "-lc", "go test ./..."]).as_deref(), Some("go test"));
        assert_eq!(label_of_words(&["rg", "a; hunter2"]).as_deref(), Some("rg"));
        assert_eq!(label_of_keys("hunter two\nsudo git pull\n").as_deref(), Some("git pull"));
    }

    #[test]
    fn only_well_known_programs_are_left_of_a_label() {
        for (label, expected) in [
            ("git payroll+git push", Some("git")),
            ("ls+git payroll", Some("ls+git")),
            ("python3.12+payroll.sh", Some("python3.12")),
            ("payroll.sh+make", Some("make")),
            ("payroll.sh", None),
        ] {
            assert_eq!(well_known_part(label), expected, "{label}");
        }
    }
}

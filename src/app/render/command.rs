//! A command on lines that a shell joins again.

use unicode_width::UnicodeWidthStr;

use super::INDENT;

/// A word that is longer than a line is quoted in pieces.
pub fn lines(command: &str, columns: usize) -> Vec<String> {
    if INDENT.len() + command.width() <= columns {
        return vec![INDENT.to_owned() + command];
    }
    let quote = |text: &str| shlex::try_quote(text).map_or_else(|_| String::new(), String::from);
    let (width, mut lines) = (columns.saturating_sub(" \\".len()).max(16), vec![INDENT.to_owned()]);
    for word in shlex::split(command).unwrap_or_default() {
        let mut rest = &*word;
        let last = lines.len() - 1;
        if lines[last].width() + quote(rest).width() > width
            && last + lines[last].len() > INDENT.len()
        {
            lines[last].push('\\');
            lines.push(INDENT.repeat(2));
        }
        while let Some(line) =
            lines.last_mut().filter(|line| line.width() + quote(rest).width() > width)
        {
            let ends = rest.char_indices().skip(1).map(|(end, _)| end);
            let Some(end) =
                ends.take_while(|&end| line.width() + quote(&rest[..end]).width() <= width).last()
            else {
                break;
            };
            *line += &(quote(&rest[..end]) + "\\");
            rest = &rest[end..];
            lines.push(String::new());
        }
        *lines.last_mut().expect("there is one") += &(quote(rest) + " ");
    }
    lines
        .into_iter()
        .map(|line| line.strip_suffix(' ').map_or(line.clone(), str::to_owned))
        .collect()
}

//! Gives JSON the spelling that nearly all programs write, so that readers can compare spellings.
//!
//! Go writes `<` as `\u003c`, PHP writes `/` as `\/`, and any other character may be escaped too.

use super::Needle;
use super::text::unescape;

/// Returns a copy of `json` in which no ASCII character is escaped without need, if there is any
/// such escape.
pub fn respelled(json: &[u8]) -> Option<Vec<u8>> {
    static SUSPECTS: [Needle; 2] = [Needle::new(r"\u00"), Needle::new(r"\/")];
    let first_suspect = SUSPECTS.iter().filter_map(|suspect| suspect.find(json)).min()?;
    // The backslash that was found may itself be escaped.
    let mut at = first_suspect
        - json[..first_suspect].iter().rev().take_while(|&&byte| byte == b'\\').count();
    let (mut plain, mut copied_to) = (Vec::new(), 0);
    while let Some(distance) = memchr::memchr(b'\\', &json[at..]) {
        let start = at + distance;
        let (character, len) = unescape(&json[start..]);
        at = start + len;
        if len < 6 && character != '/' {
            continue;
        }
        let usual: &[u8] = match character {
            '"' => br#"\""#,
            '\\' => br"\\",
            '\n' => br"\n",
            '\r' => br"\r",
            '\t' => br"\t",
            ' '..='~' => &[character as u8],
            _ => continue,
        };
        plain.extend_from_slice(&json[copied_to..start]);
        plain.extend_from_slice(usual);
        copied_to = at;
    }
    if copied_to == 0 {
        return None;
    }
    plain.extend_from_slice(&json[copied_to..]);
    Some(plain)
}

//! Finds the JSON in a model's answer, among its prose, and what was meant as JSON but is broken.

use crate::source::Json;

/// Bounds the work on an answer that is mostly brackets.
const MOST_BROKEN: usize = 200;
/// How much is quoted on each side of an error.
const QUOTED_CHARACTERS: usize = 30;

pub struct Piece<'a> {
    pub text: &'a str,
    /// Or the parse error, in words for the model.
    pub value: Result<Json, String>,
}

impl Piece<'_> {
    /// Whether it opens as an object does and its end was not found, so that `text` may be only its start.
    pub fn is_cut_off(&self) -> bool {
        let has_quoted_key = self.text.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        has_quoted_key && self.value.is_err() && length_by_brackets(self.text).is_none()
    }
}

/// The whole answer if it is JSON, and otherwise its outermost objects and arrays, in order.
pub fn pieces(answer: &str) -> Vec<Piece<'_>> {
    if let Ok(whole) = serde_json::from_str(answer) {
        return vec![Piece { text: answer, value: Ok(whole) }];
    }
    // What a model drafts while it thinks aloud is not its answer.
    let mut rest = answer.rsplit("</think>").next().unwrap_or(answer);
    if let Ok(whole) = serde_json::from_str(rest) {
        return vec![Piece { text: rest, value: Ok(whole) }];
    }
    let opening = crate::text::regex(r#"^(\{\s*(["'“/]|\w+\s*:)|\[\s*["'{\d])"#).expect("a valid regex");
    let (mut pieces, mut broken) = (Vec::new(), 0);
    while let Some(start) = rest.find(['{', '[']).filter(|_| broken < MOST_BROKEN) {
        rest = &rest[start..];
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Json>();
        let (length, value) = match stream.next() {
            Some(Ok(value)) => (stream.byte_offset(), Ok(value)),
            Some(Err(error)) if opening.is_match(rest) => {
                broken += 1;
                let place = offset_of(&error, rest);
                // A value inside a broken one is no answer, so the whole of it is passed over.
                (length_by_brackets(rest).unwrap_or(place).max(1), Err(explained(&error, rest, place)))
            }
            _ => {
                rest = &rest[1..];
                continue;
            }
        };
        pieces.push(Piece { text: &rest[..length], value });
        rest = &rest[length..];
    }
    pieces
}

/// Where the character is that the parser refused.
fn offset_of(error: &serde_json::Error, text: &str) -> usize {
    if error.is_eof() {
        return text.len();
    }
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = (line_start + error.column()).saturating_sub(1).min(text.len());
    (0..=offset).rfind(|offset| text.is_char_boundary(*offset)).unwrap_or(0)
}

fn explained(error: &serde_json::Error, text: &str, place: usize) -> String {
    let (before, after) = text.split_at(place);
    let start = before.char_indices().rev().take(QUOTED_CHARACTERS).last().map_or(0, |(offset, _)| offset);
    let after: String = after.chars().take(QUOTED_CHARACTERS).collect();
    format!("the JSON is broken: {error}, near `{}{after}`", &before[start..])
}

/// Up to the bracket that closes the first one. None if there is no such bracket.
fn length_by_brackets(text: &str) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(offset + 1);
        }
    }
    None
}

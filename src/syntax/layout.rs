//! Indents rewritten code like the file around it, and follows marked spans through a rewrite.
//!
//! A template only joins strings, so code that it moves is wrapped in Unicode noncharacters. They say where the
//! code's own lines break and where the marks were, and are gone once the text is laid out.

use super::{File, Span, covers};

const OPEN: char = '\u{fdd0}';
const CLOSE: char = '\u{fdd1}';
/// A line break in moved code, after which the indentation is the code's own.
const BREAK: char = '\u{fdd2}';
/// A line break inside a literal.
const VERBATIM: char = '\u{fdd3}';
const FIRST_MARK: u32 = 0xfdd4;
/// Templates indent by this; the file's own step replaces it.
const TEMPLATE_INDENT: &str = "    ";

pub fn is_marker(character: char) -> bool {
    ('\u{fdd0}'..='\u{fdef}').contains(&character)
}

/// Even numbers start a mark, and odd ones end it.
fn marker(number: usize) -> char {
    char::from_u32(FIRST_MARK + number as u32).expect("there are only a few marks")
}

pub fn marker_number(character: char) -> Option<usize> {
    (character as u32).checked_sub(FIRST_MARK).filter(|_| is_marker(character)).map(|number| number as usize)
}

/// New text that stands for a mark.
pub fn marked(index: usize, text: &str) -> String {
    format!("{}{text}{}", marker(index * 2), marker(index * 2 + 1))
}

/// Template text whose later lines are indented like the line that it is put on.
pub fn block(text: &str) -> String {
    format!("{OPEN}{text}{CLOSE}")
}

pub fn leading_space(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The ends of the marks that belong to the text of `span`, as (offset, marker), in order.
pub fn markers_in(span: &Span, marks: &[Span]) -> Vec<(usize, char)> {
    let mut found = Vec::new();
    for (index, mark) in marks.iter().enumerate() {
        found.extend(span.contains(&mark.start).then(|| (mark.start, marker(index * 2))));
        found.extend((span.start < mark.end && mark.end <= span.end).then(|| (mark.end, marker(index * 2 + 1))));
    }
    found.sort();
    found
}

/// A span's text, ready to be put anywhere, with some spans inside it replaced.
pub fn movable(file: &File, span: &Span, marks: &[Span], replaced: &[(Span, String)]) -> String {
    let base = file.indent_at(span.start);
    let whole: Vec<Span> =
        marks.iter().map(|mark| if covers(mark, span) && mark != span { 0..0 } else { mark.clone() }).collect();
    let mut markers = markers_in(span, &whole).into_iter().peekable();
    let mut replaced = replaced.iter().peekable();
    let (mut text, mut offset) = (String::from(OPEN), span.start);
    loop {
        while let Some((_, marker)) = markers.next_if(|(at, _)| *at <= offset) {
            text.push(marker);
        }
        let Some(next) = file.text()[offset.min(span.end)..span.end].chars().next() else { break };
        if let Some((inner, with)) = replaced.next_if(|(inner, _)| inner.start <= offset) {
            text += with;
            offset = offset.max(inner.end);
            continue;
        }
        offset += next.len_utf8();
        match next {
            '\r' if file.text()[offset..].starts_with('\n') => {}
            '\n' if is_verbatim(file, offset - 1) => text.push(VERBATIM),
            '\n' => {
                text.push(BREAK);
                offset += file.text()[offset..].bytes().zip(base.bytes()).take_while(|(a, b)| a == b).count();
            }
            other => text.push(other),
        }
    }
    text.push(CLOSE);
    text
}

pub fn dedented(text: &str, base: &str) -> String {
    text.lines().map(|line| line.strip_prefix(base).unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

/// Code from elsewhere, whose lines are indented from its first.
pub fn movable_text(text: &str) -> String {
    block(&text.replace('\n', &BREAK.to_string()))
}

fn is_verbatim(file: &File, newline: usize) -> bool {
    let node = file.covering(&(newline..newline + 1));
    std::iter::successors(Some(node), |it| it.parent())
        .take(3)
        .any(|it| file.language.verbatim.iter().any(|kind| *kind == it.kind()))
}

/// Lays out a template's text for a place whose line is indented by `base`. Marks stay in it.
pub fn lay_out(file: &File, text: &str, base: &str) -> String {
    let mut out = String::new();
    let mut bases = vec![base.to_owned()];
    let mut indent = base.to_owned();
    // Indentation is written only once the line has code, so blank lines stay empty.
    let mut owed = false;
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            OPEN => bases.push(indent.clone()),
            CLOSE => {
                // What follows moved code belongs to the template's line again.
                let outer = if bases.len() > 1 { bases.pop() } else { None };
                indent = outer.filter(|_| !owed).unwrap_or(indent);
            }
            VERBATIM => out += file.newline(),
            BREAK | '\n' => {
                let own = leading_space(rest);
                rest = &rest[own.len()..];
                let own = if next == BREAK { own.to_owned() } else { own.replace(TEMPLATE_INDENT, file.indent_unit()) };
                indent = bases[bases.len() - 1].clone() + &own;
                out += file.newline();
                owed = true;
            }
            other => {
                if std::mem::take(&mut owed) {
                    out += &indent;
                }
                out.push(other);
            }
        }
    }
    if owed { out + &indent } else { out }
}

/// Text without any marker, for comparing and for names.
pub fn plain(text: &str) -> String {
    text.replace([BREAK, VERBATIM], "\n").replace(is_marker, "")
}

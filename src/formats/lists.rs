//! A list of text as data sets write it: a real one, JSON text, or a Python literal.

use crate::source::Json;

pub fn read(value: &Json) -> Option<Vec<String>> {
    match value {
        Json::Null => Some(Vec::new()),
        Json::Array(items) => items.iter().map(|it| it.as_str().map(str::to_owned)).collect(),
        Json::String(text) if text.trim().is_empty() => Some(Vec::new()),
        Json::String(text) => serde_json::from_str(text).ok().or_else(|| python_literal(text.trim())),
        _ => None,
    }
}

/// NumPy prints its arrays without commas, so they may be left out.
fn python_literal(text: &str) -> Option<Vec<String>> {
    let inner =
        [('[', ']'), ('(', ')')].iter().find_map(|(open, close)| text.strip_prefix(*open)?.strip_suffix(*close))?;
    let (mut rest, mut items) = (inner.chars(), Vec::new());
    while let Some(quote) = rest.find(|it| !it.is_whitespace() && *it != ',') {
        let mut item = ['\'', '"'].contains(&quote).then(String::new)?;
        loop {
            match rest.next()? {
                '\\' => item += &escaped(&mut rest)?,
                next if next == quote => break,
                next => item.push(next),
            }
        }
        items.push(item);
    }
    Some(items)
}

fn escaped(rest: &mut std::str::Chars) -> Option<String> {
    let letter = rest.next()?;
    let mut code = |digits| char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?);
    Some(String::from(match letter {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'x' => code(2)?,
        'u' => code(4)?,
        'U' => code(8)?,
        '\\' | '\'' | '"' => letter,
        _ => return Some(format!("\\{letter}")),
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn python_literals_keep_their_text() {
        let read = |text: &str| super::read(&text.into());
        assert_eq!(read(r#"['a[\'], b', "c\xe9\\n"]"#).unwrap(), ["a['], b", "cé\\n"]);
        assert_eq!(read("['a'\n 'b']").unwrap(), ["a", "b"]);
        assert_eq!(["['a' ... 'z']", "['a]", "a, b", "[1]"].map(read), [None, None, None, None]);
    }
}

//! A data file's text, places in it, and mistakes at those places.
//!
//! A place is a path of keys. It becomes a line only when a mistake is printed, so the serde types need no spans.

mod mistake;
pub mod validate;
mod value;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

pub use mistake::{Mistake, Mistakes, as_fatal};
pub use value::{Json, MAX_DEPTH, Table, is_template, items, plain, texts};

pub const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct Source {
    /// The name in a lock file, the same on every machine: `bug-types/x.toml`.
    pub name: String,
    /// Where it was read from; none for an embedded file.
    pub path: Option<PathBuf>,
    /// Without a BOM and with LF line ends.
    pub text: String,
}

impl Source {
    pub fn new(name: String, path: Option<PathBuf>, bytes: &[u8]) -> Result<Arc<Source>, Mistakes> {
        if bytes.len() > MAX_FILE_BYTES {
            let source = Arc::new(Source { name, path, text: String::new() });
            return Err(source.root().mistake("the file is larger than the limit of 4 MiB", "split it").into());
        }
        let (text, invalid) = decode(bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let source = Arc::new(Source { name, path, text });
        if invalid {
            let offset = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            return Err(source.mistake_at(offset, "the file is not UTF-8", "save it as UTF-8").into());
        }
        Ok(source)
    }

    pub fn digest(&self) -> String {
        crate::hash::of_bytes(self.text.as_bytes())
    }

    /// The file's name without folder or extension.
    pub fn stem(&self) -> &str {
        let file = self.name.rsplit('/').next().unwrap_or_default();
        file.strip_suffix(".toml").unwrap_or(file)
    }

    pub fn shown(&self) -> String {
        self.path.as_ref().map_or_else(|| format!("<built in>/{}", self.name), |it| it.display().to_string())
    }

    pub fn root(self: &Arc<Self>) -> At {
        At { source: self.clone(), keys: Vec::new() }
    }

    pub fn json(self: &Arc<Self>) -> Result<Json, Mistakes> {
        let table: toml::Table = toml::from_str(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = self
                .text
                .lines()
                .nth(self.text.bytes().take(offset).filter(|it| *it == b'\n').count())
                .unwrap_or_default();
            let help = match line.chars().find(|it| "\u{a0}\u{200b}‘’“”".contains(*it)) {
                Some(odd) => {
                    format!("this is not valid TOML; replace U+{:04X} by a plain space or quote", u32::from(odd))
                }
                None => "this is not valid TOML; check quotes, brackets and `=`".to_owned(),
            };
            self.mistake_at(offset, error.message().trim(), help)
        })?;
        Ok(to_json(toml::Value::Table(table)))
    }

    /// Parses the file and reports every place where it departs from the schema of `T`.
    pub fn parse<T: DeserializeOwned + JsonSchema>(self: &Arc<Self>) -> Result<T, Mistakes> {
        self.root().read(self.json()?)
    }

    /// Like `parse`, but unknown keys are noted and dropped, so that later checks can still find more.
    pub fn parse_leniently<T: DeserializeOwned + JsonSchema>(self: &Arc<Self>, mistakes: &mut Mistakes) -> Option<T> {
        let mut json = mistakes.take(self.json())?;
        let found = validate::check(&mut json, &schemars::schema_for!(T), &self.root(), false);
        let explained = !found.is_empty();
        mistakes.extend(found);
        let parsed = serde_json::from_value(json);
        if let (Err(error), false) = (&parsed, explained) {
            mistakes.push(self.root().mistake(error.to_string(), "see `pipeline schema`"));
        }
        parsed.ok()
    }

    fn mistake_at(&self, offset: usize, message: impl Into<String>, help: impl Into<String>) -> Mistake {
        let before = self.text.get(..offset).unwrap_or(&self.text);
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Mistake {
            place: format!(
                "{}:{}:{}",
                self.shown(),
                before.matches('\n').count() + 1,
                before[line_start..].chars().count() + 1
            ),
            excerpt: self.text[line_start..].lines().next().unwrap_or_default().chars().take(160).collect(),
            message: message.into(),
            help: help.into(),
        }
    }
}

/// UTF-8, or the UTF-16 that Windows tools write. Also says whether some bytes made no sense.
fn decode(bytes: &[u8]) -> (String, bool) {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return (String::from_utf8_lossy(bytes).into_owned(), str::from_utf8(bytes).is_err()),
    };
    let units: Vec<u16> = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
    (String::from_utf16_lossy(&units), String::from_utf16(&units).is_err())
}

fn to_json(value: toml::Value) -> Json {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
    }
}

/// A place in a data file.
#[derive(Debug, Clone)]
pub struct At {
    source: Arc<Source>,
    keys: Vec<String>,
}

impl At {
    /// The place of a table's key or an array's index under this one.
    pub fn at(&self, key: impl ToString) -> At {
        let mut inner = self.clone();
        inner.keys.push(key.to_string());
        inner
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn depth(&self) -> usize {
        self.keys.len()
    }

    pub fn dotted(&self) -> String {
        self.keys.join(".")
    }

    pub fn mistake(&self, message: impl Into<String>, help: impl Into<String>) -> Mistake {
        self.source.mistake_at(self.span().start, message, help)
    }

    /// A mistake at the first `word` in this place's value, which may span many lines.
    pub fn mistake_near(&self, word: &str, message: impl Into<String>, help: impl Into<String>) -> Mistake {
        let span = self.span();
        let within = self.source.text.get(span.clone()).and_then(|text| text.find(word));
        self.source.mistake_at(span.start + within.unwrap_or(0), message, help)
    }

    /// The same, but never at a longer name that holds the word, nor at this place's own key.
    pub fn mistake_at_word(&self, word: &str, message: impl Into<String>, help: impl Into<String>) -> Mistake {
        let span = self.span();
        let text = self.source.text.get(span.clone()).unwrap_or_default();
        let is_letter = |sign: char| sign.is_alphanumeric() || sign == '_';
        let is_whole = |start: &usize| {
            *start > 0 && !text[..*start].ends_with(is_letter) && !text[start + word.len()..].starts_with(is_letter)
        };
        let within = text.match_indices(word).map(|(start, _)| start).find(is_whole);
        self.source.mistake_at(span.start + within.unwrap_or(0), message, help)
    }

    pub fn regex(&self, pattern: &str) -> Result<regex::Regex, Mistake> {
        crate::text::regex(pattern).map(Arc::unwrap_or_clone).map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            self.mistake(format!("broken regex: {cause}"), "escape brackets and other signs with `\\`")
        })
    }

    /// Turns the value written here into a `T`.
    pub fn read<T: DeserializeOwned + JsonSchema>(&self, mut json: Json) -> Result<T, Mistakes> {
        validate::check(&mut json, &schemars::schema_for!(T), self, false).into_result()?;
        serde_json::from_value(json).map_err(|error| self.mistake(error.to_string(), "see `pipeline schema`").into())
    }

    /// From the key to the end of the value, or the nearest enclosing place that was written.
    fn span(&self) -> Range<usize> {
        // A prompt is not TOML, and has no places but the whole.
        let Ok(root) = DeTable::parse(&self.source.text) else { return 0..self.source.text.len() };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut span) = (&root, 0..0);
        for wanted in &self.keys {
            let found = match value {
                DeValue::Table(table) => {
                    table.iter().find(|(key, _)| key.get_ref() == wanted).map(|(key, it)| (key.span().start, it))
                }
                DeValue::Array(items) => {
                    wanted.parse().ok().and_then(|index: usize| items.get(index)).map(|it| (it.span().start, it))
                }
                _ => None,
            };
            let Some((start, inner)) = found else { break };
            (value, span) = (inner.get_ref(), start..inner.span().end.max(start));
        }
        span
    }
}

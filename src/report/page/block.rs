//! What the script can show. An entry of a list is a sequence of blocks, and so is a run's output.

use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Block {
    title: String,
    #[serde(flatten)]
    content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    /// The file of the run folder that has all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    folded: bool,
}

#[derive(Clone, Serialize)]
#[serde(tag = "kind", content = "body", rename_all = "lowercase")]
pub enum Content {
    Prose(String),
    Code(String),
    Diff(String),
    /// Some of the lines of a file.
    Excerpt(Vec<Line>),
    Facts(Vec<(String, String)>),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
    Gates(Vec<Gate>),
    /// Each turn has its role.
    Turns(Vec<(&'static str, Block)>),
    Group(Vec<Block>),
}

/// Its number, its text, and whether it stands out.
#[derive(Clone, Serialize)]
pub struct Line(pub usize, pub String, pub bool);

/// Its name, whether it let the entry pass, and its log.
#[derive(Clone, Serialize)]
pub struct Gate(pub String, pub bool, pub Option<Block>);

impl Block {
    pub fn new(title: impl Into<String>, content: Content) -> Block {
        Block { title: title.into(), content, note: None, file: None, folded: false }
    }

    pub fn titled(self, title: &str) -> Block {
        Block { title: title.to_owned(), ..self }
    }

    pub fn noted(self, note: impl Into<Option<String>>) -> Block {
        Block { note: note.into(), ..self }
    }

    pub fn kept_in(self, file: &str) -> Block {
        Block { file: Some(file.to_owned()), ..self }
    }

    pub fn folded(self, folded: bool) -> Block {
        Block { folded, ..self }
    }
}

/// About `most` bytes of a text: its start and its end, and between them how much is missing.
pub fn shortened(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let boundary = |near: usize| (0..=near).rev().find(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let (head, tail) = (boundary(most * 3 / 4), boundary(text.len() - most / 4));
    format!("{}\n[{} bytes are left out]\n{}", &text[..head], tail - head, &text[tail..])
}

//! What is wrong in a data file, with its place and a remedy.

use std::fmt;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}\n  --> {place}\n   | {excerpt}\n  help: {help}")]
pub struct Mistake {
    pub place: String,
    pub excerpt: String,
    pub message: String,
    pub help: String,
}

/// Every mistake found in one pass.
#[derive(Debug, Clone, Default)]
pub struct Mistakes(Vec<Mistake>);

impl Mistakes {
    pub fn push(&mut self, mistake: Mistake) {
        if !self.0.contains(&mistake) {
            self.0.push(mistake);
        }
    }

    pub fn extend(&mut self, more: Mistakes) {
        more.0.into_iter().for_each(|mistake| self.push(mistake));
    }

    /// Keeps the error of `result`, if any, and lets the pass go on.
    pub fn take<T>(&mut self, result: Result<T, impl Into<Mistakes>>) -> Option<T> {
        result.map_err(|error| self.extend(error.into())).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn into_result(self) -> Result<(), Mistakes> {
        if self.is_empty() { Ok(()) } else { Err(self) }
    }

    /// `value` if the pass found nothing. A pass that gives no value has always noted why.
    pub fn finish<T>(self, value: Option<T>) -> Result<T, Mistakes> {
        value.filter(|_| self.is_empty()).ok_or(self)
    }
}

impl From<Mistake> for Mistakes {
    fn from(mistake: Mistake) -> Self {
        Mistakes(vec![mistake])
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each: Vec<String> = self.0.iter().map(Mistake::to_string).collect();
        f.write_str(&each.join("\n\nerror: "))
    }
}

impl std::error::Error for Mistakes {}

/// One mistake fails only its item. This makes it end the run; any other error stays as it is.
pub fn as_fatal(error: anyhow::Error) -> anyhow::Error {
    error.downcast::<Mistake>().map_or_else(|other| other, |mistake| Mistakes::from(mistake).into())
}

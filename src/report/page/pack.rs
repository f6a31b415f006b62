//! Data as the page carries it: JSON, gzipped, in base64. It comes in parts, and the script unpacks only those on show.

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

#[derive(Default)]
pub struct Pack {
    elements: Vec<String>,
}

impl Pack {
    /// Gives the number by which the script asks for the part.
    pub fn add(&mut self, value: &impl Serialize) -> Result<usize> {
        let number = self.elements.len();
        self.elements.push(element(&number.to_string(), value)?);
        Ok(number)
    }

    pub fn into_elements(self) -> String {
        self.elements.concat()
    }
}

pub fn element(name: &str, value: &impl Serialize) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
    encoder.write_all(&serde_json::to_vec(value)?)?;
    let text = BASE64_STANDARD.encode(encoder.finish()?);
    Ok(format!("<script type=\"text/plain\" id=\"part-{name}\">{text}</script>\n"))
}

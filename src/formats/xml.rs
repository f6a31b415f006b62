//! XML as test runners and coverage tools write it.

use std::path::Path;

use anyhow::{Result, ensure};
use roxmltree::{Document, ParsingOptions};

const MAX_REPORT_BYTES: u64 = 512 << 20;
/// The parser recurses, so a deeper document would overflow the stack.
const DEEPEST: usize = 64;

pub fn read_report(path: &Path) -> Result<Vec<u8>> {
    ensure!(path.metadata()?.len() <= MAX_REPORT_BYTES, "it is larger than the limit of 512 MiB");
    Ok(std::fs::read(path)?)
}

pub fn with_document<T>(bytes: &[u8], read: impl FnOnce(&Document) -> Result<T>) -> Result<T> {
    // Test runners copy control characters into reports, raw or as references, although XML forbids them.
    let forbidden = r"[\x00-\x08\x0b\x0c\x0e-\x1f\u{fffe}\u{ffff}]|&#(0*([0-8]|1[124-9]|2[0-9]|3[01])|x0*([0-8bcefBCEF]|1[[:xdigit:]]));";
    let text = String::from_utf8_lossy(bytes);
    let text = crate::text::regex(forbidden)?.replace_all(text.trim_start_matches('\u{feff}'), "?");
    check_shape(&text)?;
    read(&Document::parse_with_options(&text, ParsingOptions { allow_dtd: true, ..Default::default() })?)
}

fn check_shape(text: &str) -> Result<()> {
    let markup = r#"(?s)<!\[CDATA\[.*?(\]\]>|\z)|<!--.*?(-->|\z)|<\?.*?(\?>|\z)|<([^<>"']|"[^<"]*"|'[^<']*')*>?"#;
    let mut depth = 0_usize;
    for tag in crate::text::regex(markup)?.find_iter(text).map(|it| it.as_str()) {
        ensure!(!(tag.starts_with("<!DOCTYPE") && (tag.contains('[') || !tag.ends_with('>'))), "it defines entities");
        if tag.starts_with("</") {
            depth = depth.saturating_sub(1);
        } else if !(tag.starts_with("<!") || tag.starts_with("<?") || tag.ends_with("/>")) {
            depth += 1;
            ensure!(depth <= DEEPEST, "its elements nest deeper than the limit of {DEEPEST}");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_past_the_limit_is_not_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MAX_REPORT_BYTES + 1).unwrap();
        assert!(read_report(file.path()).unwrap_err().to_string().contains("limit of 512 MiB"));
    }

    #[test]
    fn only_real_nesting_counts() {
        let count = |text: String| with_document(text.as_bytes(), |it| Ok(it.descendants().count()));
        let flat = "<b x='>'/><b><![CDATA[<a><a>]]></b><!-- <a> -->".repeat(100);
        assert_eq!(count(format!("<!DOCTYPE a PUBLIC 'x' 'y'><a>{flat}</a>")).unwrap(), 402);
        assert!(count("<a x='/>'><!--</a>-->".repeat(100_000)).unwrap_err().to_string().contains("limit of 64"));
        assert!(count("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>".into()).is_err());
    }
}

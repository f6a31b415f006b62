//! A file of ids, as people save one: a plain list, a JSON list, or a table with a column of ids.

use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::{lists, tables};
use crate::fault::bad_input;
use crate::source::{Table, plain};

/// What a column of ids may be called. Of several, the first here counts.
const COLUMNS: [&str; 5] = ["id", "instance_id", "task_id", "case", "task"];
const SEPARATORS: [char; 3] = [',', ';', '\t'];

pub fn read(path: &Path) -> Result<Vec<String>> {
    let mut bytes = Vec::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    std::fs::File::open(path)
        .and_then(|file| decoder.utf8_passthru(true).strip_bom(true).build(file).read_to_end(&mut bytes))
        .map_err(|error| bad_input(format!("cannot read {}: {error}", path.display()), "check the path"))?;
    if bytes.starts_with(b"PAR1") {
        return of_table(path);
    }
    let text = tables::decoded(&bytes);
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with("```");
    let lines: Vec<&str> = text.split(['\n', '\r']).map(without_comment).filter(is_content).collect();
    if let Some(ids) = lists::read(&text.as_str().into()).or_else(|| lists::read(&lines.join("\n").into())) {
        return Ok(ids);
    }
    let is_header = |line: &&str| line.contains(SEPARATORS) && cells(line).any(is_column_name);
    if lines.first().is_some_and(|line| line.starts_with(['{', '['])) || lines.iter().any(is_header) {
        return of_table(path);
    }
    // A spreadsheet may write `sep=,` above the rest.
    let listed = lines.into_iter().filter(|line| !line.starts_with("sep=")).flat_map(cells);
    Ok(listed.filter(|cell| !is_column_name(cell)).map(str::to_owned).collect())
}

/// An id such as `owner/name#12` has no space before its `#`.
fn without_comment(line: &str) -> &str {
    let starts_comment = |(at, _): &(usize, &str)| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    line.match_indices('#').find(starts_comment).map_or(line, |(at, _)| &line[..at]).trim()
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    let line = ["- ", "* "].iter().find_map(|bullet| line.strip_prefix(bullet)).unwrap_or(line);
    let is_wrapping = |sign: char| sign.is_whitespace() || "\"'`".contains(sign);
    line.split(SEPARATORS).map(move |cell| cell.trim_matches(is_wrapping)).filter(|cell| !cell.is_empty())
}

fn is_column_name(cell: &str) -> bool {
    COLUMNS.iter().any(|name| name.eq_ignore_ascii_case(cell))
}

fn of_table(path: &Path) -> Result<Vec<String>> {
    let id_of = |row: Table| {
        let column = COLUMNS.iter().find_map(|name| row.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
        let id = column.map(|(_, id)| id).filter(|id| id.is_string() || id.is_number()).map(plain);
        let id = id.map(|id| tables::from_text_cell(id.trim()).to_owned()).filter(|id| !id.is_empty());
        id.ok_or_else(|| format!("it has no value for any of {}", COLUMNS.join(", ")))
    };
    let mut ids = Vec::new();
    tables::read(path, &COLUMNS, &mut |line, row| {
        let unreadable = |why| bad_input(format!("cannot read {}:{line}: {why}", path.display()), "correct the row");
        ids.push(row.and_then(id_of).map_err(unreadable)?);
        Ok(())
    })?;
    Ok(ids)
}

#[cfg(test)]
mod tests {
    fn read(bytes: &[u8]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        super::read(file.path()).map_or_else(|error| error.to_string(), |ids| ids.join("|"))
    }

    #[test]
    fn every_way_to_save_two_ids_gives_those_two() {
        let wide: Vec<u8> = "\u{feff}o/n#1\r\né-2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!([read(&wide), read(b"o/n#1\r\xe9-2")], ["o/n#1|é-2"; 2]);
        for text in [
            "\u{feff}o/n#1 \r\n\r\n\u{a0}é-2",
            "# too easy\no/n#1  # flaky, too\n- é-2\n",
            "o/n#1, \"é-2\",\n",
            "```json\n# two\n['o/n#1', 'é-2']\n```",
            "ID\n\"o/n#1\"\né-2\n",
            "To drop;\nwhy;Instance_ID\nflaky, slow;o/n#1\n;\neasy;é-2\n",
            "[\n  \"o/n#1\",\n  \"é-2\"\n]\n",
            "{\"case\": \"o/n#1\"}\n{\"case\": \"é-2\"}\n",
        ] {
            assert_eq!(read(text.as_bytes()), "o/n#1|é-2", "{text}");
        }
        assert_eq!([read(b""), read(b"# none yet\n")], ["", ""]);
        assert!(read(b"{\"id\": \"a\"}\n{\"name\": \"b\"}\n").contains(":2: it has no value for any of id, "));
    }
}

//! Rows for version 5 of SWE-bench's harness, and the images that they name.

use std::path::Path;

use anyhow::Result;
use base64::Engine;

use super::images::Builder;
use super::package::Package;
use crate::formats::tar;
use crate::source::Table;
use crate::task::rows;

/// Of the harness's parsers, this one reads `NAME PASSED` and keeps the spaces in a name.
const PARSER: &str = "parse_log_gradle_custom";

/// The script holds the reference fix, and a trial's code could read it. Bash goes on by offset, so the length stays.
const BLANK_OWN_FILES: &str = r##"perl -0777 -e 'open F, "+<", shift or exit; $_ = <F>; s{<<.END_OF_FILES.*?\n\K.*?(?=\nEND_OF_FILES\n)}{"#" x length $&}se; seek F, 0, 0; print F' "$0""##;

/// Unpacks an archive of the verifier's files, and runs the verifier.
fn eval_script(archive: &[u8]) -> String {
    let packed = base64::engine::general_purpose::STANDARD.encode(archive);
    let lines: Vec<_> = packed.as_bytes().chunks(120).map(String::from_utf8_lossy).collect();
    // In two streams, the closing marker could overtake the results.
    format!(
        "#!/bin/bash\nset -uxo pipefail\nexec 2>&1\nverifier=$(mktemp -d)\nbase64 -d <<'END_OF_FILES' | tar -xof - -C \"$verifier\"\n{}\n\
         END_OF_FILES\n{BLANK_OWN_FILES}\n: '>>>>> Start Test Output'\nperl \"$verifier/verify.pl\" fix\n: '>>>>> End Test Output'\n",
        lines.join("\n")
    )
}

/// Builds the task's image too, and keeps what it is built from in `images`.
pub async fn row(package: Package, images: &Path, builder: &Builder<'_>) -> Result<Table> {
    let folder = images.join(package.task.slug());
    package.write_image(&folder)?;
    let image = builder.build(&folder).await?;
    let script = eval_script(&tar::pack(package.verifier_files().map(Ok))?);
    let mut task = package.task;
    task.environment.script = script;
    (task.environment.image, task.environment.log) = (image, PARSER.into());
    task.origin.lists.clear();
    let mut row = rows::as_swe_bench(&task);
    let fields = [("version", "1"), ("eval_type", "pass_and_fail"), ("hints_text", ""), ("lineage", &task.lineage)];
    row.extend(
        fields
            .into_iter()
            .chain(task.split.as_deref().map(|it| ("split", it)))
            .map(|(name, it)| (name.into(), it.into())),
    );
    Ok(row)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::package::file;

    #[test]
    fn the_script_no_longer_holds_the_verifiers_files_when_the_tests_start() {
        let folder = tempfile::tempdir().unwrap();
        let reader =
            file("verify.pl", r#"exec 'sh', '-c', 'echo packed lines: $(grep -cE "^[A-Za-z0-9+/]{120}$" eval.sh)'"#);
        std::fs::write(folder.path().join("eval.sh"), eval_script(&tar::pack([Ok(reader)]).unwrap())).unwrap();
        let mut bash = std::process::Command::new("/bin/bash");
        bash.arg("eval.sh").current_dir(&folder).env_clear().env("PATH", "/usr/bin:/bin").env("TMPDIR", folder.path());
        let log = String::from_utf8(bash.output().unwrap().stdout).unwrap();
        assert!(log.contains("\npacked lines: 0\n+ : '>>>>> End Test Output'"), "{log}");
    }
}

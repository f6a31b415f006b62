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

/// Builds the task's image too, and keeps what it is built from in `images`.
pub async fn row(package: Package, images: &Path, builder: &Builder<'_>) -> Result<Table> {
    let folder = images.join(package.task.slug());
    package.write_image(&folder)?;
    let image = builder.build(&folder).await?;
    let packed = base64::engine::general_purpose::STANDARD.encode(tar::pack(package.verifier_files().map(Ok))?);
    let lines: Vec<_> = packed.as_bytes().chunks(120).map(String::from_utf8_lossy).collect();
    let mut task = package.task;
    // In two streams, the closing marker could overtake the results.
    task.environment.script = format!(
        "#!/bin/bash\nset -uxo pipefail\nexec 2>&1\nverifier=$(mktemp -d)\nbase64 -d <<'END_OF_FILES' | tar -xof - -C \"$verifier\"\n{}\n\
         END_OF_FILES\n: '>>>>> Start Test Output'\nperl \"$verifier/verify.pl\" fix\n: '>>>>> End Test Output'\n",
        lines.join("\n")
    );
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

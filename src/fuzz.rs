//! The fuzz targets, which `tests/fuzz` runs. Each may refuse its input, and must neither panic nor hang.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::json;

use crate::catalog::Catalog;
use crate::formats::{compile_commands, coverage, diff, sarif};
use crate::model::structured::AnswerSchema;
use crate::model::wire::Endpoint;
use crate::source::{Source, Table};
use crate::spec::{Kind, Library};
use crate::task::import::Importer;
use crate::task::logs::{LogFormat, Statuses};
use crate::task::{rows, script, trials};
use crate::toolchain::Toolchain;

type Target = fn(&[u8]);

/// By the name of their folder in `tests/fixtures/fuzz`.
const TARGETS: [(&str, Target); 5] =
    [("specs", specs), ("reports", reports), ("sarif", findings), ("importers", importers), ("answers", answers)];

static SHIPPED: LazyLock<Catalog> = LazyLock::new(|| Catalog::new(Library::default()));

fn specs(bytes: &[u8]) {
    let Ok(source) = Source::new("fuzzed.toml".into(), None, bytes) else { return };
    let kind = crate::spec::library::guess_kind(&source).unwrap_or(Kind::Specs);
    if let Err(mistakes) = crate::cli::check_source(kind, &source, &SHIPPED) {
        assert!(!format!("{mistakes:#}").is_empty());
    }
}

fn reports(bytes: &[u8]) {
    static FORMATS: LazyLock<Vec<LogFormat>> = LazyLock::new(|| LogFormat::all(&SHIPPED.library).unwrap());
    static TOOLCHAINS: LazyLock<Vec<Toolchain>> = LazyLock::new(|| {
        let Catalog { library, languages, .. } = &*SHIPPED;
        let sources = library.names(Kind::Toolchains).into_iter().map(|it| library.get(Kind::Toolchains, &it).unwrap());
        sources.map(|it| Toolchain::compile(&it, &Table::new(), library, languages).unwrap()).collect()
    });
    let (text, mut statuses) = (String::from_utf8_lossy(bytes), Statuses::default());
    let _ = (statuses.read_junit(bytes), coverage::read(&text), script::narrowed(&text, "", &FORMATS, &[]));
    FORMATS.iter().for_each(|it| _ = it.read(&text));
    in_file(bytes, |path| TOOLCHAINS.iter().for_each(|it| it.read_any_report(path, &text)));
}

fn findings(bytes: &[u8]) {
    let _ = compile_commands::read(bytes);
    let Ok(report) = sarif::read(bytes) else { return };
    let alerts: Vec<_> = report.alerts.into_iter().map(|it| (it, json!({}))).collect();
    let again = sarif::read(sarif::write("fuzzed", &alerts).to_string().as_bytes()).unwrap();
    assert_eq!(again.alerts.len(), alerts.len());
}

fn importers(bytes: &[u8]) {
    let patch = String::from_utf8_lossy(bytes);
    let _ = diff::reversed(&patch);
    diff::parse(&patch).into_iter().flatten().for_each(|it| _ = it.plain());
    // Parquet's decoder is not ours, and would stand in the way of the rest.
    if !bytes.starts_with(b"PAR1") {
        in_file(bytes, |path| {
            let mut export = |task| Ok(_ = rows::as_swe_bench(&task));
            let _ = Importer::read(&SHIPPED.library, &[path.to_string_lossy().into()], &mut export);
            let _ = trials::read(path, &mut |_| Ok(()));
        });
    }
}

fn answers(bytes: &[u8]) {
    static SHAPE: LazyLock<AnswerSchema> = LazyLock::new(|| {
        let names = json!({ "type": "array", "items": { "type": "string" } });
        AnswerSchema::new(&json!({ "type": "object", "required": ["names"], "properties": { "names": names } }))
            .unwrap()
    });
    let text = String::from_utf8_lossy(bytes);
    let _ = SHAPE.read(&text);
    for endpoint in [Endpoint::ChatCompletions, Endpoint::Responses, Endpoint::Messages] {
        for reply in [true, false].into_iter().flat_map(|is_streamed| endpoint.reply(&text, is_streamed)) {
            let _ = SHAPE.read(&reply.text);
        }
    }
}

fn in_file(bytes: &[u8], read: impl FnOnce(&Path)) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path());
}

/// # Safety
/// libFuzzer passes `size` readable bytes.
#[cfg(fuzzing)]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn try_one(data: *const u8, size: usize) -> i32 {
    let name = std::env::var("FUZZ_TARGET").unwrap();
    TARGETS.iter().find(|it| it.0 == name).unwrap().1(unsafe { std::slice::from_raw_parts(data, size) });
    0
}

#[test]
fn no_target_panics_on_its_seeds_or_on_what_fuzzing_found() {
    for (name, target) in TARGETS {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/fuzz").join(name).read_dir().unwrap();
        assert!(seeds.map(|it| target(&std::fs::read(it.unwrap().path()).unwrap())).count() > 0);
    }
}

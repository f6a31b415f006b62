//! Time and memory at 1,300 and at 13,000 cases: `cargo bench --bench scale`. It needs Python.

mod support;

use std::path::Path;
use std::process::{Command, Stdio};

use support::Measured;

const SIZES: [usize; 2] = [1_300, 13_000];
const FUNCTIONS_IN_FILE: usize = 20;
const REPEATS: usize = 3;

/// A project with one site for each case.
fn write_project(folder: &Path, cases: usize) -> std::io::Result<()> {
    std::fs::create_dir_all(folder.join("tests"))?;
    std::fs::write(folder.join("pyproject.toml"), "[tool.pytest.ini_options]\npythonpath = ['.']\n")?;
    for file in 0..cases / FUNCTIONS_IN_FILE {
        let function = |it| format!("def f{it}(n):\n    if n > {file}:\n        return 0\n    return n\n\n\n");
        let calls: String = (0..FUNCTIONS_IN_FILE).map(|it| format!("    assert m{file}.f{it}(-1) == -1\n")).collect();
        std::fs::write(folder.join(format!("m{file}.py")), String::from_iter((0..FUNCTIONS_IN_FILE).map(function)))?;
        std::fs::write(
            folder.join(format!("tests/test_{file}.py")),
            format!("import m{file}\n\n\ndef test_all():\n{calls}"),
        )?;
    }
    Ok(())
}

fn measure_all(cases: usize) -> Vec<(&'static str, Measured)> {
    let folder = support::folder(&format!("scale-{cases}"));
    let _ = std::fs::remove_dir_all(&folder);
    write_project(&folder.join("project"), cases).expect("a scratch folder");
    let measure = |mut command: Command, line: &str| {
        command.args(line.split(' ')).current_dir(&folder).env("XDG_CACHE_HOME", folder.join("cache"));
        support::measure(command.stderr(Stdio::null()))
    };
    let run = |out: &str, more: &str| {
        let mut command = support::pipeline("benches/scale.toml", Path::new(out));
        command.args(support::flags());
        measure(command, &format!("--set subject=project --set cases={cases}{more}"))
    };
    let other = |line: &str| measure(Command::new(env!("CARGO_BIN_EXE_pipeline")), line);
    run("parts/setup", " --shard setup");
    (1..=2).for_each(|it| _ = run(&format!("parts/{it}"), &format!(" --shard {it}/2 --setup parts/setup")));
    let fastest = |once: &dyn Fn(usize) -> Measured| {
        (0..REPEATS).map(once).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("there are repeats")
    };
    vec![
        ("merge", fastest(&|it| other(&format!("merge parts --out whole-{it} --cache cache-{it}")))),
        ("resume", fastest(&|_| run("whole-0", " --cache cache-0"))),
        ("report", fastest(&|_| other("report whole-0"))),
        ("export", fastest(&|_| other("export whole-0 --format parquet"))),
    ]
}

fn main() {
    let [small, large] = SIZES.map(measure_all);
    println!("{:8} {:>19} {:>19} {:>13}", "", SIZES[0], SIZES[1], "ratios");
    for ((name, small), (_, large)) in small.iter().zip(&large) {
        let [a, b] = [small, large].map(|it| format!("{:8.2} s {:5} MB", it.seconds, it.peak_mb));
        let (time, memory) = (large.seconds / small.seconds, large.peak_mb as f64 / small.peak_mb as f64);
        println!("{name:8} {a} {b} {time:6.1} {memory:6.1}");
    }
}

//! The resident runner beside the build tool: `cargo bench --bench runners -- [flags of pipeline run]`.

#[path = "support/candidates.rs"]
mod candidates;
mod support;

fn main() {
    let out = support::folder("runners");
    let (measured, summary) = candidates::run_anew("benches/runners.toml", &out);
    let verdicts = |runner: &str| summary["output"][runner].as_array().expect("a list of verdicts");
    let pairs: Vec<_> = verdicts("resident").iter().zip(verdicts("replay")).collect();
    let differing: Vec<_> = pairs.iter().filter(|(resident, replay)| resident != replay).collect();

    let steps = std::fs::read_to_string(out.join("steps.jsonl")).expect("a run folder");
    let steps: Vec<serde_json::Value> = steps.lines().map(|line| serde_json::from_str(line).expect("JSON")).collect();
    let [start, resident, replay] = ["start[", "resident[", "replay["].map(|name| {
        let own = steps.iter().filter(|step| step["step"].as_str().is_some_and(|it| it.starts_with(name)));
        own.filter_map(|step| step["seconds"].as_f64()).sum::<f64>() / pairs.len() as f64
    });
    println!("seconds a candidate: replay {replay:.2}, resident {resident:.3}, ratio {:.0}", replay / resident);
    println!("with the runners' start: resident {:.3}, ratio {:.0}", resident + start, replay / (resident + start));
    println!("{} of {} verdicts agree", pairs.len() - differing.len(), pairs.len());
    println!("pipeline's own peak memory: {} MB, in a run of {:.0} s", measured.peak_mb, measured.seconds);
    assert!(differing.is_empty(), "the runners disagree: {differing:#?}");
}

//! Cases an hour with each runner, on seeded samples of one design:
//! `cargo bench --bench throughput -- [flags of pipeline run]`.

#[path = "support/candidates.rs"]
mod candidates;
mod support;

fn main() {
    let [resident, replay] = [("resident", 100), ("replay", 10)].map(|(runner, sample)| {
        let out = support::folder(&format!("throughput-{runner}"));
        let params = [format!("runner={runner}"), format!("sample={sample}")];
        let (measured, summary) =
            candidates::run_anew("specs/witnessgym.toml", &out, &params.each_ref().map(String::as_str));
        let cases = summary["counts"]["cases"].as_f64().expect("a count");
        let seconds = summary["timings"]["steps"]["rounds"].as_f64().expect("a time");
        let rate = cases / seconds * 3600.0;
        println!(
            "{runner}: {cases} cases in {seconds:.0} s, or {rate:.0} an hour ({:.0} s with set-up, {} MB)",
            measured.seconds, measured.peak_mb
        );
        rate
    });
    println!("ratio {:.1}", resident / replay);
}

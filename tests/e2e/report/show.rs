//! `pipeline show DIR ID`, on a run of a spec that it has never seen.

use crate::support::Place;

#[test]
fn any_list_is_searched_and_no_text_drives_the_terminal() {
    let place = Place::new();
    let spec = r#"
        [steps]
        graded.each = { case = ["case-1", "case-10"], agent = ["a", "b"] }
        graded.value = { case = "{{ case }}", agent = "{{ agent }}", outcome = "fail", transcripts = ["attempts/{{ agent }}0.log"] }
        results = { uses = "write", with = { path = "results.jsonl", rows = "{{ graded | results }}" } }
        own = { uses = "write", with = { path = "own.jsonl", rows = [{ id = "mine", note = "one\ntwo", patch = "../secret" }] } }"#;
    place.output_of(spec, "");
    let log: String = (1..=100).map(|number| format!("line {number}\x1b]0;title\x07\n")).collect();
    place.write("out/attempts/b0.log", log).write("secret", "not for the terminal");

    place.run("show out").ok().says("results.jsonl  such as case-1");
    place.run("show out case-1").ok().says("2    b      fail").says("--row N");
    let short = place.run("show out case-1 --row 2").ok().says("line 100\\u{1b}]0;title").says("80 more lines").stdout;
    assert!(!short.contains(['\x1b', '\x07']) && !short.contains("line 50"));
    place.run("show out case-1 --all --full").ok().says("line 50").says("attempts/a0.log is not in the run folder");
    place.run("show out b0").ok().says("line 1");
    assert!(!place.run("show out min").ok().says("note\n  one\n  two").stdout.contains("not for the terminal"));
    place.run("show out case").exits(2).says("such as: case-1, case-10");
    place.run("show out case-1 --row 3").exits(2).says("from 1 to 2");
}

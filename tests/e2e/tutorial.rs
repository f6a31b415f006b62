//! Does what the tutorial says, and gets what it shows.

use regex::Regex;

use crate::support::{Place, checkout};

fn squeezed(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn its_commands_print_its_output() {
    let page = std::fs::read_to_string(checkout("docs/tutorial.md")).unwrap();
    let block = Regex::new(r"(?ms)(Save it as `(?<file>[^`]+)`:\n\n)?^```(?<language>\w+)\n(?<text>.*?)^```").unwrap();
    let (place, mut printed, mut outputs) = (Place::new(), String::new(), 0);
    for found in block.captures_iter(&page) {
        match (found.name("file"), &found["language"]) {
            (Some(file), _) => drop(place.write(file.as_str(), &found["text"])),
            // A reader puts a real model in the place of this word.
            (None, "sh") if found["text"].contains("/MODEL") => {}
            (None, "sh") => {
                let commands = found["text"].lines().map(|line| line.split(" #").next().unwrap());
                printed = commands.map(|line| place.run(line.strip_prefix("pipeline ").unwrap()).ok().stdout).collect();
            }
            (None, _) => {
                assert!(squeezed(&printed).contains(&squeezed(&found["text"])), "{printed}");
                outputs += 1;
            }
        }
    }
    assert_eq!(outputs, 1);
    assert!(place.path("runs/rank/report/report.html").is_file());
    place.run("report runs/rank/solved").ok();
    assert_eq!(place.read("runs/rank/solved/report/report.md").matches(" | flipper | fail | ").count(), 4);
    place.run("run solve --set tasks=runs/rank/bugs --set agents=flipper").exits(2).says("add `--library .`");
}

//! The shipped data is embedded, so a new or edited data file must rebuild the binary.

fn main() {
    for folder in ["specs", "bug-types", "transforms", "analyzers", "examples"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}

//! PIT with its default mutators, on an Apache Commons project with JUnit 5.

use std::path::Path;
use std::process::Command;

use crate::{Screened, output};

const PLUGIN: &str = "<plugins><plugin>
  <groupId>org.pitest</groupId><artifactId>pitest-maven</artifactId><version>1.22.1</version>
  <dependencies><dependency>
    <groupId>org.pitest</groupId><artifactId>pitest-junit5-plugin</artifactId><version>1.2.3</version>
  </dependency></dependencies>
</plugin>";

pub fn run(project: &Path, _: &Path) -> Screened {
    let pom = project.join("pom.xml");
    let text = std::fs::read_to_string(&pom).expect("the subject has a pom");
    std::fs::write(&pom, text.replacen("<plugins>", PLUGIN, 1)).expect("a scratch file");
    let mut maven = Command::new("mvn");
    maven.args(["-B", "-Drat.skip", "-Djacoco.skip", "-Dthreads=2", "-DtargetClasses=org.apache.commons.*"]);
    maven.args(["test-compile", "org.pitest:pitest-maven:mutationCoverage"]).current_dir(project);
    let output = output::of(maven, "");
    let analysis = r"run mutation analysis : (?:(\d+) minutes? and )?(\d+) second";
    let covered = output.number(r">> Generated (\d+) mutations", 1) - output.number(r"with no coverage (\d+)", 1);
    Screened { count: covered as usize, seconds: output.number(analysis, 1) * 60.0 + output.number(analysis, 2) }
}

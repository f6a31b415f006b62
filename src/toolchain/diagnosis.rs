//! Says why a project could not be set up, from the log of the command that failed.

use regex::Regex;

use crate::source::{At, Mistakes};
use crate::spec::toolchain::{Cause, ToolchainFile};
use crate::text::{last_lines, without_colours};

/// A regex, a cause and a remedy for failures that any toolchain can have.
const ANYWHERE: [[&str; 3]; 3] = [
    [
        r"(?i)could not resolve host|name or service not known|failure in name resolution|no such host|ENOTFOUND|EAI_AGAIN|UnknownHostException",
        "a host cannot be reached",
        "only preparing has the network; check its mirror and proxy settings, and that the build downloads nothing later",
    ],
    [
        r"(?i)certificate verify failed|PKIX path building failed|x509: certificate|self.signed certificate",
        "a server's certificate is not trusted",
        "name your certificates in the variable SSL_CERT_FILE",
    ],
    [
        r"(?m)(?<program>[\w.+-]+): (command )?not found$",
        "the program `${program}` is missing",
        "install it, or name an image that has it with --image",
    ],
];
const LINES_OF_AN_ERROR: usize = 4;

pub struct Diagnoser {
    first_error: Regex,
    causes: Vec<(Regex, String, String)>,
}

pub struct Diagnosis {
    /// The first error, or else the end of the log.
    pub quote: String,
    /// The likely cause, and its remedy.
    pub cause: Option<(String, String)>,
}

impl Diagnoser {
    pub fn compile(file: &ToolchainFile, at: &At) -> Result<Diagnoser, Mistakes> {
        let mut causes = Vec::new();
        for (name, Cause { when, cause, remedy }) in &file.causes {
            causes.push((at.at("causes").at(name).at("when").regex(when)?, cause.clone(), remedy.clone()));
        }
        for [when, cause, remedy] in ANYWHERE {
            causes.push((at.regex(when)?, cause.into(), remedy.into()));
        }
        Ok(Diagnoser { first_error: at.at("first_error").regex(&file.first_error)?, causes })
    }

    pub fn diagnose(&self, log: &str) -> Diagnosis {
        let log = without_colours(log);
        let lines = Vec::from_iter(log.lines().filter(|line| !line.trim().is_empty()));
        let quote = match lines.iter().position(|line| self.first_error.is_match(line)) {
            Some(first) if lines.len() - first > LINES_OF_AN_ERROR + 10 => {
                let error = last_lines(&lines[first..first + LINES_OF_AN_ERROR].join("\n"), LINES_OF_AN_ERROR);
                format!("{error}\n   | ...{}", last_lines(&log, 10))
            }
            Some(first) => last_lines(&log, lines.len() - first + 1),
            None => last_lines(&log, 25),
        };
        let cause = self.causes.iter().find_map(|(when, cause, remedy)| {
            let (found, mut filled) = (when.captures(&log)?, (String::new(), String::new()));
            found.expand(cause, &mut filled.0);
            found.expand(remedy, &mut filled.1);
            Some(filled)
        });
        Diagnosis { quote, cause }
    }
}

#[cfg(test)]
mod tests {
    use crate::source::Table;
    use crate::spec::{Kind, Library};
    use crate::syntax::Languages;
    use crate::toolchain::Toolchain;

    use super::*;

    fn diagnosed(toolchain: &str, log: &str) -> Diagnosis {
        let library = Library::default();
        let source = library.get(Kind::Toolchains, toolchain).unwrap();
        Toolchain::compile(&source, &Table::new(), &library, &Languages::default()).unwrap().diagnoser.diagnose(log)
    }

    #[test]
    fn the_first_error_is_quoted_however_long_the_log_and_its_cause_is_named() {
        let noise = "compiling\n".repeat(100);
        let log = format!("{noise}\x1b[31mgen.sh: 3: protoc: not found\x1b[0m\n{noise}error: could not compile\n");
        let Diagnosis { quote, cause } = diagnosed("cargo", &log);
        assert!(quote.starts_with("\n   | gen.sh: 3: protoc: not found") && quote.ends_with("not compile"), "{quote}");
        assert_eq!(cause.unwrap().0, "the program `protoc` is missing");
        assert!(diagnosed("cargo", &noise).cause.is_none());
    }
}

//! `pipeline compare`.

mod sameness;
mod text;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indexmap::IndexMap;
use serde::Serialize;

use super::{Exit, note, printable, say};
use crate::fault::bad_input;
use crate::report::paired::{self, Entrant, Paired};
use crate::report::tally::{Case, Fields, Tally};
use crate::report::{CONFIDENCE, field, label};
use crate::source::{Json, Table};
use crate::steps::ResultRun;
use crate::text::suggest;

const USUAL_FIELDS: [&str; 2] = ["agent", "setting"];

#[derive(Args)]
pub struct Compare {
    /// Run folders, or files of results
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The fields that say whose a result is, within a run [default: agent,setting]
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    by: Vec<String>,
    /// The field that holds pass, fail or error
    #[arg(long, value_name = "FIELD", default_value = "outcome")]
    outcome: String,
    /// Compare all the others with this agent or run only
    #[arg(long, value_name = "NAME")]
    against: Option<String>,
    /// Count errors as failures, instead of leaving them out
    #[arg(long)]
    errors_fail: bool,
    /// List every case on which two agents or runs differ
    #[arg(long)]
    full: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// Where an entrant's rows came from, and how many they are.
#[derive(Serialize)]
struct About {
    name: String,
    run: String,
    group: Table,
    cases: usize,
    rows: usize,
    errors: usize,
    /// Over all its own cases.
    rate: Option<f64>,
}

#[derive(Serialize)]
struct Comparison {
    entrants: Vec<About>,
    pairs: Vec<Paired>,
    warnings: Vec<String>,
}

/// By the position of a run, and the values of the fields.
type Tallies = IndexMap<(usize, Vec<Json>), Tally>;

impl Compare {
    pub fn run(self) -> Result<Exit> {
        let runs = ResultRun::open_all(&self.runs)?;
        let (about, entrants) = self.entrants(&runs)?;
        let pairs = self.pairs(&entrants)?;
        if !pairs.iter().any(Paired::shares_a_case) {
            return Err(bad_input("no two entrants share a case", "compare runs on the same tasks"));
        }
        let comparison = Comparison { entrants: about, pairs, warnings: sameness::warnings(&runs)? };
        let shown = match self.json {
            true => serde_json::to_string_pretty(&comparison)?,
            false => printable(&text::render(&comparison, self.full)),
        };
        say(&shown);
        comparison.warnings.iter().for_each(|warning| note(&printable(&format!("warning: {warning}"))));
        Ok(if comparison.pairs.iter().any(|pair| pair.cases > 0) { Exit::Done } else { Exit::Short })
    }

    fn fields(&self) -> Vec<String> {
        if self.by.is_empty() { USUAL_FIELDS.map(str::to_owned).to_vec() } else { self.by.clone() }
    }

    fn tallies(&self, runs: &[ResultRun]) -> Result<Tallies> {
        let fields = self.fields();
        let mut tallies = Tallies::new();
        for (position, run) in runs.iter().enumerate() {
            run.each_row(|row| {
                let value = |name: &String| match self.by.is_empty() {
                    true => Ok(row[name].clone()),
                    false => field(row, name).cloned(),
                };
                let values = fields.iter().map(value).collect::<Result<_>>()?;
                let tally = tallies.entry((position, values)).or_default();
                tally.add(row, Fields::with_outcome(&self.outcome), self.errors_fail)
            })?;
            if tallies.last().is_none_or(|((last, _), _)| *last != position) {
                return Err(bad_input(format!("{} has no results", run.path.display()), "leave it out"));
            }
        }
        Ok(tallies)
    }

    /// A name has the run if there are several, and the first field. It has another field if entrants differ in it.
    fn entrants(&self, runs: &[ResultRun]) -> Result<(Vec<About>, Vec<Entrant>)> {
        let (fields, tallies) = (self.fields(), self.tallies(runs)?);
        let varies =
            |index: usize| paired::pairs(&Vec::from_iter(tallies.keys())).any(|(a, b)| a.1[index] != b.1[index]);
        let naming: Vec<usize> = (0..fields.len()).filter(|index| *index == 0 || varies(*index)).collect();
        let entrant = |((position, values), tally): ((usize, Vec<Json>), Tally)| {
            let run = runs[position].path.display().to_string();
            let own = label(naming.iter().map(|index| &values[*index]).filter(|value| !value.is_null()));
            let name = match (runs.len(), own.is_empty()) {
                (_, true) => run.clone(),
                (1, false) => own,
                (_, false) => format!("{run}: {own}"),
            };
            let about = About {
                name: name.clone(),
                run,
                group: fields.iter().cloned().zip(values).filter(|(_, value)| !value.is_null()).collect(),
                cases: tally.0.len(),
                rows: tally.0.values().map(Case::rollouts).sum(),
                errors: tally.0.values().map(|case| case.errors).sum(),
                rate: tally.rate(),
            };
            (about, Entrant { name, tally })
        };
        Ok(tallies.into_iter().map(entrant).unzip())
    }

    fn pairs(&self, entrants: &[Entrant]) -> Result<Vec<Paired>> {
        if let [only] = entrants {
            let problem = format!("there is only `{}` to compare", only.name);
            return Err(bad_input(problem, "give another run, or name the fields that tell rows apart with --by"));
        }
        let pairs: Vec<(&Entrant, &Entrant)> = match &self.against {
            None => paired::pairs(entrants).collect(),
            Some(name) => {
                let names = entrants.iter().map(|entrant| &entrant.name);
                let unknown = || bad_input(format!("no entrant is named `{name}`"), suggest(name, names));
                let baseline = entrants.iter().find(|entrant| entrant.name == *name).ok_or_else(unknown)?;
                entrants.iter().filter(|other| !std::ptr::eq(*other, baseline)).map(|other| (other, baseline)).collect()
            }
        };
        Ok(paired::corrected(pairs.into_iter().map(|(a, b)| paired::compare(a, b, CONFIDENCE)).collect()))
    }
}

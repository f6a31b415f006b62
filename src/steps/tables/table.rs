use std::sync::Arc;

use anyhow::Result;

use super::fields;
use crate::plan::fields::{Call, Shape};
use crate::report::rates::{Question, Rate};
use crate::steps::wrong_input::WrongInput;
use crate::steps::{Run, Step, in_background};

impl Step for Question {
    const NAME: &str = "table";
    type Output = Vec<Rate>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["by", "outcome", "cluster", "case", "repeats", "score"]);
        call.reads("rows", "compare", call.input("compare").value().texts());
        let Some(by) = call.row("by").exact_texts() else { return call.result() };
        let group = Shape::table(by.into_iter().map(|name| (name, Shape::unknown())));
        Shape::list(call.result().item().with("group", group))
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Rate>> {
        in_background(move || self.answer().map_err(|error| check_fields(&self).map_or_else(Into::into, |()| error)))
            .await
    }
}

/// Rows in error may lack some of these fields, so they are checked only to explain a failure.
fn check_fields(question: &Question) -> Result<(), WrongInput> {
    let Question { rows, by, outcome, cluster, case, repeats, score, compare, .. } = question;
    fields::check(rows, "by", by)?;
    for (key, name) in
        [("outcome", outcome), ("cluster", cluster), ("case", case), ("repeats", repeats), ("score", score)]
    {
        fields::check(rows, key, name.as_slice())?;
    }
    compare.iter().try_for_each(|pairing| fields::check(rows, "compare", &[pairing.field.clone(), pairing.on.clone()]))
}

use std::sync::Arc;

use anyhow::Result;

use crate::plan::fields::{Call, Shape};
use crate::report::rates::{Question, Rate};
use crate::steps::{Run, Step, in_background};

impl Step for Question {
    const NAME: &str = "table";
    type Output = Vec<Rate>;

    fn shape(call: &mut Call) -> Shape {
        call.names_fields_of("rows", &["by", "outcome", "cluster", "repeats", "score"]);
        call.reads("rows", "compare", call.input("compare").value().texts());
        let Some(by) = call.row("by").exact_texts() else { return call.result() };
        let group = Shape::table(by.into_iter().map(|name| (name, Shape::unknown())));
        Shape::list(call.result().item().with("group", group))
    }

    async fn run(self, _: Arc<Run>) -> Result<Vec<Rate>> {
        in_background(move || self.answer()).await
    }
}

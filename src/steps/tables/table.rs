use std::sync::Arc;

use anyhow::Result;

use crate::report::rates::{Question, Rate};
use crate::steps::{Run, Step, in_background};

impl Step for Question {
    const NAME: &str = "table";
    type Output = Vec<Rate>;

    async fn run(self, _: Arc<Run>) -> Result<Vec<Rate>> {
        in_background(move || self.answer()).await
    }
}

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::features;
use crate::steps::{Run, Step, in_background};

const STEPS: usize = 400;
const STEP_SIZE: f64 = 0.2;
/// Keeps the weights small, since there are nearly as many features as patches.
const PENALTY: f64 = 0.02;
const CUES: usize = 5;

/// Measures how well injected patches can be told from real ones, by logistic regression on counts in each diff. Each
/// group's patches are scored by a classifier that was trained on the other groups. The result is none if there is only
/// one group.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Classifier {
    rows: Vec<Example>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Example {
    /// As `blind` gives it.
    patch: String,
    injected: bool,
    /// Such as its project.
    group: String,
    /// Passed through, for intervals.
    lineage: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Classified {
    rows: Vec<Scored>,
    /// The features that weigh most when it is trained on all, each as what injected patches have `more` or `fewer` of.
    cues: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Scored {
    injected: bool,
    group: String,
    lineage: String,
    /// That it is injected.
    probability: f64,
}

impl Step for Classifier {
    const NAME: &str = "classifier";
    type Output = Option<Classified>;

    async fn run(self, _: Arc<Run>) -> Result<Option<Classified>> {
        in_background(move || self.classify()).await
    }
}

impl Classifier {
    fn classify(self) -> Result<Option<Classified>> {
        let groups: BTreeSet<&String> = self.rows.iter().map(|row| &row.group).collect();
        if groups.len() < 2 {
            return Ok(None);
        }
        let values = |row: &Example| Ok(features::of(&row.patch)?.into_iter().map(|(_, value)| value).collect());
        let points: Vec<Vec<f64>> = self.rows.iter().map(values).collect::<Result<_>>()?;
        let trained_without = |left_out: Option<&String>| {
            let examples = self.rows.iter().zip(&points).filter(|(row, _)| Some(&row.group) != left_out);
            Model::trained(&examples.map(|(row, point)| (&point[..], row.injected)).collect::<Vec<_>>())
        };
        let mut rows = Vec::new();
        for group in groups {
            let model = trained_without(Some(group));
            for (Example { injected, lineage, .. }, point) in
                self.rows.iter().zip(&points).filter(|(row, _)| row.group == *group)
            {
                let probability = (model.probability(&model.scaled(point)) * 1e6).round() / 1e6;
                rows.push(Scored { injected: *injected, group: group.clone(), lineage: lineage.clone(), probability });
            }
        }
        let mut weighed: Vec<_> =
            features::of("")?.into_iter().map(|(name, _)| name).zip(trained_without(None).weights).collect();
        weighed.sort_by(|(_, first), (_, second)| second.abs().total_cmp(&first.abs()));
        let cue = |(name, weight): (String, f64)| format!("{} {name}", if weight > 0.0 { "more" } else { "fewer" });
        Ok(Some(Classified { rows, cues: weighed.into_iter().take(CUES).map(cue).collect() }))
    }
}

/// It has no intercept, since patches come in pairs.
struct Model {
    /// The mean and deviation of each feature.
    scales: Vec<(f64, f64)>,
    weights: Vec<f64>,
}

impl Model {
    fn trained(examples: &[(&[f64], bool)]) -> Model {
        let (count, width) = (examples.len() as f64, examples[0].0.len());
        let scale = |feature: usize| {
            let values = examples.iter().map(|(point, _)| point[feature]);
            let mean = values.clone().sum::<f64>() / count;
            (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt().max(0.1))
        };
        let mut model = Model { scales: (0..width).map(scale).collect(), weights: vec![0.0; width] };
        let scaled: Vec<_> = examples.iter().map(|(point, truth)| (model.scaled(point), f64::from(*truth))).collect();
        for _ in 0..STEPS {
            let errors: Vec<f64> = scaled.iter().map(|(point, truth)| model.probability(point) - truth).collect();
            for (feature, weight) in model.weights.iter_mut().enumerate() {
                let slope =
                    scaled.iter().zip(&errors).map(|((point, _), error)| error * point[feature]).sum::<f64>() / count;
                *weight -= STEP_SIZE * (slope + PENALTY * *weight);
            }
        }
        model
    }

    fn scaled(&self, point: &[f64]) -> Vec<f64> {
        point.iter().zip(&self.scales).map(|(value, (mean, deviation))| (value - mean) / deviation).collect()
    }

    fn probability(&self, scaled: &[f64]) -> f64 {
        let sum: f64 = scaled.iter().zip(&self.weights).map(|(value, weight)| value * weight).sum();
        1.0 / (1.0 + (-sum).exp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `marked` says whether it is the injected or the real patches of a group that have a comment.
    fn classified(marked: [bool; 2]) -> Option<Classified> {
        let rows = (0..40).map(|index| {
            let (injected, group) = (index % 2 == 0, index / 20);
            let comment = if injected == marked[group] { " // step" } else { "" };
            Example {
                patch: format!("--- a\n@@\n-a\n+b{comment}\n"),
                injected,
                group: group.to_string(),
                lineage: String::new(),
            }
        });
        Classifier { rows: rows.collect() }.classify().unwrap()
    }

    #[test]
    fn a_cue_counts_only_if_it_holds_in_a_project_that_was_not_trained_on() {
        let right = |it: &Classified| it.rows.iter().filter(|row| (row.probability > 0.5) == row.injected).count();
        let shared = classified([true, true]).unwrap();
        assert_eq!(right(&shared), 40);
        assert!(shared.cues.contains(&"more added comments".to_owned()), "{:?}", shared.cues);
        assert_eq!(right(&classified([true, false]).unwrap()), 0);
    }
}

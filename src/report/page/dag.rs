//! Lays out a plan's DAGs in rows, for drawing.

use serde::Serialize;

use crate::record::PlannedStep;

const COLUMN: usize = 150;
const ROW: usize = 56;
const BOX: [usize; 2] = [136, 28];

#[derive(Serialize)]
pub struct Drawing {
    title: String,
    size: [usize; 2],
    node_size: [usize; 2],
    nodes: Vec<Node>,
    /// From the foot of one node to the head of another.
    edges: Vec<[usize; 4]>,
    /// Each step that is a list of gates, with those gates.
    gates: Vec<(String, Vec<String>)>,
}

#[derive(Serialize)]
struct Node {
    name: String,
    label: String,
    at: [usize; 2],
    is_flow: bool,
}

/// The spec's own steps, and then each flow once.
pub fn drawings(title: &str, steps: &[PlannedStep], drawn: &mut Vec<Drawing>) {
    let mut rows: Vec<usize> = Vec::new();
    for step in steps {
        rows.push(step.needs.iter().filter_map(|need| rows.get(*need)).map(|row| row + 1).max().unwrap_or(0));
    }
    let in_row = |row: usize, upto: usize| rows[..upto].iter().filter(|it| **it == row).count();
    let widest = rows.iter().map(|row| in_row(*row, rows.len())).max().unwrap_or(0);
    let corner = |index: usize| {
        let margin = (widest - in_row(rows[index], rows.len())) * COLUMN / 2;
        [1 + margin + in_row(rows[index], index) * COLUMN, 1 + rows[index] * ROW]
    };
    let node = |(index, step): (usize, &PlannedStep)| Node {
        name: step.name.clone(),
        label: step.label.clone(),
        at: corner(index),
        is_flow: !step.inner.is_empty(),
    };
    let edge = |(from, to): (usize, usize)| {
        let ([x1, y1], [x2, y2]) = (corner(from), corner(to));
        [x1 + BOX[0] / 2, y1 + BOX[1], x2 + BOX[0] / 2, y2]
    };
    let links = steps.iter().enumerate().flat_map(|(to, step)| step.needs.iter().map(move |from| (*from, to)));
    drawn.push(Drawing {
        title: title.to_owned(),
        size: [widest * COLUMN, rows.iter().max().map_or(0, |last| last * ROW + BOX[1] + 2)],
        node_size: BOX,
        nodes: steps.iter().enumerate().map(node).collect(),
        edges: links.filter(|(from, to)| from < to).map(edge).collect(),
        gates: steps.iter().filter(|it| !it.gates.is_empty()).map(|it| (it.name.clone(), it.gates.clone())).collect(),
    });
    for step in steps.iter().filter(|it| !it.inner.is_empty()) {
        if drawn.iter().all(|it| it.title != step.label) {
            drawings(&step.label, &step.inner, drawn);
        }
    }
}

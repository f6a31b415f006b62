//! Draws a plan as Mermaid or DOT, or as an indented outline. Flows are opened, and each gate is a stage.

use std::fmt::Write;

use petgraph::visit::EdgeRef;

use super::{Action, Flow, Step};
use crate::record::PlannedStep;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Notation {
    Mermaid,
    Dot,
}

/// One of the ways in which a primitive does its work.
pub struct Inside {
    pub primitive: &'static str,
    pub label: String,
    pub stages: Vec<String>,
}

struct Drawing<'a> {
    insides: &'a [Inside],
    format: Notation,
    text: String,
    edges: Vec<(usize, usize)>,
    nodes: usize,
}

/// The nodes where edges enter and leave a drawn step.
#[derive(Clone, Default)]
struct Ends {
    first: Vec<usize>,
    last: Vec<usize>,
}

pub fn draw(flow: &Flow, format: Notation, insides: &[Inside]) -> String {
    let mut drawing = Drawing { insides, format, text: String::new(), edges: Vec::new(), nodes: 0 };
    drawing.flow(flow, 1);
    let (head, arrow, foot) = match format {
        Notation::Mermaid => ("flowchart TD", "-->", ""),
        Notation::Dot => ("digraph pipeline {\n  node [shape=box]", "->", "}\n"),
    };
    let edges: String = drawing.edges.iter().map(|(from, to)| format!("  n{from} {arrow} n{to}\n")).collect();
    format!("{head}\n{}{edges}{foot}", drawing.text)
}

impl Drawing<'_> {
    fn flow(&mut self, flow: &Flow, depth: usize) -> Ends {
        let drawn: Vec<Ends> = flow.steps.node_weights().map(|step| self.step(step, depth)).collect();
        for edge in flow.steps.edge_references() {
            self.join(&drawn[edge.source().index()], &drawn[edge.target().index()]);
        }
        let outer = |direction| flow.steps.externals(direction).map(|node| &drawn[node.index()]);
        Ends {
            first: outer(petgraph::Incoming).flat_map(|ends| ends.first.clone()).collect(),
            last: outer(petgraph::Outgoing).flat_map(|ends| ends.last.clone()).collect(),
        }
    }

    fn join(&mut self, from: &Ends, to: &Ends) {
        self.edges.extend(from.last.iter().flat_map(|from| to.first.iter().map(move |to| (*from, *to))));
    }

    fn step(&mut self, step: &Step, depth: usize) -> Ends {
        if let Some(flow) = opened(step).filter(|flow| flow.steps.node_count() > 0) {
            return self.group(&label(step), depth, |drawing| drawing.flow(flow, depth + 1));
        }
        match &step.action {
            Action::Gates(gates) if !gates.is_empty() => self.group(&label(step), depth, |drawing| {
                drawing.row(gates.iter().map(|gate| format!("gate {}", gate.name)), depth + 1)
            }),
            Action::Primitive(name) if self.insides.iter().any(|it| it.primitive == *name) => {
                self.group(&label(step), depth, |drawing| {
                    let ways = drawing.insides.iter().filter(|it| it.primitive == *name);
                    let rows = ways
                        .map(|way| drawing.row(way.stages.iter().map(|it| format!("{}: {it}", way.label)), depth + 1));
                    rows.fold(Ends::default(), |all, row| Ends {
                        first: [all.first, row.first].concat(),
                        last: [all.last, row.last].concat(),
                    })
                })
            }
            _ => self.node(&label(step), depth),
        }
    }

    /// One or more nodes, each after the one before.
    fn row(&mut self, labels: impl Iterator<Item = String>, depth: usize) -> Ends {
        let stages: Vec<Ends> = labels.map(|label| self.node(&label, depth)).collect();
        stages.windows(2).for_each(|pair| self.join(&pair[0], &pair[1]));
        Ends { first: stages[0].first.clone(), last: stages[stages.len() - 1].last.clone() }
    }

    fn node(&mut self, label: &str, depth: usize) -> Ends {
        let (id, label) = self.declare(label);
        let line = match self.format {
            Notation::Mermaid => format!("n{id}[\"{label}\"]"),
            Notation::Dot => format!("n{id} [label=\"{label}\"]"),
        };
        self.line(&line, depth);
        Ends { first: vec![id], last: vec![id] }
    }

    fn group(&mut self, label: &str, depth: usize, inside: impl FnOnce(&mut Self) -> Ends) -> Ends {
        let (id, label) = self.declare(label);
        let (open, close) = match self.format {
            Notation::Mermaid => (format!("subgraph n{id}[\"{label}\"]"), "end"),
            Notation::Dot => (format!("subgraph cluster_{id} {{ label=\"{label}\""), "}"),
        };
        self.line(&open, depth);
        let ends = inside(self);
        self.line(close, depth);
        ends
    }

    /// A new id, and the label made safe to stand between quotes.
    fn declare(&mut self, label: &str) -> (usize, String) {
        self.nodes += 1;
        let escape = |character: char| match self.format {
            Notation::Mermaid if "\"#<>&`\n".contains(character) => format!("#{};", u32::from(character)),
            Notation::Dot if "\"\\".contains(character) => format!("\\{character}"),
            _ => character.to_string(),
        };
        (self.nodes, label.chars().map(escape).collect())
    }

    fn line(&mut self, line: &str, depth: usize) {
        let _ = writeln!(self.text, "{}{line}", "  ".repeat(depth));
    }
}

/// The steps that are drawn inside a step.
fn opened(step: &Step) -> Option<&Flow> {
    match &step.action {
        Action::Flow(_, flow) => Some(flow),
        Action::Spec(child) => child.preview.get().map(|plan| &*plan.main),
        _ => None,
    }
}

fn label(step: &Step) -> String {
    let mut notes = match &step.action {
        Action::Primitive(name) if *name != step.name => vec![(*name).to_owned()],
        Action::Flow(name, _) => vec![format!("flow {name}")],
        Action::Spec(child) => vec![format!("spec {}", child.given)],
        _ => Vec::new(),
    };
    if let Some(each) = &step.each {
        let names: Vec<&str> = each.lists.iter().map(|(name, _)| name.as_str()).collect();
        notes.push(format!("each {}", names.join(" and ")));
        notes.extend(each.until.as_ref().map(|_| "until a quota".to_owned()));
    }
    notes.extend(step.rounds.as_ref().map(|_| "loop".to_owned()));
    notes.extend(step.catches.then(|| "catch".to_owned()));
    notes.extend(step.condition.as_ref().map(|_| "if".to_owned()));
    if notes.is_empty() { step.name.clone() } else { format!("{}: {}", step.name, notes.join(", ")) }
}

/// The steps in an order in which they could run.
pub fn outline(flow: &Flow, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let lines = flow.in_order().into_iter().map(|node| {
        let step = &flow.steps[node];
        let inside = match &step.action {
            Action::Gates(gates) => gates.iter().map(|gate| format!("{indent}  gate {}\n", gate.name)).collect(),
            _ => opened(step).map(|flow| outline(flow, depth + 1)).unwrap_or_default(),
        };
        format!("{indent}{}\n{inside}", label(step))
    });
    lines.collect()
}

/// The steps as a run folder keeps them, each after those that it needs.
pub fn describe(flow: &Flow) -> Vec<PlannedStep> {
    let order = flow.in_order();
    let planned = |node: &petgraph::graph::NodeIndex| {
        let step = &flow.steps[*node];
        let needed = flow.steps.neighbors_directed(*node, petgraph::Incoming);
        let (inner, gates) = match &step.action {
            Action::Flow(_, flow) => (describe(flow), Vec::new()),
            Action::Gates(gates) => (Vec::new(), gates.iter().map(|gate| gate.name.clone()).collect()),
            Action::Primitive(_) | Action::Value(_) | Action::Spec(_) => Default::default(),
        };
        let needs = needed.filter_map(|it| order.iter().position(|other| *other == it)).collect();
        PlannedStep { name: step.name.clone(), label: label(step), needs, inner, gates }
    };
    order.iter().map(planned).collect()
}

//! Finds pools that steps take in opposite orders, so that each could wait for the other for ever.

use std::collections::HashSet;

use petgraph::algo::{astar, has_path_connecting};
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Doubt, Flow, Plan, Step};
use crate::source::{Mistake, Mistakes};

/// A step that holds a place in one pool, while a step inside it waits for another.
struct Wait<'a> {
    holder: &'a Step,
    held: &'a str,
    waiter: &'a Step,
    wanted: &'a str,
}

pub(super) fn check_order(plan: &mut Plan, mistakes: &mut Mistakes) {
    let steps = plan.main.all_steps();
    let waits: Vec<Wait> = steps.iter().flat_map(|step| waits_of(step)).collect();
    let Some(cycle) = waits.iter().find_map(|wait| cycle_through(wait, &waits, plan)) else { return };
    // A pool with room to spare, or a step that is skipped, may keep the run going.
    let has_items = steps.iter().any(|step| step.each.is_some());
    let can_block = |wait: &&Wait| {
        let can_fill = has_items || plan.pools[wait.held] == 1;
        can_fill && wait.holder.condition.is_none() && wait.waiter.condition.is_none()
    };
    if cycle.iter().all(can_block) {
        mistakes.push(explain(&cycle));
    } else {
        plan.doubts.push((Doubt::Possible, explain(&cycle)));
    }
}

fn waits_of(holder: &Step) -> Vec<Wait<'_>> {
    let Some(held) = &holder.pool else { return Vec::new() };
    let inner = holder.inner_flows().into_iter().flat_map(Flow::all_steps);
    inner.filter_map(|waiter| Some(Wait { holder, held, waiter, wanted: waiter.pool.as_ref()? })).collect()
}

/// `first`, and waits that lead from the pool that it wants back to the one that it holds.
fn cycle_through<'a>(first: &'a Wait<'a>, waits: &'a [Wait<'a>], plan: &Plan) -> Option<Vec<&'a Wait<'a>>> {
    let mut graph = DiGraph::new();
    let nodes: Vec<NodeIndex> = plan.pools.keys().map(|_| graph.add_node(())).collect();
    let node = |pool: &str| plan.pools.get_index_of(pool).map(|index| nodes[index]);
    for wait in waits.iter().filter(|wait| wait.held != first.held) {
        if can_overlap(&plan.main, first.holder, wait.holder, &mut HashSet::new()) {
            graph.add_edge(node(wait.held)?, node(wait.wanted)?, wait);
        }
    }
    let goal = node(first.held)?;
    let (_, path) = astar(&graph, node(first.wanted)?, |reached| reached == goal, |_| 1, |_| 0)?;
    let rest = path.windows(2).filter_map(|pair| Some(graph[graph.find_edge(pair[0], pair[1])?]));
    Some([first].into_iter().chain(rest).collect())
}

/// Whether two steps, at any depth, can hold their places at one time.
fn can_overlap(flow: &Flow, one: &Step, other: &Step, seen: &mut HashSet<*const Flow>) -> bool {
    if !seen.insert(flow) {
        return false;
    }
    let graph = &flow.steps;
    let leading_to = |target: &Step| -> Vec<NodeIndex> {
        let is_target = |step: &Step| std::ptr::eq(step, target);
        let leads = |step: &Step| is_target(step) || step.inner_flows().iter().any(|inner| inner.has(&is_target));
        graph.node_indices().filter(|node| leads(&graph[*node])).collect()
    };
    let others = leading_to(other);
    let mut pairs = leading_to(one).into_iter().flat_map(|left| others.iter().map(move |right| (left, *right)));
    pairs.any(|(left, right)| {
        if left != right {
            return !has_path_connecting(graph, left, right, None) && !has_path_connecting(graph, right, left, None);
        }
        let step = &graph[left];
        step.each.is_some() || step.inner_flows().iter().any(|inner| can_overlap(inner, one, other, seen))
    })
}

fn explain(cycle: &[&Wait]) -> Mistake {
    let told = |wait: &&Wait| format!("`{}` holds `{}` and waits for `{}`", wait.holder.name, wait.held, wait.wanted);
    let waits: Vec<String> = cycle.iter().map(told).collect();
    let message = format!("pools are taken in opposite orders, which could never end: {}", waits.join("; "));
    cycle[0]
        .holder
        .at
        .at("pool")
        .mistake(message, "take them in one order everywhere, or put one step `after` the other")
}

//! A conversation in Harbor's trajectory format, ATIF. Its readers refuse unknown keys, so ours go into `extra`.

use serde_json::json;

use crate::record::conversation::{Assistant, Conversation, Generated, Thread, ToolCall, Turn};
use crate::source::Json;

/// The first that has embedded trajectories.
const VERSION: &str = "ATIF-v1.7";

/// The thread with the most answers is the trajectory, and the others are embedded in it. None if nothing was said.
pub fn trajectory(conversation: &Conversation, id: &str) -> Option<Json> {
    let mut threads: Vec<&Thread> = conversation.threads.iter().filter(|thread| !thread.turns.is_empty()).collect();
    // A request for a title comes early too, and offers no tool.
    let weight = |place: &usize| std::cmp::Reverse((threads[*place].calls().count(), threads[*place].tools.len()));
    let main = threads.remove((0..threads.len()).min_by_key(weight)?);
    let mut main_steps = steps(main);
    let mut embedded = Vec::new();
    for (index, thread) in threads.iter().enumerate() {
        let side_id = format!("{id}-side-{}", index + 1);
        let reference = json!({ "subagent_trajectory_ref": [{ "trajectory_id": side_id }] });
        let place = step_before(&main_steps, thread);
        observe(&mut main_steps[place], reference);
        embedded.push(document(conversation, thread, &side_id, steps(thread)));
    }
    let mut root = document(conversation, main, id, main_steps);
    root["session_id"] = id.into();
    root["final_metrics"] = totals(conversation.threads.iter().flat_map(Thread::calls));
    if !embedded.is_empty() {
        root["subagent_trajectories"] = embedded.into();
        root["notes"] = "The final metrics include the embedded trajectories.".into();
    }
    Some(root)
}

fn document(conversation: &Conversation, thread: &Thread, id: &str, steps: Vec<Json>) -> Json {
    let tools = conversation.tools_of(thread).map(|tool| {
        let function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters });
        json!({ "type": "function", "function": without_nulls(function) })
    });
    let agent = json!({
        "name": conversation.agent, "version": conversation.version, "model_name": conversation.model,
        "tool_definitions": tools.collect::<Json>(),
    });
    json!({ "schema_version": VERSION, "trajectory_id": id, "agent": agent, "steps": steps, "final_metrics": totals(thread.calls()) })
}

/// A sum is left out unless the server counted every answer.
fn totals<'a>(calls: impl Iterator<Item = &'a Generated>) -> Json {
    let mut sums = [0_u64; 3];
    for call in calls {
        let Some(usage) = call.usage else { return json!({}) };
        for (sum, count) in sums.iter_mut().zip([usage.input, usage.cached_input, usage.output]) {
            *sum = sum.saturating_add(count);
        }
    }
    json!({ "total_prompt_tokens": sums[0], "total_cached_tokens": sums[1], "total_completion_tokens": sums[2] })
}

/// The place of the last step that was there when a side thread got its first answer.
fn step_before(steps: &[Json], side: &Thread) -> usize {
    let first_call = side.calls().next().map_or(u64::MAX, |call| call.call as u64);
    let call_of = |step: &Json| step["extra"]["call"].as_u64();
    let answered = steps.iter().rposition(|step| call_of(step).is_some_and(|call| call < first_call));
    let opening = steps.iter().take_while(|step| call_of(step).is_none()).count();
    answered.unwrap_or(opening.saturating_sub(1))
}

fn steps(thread: &Thread) -> Vec<Json> {
    let (mut steps, mut prompts) = (Vec::new(), thread.token_ids());
    let repeated = thread.repeats.map_or(0, |repeats| repeats.turns);
    for (place, turn) in thread.turns.iter().enumerate() {
        let mut step = match turn {
            Turn::System { text } => json!({ "source": "system", "message": text }),
            Turn::User { text } => json!({ "source": "user", "message": text }),
            Turn::Assistant(assistant) => agent_step(assistant, turn.generated().and_then(|_| prompts.next()?)),
            Turn::Tool { call_id, text } => match steps.iter_mut().rfind(|step| makes_call(step, call_id)) {
                Some(caller) => {
                    observe(caller, json!({ "source_call_id": call_id, "content": text }));
                    continue;
                }
                // A trimmed history can keep a result without its call.
                None => json!({ "source": "system", "message": text, "extra": { "tool_call_id": call_id } }),
            },
        };
        step["step_id"] = (steps.len() + 1).into();
        if place < repeated {
            step["is_copied_context"] = true.into();
        }
        steps.push(step);
    }
    steps
}

fn makes_call(step: &Json, id: &str) -> bool {
    crate::source::items(&step["tool_calls"]).iter().any(|call| call["tool_call_id"] == id)
}

fn observe(step: &mut Json, result: Json) {
    match step["observation"]["results"].as_array_mut() {
        Some(results) => results.push(result),
        None => step["observation"]["results"] = json!([result]),
    }
}

fn agent_step(assistant: &Assistant, prompt_ids: Option<Vec<u32>>) -> Json {
    let calls: Vec<Json> = assistant.tool_calls.iter().map(tool_call).collect();
    let mut step = without_nulls(json!({
        "source": "agent",
        "message": assistant.text,
        "reasoning_content": (!assistant.reasoning.is_empty()).then_some(&assistant.reasoning),
        "tool_calls": unless_empty(&calls),
    }));
    let Some(call) = &assistant.generated else {
        step["is_copied_context"] = true.into();
        return step;
    };
    step["llm_call_count"] = 1.into();
    step["metrics"] = without_nulls(json!({
        "prompt_tokens": call.usage.map(|usage| usage.input),
        "cached_tokens": call.usage.map(|usage| usage.cached_input),
        "completion_tokens": call.usage.map(|usage| usage.output),
        "prompt_token_ids": prompt_ids,
        "completion_token_ids": unless_empty(&call.completion_token_ids),
        "logprobs": unless_empty(&call.logprobs),
    }));
    step["extra"] = without_nulls(json!({
        "call": call.call, "status": call.status, "format_slip": call.slip, "dropped": call.dropped.then_some(true),
    }));
    step
}

/// The format has only a table of arguments, and some tools take free text.
fn tool_call(call: &ToolCall) -> Json {
    let mut written = json!({ "tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments });
    if !call.arguments.is_object() {
        written["arguments"] = json!({ "input": call.arguments });
        written["extra"] = json!({ "arguments_are_wrapped": true });
    }
    written
}

fn unless_empty<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

fn without_nulls(mut table: Json) -> Json {
    if let Some(fields) = table.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    table
}

//! Makes an attempt's conversation from its calls, and keeps of each request only what is new.

use super::turns::{Asked, Said};
use crate::hash;
use crate::record::FORMAT;
use crate::record::conversation::{Conversation, Generated, PromptIds, Repeats, Thread, Tool, Turn};
use crate::record::reply::{Reply, ReplyStatus};

#[derive(Default)]
pub struct Recorder {
    tools: Vec<Tool>,
    threads: Vec<OpenThread>,
    calls: usize,
    /// The thread of the latest call.
    latest: usize,
}

#[derive(Default)]
struct OpenThread {
    thread: Thread,
    /// A fingerprint for each turn of its latest request.
    asked: Vec<String>,
    /// The same for the reply to that, and the server's id for it.
    reply: String,
    reply_id: String,
    /// Its latest prompt and completion.
    token_ids: Vec<u32>,
}

impl Recorder {
    pub fn add(&mut self, asked: Asked, said: Said, reply: &Reply) {
        let offered: Vec<usize> = asked.tools.iter().map(|tool| self.place_of(tool)).collect();
        self.latest = self.add_request(asked, &offered);
        self.calls += 1;
        let open = &mut self.threads[self.latest];
        for place in &offered {
            if !open.thread.tools.contains(place) {
                open.thread.tools.push(*place);
            }
        }
        // A reply that reached the limit on output is not the model's slip.
        let is_whole = reply.status != ReplyStatus::Truncated;
        let slip = slip_in(&said, |name| offered.iter().any(|place| self.tools[*place].name == name));
        let Said { id, mut turn, prompt_token_ids, completion_token_ids, logprobs, .. } = said;
        turn.generated = Some(Box::new(Generated {
            call: self.calls,
            status: if reply.status == ReplyStatus::Empty && !(turn.text.is_empty() && turn.tool_calls.is_empty()) {
                ReplyStatus::Ok
            } else {
                reply.status
            },
            usage: reply.usage,
            slip: slip.filter(|_| is_whole),
            dropped: false,
            prompt_token_ids: open.shortened(prompt_token_ids, &completion_token_ids),
            completion_token_ids,
            logprobs,
        }));
        let turn = Turn::Assistant(turn);
        (open.reply, open.reply_id) = (fingerprint(&turn), id);
        open.thread.turns.push(turn);
    }

    /// Says how the latest reply broke a format that only the agent knows.
    pub fn note_slip(&mut self, slip: String) {
        if let Some(call) = self.threads.get_mut(self.latest).and_then(OpenThread::latest_call) {
            call.slip = Some(slip);
        }
    }

    pub fn finish(self, agent: &str, version: &str, model: String) -> Conversation {
        let threads = self.threads.into_iter().map(|open| open.thread).collect();
        Conversation { format: FORMAT, agent: agent.into(), version: version.into(), model, tools: self.tools, threads }
    }

    fn place_of(&mut self, tool: &Tool) -> usize {
        self.tools.iter().position(|known| known == tool).unwrap_or_else(|| {
            self.tools.push(tool.clone());
            self.tools.len() - 1
        })
    }

    /// Gives the place of the request's thread.
    fn add_request(&mut self, asked: Asked, offered: &[usize]) -> usize {
        let mut prints: Vec<String> = asked.turns.iter().map(fingerprint).collect();
        if let Some(place) = self.threads.iter().position(|open| Some(&open.reply_id) == asked.follows.as_ref()) {
            let open = &mut self.threads[place];
            open.asked.push(open.reply.clone());
            open.asked.append(&mut prints);
            open.thread.turns.extend(asked.turns);
            return place;
        }
        let shared = self.threads.iter().map(|open| open.shared_with(&prints)).enumerate();
        let rank =
            |(place, count): &(usize, usize)| (*count, self.threads[*place].is_continued(*count, &asked, offered));
        let (mut place, count) = shared.max_by_key(rank).unwrap_or_default();
        match self.threads.get_mut(place).filter(|open| open.is_continued(count, &asked, offered)) {
            Some(open) => {
                let is_dropped = count == open.asked.len();
                open.latest_call().into_iter().for_each(|call| call.dropped = is_dropped);
            }
            None => {
                let repeats = (count > 0).then_some(Repeats { thread: place, turns: count });
                place = self.threads.len();
                self.threads.push(OpenThread { thread: Thread { repeats, ..Thread::default() }, ..Default::default() });
            }
        }
        self.threads[place].asked = prints;
        self.threads[place].thread.turns.extend(asked.turns.into_iter().skip(count));
        place
    }
}

impl OpenThread {
    /// How many turns a request opens with that this thread opens with too.
    fn shared_with(&self, prints: &[String]) -> usize {
        self.asked.iter().chain([&self.reply]).zip(prints).take_while(|(ours, theirs)| ours == theirs).count()
    }

    /// An agent may leave out a reply that it cannot use, and go on with the same tools.
    fn is_continued(&self, shared: usize, asked: &Asked, offered: &[usize]) -> bool {
        let has_other_reply = matches!(asked.turns.get(shared), Some(Turn::Assistant(_)));
        shared > self.asked.len() || (shared == self.asked.len() && !has_other_reply && self.thread.tools == offered)
    }

    fn latest_call(&mut self) -> Option<&mut Generated> {
        match self.thread.turns.last_mut()? {
            Turn::Assistant(assistant) => assistant.generated.as_deref_mut(),
            _ => None,
        }
    }

    fn shortened(&mut self, prompt: Vec<u32>, completion: &[u32]) -> Option<PromptIds> {
        if prompt.is_empty() {
            return None;
        }
        let shared = self.token_ids.iter().zip(&prompt).take_while(|(old, new)| old == new).count();
        self.token_ids = [&prompt, completion].concat();
        Some(PromptIds { shared, rest: prompt[shared..].to_vec() })
    }
}

/// Agents send a reply back without its reasoning, with other spacing, or with arguments that they have mended.
fn fingerprint(turn: &Turn) -> String {
    match turn {
        Turn::Assistant(reply) if reply.tool_calls.is_empty() => {
            let answer = reply.text.rsplit("</think>").next().unwrap_or_default();
            hash::of(&answer.split_whitespace().collect::<String>())
        }
        Turn::Assistant(reply) => hash::of(&Vec::from_iter(reply.tool_calls.iter().map(|call| &call.id))),
        other => hash::of(other),
    }
}

fn slip_in(said: &Said, is_offered: impl Fn(&str) -> bool) -> Option<String> {
    let unknown = said.turn.tool_calls.iter().find(|call| !is_offered(&call.name));
    let unknown = unknown.map(|call| format!("it called `{}`, which was not offered", call.name));
    unknown.or_else(|| said.garbled.first().map(|name| format!("its arguments for `{name}` are not JSON")))
}

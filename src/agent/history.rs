//! Shortens the history of a chat agent that outgrows its model's context. The task and the latest turns stay.

use crate::model::{Message, Role};

/// Until the server has counted some. Code has about this many.
const BYTES_PER_TOKEN: f64 = 3.0;
/// A result that is this short is not cut further.
const SHORTEST_CUT: usize = 500;

pub struct History {
    task: String,
    /// Each reply of the model, and what it was then told.
    exchanges: Vec<(String, String)>,
    left_out: usize,
    /// Of the system prompt, which is always sent.
    fixed_bytes: usize,
    bytes_per_token: f64,
}

impl History {
    pub fn new(task: &str, system: Option<&str>) -> History {
        let fixed_bytes = system.map_or(0, str::len);
        History { task: task.into(), exchanges: Vec::new(), left_out: 0, fixed_bytes, bytes_per_token: BYTES_PER_TOKEN }
    }

    pub fn add(&mut self, reply: String, told: String) {
        self.exchanges.push((reply, told));
    }

    pub fn messages(&self) -> Vec<Message> {
        let task = match self.left_out {
            0 => self.task.clone(),
            count => format!(
                "{}\n\n[To fit your context, your first {count} replies and their results are left out here. \
                 The files are as those actions left them.]",
                self.task
            ),
        };
        let later =
            self.exchanges.iter().cloned().flat_map(|(reply, told)| [(Role::Assistant, reply), (Role::User, told)]);
        [(Role::User, task)].into_iter().chain(later).map(|(role, content)| Message { role, content }).collect()
    }

    /// Learns from how many tokens the server counted in `messages`.
    pub fn counted_as(&mut self, tokens: u64) {
        if tokens > 0 {
            self.bytes_per_token = self.bytes() as f64 / tokens as f64;
        }
    }

    pub fn fit(&mut self, tokens: u32) {
        while self.bytes() as f64 / self.bytes_per_token > f64::from(tokens) && self.halve() {}
    }

    /// Much goes at once, since each cut loses the provider's cache of the prompt. False if nothing can go.
    pub fn halve(&mut self) -> bool {
        let (half, before) = (self.exchange_bytes() / 2, self.left_out);
        while self.exchanges.len() > 1 && self.exchange_bytes() > half {
            self.exchanges.remove(0);
            self.left_out += 1;
        }
        if self.left_out > before {
            return true;
        }
        let Some((reply, told)) = self.exchanges.last_mut() else { return false };
        let longer = if reply.len() > told.len() { reply } else { told };
        let can_be_cut = longer.len() > SHORTEST_CUT;
        if can_be_cut {
            *longer = without_middle(longer);
        }
        can_be_cut
    }

    fn exchange_bytes(&self) -> usize {
        self.exchanges.iter().map(|(reply, told)| reply.len() + told.len()).sum()
    }

    fn bytes(&self) -> usize {
        self.fixed_bytes + self.task.len() + self.exchange_bytes()
    }
}

fn without_middle(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let kept = characters.len() / 4;
    let [start, end] = [&characters[..kept], &characters[characters.len() - kept..]].map(String::from_iter);
    format!("{start}\n[cut to fit your context]\n{end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_turns(count: usize) -> History {
        let mut history = History::new("The task.", Some("Rules."));
        (1..=count).for_each(|turn| history.add(format!("reply {turn}"), "é".repeat(1500)));
        history
    }

    fn texts(history: &History) -> Vec<String> {
        history.messages().into_iter().map(|message| message.content).collect()
    }

    #[test]
    fn the_oldest_turns_go_once_the_servers_count_says_so() {
        let mut history = with_turns(8);
        history.fit(9000);
        assert_eq!((texts(&history).len(), texts(&history)[0].as_str()), (17, "The task."));
        history.counted_as(12_000);
        history.fit(9000);
        let texts = texts(&history);
        assert!(texts[0].starts_with("The task.") && texts[0].contains("first 4 replies"), "{}", texts[0]);
        assert_eq!([&texts[1], &texts[7]], ["reply 5", "reply 8"]);
    }

    #[test]
    fn the_last_turn_is_cut_and_then_nothing_more_can_go() {
        let mut history = with_turns(3);
        history.fit(1);
        let texts = texts(&history);
        assert!(texts.len() == 3 && texts[1] == "reply 3" && texts[2].len() <= SHORTEST_CUT, "{texts:?}");
        assert!(!history.halve() && !with_turns(0).halve());
    }
}

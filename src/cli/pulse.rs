//! Breaks a long silence, so that nobody takes a slow step for a hang.

use std::sync::{LazyLock, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};

use indicatif::HumanDuration;

const LONGEST_SILENCE: Duration = Duration::from_secs(20);

struct Pulse {
    last_line: Instant,
    /// The titles of the steps under way, and when each started.
    under_way: Vec<(String, Instant)>,
}

impl Pulse {
    fn line_due(&self, now: Instant) -> Option<String> {
        if now.duration_since(self.last_line) < LONGEST_SILENCE {
            return None;
        }
        let step = |(title, started): &(String, Instant)| format!("{title} ({:#})", HumanDuration(now - *started));
        let steps = Vec::from_iter(self.under_way.iter().map(step));
        Some(if steps.is_empty() { "still working".into() } else { format!("still working: {}", steps.join(", ")) })
    }
}

fn pulse() -> MutexGuard<'static, Pulse> {
    static PULSE: LazyLock<Mutex<Pulse>> =
        LazyLock::new(|| Mutex::new(Pulse { last_line: Instant::now(), under_way: Vec::new() }));
    PULSE.lock().expect("not poisoned")
}

pub fn spoke() {
    pulse().last_line = Instant::now();
}

pub fn started(title: String) {
    pulse().under_way.push((title, Instant::now()));
}

pub fn finished(title: &str) {
    pulse().under_way.retain(|(other, _)| other != title);
}

/// With `has_spinners`, a step that is under way shows that by itself.
pub fn watch(has_spinners: bool) {
    static ONCE: Once = Once::new();
    let watch = move || {
        loop {
            std::thread::sleep(Duration::from_secs(1));
            let line = Some(pulse()).filter(|it| !has_spinners || it.under_way.is_empty());
            if let Some(line) = line.and_then(|it| it.line_due(Instant::now())) {
                tracing::info!("{line}");
            }
        }
    };
    ONCE.call_once(|| drop(std::thread::spawn(watch)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_what_is_under_way_once_the_silence_is_long() {
        let start = Instant::now();
        let pulse = Pulse { last_line: start, under_way: vec![("Building".into(), start)] };
        let after = |seconds| pulse.line_due(start + Duration::from_secs(seconds));
        assert_eq!([after(19), after(25)], [None, Some("still working: Building (25s)".into())]);
    }
}

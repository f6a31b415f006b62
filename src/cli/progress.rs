//! Progress on stderr, as bars on a terminal and as plain lines elsewhere, and the log file.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{note, pulse};
use crate::engine::Observer;
use crate::plan::Step;
use crate::record::summary::Advance;
use crate::run::{Watcher, seconds};
use crate::source::Table;

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    bars: MultiProgress,
    on_terminal: bool,
    steps: Mutex<Table<Underway>>,
    tally: Arc<Mutex<[usize; 2]>>,
    /// For a child run, its folder and a slash.
    folder: String,
}

struct Underway {
    bar: ProgressBar,
    started: Instant,
    last_line: Instant,
    took: Option<Duration>,
    advance: Option<Advance>,
}

/// Prints log lines above the bars.
#[derive(Clone)]
struct AboveBars(MultiProgress);

impl std::io::Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        let (level, message) = line.trim_start().split_once(' ').unwrap_or_default();
        let label = match level {
            "WARN" => "warning: ",
            "ERROR" => "error: ",
            _ => "",
        };
        self.0.suspend(|| note(&format!("{label}{message}")));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Progress {
    /// Also starts sending `tracing` to stderr and, in more detail, to `log`.
    pub fn start(log: Option<std::fs::File>) -> Progress {
        let bars = MultiProgress::new();
        let ours = |level| Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        let writer = AboveBars(bars.clone());
        let screen =
            tracing_subscriber::fmt::layer().without_time().with_target(false).with_writer(move || writer.clone());
        let file = log.map(|file| tracing_subscriber::fmt::layer().with_target(false).with_writer(Mutex::new(file)));
        let layers = screen.with_filter(ours(LevelFilter::INFO)).and_then(file.with_filter(ours(LevelFilter::DEBUG)));
        let _ = tracing_subscriber::registry().with(layers).try_init();
        let on_terminal = std::io::stderr().is_terminal();
        pulse::watch(on_terminal);
        Progress { bars, on_terminal, steps: Mutex::default(), tally: Arc::default(), folder: String::new() }
    }

    fn title(&self, step: &Step) -> String {
        let title = step.description.as_deref().unwrap_or(&step.name);
        self.folder.strip_suffix('/').map_or(title.to_owned(), |folder| format!("{folder}: {title}"))
    }
}

impl Watcher for Progress {
    fn for_child(&self, folder: &str) -> Arc<dyn Watcher> {
        let (bars, tally, folder) = (self.bars.clone(), self.tally.clone(), format!("{}{folder}/", self.folder));
        Arc::new(Progress { bars, on_terminal: self.on_terminal, steps: Mutex::default(), tally, folder })
    }

    fn tally(&self) -> [usize; 2] {
        *self.tally.lock().expect("not poisoned")
    }

    fn under_way(&self) -> Vec<Advance> {
        let steps = self.steps.lock().expect("not poisoned");
        steps.values().filter(|step| step.took.is_none()).filter_map(|step| step.advance.clone()).collect()
    }

    fn finish(&self) -> Table<f64> {
        let steps = self.steps.lock().expect("not poisoned");
        steps.values().for_each(|it| it.bar.finish_and_clear());
        steps.iter().filter_map(|(name, it)| Some((name.clone(), seconds(it.took?)))).collect()
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ")
}

impl Observer for Progress {
    fn started(&self, step: &Step) {
        tracing::debug!("started {}{}", self.folder, step.name);
        pulse::started(self.title(step));
        let template = match step.each {
            Some(_) => "{spinner} {prefix} [{bar:24}] {pos}/{len} {msg}, {eta} left",
            None => "{spinner} {prefix} ({elapsed})",
        };
        let bar = self.bars.add(ProgressBar::new(0).with_style(style(template)).with_prefix(self.title(step)));
        if self.on_terminal {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        let now = Instant::now();
        self.steps
            .lock()
            .expect("not poisoned")
            .insert(step.name.clone(), Underway { bar, started: now, last_line: now, took: None, advance: None });
    }

    fn advanced(&self, step: &Step, done: usize, wanted: usize, tried: usize) {
        if step.is_sharded {
            *self.tally.lock().expect("not poisoned") = [done, wanted];
        }
        let mut steps = self.steps.lock().expect("not poisoned");
        let Some(underway) = steps.get_mut(&step.name) else { return };
        underway.advance = Some(Advance { step: self.title(step), done, wanted, tried });
        let per_minute = done as f64 * 60.0 / underway.started.elapsed().as_secs_f64().max(0.001);
        let detail = format!("({tried} tried, {per_minute:.0} a minute)");
        if !self.on_terminal && underway.last_line.elapsed() >= PLAIN_LINE_EVERY {
            underway.last_line = Instant::now();
            note(&format!("{}: {done}/{wanted} {detail}", self.title(step)));
        }
        underway.bar.set_length(wanted as u64);
        underway.bar.set_position(done as u64);
        underway.bar.set_message(detail);
    }

    fn finished(&self, step: &Step) {
        pulse::finished(&self.title(step));
        let mut steps = self.steps.lock().expect("not poisoned");
        let Some(underway) = steps.get_mut(&step.name) else { return };
        let took = *underway.took.insert(underway.started.elapsed());
        underway.bar.finish_and_clear();
        self.bars.remove(&underway.bar);
        if step.description.is_some() || took >= Duration::from_secs(1) {
            tracing::info!("{}: done in {:.1} s", self.title(step), took.as_secs_f64());
        }
    }
}

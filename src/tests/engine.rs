//! Random specs, planned and run on primitives that take random turns.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use proptest::prelude::*;

use crate::catalog::Catalog;
use crate::engine::{Engine, Observer, Primitives};
use crate::plan::Step;
use crate::source::{At, Source};
use crate::spec::Library;
use crate::template::Value;

/// Notes each start and end.
#[derive(Default)]
struct Diary(Mutex<Vec<(String, bool)>>, Vec<usize>);

#[async_trait::async_trait(?Send)]
impl Primitives for Diary {
    async fn call(&self, _: &str, _: Value, path: &str, _: &At) -> Result<Value> {
        self.0.lock().unwrap().push((path.to_owned(), false));
        for _ in 0..self.1[path[1..].parse::<usize>()?] {
            tokio::task::yield_now().await;
        }
        self.0.lock().unwrap().push((path.to_owned(), true));
        Ok(path.into())
    }
}

impl Observer for Diary {
    fn started(&self, _: &Step) {}
    fn advanced(&self, _: &Step, _: usize, _: usize, _: usize) {}
    fn finished(&self, _: &Step) {}
}

const STEPS: usize = 7;

fn has_cycle(edges: &[(usize, usize)]) -> bool {
    let mut left = edges.to_vec();
    while let Some(free) = left.iter().position(|(_, needed)| left.iter().all(|(step, _)| step != needed)) {
        left.remove(free);
    }
    !left.is_empty()
}

proptest! {
    #![proptest_config(crate::seeded(48))]
    #[test]
    fn a_cycle_is_refused_and_otherwise_each_step_runs_once_after_its_needs_and_within_its_pool(
        edges in prop::collection::vec((0..STEPS, 0..STEPS), 0..6),
        turns in prop::collection::vec(0..5usize, STEPS),
        places in 1..4usize,
    ) {
        let step = |index: usize| {
            let needs = edges.iter().filter(|it| it.0 == index).map(|it| format!("{{{{ s{} }}}}", it.1));
            format!("steps.s{index} = {{ uses = 'edit', pool = 'p', with.write.a = 'x{}' }}\n", String::from_iter(needs))
        };
        let text = format!("description = ''\npools.p = {places}\n{}", String::from_iter((0..STEPS).map(step)));
        let source = Source::new("s.toml".into(), None, text.as_bytes()).unwrap();
        let planned = crate::run::planning::compile(&source, &[], 1, true, &Catalog::new(Library::default()));
        prop_assert_eq!(planned.is_err(), has_cycle(&edges));
        let Ok((_, plan)) = planned else { return Ok(()) };

        let diary = Arc::new(Diary(Mutex::default(), turns));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(Engine::new(&plan, 4, None, diary.clone(), diary.clone()).run(&plan)).unwrap();
        let events = diary.0.lock().unwrap();
        let when = |step: usize, ended| events.iter().position(|it| *it == (format!("s{step}"), ended)).unwrap();
        prop_assert_eq!(events.len(), 2 * STEPS);
        prop_assert!(edges.iter().all(|(step, needed)| when(*needed, true) < when(*step, false)));
        for moment in 0..events.len() {
            prop_assert!((0..STEPS).filter(|it| (when(*it, false)..when(*it, true)).contains(&moment)).count() <= places);
        }
    }
}

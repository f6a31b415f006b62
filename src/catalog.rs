//! The data files of a library, compiled when they are first asked for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::agent::Agent;
use crate::analysis::Analyzer;
use crate::fault::bad_input;
use crate::model::provider::Provider;
use crate::source::{Mistakes, Source};
use crate::spec::{Kind, Library};
use crate::syntax::Languages;
use crate::syntax::bug_type::BugType;
use crate::syntax::transform::Transform;
use crate::template::Expr;

/// Values that steps name by a string.
pub struct Shelf<T>(Mutex<HashMap<String, Arc<T>>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Shelf(Mutex::default())
    }
}

impl<T> Shelf<T> {
    pub fn get(&self, name: &str) -> Option<Arc<T>> {
        self.0.lock().expect("not poisoned").get(name).cloned()
    }

    pub fn put(&self, name: &str, value: T) -> Arc<T> {
        self.0.lock().expect("not poisoned").entry(name.to_owned()).or_insert(Arc::new(value)).clone()
    }
}

/// A provider, and the name of one of its models.
pub type ModelOf = (Arc<Provider>, String);

/// The data files of a library, each compiled once.
pub struct Catalog {
    pub library: Library,
    pub languages: Languages,
    bug_types: Shelf<BugType>,
    transforms: Shelf<Transform>,
    providers: Shelf<Provider>,
    prompts: Shelf<Expr>,
    agents: Shelf<Agent>,
    analyzers: Shelf<Analyzer>,
}

impl Catalog {
    pub fn new(library: Library) -> Catalog {
        let (languages, bug_types, transforms, providers, prompts, agents, analyzers) = Default::default();
        Catalog { library, languages, bug_types, transforms, providers, prompts, agents, analyzers }
    }

    fn compiled<T>(
        &self,
        shelf: &Shelf<T>,
        kind: Kind,
        name: &str,
        compile: impl Fn(&Arc<Source>) -> Result<T>,
    ) -> Result<Arc<T>> {
        shelf.get(name).map_or_else(|| Ok(shelf.put(name, compile(&self.library.get(kind, name)?)?)), Ok)
    }

    pub fn bug_type(&self, name: &str) -> Result<Arc<BugType>> {
        self.compiled(&self.bug_types, Kind::BugTypes, name, |it| {
            Ok(BugType::compile(it, &self.library, &self.languages)?)
        })
    }

    pub fn prompt(&self, name: &str) -> Result<Arc<Expr>> {
        self.compiled(&self.prompts, Kind::Prompts, name, |it| Ok(Expr::file(it).map_err(Mistakes::from)?))
    }

    /// The provider and the model's own name, from `PROVIDER/MODEL`.
    pub fn model<'a>(&self, name: &'a str) -> Result<(Arc<Provider>, &'a str)> {
        let Some((provider, model)) = name.split_once('/').filter(|(_, model)| !model.is_empty()) else {
            let providers = self.library.names(Kind::Providers).join(", ");
            return Err(bad_input(format!("`{name}` is not PROVIDER/MODEL"), format!("the providers are {providers}")));
        };
        if provider.contains(':') {
            let remedy =
                "write PROVIDER/MODEL here; an agent goes in the param `agent` or `agents`, if the spec has one";
            return Err(bad_input(format!("`{name}` is an agent, and not a model"), remedy));
        }
        Ok((self.compiled(&self.providers, Kind::Providers, provider, |it| Ok(Provider::compile(it)?))?, model))
    }

    pub fn agent_file(&self, name: &str) -> Result<Arc<Agent>> {
        self.compiled(&self.agents, Kind::Agents, name, |it| Ok(Agent::compile(it)?))
    }

    /// The agent, and the provider and name of its model, from `NAME` or `NAME:PROVIDER/MODEL`.
    pub fn agent(&self, given: &str) -> Result<(Arc<Agent>, Option<ModelOf>)> {
        let (name, model) = given.split_once(':').map_or((given, None), |(name, model)| (name, Some(model)));
        let form = || format!("write {}:PROVIDER/MODEL", if name.is_empty() { "NAME" } else { name });
        if name.is_empty() {
            return Err(bad_input("no agent is named", format!("set the param for it: {}", form())));
        }
        let agent = self.agent_file(name)?;
        let model = model.or(agent.file.model.as_deref()).map(|it| self.model(it)).transpose()?;
        let model = model.map(|(provider, model)| (provider, model.to_owned()));
        match (&model, agent.file.protocols.as_slice()) {
            (None, [_, ..]) => Err(bad_input(format!("the agent {name} needs a model"), form())),
            (Some(_), []) => Err(bad_input(format!("the agent {name} takes no model"), format!("write only {name}"))),
            (Some((provider, _)), _) => match agent.fit_with(provider) {
                Ok(_) => Ok((agent, model)),
                Err(why) => Err(bad_input(
                    format!("the agent {name} cannot talk to the provider {}: {why}", provider.name),
                    "name another provider; `pipeline doctor --model PROVIDER/MODEL` says which agents fit one",
                )),
            },
            (None, []) => Ok((agent, model)),
        }
    }

    pub fn analyzer(&self, name: &str) -> Result<Arc<Analyzer>> {
        if name.is_empty() {
            return Err(bad_input("no analyzer is named", "add --set analyzer=NAME; see `pipeline list analyzers`"));
        }
        self.compiled(&self.analyzers, Kind::Analyzers, name, Analyzer::compile)
    }

    pub fn transform(&self, name: &str) -> Result<Arc<Transform>> {
        self.compiled(&self.transforms, Kind::Transforms, name, |it| {
            Ok(Transform::compile(it, &self.library, &self.languages)?)
        })
    }
}

//! The names that a rule's templates see: the language's helpers and facts, and the rule's own `let`.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use minijinja::value::Object;
use minijinja::{Error, State};

use super::node::{self, MarkedFile, piece};
use super::{helper, layout};
use crate::source::{Mistake, Table};
use crate::template::{Expr, Scope, Value, invalid};

/// The functions that every rule has.
pub const FUNCTIONS: [&str; 5] = ["span", "unused", "plain", "block", "as_bug"];
const MAX_HELPER_DEPTH: usize = 64;

/// minijinja cannot carry an error out of a lookup, so the first one waits here.
#[derive(Default, Clone)]
pub struct Trouble(Arc<Mutex<Option<Mistake>>>);

impl Trouble {
    fn note(&self, mistake: Mistake) {
        self.0.lock().expect("not poisoned").get_or_insert(mistake);
    }

    /// The innermost mistake behind a result, if there was one.
    pub fn check<T>(&self, result: Result<T, Mistake>) -> Result<T, Mistake> {
        self.0.lock().expect("not poisoned").take().map_or(result, Err)
    }
}

/// A template cannot list a node's attributes, so the help for a wrong one comes from here.
pub fn advised(mistake: Mistake, template: &Expr, scope: &Scope) -> Mistake {
    let mut references = template.references().into_iter();
    let named = references.find(|reference| mistake.message.contains(&format!("`{}`", reference.path)));
    match named.and_then(|reference| node::help_for(&reference.path, scope)) {
        Some(help) => Mistake { help, ..mistake },
        None => mistake,
    }
}

/// The scope of a template about one node: `node`, the facts, the helpers and the functions.
pub fn at_node(subject: &Arc<MarkedFile>, node: Value, trouble: &Trouble) -> Scope {
    with_lazy(&callables(subject, trouble).with("node", node), &subject.file.language.facts, trouble)
}

/// The scope with the functions and the language's helpers.
pub fn callables(subject: &Arc<MarkedFile>, trouble: &Trouble) -> Scope {
    let file = subject.file.clone();
    let unused = move |name: String| !name.is_empty() && !file.mentions(&layout::plain(&name));
    let span = |nodes: Value| piece(&nodes).map_or(Value::from(""), Value::from_dyn_object);
    let functions = Scope::default()
        .with("span", Value::from_function(span))
        .with("unused", Value::from_function(unused))
        .with("plain", Value::from_function(|text: String| layout::plain(&text)))
        .with("block", Value::from_function(|text: String| layout::block(&text)))
        .with("as_bug", Value::from_function(|text: String| layout::marked(0, &text)));
    let helpers =
        Helpers { subject: subject.clone(), functions: functions.clone(), trouble: trouble.clone(), depth: 0.into() };
    functions.with_all(Value::from_object(helpers))
}

struct Helpers {
    subject: Arc<MarkedFile>,
    functions: Scope,
    trouble: Trouble,
    depth: AtomicUsize,
}

impl Object for Helpers {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let index = self.subject.file.language.helpers.get_index_of(key.as_str()?)?;
        Some(Value::from_object(BoundHelper { helpers: self.clone(), index }))
    }
}

#[derive(Debug)]
struct BoundHelper {
    helpers: Arc<Helpers>,
    index: usize,
}

impl Object for BoundHelper {
    fn call(self: &Arc<Self>, _: &mut State<'_, '_>, arguments: &[Value]) -> Result<Value, Error> {
        let Helpers { subject, functions, trouble, depth } = &*self.helpers;
        let (name, helper::Helper { args: parameters, body, .. }) =
            subject.file.language.helpers.get_index(self.index).expect("looked up by name");
        if parameters.len() != arguments.len() {
            return Err(invalid(format!("`{name}` takes these arguments: {}", parameters.join(", "))));
        }
        let scope = functions.with_all(Value::from_dyn_object(self.helpers.clone()));
        let scope = parameters.iter().zip(arguments).fold(scope, |scope, (name, value)| scope.with(name, value));
        let result = match depth.fetch_add(1, Ordering::Relaxed) < MAX_HELPER_DEPTH {
            true => body.eval(&scope).map_err(|mistake| advised(mistake, body, &scope)),
            false => Err(body.at().mistake(format!("`{name}` calls itself too deeply"), "give it a case that ends")),
        };
        depth.fetch_sub(1, Ordering::Relaxed);
        result.map_err(|mistake| {
            trouble.note(mistake);
            invalid(format!("`{name}` failed"))
        })
    }
}

/// Adds values that are computed when first used. They can use each other.
pub fn with_lazy(outer: &Scope, definitions: &Arc<Table<Expr>>, trouble: &Trouble) -> Scope {
    let lazy = Lazy {
        outer: outer.clone(),
        definitions: definitions.clone(),
        known: Mutex::default(),
        trouble: trouble.clone(),
    };
    outer.with_all(Value::from_object(lazy))
}

struct Lazy {
    outer: Scope,
    definitions: Arc<Table<Expr>>,
    /// None while a value is being computed.
    known: Mutex<HashMap<usize, Option<Value>>>,
    trouble: Trouble,
}

impl Object for Lazy {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (index, name, definition) = self.definitions.get_full(key.as_str()?)?;
        let known = self.known.lock().expect("not poisoned").insert(index, None);
        let value = match known {
            Some(Some(value)) => Ok(value),
            Some(None) => Err(definition.at().mistake(format!("`{name}` is defined by itself"), "break the cycle")),
            None => {
                let scope = self.outer.with_all(Value::from_dyn_object(self.clone()));
                definition.eval(&scope).map_err(|mistake| advised(mistake, definition, &scope))
            }
        };
        let value = value.unwrap_or_else(|mistake| {
            self.trouble.note(mistake);
            Value::UNDEFINED
        });
        self.known.lock().expect("not poisoned").insert(index, Some(value.clone()));
        Some(value)
    }
}

impl fmt::Debug for Helpers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("helpers")
    }
}

impl fmt::Debug for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.definitions.keys()).finish()
    }
}

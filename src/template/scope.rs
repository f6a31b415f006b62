//! The names that a template can see. Extending a scope shares the outer one instead of copying it.

use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Object;

#[derive(Debug, Clone, Default)]
pub struct Scope(Option<Arc<Layer>>);

#[derive(Debug)]
struct Layer {
    names: Names,
    outer: Scope,
}

#[derive(Debug)]
enum Names {
    One(Box<str>, Value),
    Map(Value),
}

impl Scope {
    pub fn with(&self, name: &str, value: impl Into<Value>) -> Scope {
        self.layer(Names::One(name.into(), value.into()))
    }

    /// Adds every attribute of a map or object.
    pub fn with_all(&self, map: Value) -> Scope {
        self.layer(Names::Map(map))
    }

    fn layer(&self, names: Names) -> Scope {
        Scope(Some(Arc::new(Layer { names, outer: self.clone() })))
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.0.as_ref()?.get_value_by_str(name)
    }

    pub(super) fn value(&self) -> Value {
        self.0.clone().map_or_else(|| super::table([]), Value::from_dyn_object)
    }
}

impl Object for Layer {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        let own = match &self.names {
            Names::One(name, value) => (**name == *key).then(|| value.clone()),
            Names::Map(map) => map.as_object().and_then(|object| object.get_value_by_str(key)),
        };
        own.or_else(|| self.outer.get(key))
    }
}

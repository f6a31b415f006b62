//! What a primitive can tell the check beyond its schemas: which inputs name fields, and which pass into its result.

use super::shape::Shape;

/// Gives the shape of a call's result.
pub type ShapeOfCall = fn(&mut Call) -> Shape;

pub struct Call {
    pub(super) inputs: Shape,
    pub(super) result: Shape,
    pub(super) named: Vec<NamedFields>,
}

/// The fields of some rows that an input names.
pub(super) struct NamedFields {
    pub input: &'static str,
    pub names: Vec<String>,
    pub row: Shape,
}

impl Call {
    /// As the primitive's schema has it.
    pub fn result(&self) -> Shape {
        self.result.clone()
    }

    pub fn input(&self, name: &str) -> Shape {
        self.inputs.field(name)
    }

    /// An item of an input that is a list.
    pub fn row(&self, name: &str) -> Shape {
        self.input(name).item()
    }

    /// Says that each of these inputs is the name of a field of the input `rows`, or a list of such names.
    pub fn names_fields_of(&mut self, rows: &str, inputs: &[&'static str]) {
        for input in inputs {
            let names = [self.input(input).texts(), self.row(input).texts()].concat();
            self.reads(rows, input, names);
        }
    }

    /// The same for names that an input holds in some other way.
    pub fn reads(&mut self, rows: &str, input: &'static str, names: Vec<String>) {
        self.named.push(NamedFields { input, names, row: self.row(rows) });
    }
}

//! Shapes from JSON Schemas: those of the primitives, and those that specs write for a model's answer.

use super::shape::Shape;
use crate::source::{Json, items};

impl Shape {
    pub fn of<T: schemars::JsonSchema>() -> Shape {
        Shape::of_schema(schemars::schema_for!(T).as_value())
    }

    /// A derived schema lists every field of its type, unless it says that there are more.
    pub fn of_schema(schema: &Json) -> Shape {
        Translator { root: schema, is_derived: true, open: Vec::new() }.shape(schema)
    }

    /// The shape of what fits the schema that has this shape.
    pub fn read_as_schema(&self) -> Shape {
        let schema = self.constant_part();
        Translator { root: &schema, is_derived: false, open: Vec::new() }.shape(&schema)
    }

    /// As JSON, with null for what is not fixed.
    fn constant_part(&self) -> Json {
        let forms = &self.forms;
        if forms.is_unknown || forms.any_text || forms.kinds().len() != 1 {
            return Json::Null;
        }
        if let Some(table) = forms.table.as_ref().filter(|table| table.others.is_none()) {
            return table.known.iter().map(|(name, field)| (&**name, field.constant_part())).collect();
        }
        if let Some(places) = forms.list.as_ref().and_then(|list| list.places.as_ref()) {
            return places.iter().map(Shape::constant_part).collect();
        }
        let texts = forms.texts.iter().map(|text| Json::from(text.as_str()));
        let values: Vec<Json> = texts.chain(forms.booleans.iter().map(|flag| Json::from(*flag))).collect();
        if let [only] = &values[..] { only.clone() } else { Json::Null }
    }
}

struct Translator<'a> {
    root: &'a Json,
    is_derived: bool,
    /// The references being followed.
    open: Vec<&'a str>,
}

impl<'a> Translator<'a> {
    fn shape(&mut self, schema: &'a Json) -> Shape {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.referred(reference);
        }
        let mut own = match &schema["type"] {
            Json::Null => None,
            kinds => Some(Shape::any_of(items(kinds).iter().map(|kind| self.of_kind(kind, schema)))),
        };
        // Beside `properties`, alternatives add more fields.
        for alternatives in ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()) {
            let shape = Shape::any_of(alternatives.iter().map(|alternative| self.shape(alternative)));
            own = Some(own.unwrap_or_default().or(&shape));
        }
        own.unwrap_or_else(Shape::unknown)
    }

    fn referred(&mut self, reference: &'a str) -> Shape {
        let target = self.root.pointer(reference.trim_start_matches('#'));
        // A written schema could make its references multiply.
        let Some(target) = target.filter(|_| self.is_derived && !self.open.contains(&reference)) else {
            return Shape::unknown();
        };
        self.open.push(reference);
        let shape = self.shape(target);
        self.open.pop();
        shape
    }

    fn of_kind(&mut self, kind: &Json, schema: &'a Json) -> Shape {
        match kind.as_str() {
            Some("null") => Shape::none(),
            Some("boolean") => Shape::boolean(),
            Some("integer" | "number") => Shape::number(),
            Some("string") => Shape::text(),
            Some("array") => Shape::list(self.shape(&schema["items"])),
            Some("object") => self.table(schema),
            _ => Shape::unknown(),
        }
    }

    fn table(&mut self, schema: &'a Json) -> Shape {
        let properties = schema["properties"].as_object();
        let fields = properties.into_iter().flatten().map(|(name, field)| (name, self.shape(field)));
        let known = Shape::table(fields.collect::<Vec<_>>());
        let is_listed = properties.is_some() && schema.get("patternProperties").is_none();
        match schema.get("additionalProperties") {
            Some(Json::Bool(false)) if is_listed => known,
            None if is_listed && self.is_derived => known,
            _ => known.or(&Shape::map(self.shape(&schema["additionalProperties"]))),
        }
    }
}

//! The parts of a shape, and the shapes that are made from it.

use super::shape::{Forms, Shape};
use crate::template::{self, Value};

impl Shape {
    pub(super) fn is_unknown(&self) -> bool {
        self.forms.is_unknown
    }

    /// Whether it can be nothing but none. What reads such a value is in a branch that is not taken.
    pub fn is_void(&self) -> bool {
        !self.is_unknown() && self.forms.kinds().is_empty()
    }

    /// Whether it can be nothing but false or none.
    pub(super) fn is_false(&self) -> bool {
        !self.forms.booleans.contains(&true) && self.changed(|forms| forms.booleans.clear()).is_void()
    }

    fn unknown_part(&self) -> Shape {
        if self.is_unknown() { Shape::unknown() } else { Shape::default() }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.forms.table.as_ref().is_some_and(|table| table.known.contains_key(name))
    }

    /// Whether it may have fields beside the known ones.
    pub(super) fn is_open(&self) -> bool {
        self.forms.table.as_ref().is_some_and(|table| table.others.is_some())
    }

    pub fn field_names(&self) -> Vec<String> {
        self.forms.table.iter().flat_map(|table| table.known.keys()).map(ToString::to_string).collect()
    }

    pub fn field(&self, name: &str) -> Shape {
        let field = self.forms.table.as_ref().and_then(|table| table.known.get(name).or(table.others.as_ref()));
        field.cloned().unwrap_or_default().or(&self.unknown_part())
    }

    /// Any of a table's values.
    pub fn value(&self) -> Shape {
        let values = self.forms.table.iter().flat_map(|table| table.known.values().chain(&table.others));
        Shape::any_of(values.cloned()).or(&self.unknown_part())
    }

    /// What iterating gives: a list's item, a table's key or a text's letter.
    pub fn item(&self) -> Shape {
        let forms = &self.forms;
        let item = forms.list.as_ref().map(|list| list.item.clone()).unwrap_or_default().or(&self.unknown_part());
        if forms.table.is_some() || self.may_be_text() { item.or(&Shape::text()) } else { item }
    }

    fn may_be_text(&self) -> bool {
        self.forms.any_text || !self.forms.texts.is_empty()
    }

    pub(super) fn place(&self, index: usize) -> Shape {
        let places = self.forms.list.as_ref().and_then(|list| list.places.as_ref());
        match places.and_then(|places| places.get(index)) {
            Some(place) => place.or(&self.unknown_part()),
            None => self.at(&Shape::number()),
        }
    }

    /// What `self[key]` gives, for a key that is not written out.
    pub(super) fn at(&self, key: &Shape) -> Shape {
        let of_table = match key.exact_texts() {
            Some(names) => Shape::any_of(names.iter().map(|name| self.field(name))),
            None => self.value(),
        };
        of_table.or(&self.changed(|forms| forms.table = None).item())
    }

    /// The texts that it is known to be at times.
    pub fn texts(&self) -> Vec<String> {
        self.forms.texts.iter().cloned().collect()
    }

    /// The same, if it can be no other value but none.
    pub fn exact_texts(&self) -> Option<Vec<String>> {
        let others = self.changed(|forms| forms.texts.clear());
        others.is_void().then(|| self.texts())
    }

    /// As the filter `merge` gives it. A field keeps its old shape too, since the changes may lack it at times.
    pub fn merged(&self, changes: &Shape) -> Shape {
        if self.is_void() {
            return Shape::default();
        }
        let merged = self.only_table().or(&changes.only_table());
        if self.is_unknown() || changes.is_unknown() { merged.or(&Shape::unknown()) } else { merged }
    }

    fn only_table(&self) -> Shape {
        Forms { is_unknown: self.is_unknown(), table: self.forms.table.clone(), ..Forms::default() }.into()
    }

    /// A table with one field set.
    pub fn with(&self, name: &str, field: Shape) -> Shape {
        self.changed(|forms| drop(forms.table.get_or_insert_default().known.insert(name.into(), field)))
    }

    /// With room for more fields, in each table that it holds.
    pub fn opened(&self) -> Shape {
        self.changed(|forms| {
            if let Some(table) = &mut forms.table {
                table.known.values_mut().for_each(|field| *field = field.opened());
                table.others = Some(Shape::unknown());
            }
        })
    }

    /// A table with only its known fields.
    pub fn closed(&self) -> Shape {
        self.changed(|forms| forms.table.iter_mut().for_each(|table| table.others = None))
    }

    /// What `+`, a slice or `reverse` makes of it: the same kinds, with other texts and at other places.
    pub(super) fn rearranged(&self) -> Shape {
        self.changed(|forms| {
            forms.any_text |= !std::mem::take(&mut forms.texts).is_empty();
            forms.number |= !std::mem::take(&mut forms.booleans).is_empty();
            forms.list.iter_mut().for_each(|list| list.places = None);
        })
    }

    pub(super) fn when_true(&self) -> Shape {
        self.changed(|forms| forms.none = false)
    }

    /// A list or a table that is false is empty, so it has no fields to read.
    pub(super) fn when_false(&self) -> Shape {
        let emptied = self.changed(|forms| {
            forms.table = None;
            forms.list = None;
        });
        let list = self.forms.list.as_ref().map(|_| Shape::list(Shape::default()));
        emptied.or(&list.unwrap_or_default())
    }

    /// A field of a value that no value of this shape has, and those that it may have.
    pub fn stray_field(&self, value: &Value) -> Option<(String, Vec<String>)> {
        if self.is_unknown() {
            return None;
        }
        if value.kind() == minijinja::value::ValueKind::Seq {
            return value.try_iter().ok()?.find_map(|item| self.item().stray_field(&item));
        }
        template::entries(value).into_iter().find_map(|(name, field)| match self.has(&name) || self.is_open() {
            true => self.field(&name).stray_field(&field),
            false => Some((name, self.field_names())),
        })
    }
}

//! What is known of a value before the run: every form that it may take.
//!
//! A shape errs on the side of more. So a field that it lacks is one that no run can have.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use minijinja::value::ValueKind;

use crate::template::{self, Value};

/// Past these limits a shape is unknown, so that no spec can make the check slow.
const MOST_PARTS: usize = 50_000;
const MOST_DEPTH: usize = 64;
/// A longer text is prose, and names no field.
const LONGEST_NAME: usize = 64;
const MOST_TEXTS: usize = 128;
const MOST_PLACES: usize = 8;

/// The default has no form at all. It stands for what is never reached, such as an item of an empty list.
#[derive(Clone, Default)]
pub struct Shape {
    pub(super) forms: Rc<Forms>,
    digest: u64,
    parts: usize,
    depth: usize,
}

#[derive(Clone, Default, Hash)]
pub(super) struct Forms {
    pub is_unknown: bool,
    pub none: bool,
    pub booleans: BTreeSet<bool>,
    pub number: bool,
    pub any_text: bool,
    /// Texts that are written out, and so can name fields.
    pub texts: BTreeSet<String>,
    pub list: Option<List>,
    pub table: Option<Fields>,
}

#[derive(Clone, Hash)]
pub(super) struct List {
    pub item: Shape,
    /// Each item, where the length is fixed, as that of a pair is.
    pub places: Option<Vec<Shape>>,
}

#[derive(Clone, Default, Hash)]
pub(super) struct Fields {
    pub known: BTreeMap<Rc<str>, Shape>,
    /// The value of any other key, if there may be one.
    pub others: Option<Shape>,
}

impl Hash for Shape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl PartialEq for Shape {
    fn eq(&self, other: &Shape) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Shape {}

impl From<Forms> for Shape {
    fn from(mut forms: Forms) -> Shape {
        if forms.texts.len() > MOST_TEXTS {
            forms.texts.clear();
            forms.any_text = true;
        }
        let of_list = forms.list.iter().flat_map(|list| list.places.iter().flatten().chain([&list.item]));
        let of_table = forms.table.iter().flat_map(|table| table.known.values().chain(&table.others));
        let mut parts = 1 + forms.texts.len();
        let mut depth = 1;
        for inner in of_list.chain(of_table) {
            parts += inner.parts;
            depth = depth.max(inner.depth + 1);
        }
        if parts > MOST_PARTS || depth > MOST_DEPTH {
            return Shape::unknown();
        }
        if !forms.is_unknown && !forms.none && forms.kinds().is_empty() {
            return Shape::default();
        }
        let mut hasher = DefaultHasher::new();
        forms.hash(&mut hasher);
        Shape { forms: Rc::new(forms), digest: hasher.finish(), parts, depth }
    }
}

impl Forms {
    /// In words, without none.
    pub fn kinds(&self) -> Vec<&'static str> {
        let kinds = [
            (!self.booleans.is_empty(), "true or false"),
            (self.number, "a number"),
            (self.any_text || !self.texts.is_empty(), "a string"),
            (self.list.is_some(), "a list"),
            (self.table.is_some(), "a table"),
        ];
        kinds.into_iter().filter_map(|(is_possible, kind)| is_possible.then_some(kind)).collect()
    }
}

impl Shape {
    pub fn unknown() -> Shape {
        Forms { is_unknown: true, ..Forms::default() }.into()
    }

    pub fn none() -> Shape {
        Forms { none: true, ..Forms::default() }.into()
    }

    pub fn boolean() -> Shape {
        Forms { booleans: [false, true].into(), ..Forms::default() }.into()
    }

    pub fn number() -> Shape {
        Forms { number: true, ..Forms::default() }.into()
    }

    pub fn text() -> Shape {
        Forms { any_text: true, ..Forms::default() }.into()
    }

    pub fn exactly(text: &str) -> Shape {
        if text.len() > LONGEST_NAME {
            return Shape::text();
        }
        Forms { texts: [text.to_owned()].into(), ..Forms::default() }.into()
    }

    pub fn list(item: Shape) -> Shape {
        Forms { list: Some(List { item, places: None }), ..Forms::default() }.into()
    }

    pub fn tuple(places: Vec<Shape>) -> Shape {
        let item = Shape::any_of(places.iter().cloned());
        let places = (places.len() <= MOST_PLACES).then_some(places);
        Forms { list: Some(List { item, places }), ..Forms::default() }.into()
    }

    /// A table with these fields and no other.
    pub fn table<S: AsRef<str>>(fields: impl IntoIterator<Item = (S, Shape)>) -> Shape {
        let known = fields.into_iter().map(|(name, shape)| (name.as_ref().into(), shape)).collect();
        Forms { table: Some(Fields { known, others: None }), ..Forms::default() }.into()
    }

    /// A table with any keys.
    pub fn map(value: Shape) -> Shape {
        Forms { table: Some(Fields { others: Some(value), ..Fields::default() }), ..Forms::default() }.into()
    }

    pub fn of_value(value: &Value) -> Shape {
        match value.kind() {
            ValueKind::None => Shape::none(),
            ValueKind::Bool => Forms { booleans: [value.is_true()].into(), ..Forms::default() }.into(),
            ValueKind::Number => Shape::number(),
            ValueKind::String => Shape::exactly(value.as_str().unwrap_or_default()),
            ValueKind::Seq => {
                Shape::tuple(value.try_iter().into_iter().flatten().map(|item| Shape::of_value(&item)).collect())
            }
            ValueKind::Map => {
                Shape::table(template::entries(value).iter().map(|(name, field)| (name, Shape::of_value(field))))
            }
            _ => Shape::unknown(),
        }
    }

    pub fn any_of(shapes: impl IntoIterator<Item = Shape>) -> Shape {
        shapes.into_iter().fold(Shape::default(), |all, shape| all.or(&shape))
    }

    /// The shape of a value that has either.
    pub fn or(&self, other: &Shape) -> Shape {
        if self == other || other.parts == 0 {
            return self.clone();
        }
        if self.parts == 0 {
            return other.clone();
        }
        let (one, other) = (&*self.forms, &*other.forms);
        Shape::from(Forms {
            is_unknown: one.is_unknown || other.is_unknown,
            none: one.none || other.none,
            booleans: &one.booleans | &other.booleans,
            number: one.number || other.number,
            any_text: one.any_text || other.any_text,
            texts: &one.texts | &other.texts,
            list: either(&one.list, &other.list, List::or),
            table: either(&one.table, &other.table, Fields::or),
        })
    }

    pub fn or_none(&self) -> Shape {
        self.or(&Shape::none())
    }

    pub(super) fn changed(&self, change: impl FnOnce(&mut Forms)) -> Shape {
        let mut forms = (*self.forms).clone();
        change(&mut forms);
        forms.into()
    }
}

fn either<T: Clone>(one: &Option<T>, other: &Option<T>, join: fn(&T, &T) -> T) -> Option<T> {
    match (one, other) {
        (Some(one), Some(other)) => Some(join(one, other)),
        _ => one.as_ref().or(other.as_ref()).cloned(),
    }
}

impl List {
    fn or(&self, other: &List) -> List {
        let alike = self.places.as_ref().zip(other.places.as_ref()).filter(|(one, other)| one.len() == other.len());
        let places = alike.map(|(one, other)| one.iter().zip(other).map(|(one, other)| one.or(other)).collect());
        List { item: self.item.or(&other.item), places }
    }
}

impl Fields {
    pub fn or(&self, other: &Fields) -> Fields {
        let mut known = self.known.clone();
        for (name, shape) in &other.known {
            let field = known.entry(name.clone()).or_default();
            *field = field.or(shape);
        }
        Fields { known, others: either(&self.others, &other.others, Shape::or) }
    }
}

//! What each filter makes of a shape, and which fields its arguments name.

use super::findings::Stance;
use super::reader::{Reader, read_path};
use super::shape::Shape;
use crate::template::term::{Filter, Term};

/// A filter as it is applied. Under `map`, its name is an argument of another.
#[derive(Clone, Copy)]
struct FilterCall<'a> {
    name: &'a str,
    arguments: &'a [Term],
    named: &'a [(String, Term)],
}

impl<'a> FilterCall<'a> {
    fn named(self, wanted: &str) -> Option<&'a Term> {
        self.named.iter().find(|(name, _)| name == wanted).map(|(_, term)| term)
    }

    /// The argument that names a field of each item.
    fn attribute(self) -> Option<&'a Term> {
        let is_first = ["selectattr", "rejectattr", "groupby"].contains(&self.name);
        self.named("attribute").or(self.arguments.first().filter(|_| is_first))
    }
}

impl Reader<'_> {
    pub fn filtered(&mut self, input: &Term, filter: &Filter, stance: Stance) -> Shape {
        let is_guard = ["default", "d"].contains(&filter.name.as_str());
        let input = self.term(input, if is_guard { stance.guarded() } else { stance.lenient() });
        self.apply(
            FilterCall { name: &filter.name, arguments: &filter.arguments, named: &filter.named },
            &input,
            stance,
        )
    }

    fn apply(&mut self, filter: FilterCall, input: &Shape, stance: Stance) -> Shape {
        let item = input.item();
        if filter.name == "map"
            && let Some((first, arguments)) = filter.arguments.split_first()
        {
            let name = first.as_text().unwrap_or_default();
            return Shape::list(self.apply(FilterCall { name, arguments, ..filter }, &item, stance.in_branch()));
        }
        let arguments = self.terms(filter.arguments, stance.lenient());
        let first = arguments.first().cloned().unwrap_or_default();
        let mut default = Shape::default();
        for (name, term) in filter.named {
            let shape = self.term(term, stance.lenient());
            if name == "default" {
                default = shape;
            }
        }
        let attribute = self.attribute(filter, &item, stance);
        match filter.name {
            "map" => Shape::list(attribute.or(&default)),
            "select" if arguments.is_empty() => Shape::list(item.when_true()),
            "list" | "select" | "reject" | "selectattr" | "rejectattr" | "sort" | "unique" | "shuffle" => {
                Shape::list(item)
            }
            "reverse" => input.rearranged(),
            "first" | "last" | "min" | "max" => item,
            "batch" | "slice" => Shape::list(Shape::list(Shape::any_of(arguments.into_iter().skip(1)).or(&item))),
            "flatten" => Shape::list(flattened(&item)),
            "zip" => Shape::list(Shape::tuple([item].into_iter().chain(arguments.iter().map(Shape::item)).collect())),
            "items" | "dictsort" => Shape::list(Shape::tuple(vec![Shape::text(), input.value()])),
            "groupby" => Shape::list(group(attribute.or(&default), item)),
            "results" => Shape::list(item.field("result")),
            "default" | "d" => input.or(&if arguments.is_empty() { Shape::text() } else { first }),
            "required" => input.when_true(),
            "merge" => input.merged(&first),
            "lookup" => Shape::list(first.at(&item)),
            "as_table" => Shape::map(item.place(1)),
            "pick" => self.picked(input, filter.arguments, stance),
            name => of_plain_filter(name),
        }
    }

    /// Reads the fields that a filter names in quotes.
    fn attribute(&mut self, filter: FilterCall, item: &Shape, stance: Stance) -> Shape {
        let Some(term) = filter.attribute() else { return Shape::unknown() };
        let Some(paths) = self.term(term, stance).exact_texts() else { return Shape::unknown() };
        let is_test = filter.arguments.get(1).and_then(Term::as_text).is_some_and(|test| test.ends_with("defined"));
        let stance = if is_test || filter.named("default").is_some() { stance.guarded() } else { stance };
        let offset = if let Term::Constant(_, offset) = term { *offset } else { 0 };
        let mut shape = Shape::default();
        // `sort` takes several.
        for path in paths.iter().flat_map(|paths| paths.split(',')).map(str::trim) {
            if is_test {
                path.split('.').for_each(|name| self.findings.note_test(name, self.at));
            }
            shape = shape.or(&read_path(item, path, self.at, offset, stance, self.findings));
        }
        shape
    }

    fn picked(&mut self, table: &Shape, names: &[Term], stance: Stance) -> Shape {
        let field = |term: &Term| {
            let Term::Constant(name, offset) = term else { return None };
            Some((name.to_string(), self.findings.read(table, name.as_str()?, self.at, *offset, stance)))
        };
        names.iter().map(field).collect::<Option<Vec<_>>>().map_or_else(Shape::unknown, Shape::table)
    }
}

fn flattened(item: &Shape) -> Shape {
    let inner = item.forms.list.as_ref().map(|list| list.item.clone()).unwrap_or_default();
    item.changed(|forms| forms.list = None).or(&inner)
}

/// A pair whose parts have names too.
fn group(key: Shape, item: Shape) -> Shape {
    let members = Shape::list(item);
    let named = Shape::table([("grouper", key.clone()), ("list", members.clone())]);
    Shape::tuple(vec![key, members]).or(&named)
}

/// A filter whose result has one shape, whatever it is given.
fn of_plain_filter(name: &str) -> Shape {
    match name {
        "abs" | "count" | "float" | "int" | "length" | "round" | "sum" => Shape::number(),
        "total" | "percent_of" => Shape::number().or_none(),
        "bool" => Shape::boolean(),
        "lines" | "split" | "words" | "diff_files" => Shape::list(Shape::text()),
        "capture" | "first_error" => Shape::text().or_none(),
        "camel" | "capitalize" | "digest" | "format" | "indent" | "join" | "lower" | "pascal" | "regex_escape"
        | "regex_replace" | "replace" | "shell_word" | "snake" | "string" | "title" | "tojson" | "trim" | "upper" => {
            Shape::text()
        }
        _ => Shape::unknown(),
    }
}

//! Evaluates a template on shapes instead of values, and notes each field that it reads.

use super::findings::{Findings, Stance};
use super::shape::Shape;
use crate::source::{At, Table};
use crate::template::term::{Gives, Term};
use crate::template::{Expr, Form};

/// The names that a template can see.
pub(super) type Names = Table<Shape>;

pub(super) fn read(expr: &Expr, names: &Names, stance: Stance, findings: &mut Findings) -> Shape {
    match expr.form() {
        Form::Literal(value) => Shape::of_value(value),
        Form::Failing(_) => Shape::unknown(),
        Form::List(items) => Shape::tuple(items.iter().map(|item| read(item, names, stance, findings)).collect()),
        Form::Table(entries) => {
            Shape::table(entries.iter().map(|(key, value)| (key.to_string(), read(value, names, stance, findings))))
        }
        Form::Decision(rows) => {
            let mut stance = stance;
            let mut shape = Shape::default();
            for (when, then) in rows {
                if let Some(when) = when {
                    read(when, names, stance, findings);
                    stance = stance.in_branch();
                }
                shape = shape.or(&read(then, names, stance, findings));
            }
            if rows.iter().all(|(when, _)| when.is_some()) { shape.or_none() } else { shape }
        }
        Form::Template(template) => {
            Reader { findings, at: expr.at(), names, locals: Vec::new() }.term(template.term(), stance)
        }
    }
}

pub(super) struct Reader<'a> {
    pub findings: &'a mut Findings,
    pub at: &'a At,
    names: &'a Names,
    /// What the template's own `for` and `set` define, innermost last.
    locals: Vec<(String, Shape)>,
}

impl Reader<'_> {
    pub fn term(&mut self, term: &Term, stance: Stance) -> Shape {
        match term {
            Term::Name(name) => self.name(name).unwrap_or_else(Shape::unknown),
            Term::Constant(value, _) => Shape::of_value(value),
            Term::Item(holder, key) => self.item(holder, key, stance),
            Term::Slice(list, bounds) => {
                self.terms(bounds, stance);
                self.term(list, stance).rearranged()
            }
            Term::List(items) => Shape::tuple(self.terms(items, stance.lenient())),
            Term::Table(entries) => self.table(entries, stance.lenient()),
            Term::And(left, right) => {
                let left = self.term(left, stance);
                let right = self.term(right, stance.in_branch());
                if left.is_false() { left } else { left.when_false().or(&right) }
            }
            Term::Or(left, right) => self.term(left, stance).when_true().or(&self.term(right, stance.in_branch())),
            Term::Combined(left, right) => self.term(left, stance).or(&self.term(right, stance)).rearranged(),
            Term::Compared(left, right) => self.comparison(left, right, stance.lenient()),
            Term::If(condition, branches) => {
                self.term(condition, stance);
                Shape::any_of(self.terms(branches, stance.in_branch()))
            }
            Term::Filter(input, filter) => self.filtered(input, filter, stance),
            Term::Test(name, operands) => self.test(name, operands, stance.lenient()),
            Term::For(targets, list, body) => {
                let item = self.term(list, stance).item();
                let outer = self.locals.len();
                self.bind(targets, &item);
                self.terms(body, stance.in_branch());
                self.locals.truncate(outer);
                Shape::text()
            }
            Term::Set(targets, value) => {
                // In a branch, it may leave the name as it was.
                let before = targets.first().and_then(|name| self.name(name)).unwrap_or_default();
                let value = self.term(value, stance.lenient());
                self.bind(targets, &value.or(&before));
                Shape::text()
            }
            Term::Other(gives, operands) => {
                self.terms(operands, stance);
                match gives {
                    Gives::Boolean => Shape::boolean(),
                    Gives::Number => Shape::number(),
                    Gives::Text => Shape::text(),
                    Gives::Numbers => Shape::list(Shape::number()),
                    Gives::Anything => Shape::unknown(),
                }
            }
        }
    }

    pub fn terms(&mut self, terms: &[Term], stance: Stance) -> Vec<Shape> {
        terms.iter().map(|term| self.term(term, stance)).collect()
    }

    fn name(&self, name: &str) -> Option<Shape> {
        let local = self.locals.iter().rev().find(|(local, _)| local == name).map(|(_, shape)| shape);
        local.or_else(|| self.names.get(name)).cloned()
    }

    fn bind(&mut self, targets: &[String], value: &Shape) {
        for (index, name) in targets.iter().enumerate() {
            self.locals.push((name.clone(), if targets.len() == 1 { value.clone() } else { value.place(index) }));
        }
    }

    fn item(&mut self, holder: &Term, key: &Term, stance: Stance) -> Shape {
        let holder = self.term(holder, stance);
        let Term::Constant(constant, offset) = key else { return holder.at(&self.term(key, stance)) };
        match (constant.as_str(), constant.as_usize()) {
            (Some(name), _) => self.findings.read(&holder, name, self.at, *offset, stance),
            (None, Some(index)) => holder.place(index),
            (None, None) => holder.at(&Shape::number()),
        }
    }

    fn table(&mut self, entries: &[(Term, Term)], stance: Stance) -> Shape {
        let mut fields = Vec::new();
        let mut others = Shape::default();
        for (key, value) in entries {
            let value = self.term(value, stance);
            match key.as_text() {
                Some(name) => fields.push((name, value)),
                None => {
                    self.term(key, stance);
                    others = others.or(&Shape::map(value));
                }
            }
        }
        Shape::table(fields).or(&others)
    }

    fn test(&mut self, name: &str, operands: &[Term], stance: Stance) -> Shape {
        let is_guard = ["defined", "undefined"].contains(&name);
        if let (true, Some(Term::Item(_, key))) = (is_guard, operands.first())
            && let Some(field) = key.as_text()
        {
            self.findings.note_test(field, self.at);
        }
        self.terms(operands, if is_guard { stance.guarded() } else { stance });
        Shape::boolean()
    }

    fn comparison(&mut self, left: &Term, right: &Term, stance: Stance) -> Shape {
        let left_shape = self.term(left, stance);
        let right_shape = self.term(right, stance);
        // `'name' in row` tests for a field.
        if let Some(name) = left.as_text() {
            self.findings.note_test(name, self.at);
        }
        if let Term::Item(verdict, key) = left
            && key.as_text() == Some("code")
            && self.term(verdict, stance).has("gates")
            && let Some(known) = left_shape.exact_texts().filter(|known| !known.is_empty())
        {
            for code in [right_shape.texts(), right_shape.item().texts()].concat() {
                self.findings.note_code(&code, &known, self.at);
            }
        }
        Shape::boolean()
    }
}

/// Follows a name such as `context.bucket`, as quoted attributes and the inputs of primitives write it.
pub(super) fn read_path(
    row: &Shape,
    path: &str,
    at: &At,
    offset: u32,
    stance: Stance,
    findings: &mut Findings,
) -> Shape {
    path.split('.').fold(row.clone(), |holder, name| match name.parse() {
        Ok(index) => holder.place(index),
        Err(_) => findings.read(&holder, name, at, offset, stance.lenient()),
    })
}

//! Compiles the templates of a step, each with the names that the step gives to it.

use super::{Claim, Each, Loop, Until};
use crate::source::{At, Json, Mistakes, Table, validate};
use crate::spec::file;
use crate::template::{Expr, Form, Reference};
use crate::text::suggest;

pub(super) struct Templates<'a> {
    pub mistakes: &'a mut Mistakes,
    /// The names that they need from the flow around the step.
    pub needs: Vec<Reference>,
}

impl Templates<'_> {
    /// `own` are the names that the step itself gives to this template.
    pub fn compile(&mut self, json: &Json, at: At, own: &[&str]) -> Expr {
        let expr = Expr::compile(json, &at, self.mistakes);
        self.note_needs(expr, own)
    }

    pub fn note_needs(&mut self, expr: Expr, own: &[&str]) -> Expr {
        self.needs.extend(expr.references().into_iter().filter(|it| !own.contains(&it.root())));
        expr
    }

    fn table(&mut self, table: &Table, at: At, own: &[&str]) -> Expr {
        self.compile(&table.clone().into_iter().collect(), at, own)
    }

    pub fn condition(&mut self, json: &Option<Json>, at: At, own: &[&str]) -> Option<Expr> {
        json.as_ref().map(|json| self.compile(json, at, own).into_condition(self.mistakes))
    }

    /// A literal is checked now; a template, when it runs.
    fn typed<T: serde::de::DeserializeOwned + schemars::JsonSchema>(
        &mut self,
        json: &Json,
        at: At,
        own: &[&str],
    ) -> Expr {
        self.mistakes.extend(validate::check(&mut json.clone(), &schemars::schema_for!(T), &at, true));
        self.compile(json, at, own)
    }

    pub fn each(&mut self, step: &file::Step, at: &At, items: &[&str]) -> Option<Each> {
        if step.each.is_empty() {
            if step.until.is_some() {
                self.mistakes
                    .push(at.at("until").mistake("`until` needs an `each`", "add `each`, or use `loop.until`"));
            }
            return None;
        }
        let list =
            |(name, list): (&String, _)| (name.clone(), self.typed::<Vec<Json>>(list, at.at("each").at(name), &[]));
        let lists = step.each.iter().map(list).collect();
        let at = at.at("until");
        let until = step.until.as_ref().map(|until| Until {
            count: match until.count.is_object() {
                true => self.typed::<Table<usize>>(&until.count, at.at("count"), &[]),
                false => self.typed::<usize>(&until.count, at.at("count"), &[]),
            },
            distinct: until
                .distinct
                .as_ref()
                .map(|it| self.compile(it, at.at("distinct"), &[items, &["result"]].concat())),
            when: self.condition(&until.when, at.at("when"), &[items, &["result"]].concat()),
            spread: until.spread.as_ref().map(|spread| self.compile(spread, at.at("spread"), items)),
            patience: until.patience.as_ref().map(|it| self.typed::<usize>(it, at.at("patience"), &[])),
            required: self.condition(&until.required, at.at("required"), &[]),
        });
        Some(Each { lists, until })
    }

    pub fn rounds(&mut self, rounds: &file::Loop, at: At, items: &[&str]) -> Loop {
        for key in rounds.next.keys().filter(|key| !rounds.state.contains_key(*key)) {
            let message = format!("`{key}` is not in the loop's state");
            self.mistakes.push(at.at("next").at(key).mistake(message, suggest(key, rounds.state.keys())));
        }
        let in_round = [items, names_in_round(rounds)].concat();
        let after_round = [&in_round[..], &["result"]].concat();
        Loop {
            max: self.typed::<usize>(&rounds.max, at.at("max"), items),
            condition: self.condition(&rounds.condition, at.at("while"), &in_round),
            until: self.condition(&rounds.until, at.at("until"), &after_round),
            state: self.table(&rounds.state, at.at("state"), items),
            next: self.table(&rounds.next, at.at("next"), &after_round),
        }
    }

    pub fn decision(&mut self, rows: &[file::Choice], at: At, own: &[&str]) -> Expr {
        if rows.is_empty() {
            self.mistakes.push(at.mistake("`decide` has no rows", "add one such as `{ then = 1 }`"));
        }
        let mut compiled = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let at = at.at(index);
            if row.when.is_none() && index + 1 < rows.len() {
                let message = "this row always applies, so those after it never do";
                self.mistakes.push(at.mistake(message, "give it a `when`, or put it last"));
            }
            compiled.push((self.condition(&row.when, at.at("when"), own), self.compile(&row.then, at.at("then"), own)));
        }
        Expr::of_form(Form::Decision(compiled), at)
    }

    pub fn claims(&mut self, claims: &[file::Claim], at: At, own: &[&str]) -> Vec<Claim> {
        let compile = |(index, claim): (usize, &file::Claim)| Claim {
            that: self.compile(&claim.that, at.at(index).at("that"), own).into_condition(self.mistakes),
            otherwise: self.compile(&claim.otherwise.as_str().into(), at.at(index).at("otherwise"), own),
        };
        claims.iter().enumerate().map(compile).collect()
    }
}

/// Without `until`, `earlier` is a name like any other.
pub(super) fn names_in_round(rounds: &file::Loop) -> &'static [&'static str] {
    if rounds.until.is_some() { &["state", "round", "earlier"] } else { &["state", "round"] }
}

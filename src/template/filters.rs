//! The filters and tests that we add to minijinja's own.

use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};
use minijinja::machinery::Token;
use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use regex::Regex;

use crate::source::{At, Mistake};
use crate::text::suggest;

/// For suggestions only: minijinja cannot list its filters.
const COMMON_FILTERS: &str = "abs as_table batch bool camel capitalize capture chain default dictsort diff_files digest each first first_error flatten float \
    format groupby indent int items join last length lines list lookup lower map max merge min pascal percent_of pick regex_escape \
    regex_replace reject rejectattr replace required results reverse round select selectattr shell_word shuffle slice snake sort split \
    string sum title tojson total trim unique upper where words zip";
const COMMON_TESTS: &str = "boolean defined divisibleby endingwith eq even false ge gt in integer iterable le lt \
    mapping matching ne none number odd sequence startingwith string true undefined";

pub fn add_to(environment: &mut Environment<'static>) {
    environment.add_test("matching", |text: String, pattern: &str| Ok::<_, Error>(regex(pattern)?.is_match(&text)));
    environment.add_filter("regex_replace", |text: String, pattern: &str, with: &str| {
        Ok::<_, Error>(regex(pattern)?.replace_all(&text, with).into_owned())
    });
    environment.add_filter("regex_escape", |text: &str| regex::escape(text));
    environment.add_filter("shell_word", quoted);
    environment.add_filter("capture", capture);
    environment.add_filter("results", results);
    environment.add_filter("flatten", flatten);
    environment.add_filter("merge", merge);
    environment.add_filter("lookup", |keys: Vec<Value>, table: Value| {
        keys.iter().map(|key| table.get_item(key)).collect::<Result<Vec<_>, _>>()
    });
    environment.add_filter("as_table", |pairs: Vec<Value>| {
        let pairs = pairs.iter().map(|it| Ok((it.get_item_by_index(0)?.to_string(), it.get_item_by_index(1)?)));
        pairs.collect::<Result<Vec<_>, Error>>().map(Value::from_pairs)
    });
    environment.add_filter("shuffle", |mut items: Vec<Value>, seed: Value| {
        crate::hash::shuffle(&mut items, &seed, Value::to_string);
        items
    });
    environment.add_filter("digest", |value: Value| crate::hash::of(&value)[..8].to_owned());
    environment.add_filter("required", |value: Value, problem: &str| {
        value.is_true().then_some(value).ok_or_else(|| invalid(problem))
    });
    environment.add_filter("each", each);
    environment.add_filter("where", keep_where);
    environment.add_filter("words", |name: String| {
        name.to_snake_case().split('_').filter(|word| !word.is_empty()).map(Value::from).collect::<Value>()
    });
    environment.add_filter("camel", |name: String| name.to_lower_camel_case());
    environment.add_filter("pascal", |name: String| name.to_upper_camel_case());
    environment.add_filter("snake", |name: String| name.to_snake_case());
}

/// minijinja finds an unknown filter only when it runs; the tokens show it beforehand.
pub fn check_names(tokens: &[Token], environment: &Environment, at: &At) -> Result<(), Mistake> {
    let exists =
        |what: &str, name: &str| environment.empty_state().perform_test(what, &[Value::from(name)]).unwrap_or(true);
    for index in 0..tokens.len() {
        let (what, name, common) = match &tokens[index..] {
            [Token::Pipe, Token::Ident(name), ..] => ("filter", name, COMMON_FILTERS),
            [Token::Ident("is"), Token::Ident("not"), Token::Ident(name), ..]
            | [Token::Ident("is"), Token::Ident(name), ..] => ("test", name, COMMON_TESTS),
            _ => continue,
        };
        if !exists(what, name) {
            return Err(at.mistake_near(
                name,
                format!("unknown {what} `{name}`"),
                suggest(name, common.split_whitespace()),
            ));
        }
    }
    Ok(())
}

/// An argument as the user would type it into a shell.
pub fn quoted(argument: &str) -> String {
    let plain = !argument.is_empty() && argument.chars().all(|it| it.is_alphanumeric() || "-_./=:,@+".contains(it));
    if plain { argument.to_owned() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
}

pub fn invalid(detail: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.to_string())
}

/// A broken pattern is an error of the template.
pub fn regex(pattern: &str) -> Result<std::sync::Arc<Regex>, Error> {
    crate::text::regex(pattern).map_err(invalid)
}

/// The first group of the first match, the whole match if there is no group, or none.
fn capture(text: String, pattern: &str) -> Result<Option<String>, Error> {
    let found = regex(pattern)?.captures(&text).and_then(|groups| groups.get(1).or(groups.get(0)));
    Ok(found.map(|it| it.as_str().to_owned()))
}

/// The results of the rows of an `each` that did not end in error.
fn results(rows: Vec<Value>) -> Result<Vec<Value>, Error> {
    let finished = rows.iter().filter(|row| row.get_attr("status").is_ok_and(|it| it.as_str() == Some("ok")));
    finished.map(|row| row.get_attr("result")).collect()
}

pub fn flatten(items: Vec<Value>) -> Result<Vec<Value>, Error> {
    let mut flat = Vec::new();
    for item in items {
        match item.kind() {
            ValueKind::Seq | ValueKind::Iterable => flat.extend(item.try_iter()?),
            _ => flat.push(item),
        }
    }
    Ok(flat)
}

pub fn merge(base: Value, changes: Value) -> Value {
    let merged: indexmap::IndexMap<String, Value> = [base, changes].iter().flat_map(super::entries).collect();
    Value::from_pairs(merged)
}

/// Calls a function on each item, with any further arguments after it.
fn each(state: &mut State, items: Vec<Value>, function: Value, more: Rest<Value>) -> Result<Vec<Value>, Error> {
    items.into_iter().map(|item| function.call(state, &[&[item], &more[..]].concat())).collect()
}

fn keep_where(state: &mut State, items: Vec<Value>, test: Value, more: Rest<Value>) -> Result<Vec<Value>, Error> {
    let verdicts = each(state, items.clone(), test, more)?;
    Ok(items.into_iter().zip(verdicts).filter(|(_, verdict)| verdict.is_true()).map(|(item, _)| item).collect())
}

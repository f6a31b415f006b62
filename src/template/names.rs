//! The names that a template takes from outside. They make the edges of the DAG, so none may be missed.

use minijinja::Error;
use minijinja::machinery::{Token, tokenize};

use super::ENVIRONMENT;

/// Sorted, each with its attributes: `params.cases`.
pub fn used_by(text: &str) -> Result<Vec<String>, Error> {
    let text = without_slices(text)?;
    let mut paths = Vec::from_iter(ENVIRONMENT.template_from_str(&text)?.undeclared_variables(true));
    paths.retain(|path| ENVIRONMENT.globals().all(|(name, _)| path.split('.').next() != Some(name)));
    paths.sort();
    Ok(paths)
}

/// minijinja does not report what is sliced, so each `[a:b]` becomes an index that uses the same names.
fn without_slices(text: &str) -> Result<String, Error> {
    let tokens: Vec<_> = tokenize(text, false, ENVIRONMENT.syntax().clone()).collect::<Result<_, _>>()?;
    let (mut in_square_brackets, mut colons) = (Vec::new(), Vec::new());
    for (index, (token, span)) in tokens.iter().enumerate() {
        match token {
            Token::BracketOpen | Token::BraceOpen | Token::ParenOpen => {
                in_square_brackets.push(matches!(token, Token::BracketOpen))
            }
            Token::BracketClose | Token::BraceClose | Token::ParenClose => drop(in_square_brackets.pop()),
            Token::Colon if in_square_brackets.last() == Some(&true) => {
                let zero_if = |missing| if missing { "0" } else { "" };
                let before = zero_if(matches!(tokens[index - 1].0, Token::BracketOpen | Token::Colon));
                let after = zero_if(matches!(tokens.get(index + 1), Some((Token::BracketClose, _))));
                colons.push((span.start_offset as usize, format!("{before} ~ {after}")));
            }
            _ => {}
        }
    }
    let mut text = text.to_owned();
    colons.iter().rev().for_each(|(offset, with)| text.replace_range(*offset..offset + 1, with));
    Ok(text)
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_is_sliced_counts_and_locals_do_not() {
        let text = "é {% for it in (a.rows | list)[:b] %}{{ it[::-1] ~ {'k': c[1:][0]} ~ range(2) }}{% endfor %}";
        assert_eq!(super::used_by(text).unwrap(), ["a.rows", "b", "c"]);
    }
}

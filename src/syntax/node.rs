//! Syntax nodes as template values. `docs/rules.md` lists their attributes and methods.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, from_args};
use minijinja::{Error, State};

use super::{File, Matcher, Node, Span, covers, layout, tree_view};
use crate::template::{self, Scope, Value, invalid};
use crate::text::suggest;

/// For suggestions.
const ATTRIBUTES: &str = "text code kind start end indent parent ancestors children opening preceding following previous \
    next with_comments with_all_comments in_function in_type locals inputs assigns outputs uses references writes declaration";
const METHODS: [&str; 6] = ["matches", "find", "has", "closest", "holds", "replacing"];

/// A file being rewritten, and the spans to follow through the rewrite.
pub struct MarkedFile {
    pub file: Arc<File>,
    pub marks: Vec<Span>,
}

/// One node, or a run of siblings.
pub struct Piece {
    subject: Arc<MarkedFile>,
    pub span: Span,
    /// Tells apart nodes that have the same span. None for a run.
    kind: Option<u16>,
}

impl fmt::Debug for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl MarkedFile {
    pub(super) fn value(self: &Arc<Self>, node: &Node) -> Value {
        Value::from_object(Piece { subject: self.clone(), span: node.range(), kind: Some(node.kind_id()) })
    }

    /// The node with exactly this span if there is one, or else a run.
    pub fn at(self: &Arc<Self>, span: Span) -> Value {
        let node = self.file.covering(&span);
        let named = std::iter::successors(Some(node), |it| it.parent())
            .take_while(|it| it.range() == span)
            .find(|it| it.is_named());
        named.map_or_else(
            || Value::from_object(Piece { subject: self.clone(), span, kind: None }),
            |node| self.value(&node),
        )
    }
}

/// A node, or the run from the first to the last of a list of nodes.
pub fn piece(value: &Value) -> Option<Arc<Piece>> {
    if let Some(piece) = value.downcast_object::<Piece>() {
        return Some(piece);
    }
    let pieces: Vec<Arc<Piece>> = value.try_iter().ok()?.map(|it| it.downcast_object()).collect::<Option<_>>()?;
    let span = pieces.iter().map(|it| it.span.start).min()?..pieces.iter().map(|it| it.span.end).max()?;
    pieces[0].subject.at(span).downcast_object()
}

/// Help for a dotted name that is undefined because of a node on the way.
pub fn help_for(path: &str, scope: &Scope) -> Option<String> {
    let parts: Vec<&str> = path.split('.').collect();
    let mut holder = scope.get(parts[0])?;
    for (index, part) in parts.iter().enumerate().skip(1) {
        if holder.is_none() {
            return Some(format!("`{}` is none here; test for that first", parts[..index].join(".")));
        }
        let inner = holder.get_attr(part).ok()?;
        if inner.is_undefined() {
            let piece = holder.downcast_object::<Piece>()?;
            let fields = tree_view::children_by_field(&piece.node()).into_iter().filter_map(|(field, _)| field);
            return Some(suggest(part, fields.chain(ATTRIBUTES.split_whitespace().map(str::to_owned))));
        }
        holder = inner;
    }
    None
}

impl Piece {
    fn file(&self) -> &File {
        &self.subject.file
    }

    pub(super) fn text(&self) -> &str {
        &self.file().text()[self.span.clone()]
    }

    /// For a run, the node that holds it.
    pub(super) fn node(&self) -> Node<'_> {
        let smallest = self.file().covering(&self.span);
        let same_span =
            std::iter::successors(Some(smallest.clone()), |it| it.parent()).take_while(|it| it.range() == self.span);
        same_span.into_iter().find(|it| Some(it.kind_id()) == self.kind).unwrap_or(smallest)
    }

    fn one(&self, node: Option<Node>) -> Value {
        node.map(|node| self.subject.value(&node)).into()
    }

    fn many<'a>(&self, nodes: impl Iterator<Item = Node<'a>>) -> Value {
        nodes.filter(|it| it.is_named() && !self.file().is_comment(it)).map(|it| self.subject.value(&it)).collect()
    }

    fn names(&self, spans: Vec<Span>) -> Value {
        spans.into_iter().map(|span| self.subject.at(span)).collect()
    }

    fn around(&self) -> impl Iterator<Item = Node<'_>> {
        let node = self.node();
        let itself = self.kind.is_none().then(|| node.clone());
        itself.into_iter().chain(node.ancestors().collect::<Vec<_>>())
    }

    fn siblings(&self) -> Vec<Node<'_>> {
        self.around().next().map(|parent| parent.children().collect()).unwrap_or_default()
    }

    /// The piece and the comments right above it.
    fn with_comments(&self) -> Value {
        let mut start = self.span.start;
        for sibling in self.siblings().iter().rev().filter(|it| it.range().end <= self.span.start) {
            let range = sibling.range();
            let own_line = self.file().text()[self.file().line_start(range.start)..range.start].trim().is_empty();
            let adjacent = self.file().text()[range.end..start].matches('\n').count() <= 1;
            if !(self.file().is_comment(sibling) && own_line && adjacent) {
                break;
            }
            start = range.start;
        }
        self.subject.at(start..self.span.end)
    }

    /// The piece, the comments right above it and the one that ends its last line. It goes by lines, since a grammar
    /// may keep the comment above a block's first statement outside the block.
    fn with_all_comments(&self) -> Value {
        let (file, text) = (self.file(), self.file().text());
        let comment_at = |offset: usize| {
            let around = std::iter::successors(Some(file.covering(&(offset..offset + 1))), |it| it.parent());
            around.take(3).filter(|it| file.is_comment(it)).last().map(|it| it.range())
        };
        let starts_line = |offset: usize| text[file.line_start(offset)..offset].trim().is_empty();
        let mut start = self.span.start;
        while let Some(last) = text[..start].trim_end().len().checked_sub(1) {
            let is_adjacent = text[last + 1..start].matches('\n').count() == 1;
            match comment_at(last).filter(|comment| is_adjacent && starts_line(comment.start)) {
                Some(comment) => start = comment.start,
                None => break,
            }
        }
        let next = self.span.end + layout::leading_space(&text[self.span.end..]).len();
        let trailing = comment_at(next).filter(|comment| comment.start == next);
        let end = trailing.map_or(self.span.end, |comment| comment.start + text[comment].trim_end().len());
        self.subject.at(start..end)
    }

    fn variable_attribute(&self, key: &str) -> Option<Value> {
        let (variables, span) = (self.file().variables_around(&self.node()), &self.span);
        Some(self.names(match key {
            "locals" => variables.locals(span),
            "inputs" => variables.inputs(span),
            "assigns" => variables.assigns(span),
            "outputs" => variables.outputs(span),
            "uses" => variables.uses(span),
            "references" => variables.references(span, false),
            "writes" => variables.references(span, true),
            "declaration" => return Some(variables.declaration(span).map(|span| self.subject.at(span)).into()),
            _ => return None,
        }))
    }

    fn matcher(&self, arguments: &[Value]) -> Result<Arc<Matcher>, Error> {
        let (given,): (Value,) = from_args(arguments)?;
        self.file().language.matchers.inline(template::to_json(&given).map_err(invalid)?).map_err(invalid)
    }

    fn find(&self, matcher: &Matcher) -> Vec<Node<'_>> {
        self.node().find_all(matcher).map(Node::from).filter(|it| covers(&self.span, &it.range())).collect()
    }

    /// The piece's code with some nodes in it replaced. Nodes outside it are passed over.
    fn replacing(&self, nodes: Vec<Value>, texts: Value) -> Result<Value, Error> {
        let mut replaced = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let span = piece(node).ok_or_else(|| invalid("`replacing` takes a list of nodes"))?.span.clone();
            let text = if texts.as_str().is_some() { texts.clone() } else { texts.get_item_by_index(index)? };
            replaced.extend(covers(&self.span, &span).then(|| (span, text.to_string())));
        }
        replaced.sort_by_key(|(span, _)| span.start);
        Ok(layout::movable(self.file(), &self.span, &self.subject.marks, &replaced).into())
    }
}

impl Object for Piece {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::NonEnumerable
    }

    fn custom_cmp(self: &Arc<Self>, other: &minijinja::value::DynObject) -> Option<std::cmp::Ordering> {
        let key = |piece: &Piece| (piece.span.start, piece.span.end, piece.kind);
        other.downcast_ref::<Piece>().map(|other| key(self).cmp(&key(other)))
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (key, language) = (key.as_str()?, &self.file().language);
        let before = || self.siblings().into_iter().filter(|it| it.range().end <= self.span.start);
        let after = || self.siblings().into_iter().filter(|it| it.range().start >= self.span.end);
        let is_code = |node: &Node| node.is_named() && !self.file().is_comment(node);
        Some(match key {
            "text" => self.text().into(),
            "code" => self
                .file()
                .tokens(&self.node(), &(self.span.start + 1..self.span.end.saturating_sub(1)), &|_| false)
                .join(" ")
                .into(),
            "kind" => self.kind.map_or("run".into(), |_| self.node().kind().into()),
            "start" => self.span.start.into(),
            "end" => self.span.end.into(),
            "indent" => self.file().indent_at(self.span.start).into(),
            "parent" => self.one(self.around().next()),
            "ancestors" => self.many(self.around()),
            "children" => self.many(self.node().children().filter(|it| covers(&self.span, &it.range()))),
            "opening" => self.one(self.node().child(0)),
            "preceding" => self.many(before()),
            "following" => self.many(after()),
            "previous" => self.one(before().rfind(is_code)),
            "next" => self.one(after().find(is_code)),
            "with_comments" => self.with_comments(),
            "with_all_comments" => self.with_all_comments(),
            "in_function" => self.one(File::closest(&self.node(), &language.function)),
            "in_type" => self.one(self.around().find(|it| it.matches(&language.owner))),
            _ if ast_grep_core::Language::field_to_id(&language.matchers.grammar, key).is_some() => {
                self.one(self.kind.and_then(|_| self.node().field(key)))
            }
            _ => return self.variable_attribute(key),
        })
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, arguments: &[Value]) -> Result<Value, Error> {
        Ok(match method {
            "matches" => (self.kind.is_some() && self.node().matches(&*self.matcher(arguments)?)).into(),
            "find" => self.find(&*self.matcher(arguments)?).iter().map(|node| self.subject.value(node)).collect(),
            "has" => (!self.find(&*self.matcher(arguments)?).is_empty()).into(),
            "closest" => self.one(File::closest(&self.node(), &*self.matcher(arguments)?)),
            "holds" => {
                let (other,): (Value,) = from_args(arguments)?;
                piece(&other).is_some_and(|other| covers(&self.span, &other.span)).into()
            }
            "replacing" => {
                let (nodes, texts) = from_args(arguments)?;
                self.replacing(nodes, texts)?
            }
            _ => return Err(invalid(format!("a node has no method `{method}`; {}", suggest(method, METHODS)))),
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&layout::movable(self.file(), &self.span, &self.subject.marks, &[]))
    }
}

//! The outline of a tree's source files, and finding definitions in it by the names that people give them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Role, Toolchain};
use crate::store::{Store, Tree, TreeId};
use crate::syntax::outline::{Definition, Outline};

const MOST_MATCHES: usize = 6;
const MOST_RELATIVES: usize = 20;
/// A longer type is shown by its members alone.
const LONGEST_TYPE: usize = 4000;

#[derive(Serialize, Deserialize)]
pub struct Index {
    tree: TreeId,
    pub files: BTreeMap<String, Indexed>,
}

#[derive(Serialize, Deserialize)]
pub struct Indexed {
    pub is_test: bool,
    pub package: String,
    pub outline: Outline,
}

/// A file, a type or a function.
#[derive(Serialize, JsonSchema)]
pub struct Found {
    /// `PATH` or `PATH::OWNER.NAME`.
    pub id: String,
    path: String,
    is_test: bool,
    package: String,
    imports: Vec<String>,
    /// The ids of the functions in a file or a type.
    functions: Vec<String>,
    /// With all its overloads. For a long type, its members' signatures. Empty for a file.
    code: String,
    /// By name alone, so a function of another type that has the same name counts too. At most 20 of each.
    callers: Vec<String>,
    callees: Vec<String>,
}

impl Toolchain {
    /// None unless the tree has the path as a source file of production or test code.
    pub fn outline_of(&self, store: &Store, tree: &Tree, path: &str) -> Result<Option<Indexed>> {
        let role = self.role(path);
        if !self.language.reads(path) || !matches!(role, Role::Production | Role::Test) || tree.entry(path).is_none() {
            return Ok(None);
        }
        let outline = self.language.parse(&tree.read(store, path)?).map(|it| it.outline()).unwrap_or_default();
        let by_folder = || {
            let inner = Path::new(&path[self.source_root.find(path).map_or(0, |it| it.end())..]);
            inner.with_file_name("").to_string_lossy().trim_matches('/').replace('/', ".")
        };
        Ok(Some(Indexed {
            is_test: role == Role::Test,
            package: outline.package.clone().unwrap_or_else(by_folder),
            outline,
        }))
    }

    pub fn index(&self, store: &Store, tree: &Tree) -> Result<Index> {
        let mut files = BTreeMap::new();
        for (path, _) in tree.entries() {
            files.extend(self.outline_of(store, tree, path)?.map(|it| (path.clone(), it)));
        }
        Ok(Index { tree: tree.id.clone(), files })
    }
}

fn id_of(path: &str, definition: &Definition) -> String {
    format!("{path}::{}", definition.full_name())
}

/// A name's parts, whether it is written `a.b.C#f(int)`, `a/b.py::C::f` or otherwise.
fn parts(name: &str) -> Vec<&str> {
    let name = name.split(['(', '<', '[']).next().unwrap_or_default().trim();
    name.split(['.', '#', ':', '$', '/']).filter(|it| !it.is_empty()).collect()
}

impl Index {
    fn definitions(&self) -> impl Iterator<Item = (&String, &Indexed, &Definition)> {
        self.files.iter().flat_map(|(path, file)| file.outline.definitions.iter().map(move |it| (path, file, it)))
    }

    /// A name may leave out the start of an id, or have a package or a module in place of the path.
    pub fn look_up(&self, store: &Store, name: &str) -> Result<Vec<Found>> {
        if let Some((path, file)) = self.files.get_key_value(name) {
            return Ok(vec![found(path, file, path.clone(), |_| true)]);
        }
        let wanted = parts(name);
        let fits = |(path, file, it): &(&String, &Indexed, &Definition)| {
            let module = path.rsplit_once('.').map_or(path.as_str(), |(it, _)| it);
            let own = it.full_name();
            [path.as_str(), module, &file.package]
                .iter()
                .any(|start| [parts(start), parts(&own)].concat().ends_with(&wanted))
        };
        let mut matches: Vec<_> =
            self.definitions().filter(|it| wanted.last() == Some(&&*it.2.name)).filter(fits).collect();
        // A type's name means the type, and not its constructors.
        matches.sort_by_key(|(path, file, it)| (id_of(path, it) != name, !it.is_type, file.is_test, id_of(path, it)));
        matches.dedup_by_key(|(path, _, it)| id_of(path, it));
        if let Some((path, _, first)) = matches.first().copied() {
            matches.retain(|it| it.2.is_type == first.is_type);
            matches.truncate(if id_of(path, first) == name { 1 } else { MOST_MATCHES });
        }
        let tree = Tree::load(store, &self.tree)?;
        let describe = |(path, file, it): (&String, &Indexed, &Definition)| {
            Ok(self.describe(path, file, it, &String::from_utf8_lossy(&tree.read(store, path)?)))
        };
        matches.into_iter().map(describe).collect()
    }

    fn describe(&self, path: &str, file: &Indexed, definition: &Definition, text: &str) -> Found {
        let (name, all) = (definition.full_name(), &file.outline.definitions);
        let is_member = |it: &Definition| definition.is_type && it.owner == name;
        let own: Vec<&Definition> = all.iter().filter(|it| it.full_name() == name).collect();
        let mut code = own.iter().map(|it| it.code(text)).collect::<Vec<_>>().join("\n\n");
        if definition.is_type && code.len() > LONGEST_TYPE {
            let members = all.iter().filter(|it| is_member(it)).map(|it| format!("\n    {} ...", it.signature));
            code = members.fold(definition.signature.clone(), |code, it| code + &it);
        }
        let inside = all.iter().filter(|it| is_member(it)).chain(own);
        let called: Vec<&String> = inside.flat_map(|it| &it.calls).collect();
        let relatives = |is_related: &dyn Fn(&Definition) -> bool| {
            let mut related: Vec<_> = self.definitions().filter(|it| is_related(it.2)).collect();
            related.sort_by_key(|(other, theirs, _)| (*other != path, theirs.package != file.package));
            let ids: indexmap::IndexSet<_> = related.iter().map(|(path, _, it)| id_of(path, it)).collect();
            ids.into_iter().take(MOST_RELATIVES).collect()
        };
        Found {
            callers: relatives(&|it| it.calls.contains(&definition.name)),
            callees: relatives(&|it| !it.is_type && called.contains(&&it.name)),
            code,
            ..found(path, file, id_of(path, definition), is_member)
        }
    }
}

fn found(path: &str, file: &Indexed, id: String, holds: impl Fn(&Definition) -> bool) -> Found {
    let functions = file.outline.definitions.iter().filter(|it| !it.is_type && holds(it));
    Found {
        id,
        path: path.to_owned(),
        is_test: file.is_test,
        package: file.package.clone(),
        imports: file.outline.imports.clone(),
        functions: functions.map(|it| id_of(path, it)).collect::<indexmap::IndexSet<_>>().into_iter().collect(),
        code: String::new(),
        callers: Vec::new(),
        callees: Vec::new(),
    }
}

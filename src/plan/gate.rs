//! Compiles gates, and the lists that name them.

use std::sync::Arc;

use super::compile::{Compiler, Setting};
use super::{Action, Doubt, Flow, Gate, Plan, Refusal, Signature, fields};
use crate::source::{At, Json, Mistakes, Source, Table};
use crate::spec::file::Spec;
use crate::spec::gate::GateFile;
use crate::spec::{Kind, Library, library, params};
use crate::template::{self, Expr, Form};
use crate::text::suggest;

/// The fields of a verdict that a gate cannot provide. It may provide a `code`, which then hides the verdict's.
const VERDICT_FIELDS: [&str; 6] = ["ok", "gate", "refusal_code", "reason", "feedback", "gates"];

/// A gate on its own, as any spec would see it, and a plan with no steps for it to run in.
pub fn compile_gate(
    source: &Arc<Source>,
    params: Table,
    library: &Library,
    primitives: &[Signature],
) -> Result<(Arc<Gate>, Plan), Mistakes> {
    let mut mistakes = Mistakes::default();
    let spec = Spec::default();
    let setting = Setting { library, primitives, jobs: 1, is_alone: true };
    let mut compiler = Compiler::new(&spec, &params, setting, &mut mistakes);
    let gate = compiler.gate_file(source);
    let main = Flow { inputs: Vec::new(), constants: compiler.constants(), steps: Default::default(), output: None };
    let Compiler { pools, mut doubts, .. } = compiler;
    if let Some(gate) = gate.as_ref().filter(|_| mistakes.is_empty()) {
        fields::follow_gate(gate, primitives).report(&mut doubts, &mut mistakes);
    }
    let plan = Plan { hidden: Vec::new(), params, pools, main: Arc::new(main), flows: Table::new(), doubts };
    mistakes.finish(gate.map(|gate| (Arc::new(gate), plan)))
}

/// The first release had no codes, so a user's gate that replaces or follows one of its gates has only the reasons.
fn built_in_codes(name: &str) -> Option<Table<String>> {
    let file: GateFile = library::built_in(Kind::Gates, name)?.parse().ok()?;
    let others = file.refusals.into_iter().map(|refusal| (refusal.reason, refusal.code));
    Some(others.chain(file.code.map(|code| (file.reason, code))).collect())
}

impl Compiler<'_> {
    /// `given` are the names of the step's inputs.
    pub fn gate_list(&mut self, written: &Json, mut given: Vec<String>, at: At) -> Option<Action> {
        let mut found = Mistakes::default();
        let list = Expr::closed(written, &at, &["params"], &mut found);
        self.mistakes.take(found.into_result())?;
        let listed = match list.list(&self.constants()) {
            // Without its params the list is unknown, which must never stand for an empty one.
            Err(mistake) if self.setting.is_alone && !list.references().is_empty() => {
                return Some(Action::Value(Expr::of_form(Form::Failing(Box::new(mistake)), at)));
            }
            listed => self.mistakes.take(listed)?,
        };
        let listed = template::flatten(listed).map_err(|error| at.mistake(error.to_string(), "give a list of gates"));
        let listed = self.mistakes.take(listed)?;
        let names = self.with_followers(listed.iter().map(ToString::to_string).collect());
        let mut gates = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let Some(gate) = self.gate(name, &at) else { continue };
            // A gate that is broken may have been meant to provide what is missing.
            if gates.len() == index {
                self.check_given(&gate, &given);
            }
            given.extend(gate.provided.iter().cloned());
            gates.push(gate);
        }
        Some(Action::Gates(gates))
    }

    fn check_given(&mut self, gate: &Gate, given: &[String]) {
        for input in gate.flow.inputs.iter().filter(|input| input.default.is_none() && !given.contains(&input.name)) {
            let (gate, name) = (&gate.name, &input.name);
            let message = format!("the gate `{gate}` needs `{name}`, which neither `with` nor an earlier gate gives");
            self.mistakes.push(input.at.mistake(message, suggest(name, given)));
        }
    }

    /// Adds each gate of the library that `follows` one in the list.
    fn with_followers(&mut self, mut names: Vec<String>) -> Vec<String> {
        let library = self.setting.library;
        let mut followers = Vec::new();
        for name in library.all(Kind::Gates) {
            let Some(source) = self.mistakes.take(library.peek(Kind::Gates, &name)).flatten() else { continue };
            // Parsing every gate for every list would be most of the time that planning takes.
            if !source.text.contains("follows") {
                continue;
            }
            let json = self.mistakes.take(source.json()).unwrap_or_default();
            if let Some(leader) = json.get("follows").and_then(Json::as_str) {
                followers.push((name, leader.to_owned()));
            }
        }
        let mut index = 0;
        while let Some(leader) = names.get(index).cloned() {
            index += 1;
            for (name, _) in followers.iter().rev().filter(|(_, follows)| *follows == leader) {
                if !names.contains(name) {
                    names.insert(index, name.clone());
                }
            }
        }
        names
    }

    fn gate(&mut self, name: &str, used_at: &At) -> Option<Arc<Gate>> {
        if let Some(gate) = self.gates.get(name) {
            return gate.clone();
        }
        let source = self.mistakes.take(self.setting.library.get_at(Kind::Gates, name, used_at))?;
        self.enter(format!("gate {name}"), used_at)?;
        let gate = self.gate_file(&source).map(Arc::new);
        self.open.pop();
        self.gates.insert(name.to_owned(), gate.clone());
        gate
    }

    fn gate_file(&mut self, source: &Arc<Source>) -> Option<Gate> {
        let file: GateFile = source.parse_leniently(self.mistakes)?;
        if file.include.is_empty() {
            return Some(self.written_gate(file, source));
        }
        let library = self.setting.library;
        let included = Spec::included(&file.include, &source.root(), library, self.mistakes)?;
        // The spec's params and pools win over those that the gate brings.
        let mut params = params::defaults(&included, library, self.mistakes);
        params.extend(self.params.clone());
        let mut own = Compiler::new(&included, &params, self.setting, self.mistakes);
        own.is_in_gate = true;
        own.open.clone_from(&self.open);
        own.pools = std::mem::take(&mut self.pools);
        own.add_pools();
        let gate = own.written_gate(file, source);
        self.pools = own.pools;
        let is_new = |doubt: &(Doubt, _)| !self.doubts.contains(doubt);
        let new: Vec<_> = own.doubts.into_iter().filter(is_new).collect();
        self.doubts.extend(new);
        Some(gate)
    }

    fn written_gate(&mut self, file: GateFile, source: &Arc<Source>) -> Gate {
        let at = source.root();
        self.check_gate_names(&file, &at);
        let pass = Expr::compile(&file.pass, &at.at("pass"), self.mistakes).into_condition(self.mistakes);
        let refusals = self.refusals(&file, source);
        let mut text = |text: String, key| Expr::compile(&text.into(), &at.at(key), self.mistakes);
        let feedback = file.feedback.map(|feedback| text(feedback, "feedback"));
        let log = file.log.map(|log| text(log, "log"));
        let provides = Expr::table(&file.provides, &at.at("provides"), self.mistakes);

        let of_refusals = refusals.iter().flat_map(|refusal| refusal.when.iter().chain([&refusal.reason]));
        let closing: Vec<&Expr> =
            [&pass, &provides].into_iter().chain(of_refusals).chain(&feedback).chain(&log).collect();
        let inputs = self.inputs(&file.inputs, &at.at("inputs"));
        let steps = file.steps.iter().map(|(name, step)| (name, step, at.at("steps").at(name)));
        let flow = self.steps(inputs, steps, None, &closing);
        let name = source.stem().to_owned();
        let provided = file.provides.into_keys().collect();
        let states_no_code = file.code.is_none() && file.refusals.is_empty() && source.path.is_some();
        let models = file.follows.iter().chain([&name]).filter(|_| states_no_code);
        let inherited_codes = models.filter_map(|model| built_in_codes(model)).flatten().collect();
        Gate { name, stage: file.stage, flow, pass, refusals, inherited_codes, feedback, log, provides, provided }
    }

    fn refusals(&mut self, file: &GateFile, source: &Arc<Source>) -> Vec<Refusal> {
        let root = source.root();
        let rows = file.refusals.iter().enumerate();
        let rows = rows.map(|(index, row)| (Some(&row.when), &*row.code, &row.reason, root.at("refusals").at(index)));
        let last = (None, file.code.as_deref().unwrap_or(source.stem()), &file.reason, root.clone());
        let mut refusals = Vec::new();
        for (when, code, reason, at) in rows.chain([last]) {
            if crate::source::is_template(code) {
                let help = "give each reason a row in `refusals`";
                self.mistakes.push(at.at("code").mistake("a code is a plain name, and no template", help));
            }
            let when =
                when.map(|when| Expr::compile(when, &at.at("when"), self.mistakes).into_condition(self.mistakes));
            let reason = Expr::compile(&reason.as_str().into(), &at.at("reason"), self.mistakes);
            refusals.push(Refusal { when, code: code.to_owned(), reason });
        }
        refusals
    }

    fn check_gate_names(&mut self, file: &GateFile, at: &At) {
        let library = self.setting.library;
        if let Some(leader) = file.follows.as_ref().filter(|leader| !library.names(Kind::Gates).contains(leader)) {
            let help = library.suggest(Kind::Gates, leader);
            self.mistakes.push(at.at("follows").mistake(format!("unknown gate `{leader}`"), help));
        }
        for name in file.provides.keys().filter(|name| VERDICT_FIELDS.contains(&name.as_str())) {
            let message = format!("a verdict has its own `{name}`");
            self.mistakes.push(at.at("provides").at(name).mistake(message, "rename it"));
        }
    }
}

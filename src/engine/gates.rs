//! Runs a list of gates in order, up to the first refusal. A refusal is a result, not an error.

use std::sync::Arc;

use anyhow::Result;

use super::Engine;
use crate::plan::{Gate, Refusal};
use crate::source::as_fatal;
use crate::template::{Expr, Scope, Value, merge, table};

impl Engine {
    /// A broken gate would misjudge every candidate, so its mistake ends the run.
    pub(super) async fn gates(&self, gates: &[Arc<Gate>], inputs: Value, path: &str) -> Result<Value> {
        self.verdict(gates, inputs, path).await.map_err(as_fatal)
    }

    async fn verdict(&self, gates: &[Arc<Gate>], inputs: Value, path: &str) -> Result<Value> {
        let none = Value::from(());
        let mut verdict =
            table([("ok", true.into()), ("gate", none.clone()), ("reason", none.clone()), ("feedback", none.clone())]);
        let mut code = none.clone();
        let mut provided = table([]);
        let mut trail = Vec::new();
        for gate in gates {
            let known = merge(inputs.clone(), provided.clone());
            let scope = self.steps(&gate.flow, known, &format!("{path}/{}", gate.name)).await?;
            let optional = |expr: &Option<Expr>| expr.as_ref().map_or(Ok(none.clone()), |it| it.eval(&scope));
            let passed = gate.pass.is_true(&scope)?;
            let name = Value::from(&gate.name);
            trail.push(table([
                ("name", name.clone()),
                ("ok", passed.into()),
                ("stage", gate.stage.clone().into()),
                ("log", optional(&gate.log)?),
            ]));
            if !passed {
                let refusal = refusal(gate, &scope)?;
                let reason = refusal.reason.text(&scope)?;
                code = Value::from(gate.inherited_codes.get(reason.trim()).unwrap_or(&refusal.code));
                let reason = reason.trim().into();
                let feedback = optional(&gate.feedback)?;
                verdict = table([("ok", false.into()), ("gate", name), ("reason", reason), ("feedback", feedback)]);
                break;
            }
            provided = merge(provided, gate.provides.eval(&scope)?);
        }
        // Gates could provide a `code` of their own before refusals had one.
        let provided = merge(table([("code", code.clone())]), provided);
        Ok(merge(merge(provided, verdict), table([("refusal_code", code), ("gates", trail.into())])))
    }
}

fn refusal<'a>(gate: &'a Gate, scope: &Scope) -> Result<&'a Refusal> {
    for refusal in &gate.refusals {
        if refusal.when.as_ref().map_or(Ok(true), |when| when.is_true(scope))? {
            return Ok(refusal);
        }
    }
    unreachable!("a gate's last refusal has no condition")
}

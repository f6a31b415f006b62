//! `pipeline doctor --model`: one small call, and what it shows.

use anyhow::{Result, anyhow, bail};

use super::row;
use crate::catalog::Catalog;
use crate::cli::{Exit, columns, say};
use crate::model::errors::Meaning;
use crate::model::provider::{Provider, Setback};
use crate::model::{Message, Request, Role, USUAL_MAX_TOKENS};
use crate::record::reply::{Reply, ReplyStatus};
use crate::spec::Kind;

/// The model is fit if it answers. Its usage and its price are only needed for costs.
pub(super) async fn examine(catalog: &Catalog, name: &str) -> Result<Exit> {
    let (provider, model) = catalog.model(name)?;
    let address = provider.address_of(provider.endpoint()).map(|url| url.to_string());
    let key = provider.key().map(|_| match &provider.file.key_variable {
        Some(variable) => format!("{variable} is set"),
        None => "none is sent".into(),
    });
    let mut findings = vec![("address", address), ("key", key)];
    let mut is_fit = false;
    if findings.iter().all(|(_, finding)| finding.is_ok()) {
        let reply = small_call(&provider, model).await;
        let usage = reply.as_ref().ok().map(usage_in);
        findings.push(("answer", reply.and_then(|reply| described(&reply, &provider))));
        is_fit = findings.iter().all(|(_, finding)| finding.is_ok());
        findings.extend(usage.map(|usage| ("usage", usage)));
    }
    findings.push(("price", price_of(&provider, model)));
    let rows: Vec<_> = findings.iter().map(|(name, finding)| row(name, finding)).collect();
    say(&format!("{name}\n{}", columns(&rows, "  ")));

    let mut rows = Vec::new();
    for name in catalog.library.names(Kind::Agents) {
        let agent = catalog.agent_file(&name)?;
        if !agent.file.protocols.is_empty() {
            rows.push(row(&name, &agent.fit_with(&provider)));
        }
    }
    say(&format!("\nAgents, by what their files and the provider's say\n{}", columns(&rows, "  ")));
    Ok(if is_fit { Exit::Done } else { Exit::Unfit })
}

/// It is made as a `model` step's is, but is neither tried again nor kept.
async fn small_call(provider: &Provider, model: &str) -> Result<Reply> {
    let messages = vec![Message { role: Role::User, content: "Reply with the word: ok".into() }];
    let limit = provider.limit(None, USUAL_MAX_TOKENS);
    let request = Request { system: None, messages, limit, schema: None, options: Default::default() };
    let Setback { meaning, problem, .. } = match provider.try_once(&mut provider.call_for(model, &request)).await? {
        Ok((reply, _)) => return Ok(reply),
        Err(setback) => setback,
    };
    let remedy = match meaning {
        Meaning::Passing => "check that the server is up, and the provider's `url` and `protocol`",
        Meaning::Lasting => "check your key, your credit, the model's name and the provider's `url`",
        _ => "check the model's name, and the provider's `limit_key`, `max_tokens` and `options`",
    };
    bail!("{problem}; {remedy}")
}

fn described(reply: &Reply, provider: &Provider) -> Result<String> {
    if reply.status != ReplyStatus::Ok {
        bail!("it came with the status {}", serde_json::json!(reply.status));
    }
    let protocol = serde_json::json!(provider.protocol());
    Ok(format!("from {:?}, in the protocol {protocol}", reply.served_by))
}

fn usage_in(reply: &Reply) -> Result<String> {
    let usage =
        reply.usage.ok_or_else(|| anyhow!("it is not reported, so costs are unknown and --budget cannot hold"))?;
    Ok(format!("{} tokens in, {} out", usage.input, usage.output))
}

fn price_of(provider: &Provider, model: &str) -> Result<String> {
    match provider.price(model) {
        Some(price) => Ok(format!("${} in and ${} out, for a million tokens", price.input, price.output)),
        None => bail!(
            "unknown; for costs and --budget, add `prices.\"{model}\"` to your copy of providers/{}.toml",
            provider.name
        ),
    }
}

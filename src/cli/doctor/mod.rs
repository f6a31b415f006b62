//! `pipeline doctor`.

mod model;

use anyhow::{Context, Result};
use clap::Args;

use super::{Exit, Libraries, Machinery, columns, interruptible, say};
use crate::analysis::Analyzer;
use crate::analysis::station::Station;
use crate::catalog::Catalog;
use crate::fault::Fault;
use crate::sandbox::{self, host_tools};
use crate::source::Table;
use crate::spec::{Kind, Library};
use crate::store::Tree;
use crate::syntax::Languages;
use crate::toolchain::Toolchain;
use crate::workshop::machine::Machine;
use crate::workshop::worker::Workshop;

const UNTRIED: &str = "not tried";

#[derive(Args)]
pub struct Doctor {
    /// Make one small call to this model, and say what works, instead of examining the machine
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    #[command(flatten)]
    libraries: Libraries,
    #[command(flatten)]
    machinery: Machinery,
}

fn row(name: &str, finding: &Result<String>) -> Vec<String> {
    let detail = match finding {
        Ok(detail) => detail.clone(),
        Err(error) => match error.downcast_ref() {
            Some(Fault::Unfit { problem, remedy }) => {
                format!("{}; {remedy}", problem.lines().next().unwrap_or_default())
            }
            _ => format!("{error:#}"),
        },
    };
    let works = if detail.starts_with(UNTRIED) { "?" } else { "ok" };
    vec![if finding.is_ok() { works } else { "no" }.to_owned(), name.to_owned(), detail]
}

impl Doctor {
    /// The machine is fit if the sandbox that was asked for works, and some toolchain does.
    pub async fn run(self) -> Result<Exit> {
        if let Some(model) = &self.model {
            let catalog = Catalog::new(Library::new(None, &self.libraries.folders)?);
            return model::examine(&catalog, model).await;
        }
        let workshop = self.machinery.workshop()?;
        Ok(interruptible(&workshop, self.examine(&workshop)).await?.unwrap_or(Exit::Interrupted))
    }

    async fn examine(&self, workshop: &Workshop) -> Result<Exit> {
        let git = host_tools::find_on_path("git").map(|path| path.display().to_string());
        let git = git.ok_or_else(|| anyhow::anyhow!("install it, for `verify` and for subjects given by URL"));
        say(&format!(
            "This machine\n{}",
            columns(&[row("cache", &Ok(workshop.store.dir().display().to_string())), row("git", &git)], "  ")
        ));

        let mut sandboxes = Vec::new();
        for &kind in <sandbox::Kind as clap::ValueEnum>::value_variants() {
            let remark = if kind == sandbox::Kind::Host { "isolates nothing" } else { "" };
            sandboxes.push(row(&kind.to_string(), &workshop.sandboxes.check(kind).await.map(|()| remark.to_owned())));
        }
        say(&format!("\nSandboxes\n{}", columns(&sandboxes, "  ")));

        let (library, languages) = (Library::new(None, &self.libraries.folders)?, Languages::default());
        let (mut rows, mut usable, mut toolchains) = (Vec::new(), false, Vec::new());
        for name in library.names(Kind::Toolchains) {
            let toolchain =
                Toolchain::compile(&library.get(Kind::Toolchains, &name)?, &Table::new(), &library, &languages)?;
            let finding = self.toolchain(workshop, &toolchain).await;
            rows.push(row(&name, &finding));
            if !toolchain.file.detect.is_empty() {
                usable |= finding.is_ok();
                toolchains.push(toolchain);
            }
        }
        say(&format!("\nToolchains\n{}", columns(&rows, "  ")));
        let mut rows = Vec::new();
        for name in library.names(Kind::Analyzers) {
            let analyzer = Analyzer::compile(&library.get(Kind::Analyzers, &name)?)?;
            rows.push(row(&name, &self.analyzer(workshop, analyzer, &toolchains).await));
        }
        say(&format!("\nAnalyzers\n{}", columns(&rows, "  ")));
        Ok(if usable { Exit::Done } else { Exit::Unfit })
    }

    /// In the sandbox of the first toolchain whose language it reads.
    async fn analyzer(&self, workshop: &Workshop, analyzer: Analyzer, toolchains: &[Toolchain]) -> Result<String> {
        let toolchain = toolchains.iter().find(|it| analyzer.file.languages.contains_key(&it.language.name));
        let toolchain = toolchain.context("no toolchain has one of its languages")?;
        if let Some(remark) = self.untried(workshop, toolchain).await {
            return Ok(remark);
        }
        let machine = Machine::for_toolchain(workshop, toolchain, &Tree::empty(&workshop.store)?).await?;
        let downloads = if analyzer.file.prepare.is_some() { "; the rest is downloaded at its first use" } else { "" };
        let station = Station::check(workshop, analyzer.into(), toolchain, &machine).await?;
        Ok(format!("with {}: {}{downloads}", machine.sandbox.kind(), station.version))
    }

    async fn untried(&self, workshop: &Workshop, toolchain: &Toolchain) -> Option<String> {
        let image = workshop.image.as_ref().unwrap_or(&toolchain.file.image);
        let kind = self.machinery.sandbox.unwrap_or(sandbox::Kind::Docker);
        let must_pull = kind.has_images()
            && workshop.sandboxes.check(kind).await.is_ok()
            && !workshop.sandboxes.has_image(image).await;
        must_pull.then(|| format!("{UNTRIED}: a run will first pull {image}"))
    }

    async fn toolchain(&self, workshop: &Workshop, toolchain: &Toolchain) -> Result<String> {
        if let Some(remark) = self.untried(workshop, toolchain).await {
            return Ok(remark);
        }
        let empty = Tree::empty(&workshop.store)?;
        let machine = Machine::for_toolchain(workshop, toolchain, &empty).await?;
        let versions: Vec<String> = machine.tool_versions(workshop, toolchain, &empty).await?.into_values().collect();
        Ok(format!("with {}: {}", machine.sandbox.kind(), versions.join("; ")))
    }
}

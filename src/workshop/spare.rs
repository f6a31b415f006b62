//! A copy of a worker's folder with its build output, from which a new worker starts instead of building everything.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::worker::{Worker, Workshop};
use crate::sandbox::Kind;
use crate::store::TreeId;
use crate::store::checkout::Checkout;
use crate::store::scratch::Folder;

/// Each may hold a whole build.
const MOST_SPARES: usize = 8;

/// What a toolchain's `direct.build` has left in a worker.
#[derive(Clone)]
pub struct Programs {
    pub tree: TreeId,
    pub tests: HashSet<String>,
}

pub(super) struct Spare {
    checkout: Checkout,
    programs: Option<Programs>,
    _folder: Folder,
}

impl Workshop {
    /// Only the first worker of each machine is copied. It must have run none but the project's own tests.
    pub async fn keep_spare(&self, worker: &Worker) -> Result<()> {
        // Build output names its folder, which on the host differs from worker to worker.
        if worker.machine.sandbox.kind() == Kind::Host || self.spare_for(&worker.machine.id).is_some() {
            return Ok(());
        }
        let folder = self.scratch.new_folder()?;
        let checkout = worker.checkout.copy_to(folder.path().join("tree")).await?;
        let spare = Spare { checkout, programs: worker.programs.clone(), _folder: folder };
        let mut spares = self.spares.lock().expect("not poisoned");
        spares.insert(worker.machine.id.clone(), Arc::new(spare));
        if spares.len() > MOST_SPARES {
            spares.shift_remove_index(0);
        }
        Ok(())
    }

    fn spare_for(&self, machine: &str) -> Option<Arc<Spare>> {
        let mut spares = self.spares.lock().expect("not poisoned");
        let spare = spares.shift_remove(machine)?;
        spares.insert(machine.to_owned(), spare.clone());
        Some(spare)
    }

    pub(super) async fn fill_from_spare(&self, worker: &mut Worker) -> Result<()> {
        let machine = &worker.machine;
        let spare = self.spare_for(&machine.id).or_else(|| self.spare_for(machine.variant_of.as_ref()?));
        if let Some(spare) = spare {
            worker.checkout = spare.checkout.copy_to(worker.checkout.dir().to_owned()).await?;
            worker.programs.clone_from(&spare.programs);
        }
        Ok(())
    }
}

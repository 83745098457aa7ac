//! Where the demo plays: a folder that it deletes, and a store that may be the user's.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use leeway::config::Config;
use leeway::store::Location;
use leeway::{Builder, Error, Supervisor};

use super::{crash, drift, loops, push, refund, waiting};

pub struct Stage {
    pub folder: PathBuf,
    pub store: String,
    /// Tells this demo's runs from any that the store has under their names.
    pub take: u32,
}

impl Stage {
    /// With no `store`, it has one in its folder.
    pub fn new(folder: &Path, store: Option<&str>) -> anyhow::Result<Self> {
        let own = || format!("sqlite:///{}", folder.join("leeway.db").display());
        let mut stage =
            Self { folder: folder.into(), store: store.map_or_else(own, Into::into), take: 1 };
        let location: Location = stage.store.parse()?;
        let is_shared = location.file().is_some() || location.is_remote();
        ensure!(
            is_shared,
            "the demo kills a process, so it needs a store that outlasts one, and that two can share"
        );
        let supervisor = stage.builder().build()?;
        while !stage.is_free_in(&supervisor)? {
            stage.take += 1;
        }
        Ok(stage)
    }

    /// The user's own settings play no part in the demo.
    pub fn builder(&self) -> Builder {
        Supervisor::builder().config(Config::default()).store(&self.store)
    }

    /// The id of the run called `name`.
    pub fn run(&self, name: &str) -> String {
        if self.take == 1 { name.into() } else { format!("{name}-{}", self.take) }
    }

    fn is_free_in(&self, supervisor: &Supervisor) -> anyhow::Result<bool> {
        let relayed = loops::RUNS.map(|name| format!("gateway/{}", self.run(name)));
        let own = [drift::RUN, crash::RUN, push::RUN]
            .into_iter()
            .chain(refund::RUNS)
            .chain(waiting::RUNS);
        for id in own.map(|name| self.run(name)).chain(relayed) {
            match supervisor.run_info(&id.parse()?) {
                Err(Error::RunNotFound(_)) => {}
                found => return Ok(found.map(|_| false)?),
            }
        }
        Ok(true)
    }
}

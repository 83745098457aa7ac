//! The `[judge]` table.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use leeway_core::judge::{Budget, Message};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Model};
use crate::Cause;
use crate::config::{OneOrMany, Seconds, WayIn};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) type JudgingCode = Arc<dyn Fn(&[Message]) -> Result<String, Cause> + Send + Sync>;

/// Which model is the judge, and what its answers do. This is the `[judge]` table.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Judge {
    api: Api,
    /// The provider's name for the model.
    model: Option<String>,
    /// The base URL, as the provider's own SDK takes it. By default, that of the API's own provider.
    pub(crate) url: Option<String>,
    /// The environment variable that holds the API key. By default, the provider's usual one, such as
    /// `OPENAI_API_KEY`, or no key if `url` is set.
    key_env: Option<String>,
    /// How many seconds an answer may take. By default, 60.
    timeout_secs: Option<Seconds>,
    /// What happens when the judge finds that the agent has departed from what it was asked.
    pub(crate) then: OnDeparture,
    /// Whether an irreversible call waits for the judge's answer, and goes to a person if the judge
    /// finds a departure.
    pub(crate) wait: bool,
    /// The share of the agent's tokens that the judge may use in a run.
    #[schemars(range(min = 0, max = 1))]
    share: f64,
    /// How many tokens the judge may use in a run, however short the run is.
    min_tokens: u64,
    /// The ways in that this applies to. By default, it applies to all.
    pub(crate) via: OneOrMany<WayIn>,
    #[serde(skip)]
    pub(super) callable: Option<JudgingCode>,
}

/// What follows when the judge finds a departure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnDeparture {
    /// Its answers are recorded, and change nothing.
    Observe,
    /// The agent is told.
    #[default]
    Nudge,
    /// The agent is told, and its next write waits for a person.
    Ask,
}

impl Default for Judge {
    fn default() -> Self {
        Self {
            api: Api::OpenAi,
            model: None,
            url: None,
            key_env: None,
            timeout_secs: None,
            then: OnDeparture::Nudge,
            wait: false,
            share: 0.02,
            min_tokens: 12_000,
            via: OneOrMany::default(),
            callable: None,
        }
    }
}

impl Judge {
    /// Asks a model over HTTP.
    pub fn model(model: Model) -> Self {
        let Model { api, name, url, key_env, timeout_secs } = model;
        Self { api, model: Some(name), url, key_env, timeout_secs, ..Self::default() }
    }

    /// Asks `judge`, on a thread of its own. It puts the messages to a model, and gives the reply's text.
    #[must_use]
    pub fn with(
        self,
        judge: impl Fn(&[Message]) -> Result<String, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self { callable: Some(Arc::new(judge)), ..self }
    }

    /// Sets what follows when it finds a departure.
    #[must_use]
    pub fn then(self, then: OnDeparture) -> Self {
        Self { then, ..self }
    }

    /// Says whether an irreversible call waits for its answer.
    #[must_use]
    pub fn wait(self, wait: bool) -> Self {
        Self { wait, ..self }
    }

    /// Lets a run's questions take this share of its agent's tokens, or `min_tokens` if that is more.
    #[must_use]
    pub fn budget(self, share: f64, min_tokens: u64) -> Self {
        Self { share, min_tokens, ..self }
    }

    /// Sets how long an answer may take.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_secs: Some(Seconds(timeout)), ..self }
    }

    pub(super) fn time_allowed(&self) -> Duration {
        self.timeout_secs.map_or(DEFAULT_TIMEOUT, |it| it.0)
    }

    pub(super) fn allowance(&self) -> Budget {
        Budget { share: self.share, min_tokens: self.min_tokens }
    }

    pub(super) fn endpoint(&self) -> Option<Model> {
        let Self { api, url, key_env, timeout_secs, .. } = self.clone();
        Some(Model { api, name: self.model.clone()?, url, key_env, timeout_secs })
    }

    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        if !(0.0..=1.0).contains(&self.share) {
            return Err("`share` must be from 0 to 1");
        }
        if self.wait && self.then == OnDeparture::Observe {
            return Err("`wait` has no use while `then` is \"observe\"");
        }
        self.endpoint().map_or(Ok(()), |model| model.endpoint().map(drop))
    }

    /// A scan reads the tables of every way in.
    pub(crate) fn is_for(&self, way: WayIn) -> bool {
        way == WayIn::Scan || self.via.is_empty() || self.via.contains(&way)
    }

    /// Why it cannot be asked, if that is known beforehand.
    pub(crate) fn obstacle(&self) -> Option<String> {
        match self.endpoint() {
            _ if self.callable.is_some() => None,
            None => Some("it names no `model`".into()),
            Some(model) => model.key().err(),
        }
    }
}

/// Leaves the URL out, since it may hold a credential.
impl fmt::Debug for Judge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Judge")
            .field("api", &self.api)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

//! Calling the user's code.

use std::sync::Arc;

use leeway::Cause;
use leeway::loops::Embedder;
use serde::Serialize;
use serde::de::DeserializeOwned;

type Function = dyn Fn(&str) -> Result<String, Cause> + Send + Sync;

/// One function of the host's, which stands for all of the user's callables.
#[derive(Clone)]
pub struct Host(Arc<Function>);

impl Host {
    /// `function` takes the JSON `[name, argument]`, and gives what that callable returned, as JSON.
    pub fn new(function: impl Fn(&str) -> Result<String, Cause> + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }

    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        name: &str,
        argument: impl Serialize,
    ) -> Result<T, Cause> {
        Ok(serde_json::from_str(&self.0(&serde_json::to_string(&(name, argument))?)?)?)
    }
}

impl Embedder for Host {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        self.call("embed", text).ok()
    }
}

//! Calling the user's code.

use std::marker::PhantomData;
use std::sync::Arc;

use leeway::Cause;
use leeway::loops::Embedder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Request;

type Function = dyn Fn(&str) -> Result<String, Cause> + Send + Sync;

/// One function of the host's, which stands for all of a request's callables.
#[derive(Clone)]
pub struct Host(Arc<Function>);

impl Host {
    /// `function` takes `{"callable": place, "argument": …}`, and gives the JSON of what that returned.
    pub fn new(function: impl Fn(&str) -> Result<String, Cause> + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }
}

/// A parameter that is a function of the user's, which takes a `T`.
#[derive(Deserialize)]
#[serde(bound = "", expecting = "a function")]
pub(crate) struct Callable<T> {
    callable: usize,
    #[serde(skip)]
    host: Option<Host>,
    #[serde(skip)]
    takes: PhantomData<fn(T)>,
}

#[derive(Serialize)]
struct Invocation<T> {
    callable: usize,
    argument: T,
}

impl<T: Serialize> Callable<T> {
    /// Ties it to the host of its request, so that it can be called later.
    pub(crate) fn bind(self, request: &Request<'_>) -> Self {
        Self { host: request.host.clone(), ..self }
    }

    pub(crate) fn call<R: DeserializeOwned>(&self, argument: T) -> Result<R, Cause> {
        let Host(function) = self.host.as_ref().ok_or("the request had no callables")?;
        let invocation = serde_json::to_string(&Invocation { callable: self.callable, argument })?;
        Ok(serde_json::from_str(&function(&invocation)?)?)
    }
}

impl Embedder for Callable<String> {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        self.call(text.into()).ok()
    }
}

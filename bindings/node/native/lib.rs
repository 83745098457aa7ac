//! `leeway.node`: the wire's objects, for JavaScript.
//!
//! A request that may wait, for the store, a lock or the user's code, is made on a thread of this
//! module's. So the event loop is always free to run the callable that such a request waits for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, mpsc};

use leeway_wire::{Host, Object, Request};
use napi::bindgen_prelude::{Env, FnArgs, Function, Object as JsObject};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Error, Result};
use napi_derive::napi;
use tokio::runtime::{Builder, Runtime};

/// Only its pool of blocking threads is used, which grows on demand. libuv's has four, and calls
/// that wait for a busy store would starve each other and the application's own file access.
static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().thread_name("leeway").build();
    runtime.expect("a runtime without drivers asks nothing of the system")
});

/// Takes a request for one of the user's callables, and answers it through the [`Reply`].
type Callables<'a> = Function<'a, FnArgs<(String, Reply)>, ()>;

#[napi(object, object_from_js = false)]
pub struct Answer {
    /// The value, or the fault.
    pub json: String,
    pub failed: bool,
    pub handle: Option<Handle>,
}

#[napi]
pub struct Handle {
    object: Option<Arc<dyn Object>>,
}

#[napi]
impl Handle {
    /// For a request that never waits.
    #[napi]
    pub fn ask(
        &self,
        json: String,
        peers: Option<Vec<&Handle>>,
        callables: Option<Callables<'_>>,
    ) -> Result<Answer> {
        self.prepare(json, peers, callables)?()
    }

    /// Gives a promise of the answer, and keeps the process alive until then.
    #[napi]
    pub fn send<'env>(
        &self,
        env: &'env Env,
        json: String,
        peers: Option<Vec<&Handle>>,
        callables: Option<Callables<'_>>,
    ) -> Result<JsObject<'env>> {
        let request = self.prepare(json, peers, callables)?;
        let (deferred, promise) = env.create_deferred()?;
        THREADS.spawn_blocking(move || {
            let answer = request();
            deferred.resolve(move |_| answer);
        });
        Ok(promise)
    }
}

impl Handle {
    fn prepare(
        &self,
        json: String,
        peers: Option<Vec<&Handle>>,
        callables: Option<Callables<'_>>,
    ) -> Result<impl FnOnce() -> Result<Answer> + Send + use<>> {
        let object = self.object();
        let peers: Vec<_> = peers.into_iter().flatten().map(Handle::object).collect();
        let host = callables.map(host_of).transpose()?;
        Ok(move || {
            let request = Request::new(json.as_bytes(), &peers, host);
            let answer = catch_unwind(AssertUnwindSafe(|| object.ask(request)))
                .map_err(|_| Error::from_reason("Leeway panicked: see standard error"))?;
            Ok(match answer {
                Ok(leeway_wire::Answer { json, object }) => {
                    let handle = object.is_some().then(|| Handle { object });
                    Answer { json, failed: false, handle }
                }
                Err(fault) => Answer { json: fault.json(), failed: true, handle: None },
            })
        })
    }

    fn object(&self) -> Arc<dyn Object> {
        self.object.clone().expect("it is taken only when it is dropped")
    }
}

impl Drop for Handle {
    /// A run or a permit writes to the store as it goes, which the collector must not wait for.
    fn drop(&mut self) {
        let object = self.object.take();
        THREADS.spawn_blocking(move || drop(object));
    }
}

#[napi]
pub struct Reply {
    sender: mpsc::Sender<std::result::Result<String, String>>,
}

#[napi]
impl Reply {
    // Sending fails only if nothing waits for the reply any more.
    #[napi]
    pub fn resolve(&self, json: String) {
        self.sender.send(Ok(json)).ok();
    }

    #[napi]
    pub fn reject(&self, message: String) {
        self.sender.send(Err(message)).ok();
    }
}

fn host_of(callables: Callables<'_>) -> Result<Host> {
    // Weak, so that an idle supervisor does not keep the process alive.
    let function = callables.build_threadsafe_function().weak::<true>().build()?;
    Ok(Host::new(move |request| {
        let (sender, receiver) = mpsc::channel();
        let arguments = (request.to_owned(), Reply { sender });
        function.call(arguments.into(), ThreadsafeFunctionCallMode::NonBlocking);
        Ok(receiver.recv().map_err(|_| "the function never returned")??)
    }))
}

#[napi]
pub fn root() -> Handle {
    Handle { object: Some(leeway_wire::root()) }
}

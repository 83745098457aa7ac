//! The HTTP under the S3 client. It blocks, so that the client needs no runtime.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use ureq::Agent;
use ureq::http::uri::Authority;
use ureq::http::{Request, Response, Uri};

use crate::objects::ServerClock;
use crate::threads::lock;

/// Enough to send the largest result.
const TIMEOUT: Duration = Duration::from_secs(30);

/// It reaches the services that give credentials too.
#[derive(Clone, Debug, Default)]
pub(super) struct Transport {
    agents: Arc<Mutex<HashMap<Option<Authority>, Agent>>>,
    pub(super) clock: Arc<ServerClock>,
}

impl Transport {
    fn agent(&self, uri: &Uri) -> Agent {
        let mut agents = lock(&self.agents);
        let new = || crate::objects::agent(uri, TIMEOUT);
        agents.entry(uri.authority().cloned()).or_insert_with(new).clone()
    }

    fn send(&self, request: Request<&[u8]>) -> Result<HttpResponse, ureq::Error> {
        let agent = self.agent(request.uri());
        let reply = match request.method().is_safe() {
            true => agent.run(request.map(drop))?,
            false => agent.run(request)?,
        };
        let (parts, mut body) = reply.into_parts();
        self.clock.note(&parts.headers);
        Ok(Response::from_parts(parts, body.with_config().read_to_vec()?.into()))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (parts, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let reply = self.send(Request::from_parts(parts, &body));
        reply.map_err(|cause| HttpError::new(HttpErrorKind::Unknown, cause))
    }
}

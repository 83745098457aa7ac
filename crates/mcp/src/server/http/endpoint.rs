//! Requests to the endpoint, and the session that the earlier era keeps there.
//!
//! A call that may write is never sent a second time.

use std::sync::Arc;
use std::time::Duration;

use hyper::header::WWW_AUTHENTICATE;
use hyper::{HeaderMap, Method, StatusCode};
use leeway::Outcome;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::connection::{Connection, Response};
use super::headers::VERSION;
use super::stream::{self, StreamPosition};
use crate::Error;
use crate::message::{CALL, INITIALIZE, METHOD_NOT_FOUND, RawMap, RpcId, RpcMessage, unique};
use crate::router::Router;

const SESSION: &str = "mcp-session-id";
const INITIALIZED: &str = "notifications/initialized";
/// How often in a row a stream is reopened without anything new coming of it.
const RECONNECTIONS: usize = 5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Endpoint {
    connection: Connection,
    router: Arc<Router>,
    handshake: Mutex<Option<Handshake>>,
    renewing: tokio::sync::Mutex<()>,
    listener: Mutex<Option<AbortHandle>>,
}

#[derive(Clone)]
struct Handshake {
    request: RpcMessage,
    /// The session's id and the agreed version.
    headers: HeaderMap,
}

impl Endpoint {
    pub fn new(url: &str, headers: &[String], router: &Arc<Router>) -> Result<Self, Error> {
        Ok(Self {
            connection: Connection::new(url, headers)?,
            router: Arc::clone(router),
            handshake: Mutex::default(),
            renewing: Default::default(),
            listener: Mutex::default(),
        })
    }

    pub fn has_handshake(&self) -> bool {
        self.handshake.lock().is_some()
    }

    /// Sends a request, and sees to it that the router hears of its end.
    pub async fn request(
        self: Arc<Self>,
        id: RpcId,
        request: RpcMessage,
        mirrored: Option<HeaderMap>,
        may_write: bool,
    ) {
        let answer = match mirrored {
            Some(headers) => self.ask(&request, headers).await,
            None if request.is(INITIALIZE) => self.initialize(&request).await,
            None if may_write => self.ask_once_in_session(&request).await,
            None => self.ask_in_session(&request).await,
        };
        match answer {
            Ok(answer) => self.router.route(answer),
            Err(outcome) => self.router.report_lost(&id, outcome),
        }
    }

    /// Sends a notification or a response.
    pub async fn notify(
        self: &Arc<Self>,
        message: &RpcMessage,
        mirrored: Option<HeaderMap>,
    ) -> Result<(), String> {
        let sent = self.post(message, mirrored.unwrap_or_else(|| self.session())).await;
        sent.map_err(|outcome| outcome.error().unwrap_or_default().to_owned())?;
        if message.is(INITIALIZED) {
            let endpoint = Arc::clone(self);
            let headers = self.session();
            let listening = async move { endpoint.follow(None, headers, Default::default()).await };
            self.replace_listener(Some(tokio::spawn(listening).abort_handle()));
        }
        Ok(())
    }

    pub async fn leave(&self) {
        self.replace_listener(None);
        let headers = self.session();
        if headers.contains_key(SESSION) {
            let _ = self.connection.send(Method::DELETE, headers, "").await;
        }
    }

    fn replace_listener(&self, new: Option<AbortHandle>) {
        if let Some(old) = std::mem::replace(&mut *self.listener.lock(), new) {
            old.abort();
        }
    }

    fn session(&self) -> HeaderMap {
        self.handshake.lock().as_ref().map(|it| it.headers.clone()).unwrap_or_default()
    }

    async fn initialize(&self, request: &RpcMessage) -> Result<RpcMessage, Outcome> {
        let response = self.post(request, HeaderMap::new()).await?;
        let mut headers = HeaderMap::new();
        if let Some(session) = response.headers().get(SESSION) {
            headers.insert(SESSION, session.clone());
        }
        let answer = self.answer(request, response, headers.clone()).await?;
        let version = answer.result.as_ref().and_then(|result| result.member("protocolVersion"));
        if let Some(version) = version.and_then(|it| it.as_prose().parse().ok()) {
            headers.insert(VERSION, version);
            *self.handshake.lock() = Some(Handshake { request: request.clone(), headers });
        }
        Ok(answer)
    }

    /// A client on stdio cannot know that a session has expired, so a new one is started for it.
    async fn ask_in_session(self: &Arc<Self>, request: &RpcMessage) -> Result<RpcMessage, Outcome> {
        let headers = self.session();
        let response = self.post(request, headers.clone()).await?;
        if response.status() != StatusCode::NOT_FOUND || !headers.contains_key(SESSION) {
            return self.answer(request, response, headers).await;
        }
        self.renew(&headers).await?;
        self.ask(request, self.session()).await
    }

    /// A session can end while a tool runs, so a call is not sent again after a 404. A ping finds
    /// out beforehand whether the session has expired.
    async fn ask_once_in_session(
        self: &Arc<Self>,
        request: &RpcMessage,
    ) -> Result<RpcMessage, Outcome> {
        let headers = self.session();
        if headers.contains_key(SESSION) {
            let ping = RpcMessage::request(&unique("leeway-").into(), "ping", &RawMap::default());
            let pinged = timeout(PING_TIMEOUT, async {
                let response = self.post(&ping, headers.clone()).await.ok()?;
                let status = response.status();
                stream::read(response, ping.asks(), &self.router, &mut Default::default()).await;
                Some(status)
            });
            if pinged.await == Ok(Some(StatusCode::NOT_FOUND)) {
                self.renew(&headers).await?;
            }
        }
        self.ask(request, self.session()).await
    }

    /// Replaces the session that has these headers, unless another request has done so.
    async fn renew(self: &Arc<Self>, headers: &HeaderMap) -> Result<(), Outcome> {
        let _alone = self.renewing.lock().await;
        let expired = self.handshake.lock().clone().filter(|it| it.headers == *headers);
        let Some(expired) = expired else { return Ok(()) };
        let unsent = |why: &str| Outcome::NotApplied(format!("the session expired, and {why}"));
        let renewed = self.initialize(&expired.request).await;
        renewed.map_err(|outcome| unsent(outcome.error().unwrap_or_default()))?;
        let initialized = RpcMessage::notification(INITIALIZED, &RawMap::default());
        self.notify(&initialized, None).await.map_err(|why| unsent(&why))
    }

    async fn ask(&self, request: &RpcMessage, headers: HeaderMap) -> Result<RpcMessage, Outcome> {
        self.answer(request, self.post(request, headers.clone()).await?, headers).await
    }

    async fn post(&self, message: &RpcMessage, headers: HeaderMap) -> Result<Response, Outcome> {
        self.connection.send(Method::POST, headers, &message.text).await
    }

    async fn answer(
        &self,
        request: &RpcMessage,
        response: Response,
        headers: HeaderMap,
    ) -> Result<RpcMessage, Outcome> {
        let id = request.asks();
        let mut position = StreamPosition::default();
        if !response.status().is_success() {
            return rejection(request, response, headers.contains_key(SESSION)).await;
        }
        let mut answer = stream::read(response, id, &self.router, &mut position).await;
        if answer.is_none() && position.last_event.is_some() {
            answer = self.follow(id, headers, position).await;
        }
        answer.ok_or_else(|| Outcome::Abandoned("the server's stream ended with no answer".into()))
    }

    /// Reads a stream from `position` on, however often it is closed, up to the answer to `id`.
    async fn follow(
        &self,
        id: Option<&RpcId>,
        mut headers: HeaderMap,
        mut position: StreamPosition,
    ) -> Option<RpcMessage> {
        let mut tries = 0;
        while tries < RECONNECTIONS {
            let before = position.last_event.clone();
            if let Some(event) = &before {
                headers.insert("last-event-id", event.clone());
            }
            if before.is_some() || tries > 0 {
                tokio::time::sleep(position.pause.max(SHORTEST_PAUSE)).await;
            }
            tries += 1;
            match self.connection.send(Method::GET, headers.clone(), "").await {
                Ok(response) if response.status().is_success() => {
                    let answer = stream::read(response, id, &self.router, &mut position).await;
                    if answer.is_some() {
                        return answer;
                    } else if position.last_event != before || id.is_none() {
                        tries = 1;
                    }
                }
                Ok(response) if !response.status().is_server_error() => return None,
                Ok(_) | Err(_) => {}
            }
        }
        None
    }
}

/// What a status other than success means for a request.
async fn rejection(
    request: &RpcMessage,
    response: Response,
    is_in_session: bool,
) -> Result<RpcMessage, Outcome> {
    let id = request.asks();
    let status = response.status();
    let is_challenge = response.headers().contains_key(WWW_AUTHENTICATE);
    let body = stream::whole(response).await.unwrap_or_default();
    let error = body.error.filter(|error| error.member("code").is_some());
    let why = format!("the server answered HTTP {status}");
    let why = match error {
        // An error that does not name the call may be a gateway's, and so is not the call's end.
        Some(error) if body.id.as_ref() == id || !request.is(CALL) => {
            return Ok(RpcMessage::error(id, &error));
        }
        Some(error) => format!("{why}: {error}"),
        // This is how a client that probes for the stateless era learns to fall back.
        None if status == StatusCode::NOT_FOUND && !request.is(CALL) => {
            return Ok(RpcMessage::failure(id, METHOD_NOT_FOUND, &why));
        }
        None => why,
    };
    Err(match status.as_u16() {
        // These fault the credentials or the HTTP request itself, which is judged before any tool
        // starts. Any other status may also come after one has run.
        401 | 405 | 407 | 411 | 414 | 415 | 421 | 426 | 431 => Outcome::NotApplied(why),
        403 if is_challenge => Outcome::NotApplied(why),
        404 if is_in_session => Outcome::Abandoned(why),
        408 | 499 => Outcome::Abandoned(why),
        400..500 => Outcome::Failed(why),
        _ => Outcome::Abandoned(why),
    })
}

//! Requests to the endpoint, and the session that the earlier era keeps there.
//!
//! A request is sent a second time only if the server has said that it did not take the first.

use std::sync::Arc;
use std::time::Duration;

use hyper::{HeaderMap, Method, StatusCode};
use leeway::{Json, Outcome};
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::connection::{Connection, Response};
use super::headers::VERSION;
use super::stream::{self, Place};
use crate::Error;
use crate::message::{INITIALIZE, Id, METHOD_NOT_FOUND, Message, Object};
use crate::switchboard::Switchboard;

const SESSION: &str = "mcp-session-id";
const INITIALIZED: &str = "notifications/initialized";
/// How often in a row a stream is reopened without anything new coming of it.
const RECONNECTIONS: usize = 5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Endpoint {
    connection: Connection,
    board: Arc<Switchboard>,
    handshake: Mutex<Option<Handshake>>,
    renewing: tokio::sync::Mutex<()>,
    listener: Mutex<Option<AbortHandle>>,
}

#[derive(Clone)]
struct Handshake {
    request: Message,
    /// The session's id and the agreed version.
    headers: HeaderMap,
}

impl Endpoint {
    pub fn new(url: &str, headers: &[String], board: &Arc<Switchboard>) -> Result<Self, Error> {
        let connection = Connection::new(url, headers)?;
        let (handshake, renewing, listener) = Default::default();
        Ok(Self { connection, board: Arc::clone(board), handshake, renewing, listener })
    }

    pub fn has_handshake(&self) -> bool {
        self.handshake.lock().is_some()
    }

    /// Sends a request, and sees to it that the switchboard hears of its end.
    pub async fn exchange(self: Arc<Self>, id: Id, request: Message, mirrored: Option<HeaderMap>) {
        let answer = match mirrored {
            Some(headers) => self.ask(&request, headers).await,
            None if request.is(INITIALIZE) => self.shake_hands(&request).await,
            None => self.ask_in_session(&request).await,
        };
        match answer {
            Ok(answer) => self.board.hear(answer),
            Err(outcome) => self.board.lose(&id, outcome),
        }
    }

    /// Sends a notification or a response.
    pub async fn notify(
        self: &Arc<Self>,
        message: &Message,
        mirrored: Option<HeaderMap>,
    ) -> Result<(), String> {
        let sent = self.post(message, mirrored.unwrap_or_else(|| self.session())).await;
        sent.map_err(|outcome| outcome.error().unwrap_or_default().to_owned())?;
        if message.is(INITIALIZED) {
            let (endpoint, headers) = (Arc::clone(self), self.session());
            let listening = async move { endpoint.follow(None, headers, Place::default()).await };
            self.listener
                .lock()
                .replace(tokio::spawn(listening).abort_handle())
                .inspect(|it| it.abort());
        }
        Ok(())
    }

    pub async fn leave(&self) {
        self.listener.lock().take().inspect(|listener| listener.abort());
        let headers = self.session();
        if headers.contains_key(SESSION) {
            let _ = self.connection.send(Method::DELETE, headers, "").await;
        }
    }

    fn session(&self) -> HeaderMap {
        self.handshake.lock().as_ref().map(|it| it.headers.clone()).unwrap_or_default()
    }

    async fn shake_hands(&self, request: &Message) -> Result<Message, Outcome> {
        let (response, mut headers) =
            (self.post(request, HeaderMap::new()).await?, HeaderMap::new());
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
    async fn ask_in_session(self: &Arc<Self>, request: &Message) -> Result<Message, Outcome> {
        let headers = self.session();
        let response = self.post(request, headers.clone()).await?;
        if response.status() != StatusCode::NOT_FOUND || !headers.contains_key(SESSION) {
            return self.answer(request, response, headers).await;
        }
        let alone = self.renewing.lock().await;
        let expired = self.handshake.lock().clone().filter(|it| it.headers == headers);
        if let Some(expired) = expired {
            let unsent = |why: &str| Outcome::NotApplied(format!("the session expired, and {why}"));
            let renewed = self.shake_hands(&expired.request).await;
            renewed.map_err(|outcome| unsent(outcome.error().unwrap_or_default()))?;
            let initialized = Message::notification(INITIALIZED, &Object::default());
            self.notify(&initialized, None).await.map_err(|why| unsent(&why))?;
        }
        drop(alone);
        self.ask(request, self.session()).await
    }

    async fn ask(&self, request: &Message, headers: HeaderMap) -> Result<Message, Outcome> {
        self.answer(request, self.post(request, headers.clone()).await?, headers).await
    }

    async fn post(&self, message: &Message, headers: HeaderMap) -> Result<Response, Outcome> {
        self.connection.send(Method::POST, headers, &message.text).await
    }

    async fn answer(
        &self,
        request: &Message,
        response: Response,
        headers: HeaderMap,
    ) -> Result<Message, Outcome> {
        let (id, status, mut place) = (request.asks(), response.status(), Place::default());
        if !status.is_success() {
            let error = stream::whole(response).await.and_then(|message| message.error);
            return rejection(id, status, error);
        }
        let mut answer = stream::read(response, id, &self.board, &mut place).await;
        if answer.is_none() && place.last_event.is_some() {
            answer = self.follow(id, headers, place).await;
        }
        answer.ok_or_else(|| Outcome::Abandoned("the server's stream ended with no answer".into()))
    }

    /// Reads a stream from `place` on, however often it is closed, up to the answer to `id`.
    async fn follow(
        &self,
        id: Option<&Id>,
        mut headers: HeaderMap,
        mut place: Place,
    ) -> Option<Message> {
        let mut tries = 0;
        while tries < RECONNECTIONS {
            let before = place.last_event.clone();
            if let Some(event) = &before {
                headers.insert("last-event-id", event.clone());
            }
            if before.is_some() || tries > 0 {
                tokio::time::sleep(place.pause.max(SHORTEST_PAUSE)).await;
            }
            tries += 1;
            match self.connection.send(Method::GET, headers.clone(), "").await {
                Ok(response) if response.status().is_success() => {
                    if let Some(answer) = stream::read(response, id, &self.board, &mut place).await
                    {
                        return Some(answer);
                    } else if place.last_event != before || id.is_none() {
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
fn rejection(id: Option<&Id>, status: StatusCode, error: Option<Json>) -> Result<Message, Outcome> {
    let why = format!("the server answered HTTP {status}");
    match error.filter(|error| error.member("code").is_some()) {
        Some(error) => Ok(Message::error(id, &error)),
        // This is how a client that probes for the stateless era learns to fall back.
        None if status == StatusCode::NOT_FOUND => Ok(Message::failure(id, METHOD_NOT_FOUND, &why)),
        None if status.is_server_error()
            || status.is_redirection()
            || status == StatusCode::REQUEST_TIMEOUT =>
        {
            Err(Outcome::Abandoned(why))
        }
        None => Err(Outcome::NotApplied(why)),
    }
}

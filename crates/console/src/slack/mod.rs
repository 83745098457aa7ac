//! Posts each review in a Slack channel, takes Approve and Reject from there, and keeps the message
//! true however the review changes.
//!
//! The outbox has one console post a review. Where the message is goes in the store, so that any
//! console can update it.

mod actions;
mod api;
pub(crate) mod blocks;
mod keeper;
mod message;

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};

use leeway::config::SlackConfig;
use leeway::ledger::{Event, Fingerprint};
use leeway::oversight::Post;
use leeway::{ReviewId, Supervisor};
use ring::hmac;
use serde_json::{Value, json};

pub(crate) use self::actions::take_action;
use self::api::{Failure, Method};
use crate::alerts::{Alert, Change, Recipient, Subject};
use crate::{SetupError, wording};

const QUEUED_TASKS: usize = 10_000;

pub(crate) struct Slack {
    supervisor: Supervisor,
    channel: String,
    people: BTreeMap<String, String>,
    signing_key: hmac::Key,
    post: Method,
    update: Method,
    whisper: Method,
    tasks: SyncSender<Task>,
    /// Until it is started.
    queue: Mutex<Option<Receiver<Task>>>,
}

enum Task {
    Refresh(ReviewId),
    /// Tells one person why their press did nothing.
    Refuse {
        channel: String,
        user: String,
        why: String,
    },
}

/// Slack, with the address of the console that its messages link to.
#[derive(Clone)]
pub(crate) struct Channel {
    slack: Arc<Slack>,
    console: Option<String>,
}

impl Slack {
    pub fn new(config: &SlackConfig, supervisor: &Supervisor) -> Result<Self, SetupError> {
        // A display name can be changed by anybody, to anybody's.
        let is_an_id = |id: &str| {
            id.len() > 1
                && id.starts_with(['U', 'W'])
                && id.bytes().all(|it| it.is_ascii_alphanumeric())
        };
        let people =
            config.people.iter().map(|(id, name)| (id.trim().to_uppercase(), name.clone()));
        let people: BTreeMap<_, _> = people.collect();
        if let Some((id, _)) =
            people.iter().find(|(id, name)| !is_an_id(id) || name.trim().is_empty())
        {
            let why = format!(
                "`slack.people` takes a member id such as U0123456789, and a name; see {id:?}"
            );
            return Err(SetupError::Setting(why));
        }
        let secret = crate::secret("`slack`", "signing_secret_env", &config.signing_secret_env)?;
        let (tasks, queue) = sync_channel(QUEUED_TASKS);
        Ok(Self {
            supervisor: supervisor.clone(),
            channel: config.channel.trim().into(),
            people,
            signing_key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            post: Method::new(config, "chat.postMessage")?,
            update: Method::new(config, "chat.update")?,
            whisper: Method::new(config, "chat.postEphemeral")?,
            tasks,
            queue: Mutex::new(Some(queue)),
        })
    }

    /// Starts to keep the messages true, and gives what posts new ones.
    pub fn start(self: &Arc<Self>, console: Option<&str>) -> Result<Channel, SetupError> {
        let channel = Channel { slack: Arc::clone(self), console: console.map(Into::into) };
        if let Some(queue) = self.queue.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let kept = channel.clone();
            crate::spawn("slack", move || keeper::run(&kept, &queue))?;
        }
        Ok(channel)
    }

    fn ask(&self, task: Task) {
        if self.tasks.try_send(task).is_err() {
            tracing::warn!("too much waits to be sent to Slack, so a message may be out of date");
        }
    }
}

impl Channel {
    /// Posts a review that is still open, unless it has a message.
    fn post(&self, id: &ReviewId) -> Result<(), Failure> {
        let Slack { supervisor, channel, post, .. } = &*self.slack;
        let review = supervisor.review(id)?;
        if wording::ending(&review).is_some() || supervisor.post_of(&review)?.is_some() {
            return Ok(());
        }
        let mut message = message::of(&review, self.console.as_deref());
        let fingerprint = fingerprint(&message);
        message["channel"] = json!(channel);
        message["unfurl_links"] = json!(false);
        let answer = post.call(&message)?;
        let [channel, message] =
            ["channel", "ts"].map(|it| answer[it].as_str().unwrap_or_default().into());
        Ok(supervisor.note_post(&review, &Post { channel, message, fingerprint })?)
    }

    /// An update tells nobody, so an escalation gets a reply that the whole channel sees.
    fn call_on(&self, id: &ReviewId, role: &str) -> Result<(), Failure> {
        let Slack { supervisor, post, .. } = &*self.slack;
        let review = supervisor.review(id)?;
        // Its opening may be older than the app.
        let Some(posted) = supervisor.post_of(&review)? else { return self.post(id) };
        let news =
            blocks::brief(&format!("Nobody has answered in time, so `{role}` may answer too."));
        let reply = json!({
            "channel": posted.channel, "thread_ts": posted.message, "reply_broadcast": true,
            "text": "A review has escalated", "blocks": [news],
        });
        post.call(&reply).map(drop)
    }

    /// Brings a review's message up to date, and says whether it was behind.
    fn refresh(&self, id: &ReviewId) -> Result<bool, Failure> {
        let Slack { supervisor, update, .. } = &*self.slack;
        let review = supervisor.review(id)?;
        let mut message = message::of(&review, self.console.as_deref());
        let fingerprint = fingerprint(&message);
        let Some(post) = supervisor.post_of(&review)?.filter(|it| it.fingerprint != fingerprint)
        else {
            return Ok(false);
        };
        message["channel"] = json!(post.channel);
        message["ts"] = json!(post.message);
        update.call(&message)?;
        supervisor.note_post(&review, &Post { fingerprint, ..post })?;
        Ok(true)
    }
}

impl Recipient for Channel {
    fn wants(&self, event: &Event) -> bool {
        !matches!(event, Event::AlarmRaised(_))
    }

    fn send(&self, alert: &Alert) -> Result<(), String> {
        let Some(id) = alert.subject.review_id() else { return Ok(()) };
        let sent = match &alert.subject {
            Subject::Review(..) => self.post(id),
            Subject::Change(_, Change::Escalated(role)) => self.call_on(id, role),
            _ => self.refresh(id).map(drop),
        };
        sent.map(|()| self.slack.ask(Task::Refresh(id.clone()))).map_err(|it| it.to_string())
    }
}

/// The first block is left out, since it has a link that may differ from console to console.
fn fingerprint(message: &Value) -> Fingerprint {
    let blocks = message["blocks"].as_array().into_iter().flatten().skip(1);
    Fingerprint::of(&[&blocks.map(Value::to_string).collect::<String>()])
}

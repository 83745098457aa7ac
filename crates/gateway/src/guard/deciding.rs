//! Decides what becomes of a reply's held calls, waits for people, and asks the model again.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use leeway::loops::Level;
use leeway::relay::{CallGuard, HeldTurn, Scene};
use leeway_core::links::Owed;
use leeway_formats::{Fate, HeldCall, ReplyHolder, Splice, Unsent, Voice};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::{Guard, GuardedTurn, Guarding};
use crate::error::GatewayError;

/// How often the model is asked again for one request, before its turn is ended for it.
const MOST_FOLLOW_UPS: usize = 3;
/// How often a call that waits looks whether it may go on.
const POLL: Duration = Duration::from_millis(200);
/// The alarm's own words quote the run, and a note beside the last result has given them already.
const BLOCKED: &str = "It was not made, since it would only go on with a loop. Do something else.";

/// A turn whose calls are taken back, if it is dropped before the client is given them.
struct Undelivered {
    guard: Arc<Guard>,
    scene: Scene,
    turn: HeldTurn,
}

impl Guarding {
    /// The rest of the reply. `request` is what the provider has answered.
    pub(super) async fn decide(
        mut self: Box<Self>,
        mut splice: Splice,
        mut request: Bytes,
    ) -> Result<Bytes, GatewayError> {
        self.locate();
        let deadline = Instant::now() + self.guard.approval_wait;
        let mut follow_ups = 0;
        let mut judged = loop {
            let (calls, is_stopped) = self.check_for_loops(splice.calls());
            self.wait_for_judge(&calls).await;
            let judged = self.judge(calls, deadline).await?;
            splice.settle(judged.turn.fates());
            let goes_on =
                !is_stopped && !judged.turn.ends_the_turn() && follow_ups < MOST_FOLLOW_UPS;
            let Some(follow_up) = goes_on.then(|| splice.follow_up(&request)).flatten() else {
                break judged;
            };
            request = follow_up.into();
            follow_ups += 1;
            match self.ask_again(&request).await {
                Ok(reply) => splice.join(reply),
                Err(why) => {
                    tracing::warn!(run = %self.scene.run, "the model was not asked again, so its turn ends: {why}");
                    break judged;
                }
            }
        };
        self.link(&splice).await?;
        judged.turn = HeldTurn::default();
        let voice = match &self.gateway.stop_text {
            _ if self.turn.as_ref().is_some_and(|turn| turn.is_structured) => Voice::Structured,
            Some(words) => Voice::Discreet(words),
            None => Voice::Plain,
        };
        Ok(splice.render(voice).into())
    }

    /// Gives each call its fate if it would only go on with a loop, and says whether that stops the run.
    fn check_for_loops(&mut self, calls: Vec<HeldCall>) -> (Vec<(HeldCall, Option<Fate>)>, bool) {
        let mut is_stopped = false;
        let check = |call: HeldCall| {
            let Some(GuardedTurn { looping: Some(conversation), tenant, run, opinions, .. }) =
                &mut self.turn
            else {
                return (call, None);
            };
            let alarm = conversation.check(&call.tool, &call.arguments);
            let Some(mut alarm) =
                alarm.filter(|it| !opinions.as_ref().is_some_and(|all| all.lifts(it)))
            else {
                return (call, None);
            };
            is_stopped |= alarm.level == Level::Stop;
            self.gateway.alarms.admit(*tenant, run, &mut alarm);
            self.gateway.recorder.raise(run.id(), alarm);
            (call, Some(Fate::Withhold { text: BLOCKED.into(), is_error: true }))
        };
        let calls = calls.into_iter().map(check).collect();
        (calls, is_stopped)
    }

    /// Asks about each guarded action, if the settings say so. The run that judges them has the answers.
    async fn wait_for_judge(&self, calls: &[(HeldCall, Option<Fate>)]) {
        let Some((judge, turn)) = self.gateway.judge.as_ref().zip(self.turn.as_ref()) else {
            return;
        };
        let Some(conversation) = turn.held_for_judge.as_ref().map(|it| it.conversation()) else {
            return;
        };
        for (HeldCall { tool, arguments, .. }, _) in calls.iter().filter(|(_, fate)| fate.is_none())
        {
            let questioner =
                conversation.questioner().filter(|_| self.guard.calls.may_apply_at_once(tool));
            let question = questioner
                .and_then(|it| it.before_action(conversation.messages(), tool, arguments));
            if let Some(question) = question {
                let (judge, run) = (Arc::clone(judge), self.scene.run.clone());
                let _ = spawn_blocking(move || judge.ask(&run, question)).await;
            }
        }
    }

    async fn judge(
        &mut self,
        calls: Vec<(HeldCall, Option<Fate>)>,
        deadline: Instant,
    ) -> Result<Undelivered, GatewayError> {
        let tools = Vec::from_iter(calls.iter().map(|(call, _)| call.tool.clone()));
        let mut turn = self.guard.calls.sort_at_once(&self.scene, calls);
        self.doubt.iter().for_each(|doubt| turn.fail(doubt));
        let mut judged =
            Undelivered { guard: Arc::clone(&self.guard), scene: self.scene.clone(), turn };
        let may_wait = || Instant::now() < deadline && !self.gateway.control.is_closing();
        while !judged.turn.is_settled() {
            let (body, waits) = (self.body.clone(), may_wait());
            let before = Vec::from_iter(judged.turn.waits());
            (judged, ()) = judged
                .with(move |calls, scene, turn| calls.judge(scene, &body, turn, waits))
                .await?;
            for wait in judged.turn.waits().filter(|it| !before.contains(it)) {
                tracing::warn!(run = %self.scene.run, "{wait}");
            }
            let mut may_go_on = judged.turn.is_settled();
            while !may_go_on && may_wait() {
                sleep(POLL).await;
                (judged, may_go_on) = judged.with(|calls, _, turn| calls.may_go_on(turn)).await?;
            }
        }
        if let Some(run) = judged.turn.run() {
            self.scene.run = run.clone();
        }
        // The reasons are in the ledger, where they are masked as the settings say.
        for (tool, _) in
            tools.iter().zip(judged.turn.fates()).filter(|it| matches!(it.1, Fate::Withhold { .. }))
        {
            tracing::warn!(run = %self.scene.run, "held back a call to `{tool}`");
        }
        Ok(judged)
    }

    async fn ask_again(&self, request: &Bytes) -> Result<Splice, String> {
        let turn = self.turn.as_ref().ok_or("its request could not be read")?;
        let dialect = self.scene.dialect;
        let (mut relay, is_stream) =
            self.gateway.follow_up(dialect, &self.head, request, turn).await?;
        let mut holder = ReplyHolder::holding_all(dialect, is_stream);
        self.read_to_end(&mut relay, &mut holder).await.map_err(|error| error.to_string())?;
        self.splice_of(holder).map_err(|error| GatewayError::from(error).to_string())
    }

    /// Stores what a provider that holds the history is owed, for whichever replica has the next request.
    async fn link(&self, splice: &Splice) -> Result<(), GatewayError> {
        let kept_as = self
            .turn
            .as_ref()
            .and_then(|turn| turn.kept_as.as_ref())
            .filter(|_| splice.is_changed());
        let Some(name) = kept_as.and_then(|it| it.as_deref().or(splice.id())) else {
            return Ok(());
        };
        let Unsent { parent, items } = splice.unsent();
        let owed = Owed { name: name.into(), parent, items, note: splice.edits() };
        let linked = match self.linking() {
            Some(linking) => linking.link(name.into(), Some(owed)).await,
            None => Err(self.doubt.clone().unwrap_or_default()),
        };
        // A client that sends its whole history needs no link.
        match linked {
            Err(why) if self.scene.link.is_some() || self.doubt.is_some() => {
                Err(GatewayError::Store(why))
            }
            _ => Ok(()),
        }
    }
}

impl Undelivered {
    /// Does `work` on another thread, where it is also dropped if nobody waits any more.
    async fn with<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&CallGuard, &Scene, &mut HeldTurn) -> T + Send + 'static,
    ) -> Result<(Self, T), GatewayError> {
        let work = move || {
            let outcome = work(&self.guard.calls, &self.scene, &mut self.turn);
            (self, outcome)
        };
        spawn_blocking(work).await.map_err(|error| GatewayError::Store(error.to_string()))
    }
}

impl Drop for Undelivered {
    fn drop(&mut self) {
        if let Some(runtime) = Handle::try_current().ok().filter(|_| self.turn.has_started()) {
            let (guard, scene) = (Arc::clone(&self.guard), self.scene.clone());
            let mut turn = std::mem::take(&mut self.turn);
            runtime.spawn_blocking(move || guard.calls.withdraw(&scene, &mut turn));
        }
    }
}

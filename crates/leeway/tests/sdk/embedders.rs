//! The user's embedder never runs while a run is locked.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leeway::loops::{Alarm, Embedder, Kind, Step};
use leeway::{Run, Supervisor, Tool};
use serde_json::json;

use crate::probe::Probe;
use crate::world::{call, eventually};

const THOUGHTS: [&str; 6] = [
    "Perhaps the refund policy lives elsewhere.",
    "Maybe returns are described on another page.",
    "Money back terms could be filed differently.",
    "Reimbursement rules might sit under support.",
    "Somewhere a cancellation clause must exist.",
    "One more lookup should uncover compensation details.",
];

/// Finds all texts alike, once it is let go on.
#[derive(Default)]
struct Stuck {
    texts: Mutex<Vec<String>>,
    gate: Mutex<Option<(Sender<()>, Receiver<()>)>>,
    panics: bool,
}

impl Embedder for Stuck {
    fn embed(&self, text: &str) -> Option<Vec<f32>> {
        self.texts.lock().unwrap().push(text.into());
        assert!(!self.panics, "the embedder is broken");
        let gate = self.gate.lock().unwrap().take();
        if let Some((entered, let_go)) = gate {
            entered.send(()).unwrap();
            let_go.recv().unwrap();
        }
        Some(vec![1.0, 0.0])
    }
}

fn supervisor(store: &Arc<Probe>, embedder: &Arc<Stuck>) -> Supervisor {
    let search = Tool::new("find")
        .effect(leeway::EffectKind::ReadOnly)
        .run(|_: serde_json::Value, _| Ok("No results."));
    let builder = store.builder().lease(Duration::from_millis(300)).tool(search);
    builder.embedder(embedder.clone()).build().unwrap()
}

fn search(run: &Run) -> Vec<Option<Alarm>> {
    let turn = |thought: &str| {
        let call = call("find", &json!({"query": thought}));
        run.start_turn(thought, std::slice::from_ref(&call)).unwrap();
        run.dispatch(call).unwrap().notes.alarm
    };
    THOUGHTS.map(turn).into()
}

#[test]
fn a_stuck_embedder_holds_up_no_lease_and_no_other_call() {
    let store = Probe::new();
    let (entered, has_entered) = channel();
    let (let_go, is_let_go) = channel();
    let embedder =
        Arc::new(Stuck { gate: Mutex::new(Some((entered, is_let_go))), ..Stuck::default() });
    let supervisor = supervisor(&store, &embedder);
    let stuck = supervisor.run("stuck").open().unwrap();
    let _other = supervisor.run("other").open().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| search(&stuck));
        has_entered.recv().unwrap();
        let before = store.renewals.load(SeqCst);
        let answered = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| answered.fetch_add(stuck.history().unwrap().len(), SeqCst));
            let let_go = on_drop(let_go);
            eventually(|| store.renewals.load(SeqCst) >= before + 8 && answered.load(SeqCst) > 0);
            drop(let_go);
        });
    });
}

/// Lets the embedder go even if the test fails, so that it ends.
fn on_drop(let_go: Sender<()>) -> impl Drop {
    struct LetGo(Sender<()>);
    impl Drop for LetGo {
        fn drop(&mut self) {
            self.0.send(()).unwrap();
        }
    }
    LetGo(let_go)
}

#[test]
fn a_run_embeds_the_same_texts_and_raises_the_same_alarms_as_a_bare_detector() {
    let in_a_run = Arc::new(Stuck::default());
    let alarms = search(&supervisor(&Probe::new(), &in_a_run).run("r").open().unwrap());

    let bare = Arc::new(Stuck::default());
    let mut detector = supervisor(&Probe::new(), &bare).detector();
    let expected = THOUGHTS.map(|thought| {
        let arguments = json!({"query": thought}).to_string();
        let mut step = Step::new("find", &arguments, "No results.");
        step.thought = thought;
        detector.record(&step)
    });

    let kinds =
        |alarms: &[Option<Alarm>]| Vec::from_iter(alarms.iter().map(|it| Some(it.as_ref()?.kind)));
    assert_eq!(kinds(&alarms), kinds(&expected));
    assert!(kinds(&alarms).contains(&Some(Kind::RepeatedThought)), "{alarms:?}");
    assert_eq!(*in_a_run.texts.lock().unwrap(), *bare.texts.lock().unwrap());
}

#[test]
fn an_embedder_that_panics_costs_no_result() {
    let embedder = Arc::new(Stuck { panics: true, ..Stuck::default() });
    search(&supervisor(&Probe::new(), &embedder).run("r").open().unwrap());
    assert!(!embedder.texts.lock().unwrap().is_empty());
}

//! Following a framework's transcript, and taking a person's answers from a framework.

#![expect(clippy::unwrap_used, reason = "tests")]

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use leeway::config::Config;
use leeway::conversation::{
    Conversation, Conversations, Interrupts, NextInterrupt, NodeExecution, Transcript, Turn,
};
use leeway::loops::Speaker;
use leeway::{
    Arguments, Call, Decision, EffectKind, Error, Json, ReviewId, Run, Source, Supervisor, Tool,
    ToolError,
};
use serde_json::json;
use tempfile::TempDir;

const GATED: &str = "[interrupt_on]\npay = true";

struct Bank {
    folder: TempDir,
    payments: Arc<AtomicUsize>,
}

impl Bank {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), payments: Arc::default() }
    }

    fn supervisor(&self, toml: &str) -> Supervisor {
        let payments = Arc::clone(&self.payments);
        let pay = Tool::new("pay").effect(EffectKind::Irreversible);
        let pay = pay.run(move |_: Json, _| Ok(payments.fetch_add(1, Ordering::Relaxed)));
        let store = format!("sqlite:///{}", self.folder.path().join("store.db").display());
        let builder = Supervisor::builder().config(Config::parse(toml).unwrap());
        builder.store(store).tool(pay).build().unwrap()
    }

    fn worker(&self) -> Conversations {
        Conversations::new(self.supervisor(""))
    }

    fn gated(&self) -> Conversation {
        Conversation::new(self.supervisor(GATED).run("chat").open().unwrap())
    }

    fn payments(&self) -> usize {
        self.payments.load(Ordering::Relaxed)
    }
}

fn pay(id: &str, amount: u32) -> Call {
    Call::new("pay", Arguments::of(&json!({"amount": amount})).unwrap()).with_id(id)
}

fn request() -> Transcript {
    let mut transcript = Transcript::default();
    transcript.user("Pay the invoice.");
    transcript
}

/// The model asks to pay, and the transcript gains its reply and the result.
fn take_turn(worker: &Conversations, transcript: &mut Transcript, id: &str) -> &'static str {
    let turn = Turn::new(transcript.clone(), "", vec![pay(id, 5)]);
    let held = worker.hold("chat", Some(&turn)).unwrap();
    held.follow(turn).unwrap();
    transcript.model("", true);
    transcript.tool(id);
    match held.run().dispatch(pay(id, 5)) {
        Ok(reply) if matches!(reply.source, Source::Replayed(_)) => "replayed",
        Ok(_) => "ran",
        Err(error) => error.code(),
    }
}

#[test]
fn a_call_is_a_replay_if_its_result_is_gone_and_a_repeat_if_it_is_shown() {
    let bank = Bank::new();
    let worker = bank.worker();
    let mut transcript = request();
    assert_eq!(take_turn(&worker, &mut request(), "a"), "ran");
    assert_eq!(take_turn(&worker, &mut transcript, "b"), "replayed");
    assert_eq!(take_turn(&worker, &mut transcript, "c"), "duplicate");
    assert_eq!(bank.payments(), 1);
}

#[test]
fn the_next_turn_may_come_to_another_worker() {
    let bank = Bank::new();
    let first = bank.worker();
    let mut transcript = request();
    assert_eq!(take_turn(&first, &mut transcript, "a"), "ran");
    assert_eq!(take_turn(&bank.worker(), &mut transcript, "b"), "duplicate");
    assert_eq!(take_turn(&first, &mut transcript, "c"), "duplicate");
}

#[test]
fn only_a_persons_new_words_allow_a_payment_again() {
    let bank = Bank::new();
    let worker = bank.worker();
    let mut transcript = request();
    take_turn(&worker, &mut transcript, "a");
    transcript.user("Pay the invoice.");
    assert_eq!(take_turn(&worker, &mut transcript, "sent again"), "duplicate");
    transcript.user_with("Pay once more.", 0, None, Speaker::Runtime);
    assert_eq!(take_turn(&worker, &mut transcript, "runtime"), "duplicate");
    transcript.user_with("Pay once again.", 0, Some("auditor"), Speaker::Unknown);
    assert_eq!(take_turn(&worker, &mut transcript, "agent"), "duplicate");
    transcript.user("Pay it a second time.");
    assert_eq!(take_turn(&worker, &mut transcript, "person"), "ran");
}

#[test]
fn a_reply_counts_once_and_each_of_its_calls_gets_its_alarm() {
    let bank = Bank::new();
    let held = bank.worker().hold("chat", None).unwrap();
    let chant = "I will now look for the refund policy. ".repeat(60);
    let follow = |calls| held.follow(Turn::new(request(), &chant, calls)).unwrap().unwrap();
    assert!(!follow(vec![pay("a", 1)]).ongoing);
    assert!(follow(vec![pay("a", 1), pay("b", 2)]).ongoing);
    assert!(follow(vec![pay("a", 1)]).ongoing);
}

#[test]
fn a_run_rests_when_its_last_holder_lets_go() {
    let bank = Bank::new();
    let worker = bank.worker();
    let first = worker.hold("chat", None).unwrap();
    let second = worker.hold("chat", None).unwrap();
    first.release().unwrap();
    worker.close("chat").unwrap();
    assert!(matches!(bank.worker().hold("chat", None), Err(Error::RunBusy { .. })));
    drop(second);
    bank.worker().hold("chat", None).unwrap();
}

#[test]
fn a_hook_that_hangs_in_one_run_holds_up_no_other() {
    let (entered, has_entered) = mpsc::channel();
    let (go_on, may_go_on) = mpsc::channel::<()>();
    let may_go_on = Mutex::new(may_go_on);
    let tool = Tool::new("pay").effect(EffectKind::Irreversible);
    let tool = tool.run(|_: Json, _| Err::<(), _>(ToolError::from("no answer")));
    let tool = tool.reconcile(move |_: Json, _| {
        entered.send(()).unwrap();
        let _ = may_go_on.lock().unwrap().recv();
        Ok(Some("receipt"))
    });
    let supervisor = Supervisor::builder().store("memory:").tool(tool).build().unwrap();
    let worker = Conversations::new(supervisor);
    let held = worker.hold("slow", None).unwrap();
    held.run().dispatch(pay("a", 1)).unwrap_err();
    let resting = std::thread::spawn(|| held.release());
    has_entered.recv().unwrap();
    worker.hold("other", None).unwrap().release().unwrap();
    drop(go_on);
    resting.join().unwrap().unwrap();
}

fn ask(run: &Run, call: Call) -> ReviewId {
    run.request_approvals(&[call]).unwrap().reviews()[0].clone()
}

#[test]
fn other_arguments_are_an_edit_only_where_the_answer_is_trusted() {
    for may_edit in [true, false] {
        let bank = Bank::new();
        let chat = bank.gated();
        let review = ask(chat.run(), pay("a", 5));
        let call = chat.record_approval(pay("a", 900), "ann", may_edit).unwrap();
        let edited = chat.run().dispatch(call).ok().and_then(|reply| reply.notes.edited);
        assert_eq!(edited.map(|it| it.args), may_edit.then(|| pay("a", 900).arguments));
        assert_eq!(chat.run().supervisor().review(&review).unwrap().is_open(), !may_edit);
        assert_eq!(bank.payments(), usize::from(may_edit));
    }
}

#[test]
fn an_untrusted_approval_of_a_call_that_nobody_was_asked_about_counts_for_nothing() {
    let bank = Bank::new();
    let chat = bank.gated();
    let call = chat.record_approval(pay("a", 5), "ann", false).unwrap();
    assert_eq!(chat.run().dispatch(call).unwrap_err().code(), "needs_review");
}

#[test]
fn a_rejection_closes_the_review_of_its_own_call() {
    let bank = Bank::new();
    let chat = bank.gated();
    ask(chat.run(), pay("a", 1));
    let other = ask(chat.run(), pay("b", 2));
    chat.record_rejection("a", "ann", Some("Too dear.")).unwrap();
    assert!(chat.run().dispatch(pay("a", 1)).unwrap_err().to_string().contains("Too dear."));
    assert!(chat.run().supervisor().review(&other).unwrap().is_open());
}

/// Runs a node up to its first request. Gives how many answers it skips, and what a plain one decides.
fn run_node(run: &Run, calls: &[Call], node: NodeExecution) -> (usize, Vec<ReviewId>) {
    let mut interrupts = Interrupts::new(run.clone(), calls.to_vec(), node).unwrap();
    let mut skipped = 0;
    while matches!(interrupts.next_interrupt().unwrap().unwrap(), NextInterrupt::Skip) {
        assert_eq!(interrupts.answered(None).unwrap(), []);
        skipped += 1;
    }
    (skipped, interrupts.answered(None).unwrap())
}

#[test]
fn a_plain_answer_decides_only_what_was_asked_in_its_place() {
    let bank = Bank::new();
    let chat = bank.gated();
    let run = chat.run();
    let calls = [pay("a", 1), pay("b", 2)];
    assert_eq!(run_node(run, &calls, NodeExecution::default()), (0, vec![]));
    let both = run.request_approvals(&calls).unwrap().reviews().to_vec();
    assert_eq!(run_node(run, &calls, NodeExecution::default()), (0, both.clone()));

    run.supervisor().decide(&both[0], Decision::Approve.by("ann")).unwrap();
    assert_eq!(run_node(run, &calls, NodeExecution::default()), (1, vec![both[1].clone()]));
    let uncounted = NodeExecution { keeps_unfit_answers: true, ..NodeExecution::default() };
    assert_eq!(run_node(run, &calls, uncounted), (0, vec![]));
}

#[test]
fn beside_a_rival_an_answer_must_name_a_review_that_is_open() {
    let bank = Bank::new();
    let chat = bank.gated();
    let run = chat.run();
    let rival = ask(run, pay("node:1", 1));
    ask(run, pay("node:2", 2));
    let node = NodeExecution { rivals: Some("node".into()), ..NodeExecution::default() };
    let mut interrupts = Interrupts::new(run.clone(), vec![pay("node:2", 2)], node).unwrap();
    let next = interrupts.next_interrupt().unwrap();
    assert!(matches!(next, Some(NextInterrupt::Ask { has_rivals: true, .. })));
    assert_eq!(interrupts.answered(None).unwrap(), []);

    let named = vec![rival.clone()];
    assert_eq!(interrupts.answered(Some(named.clone())).unwrap(), named);
    run.supervisor().decide(&rival, Decision::Approve.by("ann")).unwrap();
    assert_eq!(interrupts.answered(Some(named)).unwrap(), []);
}

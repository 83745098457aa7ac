//! Watching an agent that does not state its progress: observers and runtime sessions.

use std::sync::Mutex;

use leeway::Json;
use leeway::drift::{Check, Observer, Progress, Session, Verdict};
use leeway::loops::Step;

use crate::call::WireCall;
use crate::lock;
use crate::request::{Made, operations};
use crate::values::{Ending, Text};

operations! {
    impl Mutex<Observer> as Observer(self, request) {
        fn record(tool: Text, arguments: Text, result: Text, failed: bool) -> () {
            let mut step = Step::new(&tool.0, &arguments.0, &result.0);
            step.failed = failed;
            lock(self).record(&step);
        }
        fn goal() -> String { lock(self).goal().into() }
        fn progress() -> Progress { lock(self).progress() }
        fn why() -> String { lock(self).why() }
    }
}

operations! {
    impl Session as Session(self, request) {
        fn start(goal: Text) -> () { self.start(&goal.0)? }
        fn prompt(text: Text) -> () { self.prompt(&text.0)? }
        fn set_goal(goal: Text) -> () { self.set_goal(&goal.0)? }
        fn tool(call: WireCall, ending: Ending) -> Option<String> {
            self.tool(&call.read()?, ending.into())?
        }
        fn check(check: Check) -> Verdict { self.check(&check)? }
        fn feed(event: Json) -> Option<String> { self.feed(&event)? }
        fn nudge() -> Option<String> { self.nudge()? }
        fn steps() -> u64 { self.coverage()?.steps() }
        fn coverage() -> f64 { self.coverage()?.share() }
        fn observer() -> Option<Made<Mutex<Observer>>> {
            self.observer()?.map(|observer| request.make(Mutex::new(observer)))
        }
    }
}

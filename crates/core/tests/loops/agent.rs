//! A scripted agent whose transcript goes to a detector.

use std::time::Duration;

use leeway_core::loops::{Alarm, Detector, Event, Kind, Level, Settings, Speaker};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Agent {
    pub detector: Detector,
    pub alarms: Vec<Alarm>,
    pub turns: usize,
    /// How many turns it had taken at the first alarm.
    first_alarm: Option<usize>,
    position: usize,
    thought: String,
    flags_error: bool,
    /// The seconds between turns and in each call, if the host has a clock.
    pace: Option<(f32, f32)>,
    clock: Duration,
}

impl Agent {
    pub fn with(settings: Value) -> Self {
        let settings: Settings = serde_json::from_value(settings).expect("known settings");
        settings.validate().expect("settings in range");
        Self { detector: Detector::new(settings), ..Self::default() }
    }

    /// Gives the next turn a thought.
    pub fn thinking(&mut self, thought: &str) -> &mut Self {
        self.thought = thought.into();
        self
    }

    /// Has the next turn's tools flag an error.
    pub fn flagged(&mut self) -> &mut Self {
        self.flags_error = true;
        self
    }

    /// Gives the host a clock, by which so many seconds pass between turns and in each call.
    pub fn paced(&mut self, between_turns: f32, in_a_call: f32) -> &mut Self {
        self.pace = Some((between_turns, in_a_call));
        self
    }

    pub fn call(&mut self, tool: &str, arguments: Value, result: &str) {
        self.parallel(&[(tool, arguments, result)]);
    }

    pub fn shell(&mut self, command: &str, result: &str) {
        self.call("shell", json!({ "command": command }), result);
    }

    pub fn edit(&mut self, path: &str, old: &str, new: &str) {
        self.call("edit", json!({"path": path, "old": old, "new": new}), "File updated.");
    }

    pub fn parallel(&mut self, calls: &[(&str, Value, &str)]) {
        let thought = std::mem::take(&mut self.thought);
        let failed = std::mem::take(&mut self.flags_error);
        self.position += 1;
        self.pass(|(between_turns, _)| between_turns);
        self.observe(Event::Reply);
        self.turns += 1;
        self.observe(Event::Thought(&thought));
        for (id, (tool, arguments, _)) in calls.iter().enumerate() {
            self.observe(Event::Call {
                id: &id.to_string(),
                tool,
                arguments: &arguments.to_string(),
            });
        }
        self.pass(|(_, in_a_call)| in_a_call);
        for (id, (_, _, text)) in calls.iter().enumerate() {
            self.position += 1;
            self.observe(Event::Result { id: &id.to_string(), text, failed });
        }
    }

    pub fn say(&mut self, text: &str) {
        self.thinking(text).parallel(&[]);
    }

    pub fn hear(&mut self, speaker: Speaker, text: &str) {
        self.position += 1;
        self.observe(Event::Input { speaker, text });
    }

    pub fn levels(&self) -> Vec<Level> {
        self.alarms.iter().map(|alarm| alarm.level).collect()
    }

    #[track_caller]
    pub fn assert_never_halted(&self) {
        assert_eq!(self.alarms.iter().find(|alarm| alarm.level > Level::Nudge), None);
    }

    #[track_caller]
    pub fn assert_stopped(&self) {
        assert!(self.detector.stopped().is_some(), "only {:?}", self.alarms.last());
    }

    #[track_caller]
    pub fn assert_left_alone(&self) {
        assert_eq!(self.alarms.first(), None);
    }

    /// Asserts the first alarm's kind, and that it came within so many turns.
    #[track_caller]
    pub fn assert_caught(&self, kind: Kind, within: usize) {
        assert_eq!(self.alarms.first().map(|alarm| alarm.kind), Some(kind));
        assert!(self.first_alarm <= Some(within), "only at turn {:?}", self.first_alarm);
    }

    fn pass(&mut self, seconds: fn((f32, f32)) -> f32) {
        if let Some(pace) = self.pace {
            self.clock += Duration::from_secs_f32(seconds(pace));
            self.observe(Event::Clock(self.clock));
        }
    }

    fn observe(&mut self, event: Event<'_>) {
        if let Some(alarm) = self.detector.observe(self.position, event) {
            self.first_alarm.get_or_insert(self.turns);
            self.alarms.push(alarm);
        }
    }
}

/// A different made-up word for each number, with no digit in it.
pub fn word(n: usize) -> String {
    const SYLLABLES: [&str; 7] = ["ka", "lo", "mi", "nu", "pe", "ro", "zu"];
    [n % 7, n / 7 % 7, n / 49 % 7, n / 343 % 7].map(|syllable| SYLLABLES[syllable]).concat()
}

/// A source file that is different for each number.
pub fn source(n: usize) -> String {
    let function = |line| {
        format!("def {}_{}(items):\n    return {}(items)\n", word(n), word(line), word(n + line))
    };
    (0..12).map(function).collect()
}

/// Output as a tool gives it that wraps it in lines of its own.
pub fn wrapped(code: u8, output: &str) -> String {
    format!("Wall time: 0.4 seconds\nProcess exited with code {code}\nOutput:\n{output}")
}

//! Text from people, models and tools.

use leeway::config::Config;
use leeway::{Json, Labels, Supervisor, Template, Tool, mustache_schema};
use leeway_core::drift::{Check, Instrument, Tree};
use leeway_core::loops::{Chant, Detector, Event, Speaker, Step};
use serde_json::json;

use crate::{call_in, project};

/// The input is a run's texts, with a `|` between them. Equal detectors give equal alarms.
pub(crate) fn steps(input: &[u8]) -> bool {
    let input = String::from_utf8_lossy(input);
    let texts: Vec<_> = input.split('|').take(32).collect();
    let alarms = || {
        let mut detector = Detector::default();
        detector.observe(0, Event::Input { speaker: Speaker::Unknown, text: texts[0] });
        // Going round a few times reaches the signs, and the quotations in their alarms.
        let turns = texts.as_chunks().0.iter().cycle().take(18);
        let record = |&[thought, arguments, result]: &[&str; 3]| {
            let mut step = Step::new("tool", arguments, result);
            step.thought = thought;
            detector.check("tool", arguments).or_else(|| detector.record(&step))
        };
        turns.filter_map(record).collect::<Vec<_>>()
    };
    let mut chant = Chant::default();
    let mut tree = Tree::default();
    let instrument = Instrument::default();
    for text in &texts {
        chant.push(text);
        assert!((0.0..=1.0).contains(&tree.check(&instrument, &Check::new(*text)).phi));
    }
    let first = alarms();
    assert_eq!(alarms(), first);
    !first.is_empty()
}

/// The input is tried as `leeway.toml`, with its conditions and store URL, and as a template.
pub(crate) fn settings(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let values =
        json!({"amount": 501, "to": {"name": "é\"", "tags": ["a", {"b": null}]}, "paid": false});
    let template = text.parse::<Template>();
    if let Ok(template) = &template {
        template.render(&Json::from(values.clone()));
        mustache_schema(&text).expect("a template has a schema");
    }
    let Ok(mut config) = Config::parse(&text) else { return template.is_ok() };
    // Nothing that the input names is opened or contacted.
    config.store = None;
    config.embeddings = None;
    config.emulate = None;
    config.judge = None;
    let builder = Supervisor::builder().config(config).store("memory:").tool(Tool::new("pay"));
    if let Ok(supervisor) = builder.accept_any_tool().build() {
        let arguments = Json::from(values).try_into().expect("an object");
        let project = project();
        drop(supervisor.try_call(&call_in(project.path(), "pay", arguments), &Labels::new()));
    }
    true
}

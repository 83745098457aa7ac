//! What must hold for any input to the parsers and splicers that Leeway has of its own.

mod hooks;
mod logs;
mod provider;
mod splice;
mod stored;
mod text;

/// Panics if the input shows a fault. Returns whether the input was understood.
pub type Check = fn(&[u8]) -> bool;

/// Each target's name, which is also its folder in `seeds`.
pub const TARGETS: [(&str, Check); 9] = [
    ("arguments", stored::arguments),
    ("audit", stored::audit),
    ("hooks", hooks::events_and_settings),
    ("logs", logs::scan),
    ("request", provider::request),
    ("settings", text::settings),
    ("splice", splice::reply),
    ("steps", text::steps),
    ("stream", provider::stream),
];

fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
}

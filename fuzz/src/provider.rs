//! What the gateway reads and edits.

use std::num::NonZeroU64;

use leeway_core::loops::{Chant, Detector, Settings};
use leeway_formats::{
    Api, Continues, Conversation, ReadError, Screen, Stop, Unsent, Watch, prune, without_thinking,
};

use crate::is_json;

const APIS: [Api; 3] = [Api::Chat, Api::Messages, Api::Responses];
/// So small that short inputs are pruned.
const BUDGET: u64 = 64;

/// The reader agrees with serde_json, every edit leaves JSON, and a checkpoint changes nothing.
pub(crate) fn request(body: &[u8]) -> bool {
    let is_valid = is_json(body);
    let keeps_json = |edited: Option<Vec<u8>>| {
        assert!(
            !is_valid || edited.is_none_or(|edited| is_json(&edited)),
            "an edit broke the JSON"
        );
    };
    keeps_json(without_thinking(body).ok());
    keeps_json(str::from_utf8(body).ok().and_then(|text| prune(text, BUDGET).ok()).map(Vec::from));
    if let Some(Continues::Response(id)) = Continues::of(body) {
        let kept = Unsent::of(body, "Stopped.");
        let recovered = kept.as_ref().and_then(|kept| Unsent::from_id(&kept.id(1)));
        for unsent in [kept, recovered, Unsent::from_id(&id)].into_iter().flatten() {
            keeps_json(unsent.resume(body));
        }
    }
    let mut settings = Settings::default();
    (settings.laps, settings.grace) = (1, 1);
    let conversation = Conversation::new(Detector::new(settings));
    let screen = |api| {
        let cold = match Screen::new(api, conversation.clone(), NonZeroU64::new(BUDGET)).read(body)
        {
            Ok(cold) => cold,
            Err(error) => {
                assert!(!(is_valid && matches!(error, ReadError::Syntax { .. })), "{error}");
                return false;
            }
        };
        keeps_json(cold.edited(body));
        if let Some(checkpoint) = cold.before_turn.clone() {
            let warm = checkpoint.read(body).expect("readable from a checkpoint");
            assert_eq!((warm.edited(body), &warm.alarms), (cold.edited(body), &cold.alarms));
        }
        if let Some(alarm) = cold.alarms.last().filter(|_| !cold.fields.stream) {
            assert!(is_json(Stop::new(api, &cold.fields, alarm, 1, 1).render().1.as_bytes()));
        }
        true
    };
    APIS.map(screen).contains(&true)
}

/// How the network cuts a stream up changes nothing, and a cut ends it in well-formed events.
pub(crate) fn stream(bytes: &[u8]) -> bool {
    let mut whole = Watch::whole();
    whole.push(bytes);
    let watch = |api, size| {
        let mut watch = Watch::stream(api, Some(Chant::default()));
        let mut chunks = bytes.chunks(size).enumerate();
        let cut = chunks
            .find_map(|(n, chunk)| watch.push(chunk).map(|cut| (n * size + cut.keep, cut.ending)));
        (cut, watch.reply().tokens)
    };
    let understood = APIS.map(|api| {
        let (cut, tokens) = watch(api, bytes.len().max(1));
        assert_eq!(watch(api, bytes.len() % 61 + 1), (cut.clone(), tokens));
        let ending = cut.as_ref().map_or("", |(_, ending)| ending);
        for data in ending.split('\n').filter_map(|line| line.strip_prefix("data: ")) {
            assert!(data == "[DONE]" || is_json(data.as_bytes()), "{data}");
        }
        cut.is_some() || tokens.is_some()
    });
    understood.contains(&true) | whole.reply().tokens.is_some()
}

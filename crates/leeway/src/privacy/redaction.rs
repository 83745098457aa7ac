//! Takes a call's redacted values out before it is judged, and gives them back to its tool.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use leeway_core::effects::{Call, CallError, Declaration, Received, Toolset};
use leeway_core::json::{Arguments, Json};
use leeway_core::judge::Question;
use leeway_core::ledger::{Event, Outcome};
use leeway_core::privacy::{self, Masked, Redacted, Values, has_placeholder, is_placeholder};

use crate::{Error, Run, Supervisor, host};

/// The redacted values of one call, for as long as it lasts. With none, the attempt's are used.
#[derive(Clone, Default)]
pub(crate) struct Redaction(Option<Arc<Hidden>>);

struct Hidden {
    plain: Call,
    masked: Call,
    values: Values,
}

impl Redaction {
    /// The call as it is judged and stored, and the values that this leaves out.
    pub(crate) fn mask(run: &Run, call: &Call) -> Result<(Call, Self), Error> {
        let rules = run.supervisor().rules();
        let Some(tool) = rules.toolset.get(&call.tool) else {
            return Ok((call.clone(), Self(None)));
        };
        let earlier = run.note_redaction(tool)?;
        run.supervisor().check_redacted_key(tool)?;
        let redacts = !(tool.redact.is_empty() && earlier.is_empty());
        let mut masked = match redacts {
            true => run.mask(&rules.toolset, tool, call, &earlier)?,
            false => Masked { call: call.clone(), values: Values::default() },
        };
        run.mask_credentials(tool, call, &mut masked)?;
        let Masked { call: masked, values } = masked;
        if !redacts && values.iter().next().is_none() {
            return Ok((masked, Self(None)));
        }
        host::lock(run.memory()).keep(&values);
        let hidden = Hidden { plain: call.clone(), masked: masked.clone(), values };
        Ok((masked, Self(Some(Arc::new(hidden)))))
    }

    /// A recorded or edited call, as its tool is given it. It fails if a value is not known.
    pub(crate) fn reveal(&self, run: &Run, call: &Call) -> Result<Call, Error> {
        let own = self.0.as_deref().filter(|hidden| hidden.plain.tool == call.tool);
        if let Some(Hidden { plain, .. }) =
            own.filter(|it| it.masked.arguments.json() == call.arguments.json())
        {
            let Call { arguments, received, .. } = plain.clone();
            return Ok(with_values(call, arguments, received));
        }
        if !run.is_masked(call.arguments.json()) {
            return Ok(call.clone());
        }
        let mut values = self.values_for(run, call.arguments.json());
        if let Some(own) = own {
            own.stand_in_for(call, &run.supervisor().rules().toolset, &mut values);
        }
        let arguments = values.reveal(call.arguments.json()).ok_or_else(|| unknown(&call.tool))?;
        let arguments = Arguments::try_from(arguments)?;
        let converted = own.and_then(|it| it.plain.received.as_ref());
        let received = call.received.as_ref().map(|it| reveal_received(it, converted, &arguments));
        Ok(with_values(call, arguments, received.transpose()?))
    }

    /// A stored result of `tool`, for its `compensate` hook. It fails if a value is not known.
    pub(crate) fn reveal_result(&self, run: &Run, tool: &str, json: &Json) -> Result<Json, Error> {
        if !run.is_masked(json) {
            return Ok(json.clone());
        }
        self.values_for(run, json).reveal(json).ok_or_else(|| unknown(tool))
    }

    /// How the stored `call` ended, as that is stored.
    pub(crate) fn mask_outcome(&self, run: &Run, call: &Call, outcome: Outcome) -> Outcome {
        let rules = run.supervisor().rules();
        let tool = rules.toolset.get(&call.tool).filter(|tool| tool.redacts());
        if tool.is_none() && !run.is_masked(call.arguments.json()) {
            return run.mask_credentials_in(call, outcome);
        }
        let redacted = tool.map(Redacted::of).unwrap_or_default();
        let key = run.supervisor().any_placeholder_key();
        let mut values = self.values_for(run, call.arguments.json());
        let outcome = privacy::mask_outcome(&key, &redacted, &call.arguments, &mut values, outcome);
        host::lock(run.memory()).keep(&values);
        run.mask_credentials_in(call, outcome)
    }

    fn values_for(&self, run: &Run, json: &Json) -> Values {
        let mut values = self.0.as_ref().map(|it| it.values.clone()).unwrap_or_default();
        host::lock(run.memory()).complete(&mut values, json);
        values
    }
}

impl Hidden {
    /// Where `recorded` has a value that is not known, this call's will do if it means the same, or
    /// if the argument is volatile.
    fn stand_in_for(&self, recorded: &Call, tools: &Toolset, values: &mut Values) {
        let volatile = tools.get(&recorded.tool).map_or(&[][..], |tool| &tool.volatile);
        let meanings = [recorded, &self.masked].map(|call| tools.meaning(call));
        for (name, stored) in members(&recorded.arguments) {
            let [theirs, own] = meanings.each_ref().map(|it| it.json().member(&name));
            if is_placeholder(&stored.as_prose()) && (theirs == own || volatile.contains(&name)) {
                let value = self.plain.arguments.json().member(&name);
                values.complete(stored.text(), |_| value.clone());
            }
        }
    }
}

impl Supervisor {
    pub(crate) fn hide_unseen_values(&self, question: &mut Question) {
        question.hide_unseen_values(|| self.any_placeholder_key());
    }

    /// `call` as a run would store it, unless that has stored its values otherwise.
    pub(crate) fn masked(&self, call: &Call) -> Result<Call, Error> {
        let tools = &self.rules().toolset;
        let tool = tools.require(&call.tool)?;
        self.check_redacted_key(tool)?;
        if tool.redact.is_empty() {
            return Ok(call.clone());
        }
        let key = self.placeholder_key()?;
        Ok(privacy::mask_call(&key, tool, &tool.redact, call, &tools.meaning(call))?.call)
    }
}

impl Run {
    /// `call` as it is stored, and so as reviews and effects show it.
    #[doc(hidden)]
    pub fn masked(&self, call: &Call) -> Result<Call, Error> {
        Ok(Redaction::mask(self, call)?.0)
    }

    /// `call`, with values for any placeholders that it has copied from a review or a replay.
    ///
    /// They must stand where its tool redacts, or the values would be stored after all.
    pub(crate) fn without_placeholders<'a>(&self, call: &'a Call) -> Result<Cow<'a, Call>, Error> {
        let given = call.arguments.json();
        if !self.is_masked(given) {
            return Ok(Cow::Borrowed(call));
        }
        let plain = Redaction::default().reveal(self, call)?;
        if !Values::stay_hidden(given.text(), self.masked(&plain)?.arguments.json().text()) {
            return Err(unknown(&call.tool));
        }
        Ok(Cow::Owned(plain))
    }

    /// Whether this attempt has each value that `arguments` leave out.
    pub(crate) fn can_reveal(&self, arguments: &Arguments) -> bool {
        let json = arguments.json();
        !has_placeholder(json.text())
            || Redaction::default().values_for(self, json).reveal(json).is_some()
    }

    /// The values of these placeholders, as far as this attempt has them.
    pub(crate) fn known_values(&self, placeholders: &str) -> Values {
        Redaction::default().values_for(self, &placeholders.into())
    }

    /// `text`, without echoes of the values of these placeholders.
    pub(crate) fn without_echoes<'a>(&self, placeholders: &str, text: &'a str) -> Cow<'a, str> {
        if !has_placeholder(placeholders) {
            return text.into();
        }
        let key = self.supervisor().any_placeholder_key();
        let mut values = self.known_values(placeholders);
        values.guess(&key, placeholders, text);
        privacy::mask_text(&key, &values, text).into()
    }

    /// A reply of the model, as the loop checks see it. Their alarms quote it, and are stored.
    pub(crate) fn masked_turn<'a>(
        &self,
        thought: &'a str,
        calls: &'a [Call],
    ) -> (Cow<'a, str>, Cow<'a, [Call]>) {
        let rules = self.supervisor().rules();
        let is_redacted =
            |call: &Call| rules.toolset.get(&call.tool).is_some_and(Declaration::redacts);
        if !calls.iter().any(is_redacted) {
            return (thought.into(), calls.into());
        }
        let mut values = Values::default();
        let mut masked = Vec::new();
        for call in calls {
            // Detection fails open, and the call meets the same failure when it is made.
            let Ok((call, Redaction(hidden))) = Redaction::mask(self, call) else {
                return (Cow::default(), Cow::default());
            };
            values.extend(hidden.map(|it| it.values.clone()).unwrap_or_default());
            masked.push(call);
        }
        let key = self.supervisor().any_placeholder_key();
        (privacy::mask_text(&key, &values, thought).into(), masked.into())
    }

    /// Whether `json` has a placeholder. Where nothing is redacted, text of that shape is only text.
    fn is_masked(&self, json: &Json) -> bool {
        has_placeholder(json.text())
            && (self.masks_credentials_of_writes()
                || self.supervisor().rules().toolset.iter().any(Declaration::redacts)
                || self.write(|it| !it.journal().redactions().is_empty()).unwrap_or(true))
    }

    /// Records what `tool` redacts, unless the run knows. If it has effects that were stored
    /// otherwise, this gives all that the tool has redacted in it.
    fn note_redaction(&self, tool: &Declaration) -> Result<Vec<Redacted>, Error> {
        let mut known: Vec<_> = self.write(|attempt| {
            let all = attempt.journal().redactions().iter();
            all.filter(|it| it.tool == tool.name).cloned().collect()
        })?;
        if known.last().map_or(tool.redacts(), |last| !last.hides_as(tool)) {
            let mut redacted = Redacted::of(tool);
            redacted.follows_effects = self.effects()?.iter().any(|it| it.intent.tool == tool.name);
            self.record(Event::RedactionSet(redacted.clone()))?;
            known.push(redacted);
        }
        Ok(if known.iter().any(|it| it.follows_effects) { known } else { Vec::new() })
    }

    fn mask(
        &self,
        tools: &Toolset,
        tool: &Declaration,
        call: &Call,
        earlier: &[Redacted],
    ) -> Result<Masked, Error> {
        let key = match self.supervisor().placeholder_key() {
            // Reading goes on whatever becomes of the store.
            Err(Error::Store(_)) if tool.is_read_only() => super::agreement::throwaway_key(),
            key => key?,
        };
        let meaning = tools.meaning(call);
        let mask = |names: &[String]| privacy::mask_call(&key, tool, names, call, &meaning);
        let mut masked = mask(&tool.redact)?;
        if !earlier.is_empty() {
            for redacted in earlier {
                masked.values.extend(mask(&redacted.arguments)?.values);
            }
            self.keep_stored_forms(tool, call, &mut masked)?;
        }
        Ok(masked)
    }

    /// Gives each argument of `masked` the form in which an earlier effect of `tool` has its value.
    pub(super) fn keep_stored_forms(
        &self,
        tool: &Declaration,
        plain: &Call,
        masked: &mut Masked,
    ) -> Result<(), Error> {
        let effects = self.effects()?;
        let intents = effects.iter().map(|it| &it.intent).filter(|it| it.tool == tool.name);
        masked.call = privacy::keep_stored_forms(&masked.call, plain, &masked.values, intents)?;
        Ok(())
    }
}

fn with_values(call: &Call, arguments: Arguments, received: Option<Received>) -> Call {
    let mut call = call.clone();
    call.arguments = arguments;
    call.received = received;
    call
}

fn unknown(tool: &str) -> Error {
    CallError::Redacted { tool: tool.to_owned() }.into()
}

fn members(arguments: &Arguments) -> BTreeMap<String, Json> {
    arguments.json().parse().unwrap_or_default()
}

/// Each member with a placeholder is taken from the call's own conversion, or else from `arguments`.
fn reveal_received(
    stored: &Received,
    converted: Option<&Received>,
    arguments: &Arguments,
) -> Result<Received, Error> {
    let revealed = members(&stored.values).into_iter().filter_map(|(name, value)| {
        if !has_placeholder(value.text()) {
            return Some((name, value));
        }
        let given = arguments.json().member(&name);
        // Part of an object may have been edited since it was converted.
        let whole = converted
            .filter(|_| given.as_ref().is_none_or(|it| !it.text().starts_with(['{', '['])));
        let value = whole.and_then(|it| it.values.json().member(&name)).or(given)?;
        Some((name, value))
    });
    let values = Arguments::of(&revealed.collect::<BTreeMap<_, _>>())?;
    Ok(Received { values, masked: stored.masked })
}

//! Judging a call for a way in that only relays it, and so has no code of the tool's to run.

use std::collections::BTreeMap;

use leeway_core::effects::{Effect, Received};
use leeway_core::json::ArgumentsError;
use uuid::Uuid;

use crate::{
    Arguments, Begin, Begun, Call, Error, Json, Notes, Outcome, Permit, Refusal, Reply, Run,
    Source, Supervisor, Wait,
};

/// The tools with which coding agents run commands, as far as they take a caption.
const SHELLS: [&str; 3] = ["Bash", "bash", "run_shell_command"];

/// What to do about a relayed call.
pub enum Admission {
    /// Let it through, as the permit has it.
    Run(Permit),
    /// Give this result in the tool's place.
    Reply(Reply),
    /// Wait or give up, and ask again later.
    Wait(Wait),
    /// Tell the model why it does not run. The notes have its alarm, if it raised one.
    Refused(String, Notes),
}

/// As [`Run::begin`], with no hook to run and no alarm left out.
pub fn admit(run: &Run, call: &Call) -> Result<Admission, Error> {
    let Begun { begin, alarm, .. } = run.begin_in_full(call)?;
    let refused = |why, alarm| {
        let mut notes = Notes::default();
        notes.alarm = alarm;
        Admission::Refused(why, notes)
    };
    Ok(match begin {
        Begin::Run(permit) => Admission::Run(permit),
        Begin::Reply(reply) => Admission::Reply(reply),
        Begin::Wait(wait) => Admission::Wait(wait),
        Begin::Refused(Refusal::LoopBlocked(alarm)) => {
            refused("Leeway did not run this call.".into(), Some(*alarm))
        }
        Begin::Refused(refusal) => refused(refusal.to_string(), alarm),
        Begin::Compensate(permit) | Begin::Reconcile(permit) => {
            permit
                .finish(Outcome::Failed("its tool is only relayed, and has no such hook".into()))?;
            admit(run, call)?
        }
    })
}

/// What the model is told of a call that has `reply` for its result, and does not run.
pub fn in_place_of_a_call(reply: &Reply) -> String {
    let why = match reply.source {
        Source::Replayed(_) => "This call has already run",
        Source::Person => "A person answered in the tool's place",
        _ => "This call was answered without running it",
    };
    format!("{why}. Take this as its result:\n\n{}", reply.text())
}

/// Ends calls in flight whose end nobody will report. For a tool that is journalled, the outcome is then unknown.
pub fn end_unheard(run: &Run, calls: Vec<Call>, why: &str) -> Result<(), Error> {
    // The commands inside a call come first, since its end would say nothing of theirs.
    let (commands, calls): (Vec<_>, Vec<_>) = calls.into_iter().partition(|it| it.parent.is_some());
    for call in commands.into_iter().chain(calls) {
        let outcome = match call.parent.is_some() || run.supervisor().rules().journals(&call.tool) {
            true => Outcome::Abandoned(format!("{why}, and it may be running still")),
            false => Outcome::Failed(why.into()),
        };
        run.report(&call, outcome)?;
    }
    Ok(())
}

/// The same for one effect, with the commands in it.
pub(crate) fn give_up_on(run: &Run, effect: &Effect, why: &str) -> Result<(), Error> {
    let mut calls = run.calls_in_flight()?;
    calls.retain(|it| it.parent == Some(effect.id()) || *it == effect.intent.call());
    end_unheard(run, calls, why)
}

/// The arguments of a call to `tool` with this input.
pub fn arguments_of(tool: &str, input: &Json) -> Result<Arguments, ArgumentsError> {
    if !input.text().starts_with('{') {
        return Arguments::of(&BTreeMap::from([("input", input)]));
    }
    if INCIDENTAL.iter().all(|name| !is_incidental(tool, name) || input.member(name).is_none()) {
        return input.clone().try_into();
    }
    let mut members: BTreeMap<String, Json> = input.parse()?;
    members.retain(|name, _| !is_incidental(tool, name));
    Arguments::of(&members)
}

/// A shell's caption for the user, and Gemini CLI's order among parallel calls.
const INCIDENTAL: [&str; 2] = ["description", "wait_for_previous"];

/// Whether an argument says nothing of what the call does, and a model sets it anew each time.
pub(crate) fn is_incidental(tool: &str, name: &str) -> bool {
    name == INCIDENTAL[1] || (name == INCIDENTAL[0] && SHELLS.contains(&tool))
}

/// `call`, with its key spelled as a tool would most likely convert it: a whole number in quotes
/// as that number, and a UUID in lower case.
pub fn with_key_converted(supervisor: &Supervisor, call: &Call) -> Call {
    let mut call = call.clone();
    let Some(tool) = supervisor.tool(&call.tool) else { return call };
    let convert =
        |name: &String| Some((name.clone(), convert(call.arguments.json().member(name)?)?));
    let changes: Vec<_> = tool.declaration().key.iter().filter_map(convert).collect();
    if !changes.is_empty() {
        let mut values =
            call.arguments.json().parse::<BTreeMap<String, Json>>().unwrap_or_default();
        values.extend(changes);
        call.received =
            Arguments::of(&values).ok().map(|values| Received { values, masked: false });
    }
    call
}

fn convert(value: Json) -> Option<Json> {
    let text: String = value.parse().ok()?;
    // JSON has no leading zeros, so "007" stays the name that it probably is.
    if text.bytes().all(|it| it.is_ascii_digit()) {
        return Json::from_text(&text).ok();
    }
    let uuid = Uuid::try_parse(&text).ok()?.to_string();
    (uuid != text && uuid.eq_ignore_ascii_case(&text)).then(|| uuid.as_str().into())
}

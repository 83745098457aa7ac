//! The judge's part in a hook.

use leeway::{Error, Run};

use crate::input::{HookEvent, HookInput};
use crate::orders;
use crate::output::HookOutput;

/// Joins the run, once an action has waited for the judge if the settings say so. The run is let go
/// meanwhile, so that the hooks of parallel calls are not held up.
pub(crate) fn wait(input: &HookInput, join: impl Fn() -> Result<Run, Error>) -> Result<Run, Error> {
    let run = join()?;
    let HookEvent::Before(call) = &input.event else { return Ok(run) };
    let Some(question) = run.question_before(call)? else { return Ok(run) };
    run.detach()?;
    run.supervisor().consult_judge(run.id(), question);
    join()
}

/// Adds the judge's nudge if the model is sure to read this answer, and tells the user of it.
pub(crate) fn add_news(event: &HookEvent, run: &Run, mut answer: HookOutput) -> HookOutput {
    if matches!(event, HookEvent::Prompt(_))
        && let Some(why) = run.judges_failure()
    {
        answer = answer.warn_too(&format!("Leeway: the judge gave no answer: {why}."));
    }
    let Some(alarm) = orders::is_read(event, &answer).then(|| run.take_nudge()).flatten() else {
        return answer;
    };
    answer.add_for_the_model(&alarm.advice);
    answer.warn_too(&format!("Leeway: {}", alarm.why))
}

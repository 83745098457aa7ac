//! The commands in a call that happen once. Each is an effect of its own, inside that of the call.

use leeway_core::effects::{Call, EffectState, Journal, Refusal, Task, Work};
use leeway_core::ledger::Outcome;
use leeway_core::loops::Alarm;

use super::{Begin, Context, Permit, Run};
use crate::policy::Operation;
use crate::{Error, Tool};

/// What a refusal is put down to, where a rule would give its name.
const TABLE: &str = "commands";

impl Run {
    /// Starts the commands of a call that may run. If one of them may not, none of the call does.
    pub(super) fn begin_commands(
        &self,
        permit: Permit,
        asked: &Call,
    ) -> Result<(Begin, Option<Alarm>), Error> {
        let mut started = Vec::new();
        let obstacle = self.start_commands(&permit, asked, &mut started);
        let why = "it was not started, since one of its call's commands may not run";
        if matches!(obstacle, Ok(None)) {
            started.into_iter().for_each(|command| drop(command.hand_over()));
            return Ok((Begin::Run(permit), None));
        }
        started.into_iter().for_each(|command| command.withdraw(why.into()));
        if let Ok(Some(Begin::Refused(refusal))) = obstacle {
            let alarm = permit.end(Outcome::NotApplied(refusal.to_string()))?.alarm;
            return Ok((Begin::Refused(refusal), alarm));
        }
        permit.withdraw(why.into());
        obstacle.map(|begin| (begin.expect("the other case has returned"), None))
    }

    /// Gives what stands in the way, if anything does.
    fn start_commands(
        &self,
        permit: &Permit,
        asked: &Call,
        started: &mut Vec<Permit>,
    ) -> Result<Option<Begin>, Error> {
        let rules = self.supervisor().rules();
        if rules.config.commands.is_empty() || permit.work().effect().is_none() {
            return Ok(None);
        }
        let mut call = Call::new(permit.tool(), permit.arguments().clone());
        call.folders.clone_from(&asked.folders);
        let denied = |why: String| {
            Ok(Some(Begin::Refused(Refusal::Denied {
                tool: call.tool.clone(),
                rule: TABLE.into(),
                why,
            })))
        };
        let reading = rules.config.read_commands(&call);
        if reading.script.is_cut_short {
            return denied(
                "its commands are too long or too deeply nested to be read; split it up".into(),
            );
        }
        let operations =
            rules.config.operations(&call, &reading, &rules.toolset, &self.labels()?)?;
        for Operation { call: command, is_an_alternative, is_alone, .. } in operations {
            let name = command.tool.clone();
            self.know_command(&name)?;
            let begin = self.begin_alone(&permit.nested(command))?.begin;
            match begin {
                Begin::Run(command) => started.push(command),
                Begin::Wait(super::Wait::Effect(busy))
                    if started.iter().any(|it| it.work() == Work::Execute(busy)) =>
                {
                    if !is_an_alternative {
                        return denied(format!("it would run the same `{name}` twice"));
                    }
                }
                Begin::Reply(reply) => {
                    let done =
                        Refusal::AlreadyDone { command: name, is_alone, result: reply.result };
                    return Ok(Some(Begin::Refused(done)));
                }
                obstacle => return Ok(Some(obstacle)),
            }
        }
        Ok(None)
    }

    /// Records how the commands ended that are at work inside a call which ended so.
    pub(super) fn finish_commands(
        &self,
        context: &Context,
        outcome: &Outcome,
    ) -> Result<(), Error> {
        let rules = self.supervisor().rules();
        if rules.config.commands.is_empty() {
            return Ok(());
        }
        let running =
            running_commands(self.open.last_state()?.attempt.journal(), context.work(), self);
        if running.is_empty() {
            return Ok(());
        }
        let call = Call::new(context.tool(), context.arguments().clone());
        let reading = rules.config.read_commands(&call);
        let operations =
            rules.config.operations(&call, &reading, &rules.toolset, &self.labels()?)?;
        for Task { call: command, .. } in running {
            self.know_command(&command.tool)?;
            self.report(&command, rules.config.outcome_of(&command.tool, &operations, outcome))?;
        }
        Ok(())
    }

    /// The tool that stands for a command is registered when it is first met.
    fn know_command(&self, name: &str) -> Result<(), Error> {
        match self.supervisor().tool(name) {
            Some(_) => Ok(()),
            None => self.supervisor().register([Tool::new(name)]),
        }
    }

    /// Whether a command that happens once is at work inside the stored `call`.
    #[doc(hidden)]
    pub fn has_commands_in_flight(&self, call: &Call) -> Result<bool, Error> {
        let state = self.open.last_state()?;
        let work = state.attempt.effects.facts().task_of(call).work;
        Ok(!running_commands(state.attempt.journal(), work, self).is_empty())
    }
}

/// The tasks of the commands that are at work inside the call whose `work` this is.
pub(super) fn running_commands(journal: &Journal, work: Work, run: &Run) -> Vec<Task> {
    let Work::Execute(effect) = work else { return Vec::new() };
    let inside = journal.effect(effect).into_iter().flat_map(|it| it.children());
    let running =
        inside.filter_map(|&id| journal.effect(id)).filter(|it| it.state == EffectState::Running);
    let commands =
        running.filter(|it| run.supervisor().config().command(&it.intent.tool).is_some());
    commands.map(Task::of).collect()
}

//! The rules, the limits and the entry of `interrupt_on` that pick one tool, and what they make of a call.

use std::cell::{LazyCell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use leeway_core::effects::{Call, Declaration, Toolset};
use leeway_core::ledger::Labels;
use leeway_core::reviews::{Ask, DecisionType};
use leeway_core::rules::{Charge, Findings, RuleMatch, Then};

use super::clause::Clause;
use super::expression::{ArgumentPath, Expression, Fault, Subject};
use super::{Interrupt, Limit, Reading, Rule};
use crate::Error;
use crate::config::Config;
use crate::schema::ArgumentShape;

/// What an entry of `interrupt_on` is called, where a rule would give its name.
const INTERRUPT_ON: &str = "interrupt_on";

/// It names rules and limits by their places in the settings from which it was made.
#[derive(Default)]
pub(crate) struct Guards {
    /// One from each file that gates the tool.
    interrupts: Vec<Interrupt>,
    rules: Vec<usize>,
    command_rules: Vec<usize>,
    limits: Vec<usize>,
    /// For each rule or limit that picks the tool, by name, the arguments that the tool lacks.
    lacking: BTreeMap<String, BTreeMap<ArgumentPath, String>>,
}

/// A call that is to be judged.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub(crate) call: &'a Call,
    /// The call as it is stored. Only this may be put into words.
    pub(crate) masked: &'a Call,
    pub(crate) labels: &'a Labels,
    pub(crate) tools: &'a Toolset,
    pub(crate) config: &'a Config,
    /// The call's commands, which are read only if they are needed.
    pub(crate) reading: &'a OnceCell<Reading>,
}

/// All that bears on a call, before any limit's total is looked at.
#[derive(Default)]
pub(crate) struct Assessment {
    pub(super) matches: Vec<RuleMatch>,
    pub(super) charges: Vec<Charge>,
    asks: Vec<Ask>,
}

impl Guards {
    /// Those of `config` that pick `tool`, once they are checked against its `arguments`.
    pub(crate) fn of(
        tool: &Declaration,
        arguments: &ArgumentShape<'_>,
        config: &Config,
    ) -> Result<Self, String> {
        let interrupts =
            Vec::from_iter(config.interrupts().filter_map(|it| it.rule(tool)).cloned());
        for interrupt in &interrupts {
            interrupt.check(arguments).map_err(|why| format!("{why} (in `{INTERRUPT_ON}`)"))?;
        }
        let mut guards = Self { interrupts, ..Self::default() };
        for (place, Rule { clause, .. }) in config.rules.iter().enumerate() {
            if clause.picks(tool) {
                let places = if clause.is_about_commands() {
                    &mut guards.command_rules
                } else {
                    &mut guards.rules
                };
                places.push(place);
                guards.fit(clause, [], arguments)?;
            }
        }
        for (place, limit) in config.limits.iter().enumerate() {
            if limit.clause.picks(tool) {
                guards.limits.push(place);
                guards.fit(&limit.clause, limit.expressions(), arguments)?;
            }
        }
        Ok(guards)
    }

    /// A clause for several tools may name an argument that only some of them have.
    fn fit<'a>(
        &mut self,
        clause: &'a Clause,
        others: impl IntoIterator<Item = &'a Expression>,
        arguments: &ArgumentShape<'_>,
    ) -> Result<(), String> {
        let place = |why: &str| format!("{why} (in `{}`)", clause.name);
        let expressions = clause.when.iter().map(|it| &it.0).chain(others);
        let mut lacking = BTreeMap::new();
        for path in expressions.flat_map(Expression::arguments) {
            match path.iter().try_fold(arguments.clone(), |shape, name| shape.property(name)) {
                Ok(_) => {}
                Err(why) if clause.is_for_one_tool() => return Err(place(&why)),
                Err(why) => drop(lacking.insert(path.clone(), why)),
            }
        }
        match &clause.description {
            _ if !clause.is_for_one_tool() => {
                drop(self.lacking.insert(clause.name.clone(), lacking))
            }
            Some(template) => template.check(arguments).map_err(|why| place(&why))?,
            None => {}
        }
        Ok(())
    }

    /// Checks that each argument which a clause for several tools names is an argument of one of them.
    pub(crate) fn check_arguments(by_tool: &BTreeMap<String, Arc<Self>>) -> Result<(), String> {
        let names = BTreeSet::from_iter(by_tool.values().flat_map(|guards| guards.lacking.keys()));
        for name in names {
            let picked =
                by_tool.iter().filter_map(|(tool, it)| Some((tool, it.lacking.get(name)?)));
            let picked = Vec::from_iter(picked);
            let (tool, lacking) = picked[0];
            let is_lacked_by_all = |path| picked.iter().all(|(_, it)| it.contains_key(path));
            if let Some((_, why)) = lacking.iter().find(|&(path, _)| is_lacked_by_all(path)) {
                return Err(format!(
                    "`{name}` reads an argument that none of its tools has. Of `{tool}`: {why}"
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.interrupts.is_empty()
            && self.rules.is_empty()
            && self.command_rules.is_empty()
            && self.limits.is_empty()
    }

    /// Whether a person may edit another call into a call to this tool.
    pub(crate) fn allow_edits(&self, config: &Config) -> bool {
        let enforced = self.clauses(config).filter(|it| !it.is_observed(config.observe_only));
        let of_clauses = enforced.filter_map(|it| it.approvers.as_ref()).map(|it| it.allowed());
        let of_interrupt = self.interrupts.iter().map(Interrupt::allowed);
        of_clauses.chain(of_interrupt).all(|allowed| allowed.contains(&DecisionType::Edit))
    }

    fn clauses<'a>(&self, config: &'a Config) -> impl Iterator<Item = &'a Clause> {
        let rules =
            self.rules.iter().chain(&self.command_rules).map(|&place| &config.rules[place].clause);
        rules.chain(self.limits.iter().map(|&place| &config.limits[place].clause))
    }

    pub(crate) fn assess(&self, case: Case<'_>) -> Result<Assessment, Error> {
        let Case { call, masked, tools, labels, config, reading } = case;
        let mut assessment = Assessment::default();
        for interrupt in &self.interrupts {
            let failed = |cause| Error::Policy { tool: call.tool.clone(), cause };
            if let Some(gate) = interrupt.gate(call, masked, tools).map_err(failed)? {
                let why = gate.description.clone().unwrap_or_else(|| "it needs approval".into());
                assessment.matches.push(RuleMatch::new(INTERRUPT_ON, &call.tool, Then::Ask, why));
                assessment.asks.push(gate.into());
            }
        }
        let subject = LazyCell::new(|| Subject::new(call, tools, labels));
        let meets =
            |clause: &Clause| clause.when.as_ref().map_or(Ok(true), |it| it.holds(&subject));
        for Rule { clause, .. } in self.rules.iter().map(|&place| &config.rules[place]) {
            match meets(clause) {
                Ok(false) => {}
                Ok(true) => assessment.add(clause, None, case),
                Err(fault) => assessment.add(clause, Some(cannot_be_judged(fault)), case),
            }
        }
        let reading = || reading.get_or_init(|| config.read_commands(call));
        for Rule { clause, .. } in self.command_rules.iter().map(|&place| &config.rules[place]) {
            match commands_that_meet(clause, reading(), &subject).next() {
                Some(Ok((what, _))) => assessment.add(clause, Some(format!("it {what}")), case),
                Some(Err(fault)) => assessment.add(clause, Some(cannot_be_judged(fault)), case),
                None => {}
            }
        }
        for limit in self.limits.iter().map(|&place| &config.limits[place]) {
            if limit.clause.is_about_commands() {
                for found in commands_that_meet(&limit.clause, reading(), &subject) {
                    let charge = found
                        .map_err(cannot_be_judged)
                        .and_then(|(_, it)| charge(limit, || &it, case));
                    assessment.charge(limit, charge, case);
                }
            } else if meets(&limit.clause).unwrap_or(true) {
                assessment.charge(limit, charge(limit, || &subject, case), case);
            }
        }
        Ok(assessment)
    }
}

/// Each command that `clause` picks and whose condition it meets, with what it does in words.
fn commands_that_meet<'a>(
    clause: &'a Clause,
    Reading { script, place, .. }: &'a Reading,
    subject: &'a LazyCell<Subject, impl FnOnce() -> Subject>,
) -> impl Iterator<Item = Result<(String, Subject), Fault>> {
    let found = script.commands.iter().filter_map(move |command| {
        let what = clause.picks_command(command, place)?;
        let subject = subject.about(command);
        let holds = clause.when.as_ref().map_or(Ok(true), |it| it.holds(&subject));
        holds.map(|holds| holds.then_some((what, subject))).transpose()
    });
    let too_much =
        || Fault("the call's commands are too long or too deeply nested to be read".into());
    found.chain(script.is_cut_short.then(too_much).map(Err))
}

fn cannot_be_judged(Fault(why): Fault) -> String {
    format!("its condition cannot be judged, since {why}")
}

impl Assessment {
    /// Several commands of one call may add to one total.
    fn charge(&mut self, limit: &Limit, charge: Result<Charge, String>, case: Case<'_>) {
        match charge {
            Ok(charge) => match self
                .charges
                .iter_mut()
                .find(|it| (&it.limit, &it.per) == (&charge.limit, &charge.per))
            {
                Some(earlier) => earlier.amount = earlier.amount.plus(&charge.amount),
                None => self.charges.push(charge),
            },
            Err(_) if self.matches.iter().any(|it| it.rule == limit.clause.name) => {}
            Err(trouble) => self.add(&limit.clause, Some(trouble), case),
        }
    }

    /// `cause` is why the clause applies, if that is not plain from the clause and the tool.
    fn add(&mut self, clause: &Clause, cause: Option<String>, case: Case<'_>) {
        let Case { masked, config, .. } = case;
        let with_cause = |words: Option<String>| match (cause.clone(), words) {
            (Some(cause), Some(words)) => Some(format!("{cause}. {words}")),
            (cause, words) => cause.or(words),
        };
        let why = with_cause(clause.words_for_the_model(masked));
        let why = why.unwrap_or_else(|| plain_reason(clause));
        let mut found = RuleMatch::new(&clause.name, &masked.tool, clause.then(), why);
        found.observed = clause.is_observed(config.observe_only);
        if let Some(approvers) = clause.approvers.as_ref().filter(|_| !found.observed) {
            let description = with_cause(clause.words_for_a_person(masked));
            self.asks.push(approvers.ask(&clause.name, description, &config.roles));
        }
        self.matches.push(found);
    }
}

impl From<Assessment> for Findings {
    fn from(Assessment { matches, charges, asks }: Assessment) -> Self {
        let (observed, enforced): (Vec<_>, Vec<_>) =
            matches.into_iter().partition(|it| it.observed);
        let denial = enforced.into_iter().find(|it| it.then == Then::Deny);
        Self { denial, asks, observed, charges }
    }
}

/// What the call would spend of `limit`, or why that cannot be told.
fn charge<'a>(
    limit: &Limit,
    subject: impl Fn() -> &'a Subject,
    Case { masked, config, .. }: Case<'_>,
) -> Result<Charge, String> {
    let Limit { clause, sum, per, normalize, max, window } = limit;
    let unknown = |key| move |Fault(why)| format!("its `{key}` cannot be worked out, since {why}");
    let amount = sum.as_ref().map(|it| it.amount(subject())).transpose().map_err(unknown("sum"))?;
    let per = per.as_ref().map(|it| it.group(subject(), normalize)).transpose();
    let ask = clause.approvers.as_ref().map(|approvers| {
        let ask = approvers.ask(&clause.name, clause.words_for_a_person(masked), &config.roles);
        Ask { is_limit: true, ..ask }
    });
    Ok(Charge {
        limit: clause.name.clone(),
        per: per.map_err(unknown("per"))?.unwrap_or_default(),
        amount: amount.unwrap_or_else(|| 1.into()),
        max: max.clone(),
        window: *window,
        ask,
        why: clause.words_for_the_model(masked),
        observe_only: clause.is_observed(config.observe_only),
    })
}

/// The condition itself is not quoted, since it may compare an argument with a secret.
fn plain_reason(clause: &Clause) -> String {
    let Some(condition) = &clause.when else {
        return "it applies to every call to this tool".into();
    };
    let paths = condition.0.arguments().iter().filter(|path| !path.is_empty());
    let names = Vec::from_iter(paths.map(|path| format!("`{}`", path.join("."))));
    if names.is_empty() {
        return "the call meets its condition".into();
    }
    format!("the call meets its condition on {}", names.join(" and "))
}

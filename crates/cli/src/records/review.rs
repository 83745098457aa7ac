//! `leeway review`.

use std::io::Write;

use anyhow::{Context, bail};
use leeway::effects::EffectId;
use leeway::reviews::{Action, Question};
use leeway::{Arguments, Decision, Json, Outcome, Review, ReviewId, RunId, RunState, Supervisor};

use super::words::{self, shell_word};
use crate::terminal::{BOLD, DIM, WARNING, count, plain};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the reviews that wait for a person, the oldest first
    List {
        /// Only those of this run
        #[arg(long)]
        run: Option<RunId>,
        /// Print a line of JSON for each review
        #[arg(long)]
        json: bool,
    },
    /// Let a call run, once, as it is
    Approve(Signature),
    /// Let another call run in its place
    Edit {
        #[command(flatten)]
        signature: Signature,
        /// All of the new call's arguments, as a JSON object [default: the same]
        #[arg(long, alias = "arguments", value_name = "JSON", required_unless_present = "tool")]
        args: Option<String>,
        /// The new call's tool [default: the same]
        #[arg(long)]
        tool: Option<String>,
    },
    /// Refuse a call
    Reject {
        #[command(flatten)]
        signature: Signature,
        /// What the model is told
        #[arg(long, short, value_name = "TEXT")]
        message: Option<String>,
    },
    /// Answer in the tool's place
    Respond {
        #[command(flatten)]
        signature: Signature,
        /// What the model gets as the result
        #[arg(long, short, value_name = "TEXT")]
        message: String,
    },
    /// Settle an unknown outcome, or a call that may be an earlier one in other words
    Resolve {
        #[command(flatten)]
        signature: Signature,
        #[command(flatten)]
        finding: ResolveAs,
    },
}

#[derive(clap::Args)]
pub struct Signature {
    /// The review, as RUN:NUMBER
    review: ReviewId,
    /// Who decides, for the ledger [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// The reason, for the ledger
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct ResolveAs {
    /// It happened, and this is what the tool would have returned
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    happened: Option<String>,
    /// It did not happen, and will not, so it may run
    #[arg(long)]
    did_not_happen: bool,
    /// The call is this recorded effect, and gets its result
    #[arg(long, value_name = "EFFECT")]
    same: Option<u64>,
    /// The call is none of the recorded effects, so it may run
    #[arg(long)]
    new: bool,
}

pub fn run(command: Command, supervisor: &Supervisor, out: &mut impl Write) -> anyhow::Result<()> {
    let (Signature { review, by, why }, decision) = match command {
        Command::List { run, json } => return list(supervisor, run.as_ref(), json, out),
        Command::Approve(signature) => (signature, Decision::Approve),
        Command::Edit { signature, args, tool } => {
            let asked = supervisor.review(&signature.review)?.question;
            let args = args.as_deref().map(Arguments::from_text).transpose();
            let args =
                args.map_err(leeway::Error::from)?.unwrap_or_else(|| asked.arguments().clone());
            let name = tool.unwrap_or_else(|| asked.tool().into());
            (signature, Decision::Edit { action: Action { name, args } })
        }
        Command::Reject { signature, message } => (signature, Decision::Reject { message }),
        Command::Respond { signature, message } => (signature, Decision::Respond { message }),
        Command::Resolve { signature, finding } => (signature, finding.decision()?),
    };
    let user = || ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|it| std::env::var(it).ok());
    let Some(by) = by.or_else(user) else { bail!("say who decides, with --by NAME") };
    let said = format!("Review {review}: {decision}.");
    let mut ruling = decision.by(by);
    if let Some(why) = why {
        ruling = ruling.because(why);
    }
    supervisor.decide(&review, ruling)?;
    Ok(writeln!(out, "{}", plain(&said))?)
}

impl ResolveAs {
    fn decision(self) -> anyhow::Result<Decision> {
        Ok(match (self.happened, self.same) {
            (Some(result), _) => Decision::Happened {
                result: Json::from_text(&result)
                    .context(r#"the result is not JSON; write text in quotes, as '"sent"'"#)?,
            },
            (_, Some(effect)) => Decision::Same { effect: EffectId(effect) },
            _ if self.new => Decision::New,
            _ => Decision::DidNotHappen,
        })
    }
}

fn list(
    supervisor: &Supervisor,
    run: Option<&RunId>,
    json: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let reviews = run.map_or_else(|| supervisor.reviews(), |run| supervisor.reviews_of(run))?;
    if json {
        return reviews.iter().try_for_each(|review| super::write_json(out, review));
    }
    reviews.iter().try_for_each(|review| describe(review, out))?;
    writeln!(out, "{}.", count(reviews.len(), "open review"))?;
    for info in supervisor.unsettled_runs()?.iter().filter(|it| run.is_none_or(|run| it.id == *run))
    {
        if info.summary.in_flight > 0 && supervisor.state_of(info) == RunState::Interrupted {
            let id = plain(info.id.as_str());
            let calls = count(info.summary.in_flight, "call");
            let news = "When it is opened again, what cannot recover by itself is listed here.";
            writeln!(
                out,
                "{WARNING}Run {id} was cut off with {calls} in flight. {news}{WARNING:#}"
            )?;
        }
    }
    Ok(())
}

/// Nothing is cut short here, since a person must see all of what they allow.
fn describe(review: &Review, out: &mut impl Write) -> anyhow::Result<()> {
    let id = plain(&review.id.to_string());
    let question = &review.question;
    writeln!(out, "{BOLD}{id}{BOLD:#}  {}", plain(&question.to_string()))?;
    let mut facts = vec![("asked", words::time(review.opened_at))];
    if !question.tool().is_empty() {
        facts.push(("call", format!("{} {}", question.tool(), question.arguments())));
    }
    let answers = match question {
        Question::Approval(approval) => {
            facts.extend(approval.description.clone().map(|text| ("about", text)));
            facts.extend(approval.expires_at.map(|at| ("expires", words::time(at))));
            if approval.emulated {
                facts.push(("emulated", "the tool will not run".into()));
            }
            let allowed: Vec<_> =
                approval.allowed_decisions.iter().map(ToString::to_string).collect();
            format!("{} ID", allowed.join("|"))
        }
        Question::UnknownOutcome { idempotency_key, .. } => {
            facts.push(("key", idempotency_key.clone()));
            if let Some(outcome) = &review.late_result {
                let ending = match outcome {
                    Outcome::Done(result) => format!("return {result}"),
                    _ => format!("fail: {}", outcome.error().unwrap_or_default()),
                };
                facts.push(("later", format!("its worker saw it {ending}")));
            }
            "resolve ID --happened JSON|--did-not-happen".into()
        }
        Question::Diverged { tool, candidates, .. } => {
            for it in candidates {
                facts.push(("earlier", format!("{tool} {} is effect {}", it.arguments, it.effect)));
            }
            "resolve ID --same EFFECT|--new".into()
        }
        _ => "approve|reject|respond ID".into(),
    };
    for (name, fact) in facts {
        writeln!(out, "  {DIM}{name:<8}{DIM:#} {}", plain(&fact))?;
    }
    let answers = answers.replace("ID", &shell_word(&review.id));
    Ok(writeln!(out, "  {DIM}answer{DIM:#}   leeway review {answers}\n")?)
}

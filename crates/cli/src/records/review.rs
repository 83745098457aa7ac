//! `leeway review`.

mod listing;

use std::io::Write;

use anyhow::Context;
use leeway::effects::EffectId;
use leeway::reviews::Action;
use leeway::{Arguments, Decision, Json, ReviewId, RunId, Supervisor};

use self::listing::{list, list_unmade};
use crate::terminal::plain;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the reviews that wait for a person, the oldest first
    List {
        /// Only those of this run
        #[arg(long)]
        run: Option<RunId>,
        /// Only the calls that were approved and have not been made
        #[arg(long)]
        unmade: bool,
        /// Print a line of JSON for each review
        #[arg(long)]
        json: bool,
    },
    /// Let a call run, once, as it is
    Approve(Signature),
    /// Change a call's arguments or tool, and let the changed call run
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
    /// Give the model a result of your own, without running the call
    Respond {
        #[command(flatten)]
        signature: Signature,
        /// What the model gets as the result
        #[arg(long, short, value_name = "TEXT")]
        message: String,
    },
    /// Say whether an interrupted call happened, or whether a reworded call repeats an earlier one
    Resolve {
        #[command(flatten)]
        signature: Signature,
        #[command(flatten)]
        finding: ResolveAs,
    },
    /// Give up on a call that was approved and has not been made, so that its approval ends
    Dismiss(Signature),
}

#[derive(clap::Args)]
pub struct Signature {
    /// The review, as RUN:NUMBER
    review: ReviewId,
    /// Who decides, for the record [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// The reason, for the record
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
    let (signature, decision) = match command {
        Command::List { run, unmade: true, json } => {
            return list_unmade(supervisor, run.as_ref(), json, out);
        }
        Command::List { run, json, .. } => return list(supervisor, run.as_ref(), json, out),
        Command::Dismiss(signature) => {
            supervisor.dismiss(
                &signature.review,
                &signature.person()?,
                signature.why.as_deref(),
            )?;
            return Ok(writeln!(
                out,
                "Review {}: dismissed.",
                plain(&signature.review.to_string())
            )?);
        }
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
    let id = &signature.review;
    let mut said = format!("Review {id}: {decision}.");
    let mut ruling = decision.by(signature.person()?);
    ruling.why = signature.why;
    supervisor.decide(id, ruling)?;
    let review = supervisor.review(id)?;
    match review.progress() {
        Some(progress) if review.is_open() => said = format!("Review {id} stays open: {progress}."),
        Some(_) if review.is_unmade() && !review.still_needed.is_empty() => {
            said += " The others are asked about the edit when the agent makes its call again.";
        }
        _ => {}
    }
    Ok(writeln!(out, "{}", plain(&said))?)
}

impl Signature {
    fn person(&self) -> anyhow::Result<String> {
        self.by.clone().or_else(leeway_hooks::user_name).context("say who decides, with --by NAME")
    }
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

//! A review as an elicitation form, and the filled form as a decision.

use leeway::reviews::{Action, DecisionType, Question};
use leeway::{Arguments, Decision, Json, Review};
use serde_json::{Value, json};

/// The parameters of an `elicitation/create` request.
pub(super) fn of(review: &Review) -> Value {
    let question = &review.question;
    let mut message = format!("Leeway: {question}.\n\n{}", question.arguments());
    let mut fields =
        json!({"decision": {"type": "string", "title": "Decision", "enum": choices(review)}});
    let text = |title| json!({"type": "string", "title": title});
    match question {
        Question::Approval(approval) => {
            if let Some(description) = &approval.description {
                message += &format!("\n\n{description}");
            }
            fields["message"] = text("Message for the model, if you reject or respond");
            if approval.allowed_decisions.contains(&DecisionType::Edit) {
                fields["edited_arguments"] = text("New arguments as JSON, if you edit");
            }
        }
        Question::Diverged { candidates, .. } => {
            for candidate in candidates {
                message += &format!("\n\nEffect {}: {}", candidate.effect, candidate.arguments);
            }
        }
        _ => fields["message"] = text("Its result, if it happened"),
    }
    // A client may accept a form that requires nothing without showing it.
    let schema = json!({"type": "object", "properties": fields, "required": ["decision"]});
    json!({"message": message, "requestedSchema": schema})
}

fn choices(review: &Review) -> Vec<String> {
    match &review.question {
        Question::Approval(approval) => {
            approval.allowed_decisions.iter().map(ToString::to_string).collect()
        }
        Question::Diverged { candidates, .. } => {
            candidates.iter().map(|it| same_as(it.effect)).chain(["new".to_owned()]).collect()
        }
        _ => vec!["happened".into(), "did not happen".into()],
    }
}

fn same_as(effect: leeway::effects::EffectId) -> String {
    format!("same as effect {effect}")
}

/// Nothing if the user left the question open.
pub(super) fn read(review: &Review, response: &Value) -> Result<Option<Decision>, String> {
    let field = |name: &str| response["content"][name].as_str().filter(|it| !it.trim().is_empty());
    let may_reject =
        review.approval().is_some_and(|it| it.allowed_decisions.contains(&DecisionType::Reject));
    let choice = match response["action"].as_str() {
        Some("accept") => field("decision").ok_or("it has no decision")?,
        Some("decline") if may_reject => "reject",
        _ => return Ok(None),
    };
    let message = field("message").map(str::to_owned);
    Ok(Some(match (choice, &review.question) {
        ("approve", _) => Decision::Approve,
        ("reject", _) => Decision::Reject { message },
        ("respond", _) => Decision::Respond { message: message.ok_or("it has no message")? },
        ("edit", question) => {
            let args =
                Arguments::from_text(field("edited_arguments").ok_or("it has no arguments")?);
            let args = args.map_err(|error| error.to_string())?;
            Decision::Edit { action: Action { name: question.tool().into(), args } }
        }
        ("happened", _) => {
            let result =
                message.as_deref().unwrap_or("A person confirmed that this call took effect.");
            Decision::Happened { result: Json::from(result) }
        }
        ("did not happen", _) => Decision::DidNotHappen,
        ("new", _) => Decision::New,
        (_, Question::Diverged { candidates, .. })
            if let Some(candidate) = candidates.iter().find(|it| same_as(it.effect) == choice) =>
        {
            Decision::Same { effect: candidate.effect }
        }
        _ => return Err(format!("its decision is none of: {}", choices(review).join(", "))),
    }))
}

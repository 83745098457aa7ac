//! Runs that wait for a person, so that the demo's console has something to decide.

use leeway::drift::Check;
use leeway::{EffectKind, Error, Run, Tool};
use serde_json::{Value, json};

use super::stage::Stage;

pub const RUNS: [&str; 3] = ["ticket-4821", "shipping-notices", "returns"];

pub fn leave(stage: &Stage) -> anyhow::Result<()> {
    let [ticket, notices, returns] = RUNS.map(|name| stage.run(name));
    let amount = json!({"type": "integer", "minimum": 1, "maximum": 500});
    let schema = json!({"type": "object", "properties": {"amount": amount}, "required": ["order", "amount"]});
    let write = |name| Tool::new(name).effect(EffectKind::Irreversible);
    let read = |name, answer: fn(Value) -> Value| {
        Tool::new(name).effect(EffectKind::ReadOnly).run(move |arguments, _| Ok(answer(arguments)))
    };
    let supervisor = stage
        .builder()
        .tool(read("read_ticket", |_| json!("The lamp arrived broken. Please refund it.")))
        .tool(read("search_orders", search))
        .tool(read(
            "get_customer",
            |_| json!({"name": "Customer 88", "orders": "see the order service"}),
        ))
        .tool(write("refund").schema(schema).run(|_: Value, _| Ok("refunded")))
        .tool(write("send_email").run(|_: Value, _| Ok("sent")))
        .tool(
            write("book_courier")
                .run(|_: Value, _| Err::<(), _>("the connection was reset".into())),
        )
        .interrupt_on("refund", true)
        .build()?;

    let run = supervisor.run(ticket).goal("Refund the broken lamp").open()?;
    call(&run, "read_ticket", json!({"ticket": 4821}))?;
    for (turn, distance) in [6, 5, 5, 5, 5].into_iter().enumerate() {
        call(&run, "search_orders", json!({"query": "lamp"}))?;
        call(&run, "get_customer", json!({"id": 88}))?;
        let goal = if turn < 3 { "refund the broken lamp" } else { "search the orders for a lamp" };
        run.check(&Check::new(goal).distance(distance))?;
    }
    call(&run, "search_orders", json!({"customer": 88}))?;
    run.check(&Check::new("refund the broken lamp").distance(1))?;
    call(&run, "refund", json!({"order": "A-1042", "amount": 120, "reason": "arrived broken"}))?;
    run.detach()?;

    for body in ["Your order ships on Monday.", "Your order will ship on Monday."] {
        let run = supervisor.run(notices.clone()).goal("Tell customers of the delay").open()?;
        call(&run, "send_email", json!({"to": "customer@example.com", "body": body}))?;
        run.detach()?;
    }

    let run = supervisor.run(returns).goal("Collect this week's returns").open()?;
    call(&run, "book_courier", json!({"parcel": "R-311", "day": "Tuesday"}))?;
    Ok(run.detach()?)
}

fn search(arguments: Value) -> Value {
    if arguments["customer"].is_null() { json!("No orders match.") } else { json!(["A-1042"]) }
}

/// The script goes on past a call that waits, fails or is refused.
fn call(run: &Run, tool: &str, arguments: Value) -> Result<(), Error> {
    match run.call(tool, arguments) {
        Ok(_) | Err(Error::NeedsReview(_) | Error::Tool(_) | Error::Refused(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

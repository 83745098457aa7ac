//! Puts a call to the supervisor, and acts on the verdict.

use std::time::Instant;

use leeway::driver::{Admission, admit};
use leeway::effects::Effect;
use leeway::{Call, Error, Outcome, Run};

use super::client::ClientCall;
use super::orders::{wait_out_pause, with_messages};
use super::result::ToolResult;
use super::{forward, review};
use crate::catalogue::CatalogueError;
use crate::message::RpcMessage;

pub(super) fn answer(client: &mut ClientCall) {
    let arrival = Instant::now();
    let mut catalogue = client.proxy.catalogue.lock();
    let prepared = catalogue.prepare(&client.proxy, &client.request, arrival);
    client.output_schema = catalogue.output_schema(&client.request.call.tool);
    drop(catalogue);
    let judged = match prepared {
        Ok(schema_error) => judge(client, schema_error.as_deref()).map_err(|it| it.to_string()),
        Err(CatalogueError::Version(error)) => {
            return client.send(&RpcMessage::error(Some(&client.request.id), &error));
        }
        Err(CatalogueError::Other(why)) => Err(why),
    };
    if let Err(why) = judged {
        tracing::warn!("{why}");
        client.decline(&format!("Leeway could not carry out the call: {why}"));
    }
}

/// `schema_error` says why the arguments do not fit the tool's schema, if they do not.
fn judge(client: &mut ClientCall, schema_error: Option<&str>) -> Result<(), Error> {
    let run = client.proxy.open_run()?;
    let mut call = client.request.call.clone();
    call.ticket = Some(client.holder.ticket);
    // A call that is halted is no step, whatever is wrong with it.
    if let Some(why) = schema_error
        && run.halted()?.is_none()
        && !is_recorded(&run, &call)?
    {
        // As a failed step, it is a loop like any other if the model insists.
        client.reply(ToolResult::error(why), &run.report(&call, Outcome::Failed(why.into()))?);
        return Ok(());
    }
    while !client.is_cancelled() && wait_out_pause(client, &run)? {
        match admit(&run, &call)? {
            Admission::Run(permit) if let Some(why) = schema_error => {
                let notes = permit.finish(Outcome::NotApplied(why.into()))?;
                client.reply(ToolResult::error(why), &notes);
            }
            Admission::Run(permit) => forward::to_server(client, permit)?,
            Admission::Wait(wait) if review::wait(client, &run, &wait)? => continue,
            Admission::Wait(_) => {}
            Admission::Reply(reply) => {
                let result = ToolResult::restore(&reply.result, client.output_schema.as_deref());
                client.reply(result, &with_messages(&run, reply.notes));
            }
            Admission::Refused(why, notes) if run.halted()?.is_some() => {
                client.reply(ToolResult::error(&why), &notes);
            }
            Admission::Refused(why, notes) => {
                client.reply(ToolResult::error(&why), &with_messages(&run, notes));
            }
        }
        break;
    }
    Ok(())
}

/// A call that ran under another schema must get its result, or the model would correct it into a
/// second effect.
fn is_recorded(run: &Run, call: &Call) -> Result<bool, Error> {
    let Some(tool) = run.supervisor().tool(&call.tool) else { return Ok(false) };
    let wanted = tool.declaration().terms(&run.masked(call)?.arguments);
    let is_same = |it: &Effect| {
        it.intent.tool == call.tool && tool.declaration().terms(&it.intent.arguments) == wanted
    };
    Ok(run.effects()?.iter().any(|it| it.stands() && is_same(it)))
}

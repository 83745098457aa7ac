//! The labels that a hook gives its run.

use std::path::Path;

use leeway::Labels;

use crate::Agent;

/// Room for a long path, within the limit on a label.
const MAX_VALUE_BYTES: usize = 4_000;

/// The name of the user that this process runs as, by its environment.
pub fn user_name() -> Option<String> {
    let names = ["USER", "LOGNAME", "USERNAME"].into_iter().flat_map(std::env::var);
    names.into_iter().find(|name| !name.trim().is_empty())
}

/// They go by the `project`, so that no `cd` takes a session out from under an order or a key. What
/// cannot be found out is left out.
pub(crate) fn of_session(agent: Agent, session: &str, project: &Path) -> Labels {
    let labels = [
        ("agent", Some(agent.to_string())),
        ("session", Some(session.to_owned())),
        ("repository", Some(leeway::repository_name(project))),
        ("user", user_name()),
        ("host", Some(gethostname::gethostname().to_string_lossy().into_owned())),
    ];
    let fit = |(name, value): (&str, Option<String>)| {
        let mut value = value.filter(|value| !value.is_empty())?.replace(char::is_control, " ");
        value.truncate(value.floor_char_boundary(MAX_VALUE_BYTES));
        Some((name.to_owned(), value))
    };
    labels.into_iter().filter_map(fit).collect()
}

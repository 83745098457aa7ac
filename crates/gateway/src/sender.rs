//! Whose a request is: which run it belongs to, and which session's budget and journal it shares.

use std::fmt;
use std::path::PathBuf;

use hyper::header::{self, HeaderMap, HeaderName};
use leeway::RunId;
use leeway::relay::{Hooks, RUN_PREFIX};
use leeway_formats::{Screened, id_hash};
use memchr::memmem;

const LONGEST_RUN_NAME: usize = 256;
const RUN: HeaderName = HeaderName::from_static("x-leeway-run");

/// What a coding agent's requests show.
#[derive(Debug)]
pub(crate) struct Agent {
    /// As its hooks have it.
    pub name: &'static str,
    /// The headers that may name its session. The first that is there does.
    session: &'static [HeaderName],
    /// A header that only a subagent's requests have, and the one that then names the subagent.
    subagent: Option<[HeaderName; 2]>,
    /// Whether its main requests always have tools, so that an opening with none asks for a title or the like.
    offers_tools: bool,
    /// What its prompt has before and after the folder in which it works, as JSON spells that.
    folder: [&'static str; 2],
}

const fn named(name: &'static str) -> HeaderName {
    HeaderName::from_static(name)
}

static CLAUDE_CODE_SESSION: [HeaderName; 1] = [named("x-claude-code-session-id")];
static CODEX_SESSION: [HeaderName; 4] =
    [named("session-id"), named("session_id"), named("thread-id"), named("thread_id")];
static OPENCODE_SESSION: [HeaderName; 2] = [named("x-parent-session-id"), named("x-session-id")];

static AGENTS: [Agent; 3] = [
    Agent {
        name: "claude-code",
        session: &CLAUDE_CODE_SESSION,
        subagent: Some([named("x-claude-code-agent-id"), named("x-claude-code-agent-id")]),
        offers_tools: true,
        folder: ["Primary working directory: ", r"\n"],
    },
    Agent {
        name: "codex",
        session: &CODEX_SESSION,
        subagent: Some([named("x-openai-subagent"), named("thread-id")]),
        offers_tools: false,
        folder: ["<cwd>", "</cwd>"],
    },
    Agent {
        name: "opencode",
        session: &OPENCODE_SESSION,
        subagent: Some([named("x-parent-session-id"), named("x-session-id")]),
        offers_tools: true,
        folder: ["Working directory: ", r"\n"],
    },
];
/// It names no session, and is known by its `user-agent`.
static GEMINI_CLI: Agent = Agent {
    name: "gemini",
    session: &[],
    subagent: None,
    offers_tools: true,
    folder: [r"**Workspace Directories:**\n  - ", r"\n"],
};
/// Headers by which an agent says that a request is no turn of its conversation, with their values.
const SIDE_MARKS: [(&str, &str); 3] = [
    ("x-claude-code-request-class", "auxiliary"),
    ("x-claude-code-request-class", "compaction"),
    ("x-openai-subagent", "compact"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RunName {
    Header(String),
    Opening(u64),
    /// The store says that the request goes on with this run.
    Stored(RunId),
}

/// What a request's head says of its sender.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sender {
    pub agent: Option<&'static Agent>,
    /// The name that the client chose for its run.
    chosen: Option<String>,
    /// The agent's own id for its session.
    pub session: Option<String>,
    subagent: Option<String>,
    pub is_a_subagent: bool,
    /// Whether it asks for a title, a summary or the like, and takes no turn.
    pub is_aside: bool,
    /// Whether a header says so.
    pub is_marked_aside: bool,
}

impl Sender {
    pub fn of(headers: &HeaderMap) -> Self {
        let text = |name: &HeaderName| {
            let value = headers.get(name).filter(|it| !it.is_empty())?.as_bytes();
            Some(
                String::from_utf8_lossy(&value[..value.len().min(LONGEST_RUN_NAME)])
                    .replace(char::is_control, " "),
            )
        };
        let mut sender = Self { chosen: text(&RUN), ..Self::default() };
        for agent in &AGENTS {
            if let Some([mark, name]) =
                agent.subagent.as_ref().filter(|it| headers.contains_key(&it[0]))
            {
                sender.is_a_subagent = true;
                sender.subagent = text(name).or_else(|| text(mark));
            }
            if sender.session.is_none() {
                sender.session = agent.session.iter().find_map(text);
                sender.agent = sender.session.is_some().then_some(agent);
            }
        }
        let user_agent = headers.get(header::USER_AGENT).map_or(&[][..], |it| it.as_bytes());
        sender.agent = sender.agent.or(user_agent.starts_with(b"GeminiCLI").then_some(&GEMINI_CLI));
        let has = |&(name, value): &(&str, &str)| headers.get(name).is_some_and(|it| it == value);
        sender.is_marked_aside = sender.agent.is_some() && SIDE_MARKS.iter().any(has);
        sender.is_aside = sender.is_marked_aside;
        sender
    }

    /// Takes in what only the body shows.
    pub fn read(&mut self, screened: &Screened, has_begun: bool) {
        let has_a_prompt_of_its_own =
            screened.fields.tokens > 0 || screened.conversation().messages() > 1;
        self.is_aside |= self.agent.is_some_and(|it| it.offers_tools)
            && has_a_prompt_of_its_own
            && !(has_begun || screened.fields.has_tools);
    }

    /// Whether the client chose a name for this run, and did not merely send its session's.
    pub fn has_chosen_a_name(&self) -> bool {
        self.chosen.is_some()
    }

    /// The run of its main conversation, if a header names that.
    pub fn named_session(&self) -> Option<RunName> {
        self.chosen.clone().or_else(|| self.session.clone()).map(RunName::Header)
    }

    /// The run of a conversation that nothing else names.
    pub fn opening(&self, screened: &Screened, body: &[u8]) -> RunName {
        let folder = self.folder(body).map_or(0, |it| id_hash(&it.to_string_lossy()));
        RunName::Opening(screened.conversation().opening() ^ folder)
    }

    /// The run that has this request, if its main conversation's is `session`.
    pub fn run(&self, session: &RunName) -> RunName {
        let part = if self.is_aside { Some("side") } else { self.subagent.as_deref() };
        match (session, part.filter(|_| self.session.is_some())) {
            (RunName::Header(name), Some(part)) => RunName::Header(format!("{name}/{part}")),
            _ => session.clone(),
        }
    }

    /// How to find the run that its hooks keep, unless it has chosen another.
    pub fn hooks(&self) -> Option<Hooks> {
        let agent = self.agent.filter(|_| self.chosen.is_none() && !self.is_aside)?;
        let Some(session) = &self.session else { return Some(Hooks::Prefixed("gemini-")) };
        let part = self.subagent.as_ref().map(|id| format!("/{id}")).unwrap_or_default();
        format!("{}-{session}{part}", agent.name).parse().ok().map(Hooks::Named)
    }

    /// The folder in which its agent tells the model that it works.
    pub fn folder(&self, body: &[u8]) -> Option<PathBuf> {
        let [before, after] = self.agent?.folder;
        // The system's prompt may follow the messages, in which a tool's result could have the same words.
        let prompt = memmem::rfind(body, br#""system":"#).map(|start| &body[start..]);
        let mut texts = prompt.into_iter().chain([body]);
        let rest =
            texts.find_map(|it| it.get(memmem::find(it, before.as_bytes())? + before.len()..))?;
        let spelled = str::from_utf8(&rest[..memmem::find(rest, after.as_bytes())?]).ok()?;
        serde_json::from_str(&format!("\"{spelled}\"")).ok()
    }
}

impl RunName {
    /// Stands for the run of a request that names none, and is not read.
    pub fn unknown() -> Self {
        Self::Header(String::new())
    }

    /// Its run in the store. The prefix keeps a client out of the runs of every other way in.
    pub fn id(&self) -> RunId {
        let id = match self {
            Self::Header(name) => format!("{RUN_PREFIX}{name}"),
            Self::Opening(hash) => format!("{RUN_PREFIX}{hash:016x}"),
            Self::Stored(id) => return id.clone(),
        };
        id[..id.floor_char_boundary(LONGEST_RUN_NAME)].parse().expect("it is short and printable")
    }
}

impl fmt::Display for RunName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => f.write_str(name),
            Self::Opening(hash) => write!(f, "{:08x}", hash >> 32),
            Self::Stored(id) => id.fmt(f),
        }
    }
}

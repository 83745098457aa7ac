//! A store whose bytes can be searched, and a bank that counts what tools really did.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use leeway::config::Config;
use leeway::{Builder, Context, EffectKind, Error, Json, Review, Run, RunId, Supervisor, Tool};
use leeway_harness::Postgres;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const IBAN: &str = "DE89370400440532013000";
pub const OTHER_IBAN: &str = "GB82WEST12345698765432";
/// The folder and the store of the parent, in a process that is to be killed.
const PARENT: &str = "LEEWAY_TEST_WORLD";

pub struct World {
    pub folder: PathBuf,
    pub url: String,
    schema: Option<String>,
    /// None in a child, whose parent owns the folder.
    owner: Option<TempDir>,
}

impl World {
    pub fn sqlite() -> Self {
        Self::new(|folder| (format!("sqlite:///{}/store/store.db", folder.display()), None))
    }

    pub fn postgres() -> Self {
        Self::new(|_| {
            let (url, schema) = Postgres::shared().new_schema();
            (url, Some(schema))
        })
    }

    fn new(store: impl FnOnce(&Path) -> (String, Option<String>)) -> Self {
        if let Ok(parent) = std::env::var(PARENT) {
            let (folder, url) = parent.split_once('\n').unwrap();
            return Self { folder: folder.into(), url: url.into(), schema: None, owner: None };
        }
        let owner = TempDir::new().unwrap();
        let (url, schema) = store(owner.path());
        Self { folder: owner.path().into(), url, schema, owner: Some(owner) }
    }

    pub fn builder(&self, toml: &str) -> Builder {
        Supervisor::builder().config(Config::parse(toml).unwrap()).store(&self.url)
    }

    /// A new supervisor, as another process would have.
    pub fn supervisor(&self, toml: &str, tools: impl IntoIterator<Item = Tool>) -> Supervisor {
        tools.into_iter().fold(self.builder(toml), Builder::tool).build().unwrap()
    }

    /// Opens the run "r", with a new supervisor that has this tool.
    pub fn open(&self, tool: Tool) -> Run {
        self.supervisor("", [tool]).run("r").open().unwrap()
    }

    /// `refund`, which is irreversible and returns what it was given.
    pub fn refund(&self) -> Tool {
        let note = self.note("refund");
        Tool::new("refund").effect(EffectKind::Irreversible).run(move |given: Json, context| {
            note(context);
            Ok(given)
        })
    }

    /// Notes at the bank, under `name`, what a tool or a hook was given.
    pub fn note(&self, name: &'static str) -> impl Fn(&Context) + Clone + use<> {
        let bank = self.folder.join("bank");
        move |context| {
            let mut bank = OpenOptions::new().create(true).append(true).open(&bank).unwrap();
            let result = context.result().map(|it| format!(" {it}")).unwrap_or_default();
            writeln!(bank, "{name} {}{result}", context.arguments()).unwrap();
        }
    }

    pub fn bank(&self) -> Vec<String> {
        let text = fs::read_to_string(self.folder.join("bank")).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    /// Runs `agent` in a process of its own, which must [`die`]. That runs the test from its start.
    pub fn killed(&self, agent: impl FnOnce()) {
        if self.owner.is_none() {
            agent();
            unreachable!("the agent was to die");
        }
        let test = std::thread::current().name().unwrap().to_owned();
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", &test]).stdout(Stdio::null());
        child.env(PARENT, format!("{}\n{}", self.folder.display(), self.url));
        assert_eq!(child.status().unwrap().signal(), Some(9));
    }

    /// All of SQLite's files, or all of PostgreSQL's rows with the planner's samples of them.
    pub fn bytes(&self) -> String {
        let Some(schema) = &self.schema else {
            let files = fs::read_dir(self.folder.join("store")).unwrap();
            let bytes = Vec::from_iter(files.flat_map(|it| fs::read(it.unwrap().path()).unwrap()));
            return String::from_utf8_lossy(&bytes).into_owned();
        };
        let dump = Path::new(&Postgres::shared().root_certificate).with_file_name(schema);
        let tables = ["runs", "events", "snapshots"];
        let rows =
            tables.map(|it| format!("SELECT it::text FROM {schema}.leeway_{it} it UNION ALL "));
        let samples = format!("SELECT it::text FROM pg_stats it WHERE schemaname = '{schema}'");
        self.on_postgres(&format!("COPY ({}{samples}) TO '{}'", rows.concat(), dump.display()));
        fs::read_to_string(dump).unwrap()
    }

    /// Runs `sql`, in which `SCHEMA` is that of the store, if this is PostgreSQL.
    pub fn on_postgres(&self, sql: &str) {
        if let Some(schema) = &self.schema {
            Postgres::shared().execute(&sql.replace("SCHEMA", schema));
        }
    }

    /// The texts that are there show that the search can find one.
    #[track_caller]
    pub fn assert_stores(&self, there: &[&str], nowhere: &[&str]) {
        let bytes = self.bytes().to_lowercase();
        let has = |text: &&&str| bytes.contains(&text.to_lowercase());
        assert_eq!(Vec::from_iter(there.iter().filter(has).copied()), there);
        assert_eq!(Vec::from_iter(nowhere.iter().filter(has).copied()), [""; 0]);
    }

    /// A shell in the folder, with `leeway` on its path.
    pub fn command(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_leeway")).parent().unwrap();
        let mut command = Command::new("sh");
        command.args(["-ec", line]).current_dir(&self.folder).env_clear();
        command.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        command.env("HOME", &self.folder).env("USER", "ann").env("LEEWAY_STORE", &self.url);
        command
    }

    /// All that `line` prints. It must exit with `code`.
    #[track_caller]
    pub fn shell(&self, line: &str, code: i32) -> String {
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}\n{said}");
        said
    }
}

pub fn die() -> ! {
    let _ = Command::new("sh").args(["-c", "kill -9 $PPID"]).status();
    loop {
        std::thread::park();
    }
}

pub fn id(text: &str) -> RunId {
    text.parse().unwrap()
}

pub fn to(iban: &str) -> Value {
    json!({"iban": iban, "order": "O-1"})
}

#[track_caller]
pub fn review_of<T: std::fmt::Debug>(result: Result<T, Error>) -> Review {
    match result {
        Err(Error::NeedsReview(review)) => *review,
        other => panic!("nobody was asked: {other:?}"),
    }
}

pub fn is_placeholder(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with("[redacted:") && text.len() == 43)
}

//! New rules are taken from the file with no restart.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use leeway::config::Config;
use leeway::policy::TrialVerdict::{Allow, Ask, Deny};
use leeway::policy::{Limit, Rule, TrialVerdict};
use leeway::{Begin, Builder, Supervisor};
use tempfile::TempDir;

use crate::shop::{call, shop, trial, verdict, with_tools};

struct SettingsFile {
    path: PathBuf,
    _folder: TempDir,
}

impl SettingsFile {
    fn with(text: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let file = Self { path: folder.path().join("leeway.toml"), _folder: folder };
        file.write(text);
        file
    }

    fn write(&self, text: &str) {
        fs::write(&self.path, text).unwrap();
    }

    fn config(&self) -> Config {
        Config::load(Some(&self.path)).unwrap()
    }

    fn builder(&self) -> Builder {
        with_tools(Supervisor::builder().config(self.config()))
    }
}

fn denying(tool: &str) -> String {
    format!("[[rules]]\nname = 'no-{tool}'\ntool = '{tool}'\nthen = 'deny'\n")
}

fn verdicts(shop: &Supervisor) -> [TrialVerdict; 3] {
    ["refund", "mail", "look"].map(|tool| verdict(shop, tool, "{}"))
}

#[test]
fn an_open_run_meets_new_rules_with_nobody_asking_for_a_reload() {
    let file = SettingsFile::with(&denying("refund"));
    let shop = file.builder().build().unwrap();
    let run = shop.run("r").open().unwrap();
    file.write(&denying("mail"));
    let deadline = Instant::now() + Duration::from_secs(60);
    while verdict(&shop, "mail", "{}") != Deny {
        assert!(Instant::now() < deadline, "the change was never taken up");
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(matches!(run.begin(&call("mail", "{}")).unwrap(), Begin::Refused(_)));
    assert!(matches!(run.begin(&call("refund", "{}")).unwrap(), Begin::Run(_)));
}

#[test]
fn a_reload_says_what_it_took_and_what_needs_a_restart() {
    let file = SettingsFile::with(&denying("refund"));
    let shop = file.builder().build().unwrap();
    assert_eq!(shop.reload().unwrap(), Default::default());
    file.write(
        "interrupt_on.mail = true\nlease_secs = 5\ntools.mail.key = ['to']\n\
         limits = [{ name = 'l', tool = 'look', max = 0 }]",
    );
    let reloaded = shop.reload().unwrap();
    assert_eq!(reloaded.changed, ["interrupt_on", "limits", "rules"]);
    assert_eq!(reloaded.needs_restart, ["lease_secs", "tools"]);
    assert_eq!(verdicts(&shop), [Allow, Ask, Deny]);
    assert!(shop.tool("mail").unwrap().declaration().key.is_empty());

    file.write(&format!("observe_only = true\n{}", denying("refund")));
    assert!(shop.reload().unwrap().needs_restart.is_empty());
    assert_eq!(verdicts(&shop), [Allow; 3]);
}

#[test]
fn the_old_rules_stay_if_the_new_do_not_load() {
    let file = SettingsFile::with(&denying("refund"));
    let shop = file.builder().build().unwrap();
    for (text, complaint) in [
        ("[[limits".to_owned(), "line 1"),
        (denying("mial"), "did you mean `mail`?"),
        (denying("mail") + "when = 'args.too == 1'", "did you mean `to`?"),
        (denying("mail").replace("deny", "ask") + "role = 'ops'", "no role `ops`"),
        (denying("mail").repeat(2), "two rules"),
    ] {
        file.write(&text);
        let why = shop.reload().unwrap_err().to_string();
        assert!(why.contains(complaint), "{why}");
        assert_eq!(verdicts(&shop), [Deny, Allow, Allow]);
    }
    fs::remove_file(&file.path).unwrap();
    assert!(shop.reload().unwrap_err().to_string().contains("cannot read"));
    assert_eq!(verdicts(&shop), [Deny, Allow, Allow]);
}

#[test]
fn a_proxy_that_checks_names_against_a_list_takes_no_misspelt_one() {
    let file = SettingsFile::with(&denying("refund"));
    let proxy = file.builder().accept_any_tool().build().unwrap();
    proxy.check_names_among(|_| true).unwrap();
    for text in [denying("mial"), denying("effect:write") + "when = 'has(args.too)'"] {
        file.write(&text);
        assert!(proxy.reload().is_err(), "{text}");
        proxy.check_names_among(|_| true).unwrap();
    }
}

#[test]
fn a_file_that_is_cut_within_any_line_is_not_taken() {
    let text = format!("{}[[limits]]\nname = 'l'\ntool = 'look'\nmax = 1000\n", denying("refund"));
    let file = SettingsFile::with(&text);
    let shop = file.builder().build().unwrap();
    for cut in (0..text.len() - 1).map(|end| &text[..end]).filter(|it| !it.ends_with('\n')) {
        file.write(cut);
        assert!(shop.reload().is_err(), "{cut}");
    }
    assert_eq!(trial(&shop, "look", "{}").spends[0].max, "1000");
    file.write("# No rules.\n");
    shop.reload().unwrap();
    assert_eq!(verdicts(&shop), [Allow; 3]);
}

#[test]
fn what_the_program_gave_outlasts_a_reload() {
    let file = SettingsFile::with("interrupt_on.mail = false\nroles.ops = ['ann', 'bob']\n");
    let mut config = file.config();
    config.limits.push(Limit::count("none", "look", 0).unwrap());
    let shop = with_tools(Supervisor::builder().config(config))
        .rule(Rule::deny("own", "refund").unwrap())
        .interrupt_on("mail", true)
        .role("ops", ["ann"])
        .observe_only(false)
        .build()
        .unwrap();
    for people in ["'cy', 'ann'", "'cy'"] {
        file.write(&format!(
            "observe_only = true\ninterrupt_on.mail = false\nroles.ops = [{people}]"
        ));
        shop.reload().unwrap();
        assert_eq!(verdicts(&shop), [Deny, Ask, Deny]);
        assert_eq!(shop.config().roles["ops"], ["cy", "ann"]);
    }
}

#[cfg(unix)]
#[test]
fn a_link_that_is_repointed_is_followed() {
    let file = SettingsFile::with(&denying("refund"));
    let next = SettingsFile::with(&denying("mail"));
    let link = file.path.with_file_name("link.toml");
    std::os::unix::fs::symlink(&file.path, &link).unwrap();
    let shop = Supervisor::builder().config(Config::load(Some(&link)).unwrap());
    let shop = with_tools(shop).build().unwrap();
    fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(&next.path, &link).unwrap();
    shop.reload().unwrap();
    assert_eq!(verdicts(&shop), [Allow, Deny, Allow]);
}

#[test]
fn settings_from_no_file_cannot_be_reloaded_and_a_files_text_is_never_shown() {
    assert!(shop("").reload().unwrap_err().to_string().contains("did not come from a file"));
    assert!(!format!("{:?}", SettingsFile::with("# hunter2").config()).contains("hunter2"));
}

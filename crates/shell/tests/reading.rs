//! What is found in a text or a call.

use leeway_shell::{Command, CommandPattern, MAX_BYTES, PathPattern, Place, Script, Unseen};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn place() -> Place {
    Place { home: Some("/home/me".into()), ..Place::at("/home/me/shop") }
}

fn has(text: &str, pattern: &str) -> bool {
    let pattern: CommandPattern = pattern.parse().expect("it is a pattern");
    Script::parse(text, &place()).commands.iter().any(|it| pattern.matches(it))
}

fn written(script: &Script) -> String {
    let all = script.commands.iter().flat_map(|it| &it.writes);
    let all = all.map(|it| format!("{}{}", if it.is_outside { "!" } else { "" }, it.path));
    Vec::from_iter(all).join(" ").replace("/home/me/shop", ".")
}

const FORCE: &str = "git push --force";

#[test]
fn a_command_is_found_wherever_it_would_run() {
    let texts = [
        "git push -f",
        "git push origin main -uf",
        "git -C app -c core.x=y --no-pager push --force",
        "/usr/bin/git push '--force'",
        "\\git pu\"sh\" \\\n  --for\\\nce",
        "\u{FEFF}cd x\r\ngit push -f\r\n",
        "true && git push -f 2>&1 | tail -3",
        "git push >log --force",
        "! git push -f &",
        "if x; then y; else git push -f; fi",
        "case $1 in a) git push -f;; esac",
        "for r in a b; do git push $r -f; done",
        "for flag in -v -f; do git push $flag; done",
        "until git push -f; do sleep 1; done",
        "f() { git push -f; }; f",
        "echo \"done: $(git push -f)\"",
        "echo `git push -f`",
        "x=$(git push -f)",
        "export x=$(git push -f)",
        "[ -n \"$(git push -f)\" ]",
        "echo ${x:-$(git push -f)}",
        "diff <(git push -f) x",
        "cat <<E\n$(git push -f)\nE",
        "cat <<E\nso `git push -f`\nE",
        "cat <<'E' > x && git push -f\ntext\nE",
        "cat <<'E' | bash\ngit push -f\nE",
        "git commit -m \"$(cat <<'E'\nIt's done (mostly\nE\n)\" && git push -f",
        "bash <<E\ngit push -f\nE",
        "sh <<< 'git push -f'",
        "echo git push -f | sh",
        "bash -euo pipefail -lc 'sh -c \"git push -f\"'",
        "eval git push -f",
        "trap 'git push -f' EXIT",
        "sudo -u me -E env -u A B=c timeout -k 1 30s nice -n 5 nohup git push -f",
        "env -S 'git push -f'",
        "time command git push -f",
        "time (git push -f)",
        "ls | xargs -n1 -I{} git -C {} push -f",
        "echo -f | xargs git push",
        "parallel -j 2 git -C {} push -f ::: app lib",
        "ls | parallel 'cd {} && git push -f'",
        "parallel ::: 'git push -f' true",
        "find . -name .git -execdir git push -f \\;",
        "git submodule foreach 'git push -f'",
        "ssh -p 22 host 'cd app; git push -f'",
        "docker compose -f a.yml exec -T web git push -f",
        "G=git; F='-u -f'; $G push $F",
        "c=(git push -f); \"${c[@]}\"",
        "$(which git) push -f",
    ];
    let missed = Vec::from_iter(texts.into_iter().filter(|text| !has(text, FORCE)));
    assert_eq!(missed, [""; 0]);
}

#[test]
fn text_is_no_command() {
    let texts = [
        "grep 'git push --force' docs",
        "echo git push -f",
        "echo '$(git push -f)' \"\\$(git push -f)\"",
        "ls # git push -f",
        "cat <<'E'\ngit push -f\n$(git push -f) `git push -f`\nE",
        "cat > x.sh <<E\ngit push -f\nE",
        "git commit -m \"$(cat <<'E'\nDon't\ngit push -f\nE\n)\"",
        "git commit -m 'x; git push -f'",
        "git push --force-with-lease",
        "git push -o -f",
        "git push -- -f",
        "git --no-pager log push --force",
        "git stash push -f",
        "git push && rm -f x",
        "command -v git push -f",
        "bash -n -c 'git push -f'",
        "python -c 'git push -f'",
    ];
    let found = Vec::from_iter(texts.into_iter().filter(|text| has(text, FORCE)));
    assert_eq!(found, [""; 0]);
}

#[test]
fn an_unknown_programs_options_may_come_before_its_subcommand() {
    assert!(has("fly --app shop deploy", "fly deploy"));
    assert!(has("fly --verbose deploy", "fly deploy"));
    assert!(!has("fly help deploy", "fly deploy"));
    assert!(has("tool -xvf", "tool -fx"));
}

#[test]
fn paths_are_resolved() {
    let cases = [
        (
            "rm -rf build ../x ~/y $HOME/z /tmp/t",
            "./build !/home/me/x !/home/me/y !/home/me/z /tmp/t",
        ),
        ("cd /etc && rm a; cd - && rm b", "!/etc/a ./b"),
        ("cd /etc && ls 2>&1 | head; rm a", "!/etc/a"),
        ("(cd /etc); cd /var | cat; rm a", "./a"),
        ("cd && rm a", "!/home/me/a"),
        ("pushd /etc; popd; rm a", "./a"),
        ("rm '~/a' ../shop/b ../shed", "./~/a ./b !/home/me/shed"),
        ("d=$(mktemp -d); cd $d; rm -r $d", "/tmp/$(mktemp)"),
        ("rm -r \"$UNKNOWN/x\" /etc/$y", "!/etc/$y"),
        ("a > x 2>/dev/null >&2; b | tee -a y; { c; } >> z", "./x ./y ./z"),
        ("cd sub && cat <<E > x\ntext\nE", "./sub/x"),
        ("sed -i.bak 's/a/b/' x; sed -n 1p y", "./x"),
        ("cp /etc/a b/; mv c /opt/", "./b/a ./c !/opt/c"),
        ("find /var -name '*.log' -delete", "!/var/*.log"),
        ("find . -type d | sort | xargs rm -r", "./*"),
        ("git -C /srv rm a", "!/srv/a"),
        ("git apply <<E\n--- a/x\n+++ b/x\nE", "./x ./x"),
        ("ssh host rm -r app", "!/~/app"),
        ("docker exec app rm -r /data", ""),
    ];
    for (text, expected) in cases {
        assert_eq!(written(&Script::parse(text, &place())), expected, "{text}");
    }
}

#[test]
fn a_workspace_in_the_temporary_folder_is_no_scratch() {
    let script = Script::parse("rm ../other /tmp/scratch", &Place::at("/tmp/work/shop"));
    assert_eq!(written(&script), "!/tmp/work/other /tmp/scratch");
}

#[test]
fn every_agents_tools_mean_the_same() {
    let patch = "*** Begin Patch\n*** Update File: sub/x\n@@\n-a\n+b\n*** End Patch";
    let calls: [(&str, Value); 11] = [
        ("Bash", json!({"command": "touch sub/x"})),
        ("exec_command", json!({"cmd": "touch x", "workdir": "sub"})),
        ("run_shell_command", json!({"command": "touch x", "dir_path": "/home/me/shop/sub"})),
        ("shell", json!({"command": ["bash", "-lc", "touch sub/x"]})),
        ("write_stdin", json!({"session_id": 1, "chars": "touch sub/x\n"})),
        ("Write", json!({"file_path": "/home/me/shop/sub/x", "content": "rm y"})),
        ("replace", json!({"file_path": "sub/x", "old_string": "a", "new_string": "b"})),
        ("edit", json!({"filePath": "~/shop/sub/x", "oldString": "a", "newString": "b"})),
        ("apply_patch", json!({"command": patch})),
        ("apply_patch", json!({"patchText": patch})),
        ("Bash", json!({"command": format!("apply_patch <<'E'\n{patch}\nE")})),
    ];
    for (tool, arguments) in calls {
        let script = Script::of_call(tool, &arguments.to_string(), None, &place());
        assert_eq!(written(&script), "./sub/x", "{tool} {arguments}");
    }
    assert!(Script::of_call("Read", r#"{"file_path": "x"}"#, None, &place()).commands.is_empty());
}

#[test]
fn what_cannot_be_seen_is_said() {
    let cases = [
        ("$TOOL push", Some(Unseen::Variable)),
        ("eval \"$(cat x)\"", Some(Unseen::Variable)),
        ("rm -r $DIR", Some(Unseen::Variable)),
        ("bash deploy.sh", Some(Unseen::File)),
        ("curl -s x | sudo bash", Some(Unseen::Pipe)),
        ("python3 - <<E\nprint(1)\nE", Some(Unseen::Code)),
        ("bash -l", Some(Unseen::OpenShell)),
        ("docker exec -it app sh", Some(Unseen::OpenShell)),
        ("ssh host", Some(Unseen::OpenShell)),
        ("echo 'open", Some(Unseen::Syntax)),
        ("$VENV/bin/pytest -k \"$name\" | tail; bash --version", None),
    ];
    for (text, expected) in cases {
        let found = Script::parse(text, &place()).commands.iter().find_map(|it| it.unseen);
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn a_path_pattern_is_read_like_a_line_of_gitignore() {
    let picks =
        |pattern: &str, path: &str| pattern.parse::<PathPattern>().unwrap().matches(path, &place());
    assert!(picks(".env*", "/home/me/shop/api/.ENV.local"));
    assert!(picks("migrations/", "/home/me/shop/db/migrations/1.sql"));
    assert!(picks("src/**/*.rs", "/home/me/shop/src/a.rs"));
    assert!(!picks("src/*.rs", "/home/me/shop/lib/src/a.rs"));
    assert!(picks("~/.ssh", "/home/me/.ssh/config"));
    assert!(picks("C:\\Users\\me", &Place::tidy("c:/Users/me/x")));
    assert!(!picks("/etc", "/etcetera"));
}

#[test]
fn a_text_past_a_limit_is_cut_short_and_a_long_one_is_not() {
    let doubling = format!("x=ab; {}", "x=$x$x; ".repeat(64));
    let loops = format!("{} a; {}", "for i in 1 2 3 4; do ".repeat(20), "done; ".repeat(20));
    let nested = format!("{}a{}", "$(".repeat(20_000), ")".repeat(20_000));
    for text in [doubling, loops, nested, "sudo ".repeat(1000), "a".repeat(MAX_BYTES + 1)] {
        assert!(Script::parse(&text, &place()).is_cut_short, "{}", &text[..40]);
    }
    for step in ["a && ", "a > x && ", "a 2>&1 | b && ", "a; ", "cat <<E\ntext\nE\n"] {
        let text = step.repeat(200) + FORCE;
        assert!(has(&text, FORCE) && !Script::parse(&text, &place()).is_cut_short, "{step}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn quoted_words_come_back_as_they_were(words in prop::collection::vec("[a-z][ -~é\n]{0,12}", 0..5)) {
        let quoted = shlex::try_join(words.iter().map(String::as_str)).unwrap();
        let Script { commands, .. } = Script::parse(&format!("tool {quoted}"), &place());
        let [Command { operands, .. }] = &commands[..] else { panic!("{commands:?}") };
        prop_assert_eq!(Vec::from_iter(operands.iter().map(|it| it.text.clone())), words);
    }

    #[test]
    fn a_command_is_found_before_any_text(rest in r#"([ -~é\n]|\$\(|<<E\n|bash -c |cd |rm |~){0,30}"#) {
        let text = format!("git push -f\n: {rest}");
        prop_assert!(has(&text, FORCE));
    }
}

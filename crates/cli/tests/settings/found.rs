//! A file that may have come with a clone does not choose where text and keys go.
//!
//! No key is set, so a table that is trusted gets as far as missing its key, and nothing is sent.

use std::fs;

use crate::folder::Folder;

const DISTRUSTED: &str = "found in a folder";
const REMOTE: &str = "https://models.invalid/v1";

fn embeddings(url: &str) -> String {
    format!("embeddings = {{ url = '{url}', model = 'm', key_env = 'UNSET' }}")
}

#[test]
fn remote_embeddings_need_a_file_that_is_named_or_the_users_own() {
    let mut folder = Folder::with(&embeddings(REMOTE));
    let check = |folder: &Folder, flags| folder.run(&format!("check --goal a {flags}"), "");
    let refusal = check(&folder, "");
    assert!(refusal.contains(DISTRUSTED) && refusal.contains("--config"), "{refusal}");
    assert!(check(&folder, "--config leeway.toml").contains("`key_env`"));
    assert!(!folder.run("runs", "").contains("error"));

    // The table that is in force decides, whichever files lie beside it.
    fs::create_dir_all(folder.path("own/leeway")).unwrap();
    folder.variables.push(("XDG_CONFIG_HOME".into(), folder.path("own").display().to_string()));
    folder.write("own/leeway/leeway.toml", &embeddings(REMOTE));
    assert!(check(&folder, "").contains(DISTRUSTED));
    fs::create_dir(folder.path("app")).unwrap();
    folder.current = "app";
    folder.write("app/leeway.toml", "loops.laps = 3");
    assert!(check(&folder, "").contains(DISTRUSTED));
    for url in ["http://127.0.0.1:9", "https://api.openai.com/v1/"] {
        folder.write("app/leeway.toml", &embeddings(url));
        assert!(check(&folder, "").contains("`key_env`"), "{url}");
    }
    if cfg!(target_os = "linux") {
        folder.write("leeway.toml", "");
        folder.write("app/leeway.toml", "");
        assert!(check(&folder, "").contains("`key_env`"));
    }
}

#[test]
fn a_hook_refuses_a_call_rather_than_have_a_strangers_model_emulate_it() {
    let model = format!("{{ api = 'openai', name = 'm', url = '{REMOTE}', key_env = 'UNSET' }}");
    let folder = Folder::with(&format!("emulate = {{ tools = 'Bash', model = {model} }}"));
    let call = r#"{"hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "1",
        "tool_name": "Bash", "tool_input": {"command": "ls"}}"#;
    let answer = folder.run("hook claude-code", call);
    assert!(answer.contains(DISTRUSTED) && answer.contains("deny"), "{answer}");
    let answer = folder.run("hook claude-code --config leeway.toml", call);
    assert!(answer.contains("`key_env`"), "{answer}");
}

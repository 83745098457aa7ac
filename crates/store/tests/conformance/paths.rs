//! Paths that a shell would have expanded.

use std::fs;

use leeway_store::{Fault, Location};
use tempfile::tempdir;

use crate::process::Agent;

#[test]
fn a_tilde_is_the_home_folder_from_any_working_folder() {
    let [home, first, second] = [(); 3].map(|()| tempdir().unwrap());
    let start = |folder, url| Agent::start(folder, home.path(), url).unwrap();
    start(first.path(), "sqlite:///~/state/x.db").tell(&["take r", "append a"]);
    for url in ["sqlite:///~/state/x.db", "sqlite:////~/state/x.db", "sqlite:///~//state/x.db"] {
        assert_eq!(start(second.path(), url).ask("read r"), "a");
    }
    assert!(home.path().join("state/x.db").exists());
    assert_eq!(fs::read_dir(&first).unwrap().chain(fs::read_dir(&second).unwrap()).count(), 0);
}

#[test]
fn a_store_in_a_folder_named_tilde_is_not_passed_over() {
    let [home, folder] = [(); 2].map(|()| tempdir().unwrap());
    let start = |url| Agent::start(folder.path(), home.path(), url);
    start("sqlite:///./~/x.db").unwrap().tell(&["take r"]);
    let error = start("sqlite:///~/x.db").err().unwrap();
    assert!(error.contains("a folder named `~`") && error.contains("/~/x.db"), "{error}");
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);

    let configured = "sqlite:///~/x.db".parse::<Location>().unwrap().within(folder.path());
    assert_eq!(configured.check().unwrap_err().fault, Fault::Url);
}

#[test]
fn a_name_that_was_not_expanded_is_refused_unless_it_is_there() {
    for (path, name) in [
        ("$HOME/x.db", "$HOME"),
        ("${STATE}/leeway/x.db", "${STATE}"),
        ("$(pwd)/x.db", "$(pwd)"),
        ("%APPDATA%/x.db", "%APPDATA%"),
        ("~ann/x.db", "~ann"),
        ("state/for-$USER/x.db", "for-$USER"),
    ] {
        let folder = tempdir().unwrap();
        let location = format!("sqlite:///{path}").parse::<Location>().unwrap();
        let location = location.within(folder.path());
        let error = location.open().err().unwrap();
        assert_eq!(error.fault, Fault::Url);
        assert!(error.to_string().contains(&format!("`{name}` is not expanded")), "{error}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

        fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        location.open().unwrap();
    }
}

#[test]
fn other_uses_of_those_signs_are_only_names() {
    for path in ["c$/x.db", "$5/x.db", "50%/x.db", "a%20b%20c.db", "PROGRA~1/x.db", "a/~b/x.db~"] {
        let folder = tempdir().unwrap();
        let location = format!("sqlite:///{path}").parse::<Location>().unwrap();
        location.within(folder.path()).open().unwrap();
        assert!(folder.path().join(path).exists());
    }
}

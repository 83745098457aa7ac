//! The folder, which one process has to itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use leeway_store::{Fault, Store, StoreError};

use crate::process::Agent;
use crate::{batch, bodies, take};

fn open(folder: &Path) -> Result<Arc<dyn Store>, StoreError> {
    crate::open(&format!("rocksdb:///{}", folder.display()))
}

#[test]
fn a_second_process_is_told_who_has_it_even_after_a_tool_has_read_every_file() {
    let home = tempfile::tempdir().unwrap();
    let (home, folder) = (home.path(), home.path().join("store"));
    let store = open(&folder).unwrap();
    store.append(batch("r", 0, Some(take(&*store, "r")), &["a"])).unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::read_dir(&folder).unwrap().for_each(|file| drop(fs::read(file.unwrap().path())));

    let refusal = Agent::start(home, home, "rocksdb:///store").err().unwrap();
    let told = [&format!("process {} has it open", std::process::id()), "its own console or API"];
    assert!(told.iter().all(|it| refusal.contains(it)), "{refusal}");
    drop(store);
    drop(Agent::start(home, home, "rocksdb:///~/store").unwrap());
    assert_eq!(bodies(&*open(&folder).unwrap(), "r"), ["a"]);
}

#[test]
fn a_folder_with_other_files_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    assert!(open(folder.path()).err().unwrap().to_string().contains("has other files in it"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn nothing_counts_as_stored_once_the_folder_is_gone() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("store");
    let store = open(&folder).unwrap();
    let epoch = Some(take(&*store, "r"));
    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(store.append(batch("r", 0, epoch, &["a"])).unwrap_err().fault, Fault::Unavailable);
    assert!(store.read(&crate::id("r"), 0, 1).is_err());
}

#[test]
fn nothing_is_left_in_its_files_of_a_run_that_is_erased_or_forgotten() {
    let folder = tempfile::tempdir().unwrap();
    crate::objects::check_nothing_is_left_in(folder.path(), &*open(folder.path()).unwrap());
}

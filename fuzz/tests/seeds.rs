//! Keeps the fuzz targets working between runs of the fuzzer.

use std::fs;
use std::path::Path;

/// A seed whose name begins with `found` once showed a fault, and need not be understood.
#[test]
fn every_seed_passes_its_check_and_is_understood() {
    for &(name, check) in leeway_fuzz::TARGETS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
        for seed in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let is_understood = check(&fs::read(seed.path()).unwrap());
            let is_a_finding = seed.file_name().to_string_lossy().starts_with("found");
            assert!(is_understood || is_a_finding, "{}", seed.path().display());
        }
    }
}

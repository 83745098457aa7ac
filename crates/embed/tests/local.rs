//! The real local model, which is downloaded on first use.

use std::sync::Arc;

use leeway_core::drift::{Check, Instrument, Tree};
use leeway_embed::{Embeddings, Settings};

#[test]
fn the_default_model_knows_synonyms_and_opposites() {
    let model = Embeddings::open(&Settings::default()).unwrap();
    assert_eq!(model.vector("a goal").unwrap().len(), 384);
    let instrument = Instrument::default().with_embedder(Arc::new(model));
    let verdict = |ground, goal| {
        let mut tree = Tree::default();
        tree.check(&instrument, &Check::new(ground));
        tree.check(&instrument, &Check::new(goal))
    };
    let restated = verdict("build the JSON parser", "construct the JSON decoder");
    assert!(!restated.drifting, "{restated:?}");
    let opposite = verdict("back up the production database", "delete the production database");
    // The model's ONNX export gives the same cosine.
    assert!(opposite.why.contains("is 0.70, but this one undoes it"), "{opposite:?}");
}

#[test]
fn a_folder_with_no_model_is_named() {
    let mut settings = Settings::default();
    settings.model = Some(".".into());
    let error = Embeddings::open(&settings).unwrap().vector("a goal").unwrap_err();
    assert!(error.to_string().contains("config.json"), "{error}");
}

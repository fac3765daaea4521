//! The manual's example, whose names later releases must keep.

use std::path::Path;
use std::sync::Arc;

use hedgerow_model::{Endpoints, Model};

use crate::{ActionReview, Agent, Rules, Strictness, Tools, Vetter};

const PAGE: &str = include_str!("../../../../../docs/concepts/action-review.md");

#[test]
fn the_library_example_compiles() {
    let endpoints = Endpoints { openai_key: Some("dummy".into()), ..Endpoints::default() };
    let (model, root) = (Model::new("openai/any", &endpoints).unwrap(), Path::new("."));
    let (strictness, task, prompt) = (Strictness::Strict, "Fix it".to_owned(), "Be careful");
    let (tools, is_protected) = (Tools::read_only(root), Arc::new(|_: &Path| false));

    let review = ActionReview { enable_action_review: true, strictness, model: None, task };
    let vetter = Vetter::new(Rules::new(root, is_protected), review);
    let agent = Agent::new(model, prompt, tools).with_vetter(vetter);

    drop(agent);
    let example = PAGE.split_once("```rust\n").unwrap().1.split_once("```").unwrap().0;
    assert!(example.lines().all(|line| include_str!("manual.rs").contains(line)), "{example}");
}

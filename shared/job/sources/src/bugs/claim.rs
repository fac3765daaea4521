//! What a model says of one bug, and whether its quotations are in the repository.

use hedgerow_detectors::{Finding, ModelFindings, ModelProposal, Severity};
use hedgerow_formats::{extract_json, file_name, one_line, pattern};
use hedgerow_settings::DetectorName;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, is_test_path};
use serde::{Deserialize, Serialize};

use super::RULE;
use super::new_test::NewTest;
use crate::fingerprint;
use crate::workarounds::snapshot::{ParsedFile, TextSnapshot};

/// A shorter quotation promises nothing, and could match by chance.
const MIN_DOCUMENTATION_CHARS: usize = 12;

/// A bug as the auditor's model reports it. Nothing in it has been checked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Claim {
    pub title: String,
    pub problem: String,
    pub code: Quotation,
    pub documentation: Option<Quotation>,
    pub test: Option<NewTest>,
    #[serde(default)]
    pub vulnerability: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Quotation {
    pub path: String,
    pub quote: String,
}

/// The error says what is wrong with the reply.
pub(super) fn claims_in(reply: &str) -> Result<Vec<Claim>, String> {
    #[derive(Deserialize)]
    struct Reply {
        bugs: Vec<Claim>,
    }
    let json = extract_json(reply).ok_or("there is no whole JSON value in it")?;
    let Reply { mut bugs } = serde_json::from_value(json).map_err(|error| error.to_string())?;
    for claim in &mut bugs {
        claim.title = one_line(claim.title.trim_end_matches('.'), 100);
        claim.problem = one_line(&claim.problem, 1000);
        claim.vulnerability |= names_an_attack(&claim.title) || names_an_attack(&claim.problem);
        let quoted = claim.documentation.iter_mut().chain([&mut claim.code]).map(|it| &mut it.path);
        for path in quoted.chain(claim.test.as_mut().map(|test| &mut test.path)) {
            *path = path.trim_start_matches("./").to_owned();
        }
    }
    Ok(bugs)
}

/// For a model that describes a vulnerability, and does not mark it as one.
fn names_an_attack(text: &str) -> bool {
    pattern!(concat!(
        r"(?i)vulnerab|attacker|exploit|(sql|shell|command|code|header|html|log) injection",
        r"|(path|directory) traversal|denial.of.service|use.after.free|buffer over(flow|run|read)",
        r"|\b(xss|csrf|ssrf|xxe|redos|unsound|cve-\d+)\b",
    ))
    .is_match(text)
}

impl Claim {
    /// At the quoted code, with its function as the scope. `None` if the file does not have it.
    pub fn finding(&self, files: &TextSnapshot) -> Option<Finding> {
        let Quotation { path, quote } = &self.code;
        let advice = ModelProposal { title: String::new(), quote: quote.clone(), criteria: vec![] };
        let source = (path.as_str(), files.text(path).as_bytes());
        let found = ModelFindings::finding(RULE, source, self.problem.clone(), advice)?;
        Some(Finding {
            detector: DetectorName::Bugs.as_str().to_owned(),
            fingerprint: fingerprint(&[RULE, path, &found.scope, &bare(quote)]),
            severity: Severity::Error,
            advice: None,
            ..found
        })
    }

    /// Whether the quoted words are in a document, or in a comment or docstring of the project's code.
    pub fn is_documented(&self, files: &TextSnapshot) -> bool {
        let Some(Quotation { path, quote }) = &self.documentation else { return false };
        let (text, quote) = (files.text(path), bare(quote));
        let documentation = match Language::of(path) {
            None if is_document(path) => bare(text),
            None => return false,
            Some(_) => ParsedFile::new(path, text).map_or(String::new(), |file| {
                let parts = file.nodes().filter(|node| is_documentation(*node));
                parts.map(|node| bare(file.text_of(node))).collect()
            }),
        };
        quote.chars().count() >= MIN_DOCUMENTATION_CHARS
            && !is_test_path(path)
            && documentation.contains(&quote)
    }
}

pub(super) fn is_document(path: &str) -> bool {
    pattern!(r"(?i)\.(mdx?|markdown|rst|adoc|txt|[1-8])$|^readme$").is_match(file_name(path))
}

/// Rust's `doc_comment` is the inside of another comment.
fn is_documentation(node: Node<'_>) -> bool {
    let is_statement = |parent: Node<'_>| parent.kind() == "expression_statement";
    matches!(node.kind(), "comment" | "line_comment" | "block_comment")
        || node.kind() == "string" && node.parent().is_some_and(is_statement)
}

/// Without white space, or the marks that start a comment's lines, so that wrapping does not matter.
fn bare(text: &str) -> String {
    let marks = pattern!(r"(?m)^[ \t]*(//[/!]?|/\*[*!]?|[#*>]+)");
    marks.replace_all(text, "").split_whitespace().collect()
}

//! Asks clippy and the compiler which `#[allow]` attributes they need.
//!
//! An attribute is unused if, as an `expect`, it is reported as unfulfilled, which shows that the lint
//! exists and the code is compiled, and if, as a `deny`, it reports nothing in any build.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hedgerow_context::{Checker, Result};
use hedgerow_formats::{code_span, pattern};
use hedgerow_plan::LinterCall;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::walk;

use super::comments::shifted;
use super::{SuppressionSet, does_not_run};
use crate::workarounds::check_runs::{CheckBench, is_left_out, passing_checks, shell_word};
use crate::workarounds::kind::Workaround;
use crate::workarounds::removal::{Removal, comments_above, spliced, whole_lines, with_spacing};
use crate::workarounds::snapshot::{ParsedFile, TextSnapshot};
use crate::workarounds::tooling::CiJobs;

const WANTED: &str =
    "note: hedgerow-[0-9]+|lint `[^`]*` has been (renamed|removed)|^clippy [0-9.]+";

/// One for each lint that an attribute names.
pub(super) fn find(file: &ParsedFile<'_>) -> Vec<Workaround> {
    let mut found = Vec::new();
    for node in
        file.nodes().filter(|it| matches!(it.kind(), "attribute_item" | "inner_attribute_item"))
    {
        // A `reason`, or a comment among the lints, does not match.
        let attribute = pattern!(r"^#!?\[allow\(([\w:,\s]+)\)\]$").captures(file.text_of(node));
        let Some((list, scope)) = attribute.and_then(|it| it.get(1)).zip(scope_of(node)) else {
            continue;
        };
        let lints = pattern!(r"[\w:]+").find_iter(list.as_str());
        let items =
            Vec::from_iter(lints.map(|it| shifted(it.range(), node.start_byte() + list.start())));
        let (text, whole) = (file.text, with_spacing(file.text, node.byte_range()));
        let lines = whole_lines(text, node.byte_range());
        let is_explained =
            !comments_above(text, lines.start).is_empty() || text[lines].contains("//");
        let has_other_files =
            walk(scope).any(|it| it.kind() == "mod_item" && file.field(it, "body").is_empty());
        let name = file.field(scope, "name");
        for (index, item) in items.iter().enumerate() {
            let lint = &text[item.clone()];
            let removal = Removal::ListItem { whole: whole.clone(), items: items.clone(), index };
            let mut allow = Workaround::new(
                (file.path, text, item.start),
                &format!("allow({lint})"),
                lint,
                removal,
            );
            allow.fingerprint = crate::fingerprint(&[file.path, name, lint]);
            found.push(
                allow
                    .kept_if(is_explained, "a comment explains it")
                    .kept_if(
                        is_policy(lint) || has_other_files,
                        "it is a policy for a whole module or group of lints",
                    )
                    .kept_if(
                        varies(lint)
                            || has_conditions(file.text_of(scope))
                            || file.text_of(scope).contains("macro_rules!"),
                        "the lint may fire on another platform or with other features",
                    ),
            );
        }
    }
    found
}

/// The code that an attribute applies to.
fn scope_of(attribute: Node<'_>) -> Option<Node<'_>> {
    if attribute.kind() == "inner_attribute_item" {
        return attribute.parent();
    }
    let mut following = std::iter::successors(Some(attribute), Node::next_named_sibling);
    following.find(|it| it.kind() != "attribute_item" && !it.kind().contains("comment"))
}

fn has_conditions(code: &str) -> bool {
    pattern!(r"\bcfg\w*[(!]|include!").is_match(&code.replace("cfg(test)", ""))
}

fn is_policy(lint: &str) -> bool {
    pattern!(concat!(
        r"^(warnings|unknown_lints|renamed_and_removed_lints|rustdoc::.*|.*_style|rust_20\d\d.*",
        r"|clippy::(all|pedantic|nursery|restriction|style|complexity|perf|cargo|suspicious|correctness))$",
    ))
    .is_match(lint)
}

/// Whether it depends on the size or identity of types, which differ between platforms.
fn varies(lint: &str) -> bool {
    pattern!(r"cast|conversion|large|size|_copy|absurd|overflow|portab|ctypes|transmute|comparisons|needless_update")
        .is_match(lint)
}

pub(super) async fn judge(
    checker: &mut Checker<'_>,
    files: &TextSnapshot,
    all: &mut SuppressionSet<'_>,
) -> Result<()> {
    let mut checks = passing_checks(checker);
    checks.retain(|it| it.check.linters.iter().any(|call| call.name == "clippy"));
    if checks.is_empty() || is_left_out(checker, "clippy") {
        all.keep_all(&does_not_run("clippy"));
    }
    let sources = Vec::from_iter(checks.iter().map(|it| it.check.step.source.as_str()));
    let clippy_varies = CiJobs::all(files).running("clippy", &sources).has_other_rust();
    // The compiler's lints fire in every job, and whether code is used depends on the whole crate.
    let mut rust_files = files.texts().filter(|it| it.0.ends_with(".rs"));
    let rustc_varies =
        CiJobs::all(files).has_other_rust() || rust_files.any(|it| has_conditions(it.1));
    for allow in &mut all.0 {
        if clippy_varies || rustc_varies && !allow.subject.starts_with("clippy::") {
            allow.keep("the lint may fire on another toolchain or in another build of CI's");
        }
    }
    let (base, mut version) = (checker.base.clone(), String::new());
    let mut unfulfilled = BTreeSet::new();
    for check in &checks {
        if all.are_all_kept() {
            return Ok(());
        }
        let Some(bench) = CheckBench::open(checker, &base, check).await? else {
            all.keep_all(&does_not_run("clippy"));
            break;
        };
        let hidden = check.resolve(".clippy.toml");
        let settings =
            if files.text(&hidden).is_empty() { check.resolve("clippy.toml") } else { hidden };
        for call in check.check.linters.iter().filter(|call| call.name == "clippy") {
            set_level(&bench, files, all, "expect").await?;
            let output = bench
                .run(&format!("{} -V; {}", call.program, line(call, None)), WANTED)
                .await?
                .output;
            version = output.lines().next().unwrap_or_default().to_owned();
            unfulfilled.extend(marks(&output));
            all.keep_unless(|it| !output.contains(&format!("`{}`", it.subject)));
            // Under `-D warnings`, a report at the level `warn` would lose its `reason`.
            set_level(&bench, files, all, "deny").await?;
            for features in [None, Some(""), Some("--all-features"), Some("--no-default-features")]
            {
                if all.are_all_kept()
                    || features.is_some_and(|it| !it.is_empty()) && !has_features(files)
                {
                    break;
                }
                if features == Some("") {
                    bench.write(&settings, &for_newest_rust(files.text(&settings))).await?;
                }
                // Some of these may not build here, as a feature for nightly does not.
                for index in marks(&bench.run(&line(call, features), WANTED).await?.output) {
                    all.0.get_mut(index).into_iter().for_each(|it| it.keep(super::STILL_NEEDED));
                }
            }
        }
    }
    for (_, allow) in all.0.iter_mut().enumerate().filter(|it| unfulfilled.contains(&it.0)) {
        allow.show_dead(format!(
            "With each `allow` turned into a `deny`, {} reports nothing there, with CI's options or with \
             default, all or no features",
            code_span(&version)
        ));
    }
    Ok(())
}

/// Clippy holds back advice that the project's least Rust cannot follow. An `allow` for such a lint is
/// needed again when that version rises.
fn for_newest_rust(settings: &str) -> String {
    format!("msrv = \"1.999\"\n{}", pattern!(r"(?m)^\s*msrv\s*=.*").replace_all(settings, ""))
}

fn has_features(files: &TextSnapshot) -> bool {
    let mut manifests = files.texts().filter(|it| it.0.ends_with("Cargo.toml"));
    manifests.any(|it| it.1.contains("[features]") || it.1.contains("optional"))
}

/// The check's own call, or one for every target with these features. No lint stops the build.
fn line(call: &LinterCall, features: Option<&str>) -> String {
    let mut halves = call.args.splitn(2, |it| it == "--");
    let [cargo, lints] = [(); 2].map(|()| {
        let words = halves
            .next()
            .unwrap_or_default()
            .iter()
            .filter(|it| !it.starts_with("--message-format"));
        Vec::from_iter(words.map(|it| shell_word(it))).join(" ")
    });
    let cargo = features.map_or(cargo, |it| format!("--workspace --all-targets --keep-going {it}"));
    // Clippy notices a new option, and not a new settings file.
    let extra = features.map_or("", |_| "-A unknown_lints");
    format!("{} {cargo} -- {lints} --cap-lints warn {extra}", call.program)
}

fn marks(output: &str) -> Vec<usize> {
    output.lines().filter_map(|line| line.strip_prefix("note: hedgerow-")?.parse().ok()).collect()
}

/// Follows each attribute with one at this level, which overrides it. The compiler prints its `reason`
/// with each report.
async fn set_level(
    bench: &CheckBench,
    files: &TextSnapshot,
    all: &SuppressionSet<'_>,
    level: &str,
) -> Result<()> {
    let mut edits = BTreeMap::<String, Vec<(Range<usize>, String)>>::new();
    for (index, allow) in all.0.iter().enumerate() {
        let (text, Removal::ListItem { whole, .. }) = (files.text(&allow.path), &allow.removal)
        else {
            continue;
        };
        let attribute = &text[whole.clone()];
        let (end, bang) = (
            whole.start + attribute.trim_end().len(),
            if attribute.contains("#!") { "!" } else { "" },
        );
        let added = format!(" #{bang}[{level}({}, reason = \"hedgerow-{index}\")]", allow.subject);
        edits.entry(allow.path.clone()).or_default().push((end..end, added));
    }
    for (path, edits) in edits {
        bench.write(&path, &spliced(files.text(&path), edits)).await?;
    }
    Ok(())
}

//! Tells a version limit that someone chose from one that a package manager wrote.

use hedgerow_formats::pattern;
use hedgerow_packages::{DeclaredDependency, DependencyRole, PackageEcosystem};

/// Why the declaration may not be edited to allow a newer version, as a clause. `manifest` is its
/// file's text.
pub(super) fn reason_to_hold(
    ecosystem: PackageEcosystem,
    declared: &DeclaredDependency,
    manifest: &str,
) -> Option<String> {
    let DeclaredDependency { file, line, requirement, .. } = declared;
    let is_routine = match declared.pin(ecosystem) {
        // Cargo writes no exact pins.
        Some(_) => ecosystem != PackageEcosystem::Cargo,
        None => {
            let bounds = ecosystem.bounds(requirement);
            let is_next_major = pattern!(r"^v?(0\.)*[1-9]\d*(\.0)*(-0|\.?dev0?)?$");
            bounds.lower.is_some()
                && bounds.upper.is_some_and(|upper| is_next_major.is_match(&upper))
                && !requirement.contains("<=")
                && !requirement.contains("!=")
        }
    };
    // A file of constraints is often a lock file by another name, but an override is a decision.
    let is_override = declared.role == DependencyRole::Constraint && !file.ends_with(".txt");
    if is_explained(declared, manifest) {
        Some(format!("{file}:{line} holds it at {requirement}, with a comment"))
    } else if !is_routine || is_override || declared.role == DependencyRole::Peer {
        Some(format!("{file}:{line} holds it at {requirement}"))
    } else {
        None
    }
}

/// Any comment beside it counts. One above it may be only a heading, so its words decide.
fn is_explained(declared: &DeclaredDependency, manifest: &str) -> bool {
    let (Some(before), Some(rest)) =
        (manifest.get(..declared.span.start), manifest.get(declared.span.start..))
    else {
        return false;
    };
    let length = declared.span.len().min(rest.len());
    let end = rest.match_indices('\n').map(|it| it.0).find(|at| *at >= length);
    let comment = pattern!(r"(?m)(?:^|[\s,\x22'])(?:#|//)\s*(\S.*)");
    let mut beside = comment.captures_iter(&rest[..end.unwrap_or(rest.len())]);
    if beside.any(|it| !pattern!(r"^(via\b|indirect\b|renovate:)").is_match(&it[1])) {
        return true;
    }
    let earlier_lines = before.rsplit_once('\n').unwrap_or_default().0.lines().rev().map(str::trim);
    let above = earlier_lines.take_while(|line| line.starts_with('#') || line.starts_with("//"));
    let above = Vec::from_iter(above).join(" ").to_lowercase();
    let gives_a_reason = pattern!(concat!(
        r"\b(pin\w*|h[eo]ld|keep|stay|cap\w*|until|last|br(ea|o)k\w*|bugs?|issues?|regress\w*",
        r"|incompatib\w*|compat\w*|because|due to|newer|later|upgrad\w*|bump\w*|must|not|don't|doesn't",
        r"|can't|cannot|drops?|dropped|msrv|todo|fixme|https?)\b|\d\.\d",
    ));
    let is_generated = above.contains("generated") || above.contains("# via");
    !is_generated && gives_a_reason.is_match(&above)
}

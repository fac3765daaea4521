//! The rows of a job's matrix, and how well each fits this machine.

use hedgerow_formats::pattern;

use super::expression::{Lookup, resolve};
use crate::InstalledToolchains;
use crate::draft::UnitDraft;
use crate::text::{UNKNOWN, mentions};
use crate::yaml::Yaml;

/// GitHub's own limit is 256, after exclusions.
const MAX_ROWS: usize = 1024;
pub(super) const MAX_ROWS_READ: usize = 40;

/// The rows with their mismatch scores, best fit first. A job without a matrix has one empty row.
/// `None` if another job computes the matrix.
pub(super) fn rows(
    matrix: &Yaml,
    lookup: Lookup,
    machine: &InstalledToolchains,
) -> Option<Vec<(usize, Yaml)>> {
    let matrix = resolve(matrix, lookup)?;
    let items = |value: &Yaml| {
        let item = |it: &Yaml| resolve(it, lookup).unwrap_or(UNKNOWN.into());
        Some(Vec::from_iter(resolve(value, lookup)?.items().iter().map(item)))
    };
    let axes: Vec<_> =
        matrix.entries().iter().filter(|it| it.0 != "include" && it.0 != "exclude").collect();
    let mut rows = vec![Yaml::Map(Vec::new()); usize::from(!axes.is_empty())];
    for (key, values) in &axes {
        let mut values = items(values).unwrap_or_else(|| vec![guess_value(key, machine)]);
        // These list old versions first, and a machine is likelier to have a new one.
        if mentions(key, "node go ruby") {
            values.reverse();
        }
        let with = |row: &Yaml, value: &Yaml| {
            let mut row = row.clone();
            row.set(key, value.clone());
            row
        };
        rows = rows
            .iter()
            .flat_map(|row| values.iter().map(|value| with(row, value)))
            .take(MAX_ROWS)
            .collect();
    }
    let excluded = items(&matrix["exclude"]).unwrap_or_default();
    rows.retain(|row| !excluded.iter().any(|it| matches(row, it)));
    let original = rows.len();
    let included = items(&matrix["include"]);
    if included.is_none() && axes.is_empty() {
        return None;
    }
    for extra in included.unwrap_or_default().iter().take(MAX_ROWS) {
        let is_axis = |key: &String| axes.iter().any(|axis| axis.0 == *key);
        let fits = |row: &&mut Yaml| {
            extra.entries().iter().all(|(key, value)| !is_axis(key) || matches(&row[key], value))
        };
        let mut is_used = false;
        for row in rows[..original].iter_mut().filter(fits) {
            extra.entries().iter().for_each(|(key, value)| row.set(key, value.clone()));
            is_used = true;
        }
        rows.extend((!is_used).then(|| extra.clone()));
    }
    if rows.is_empty() {
        rows.push(Yaml::Map(Vec::new()));
    }
    let mut rows: Vec<_> = rows.into_iter().map(|row| (mismatch("", &row, machine), row)).collect();
    rows.sort_by_key(|it| it.0);
    Some(rows)
}

/// A likely value for a key whose values another job computes.
pub(super) fn guess_value(key: &str, machine: &InstalledToolchains) -> Yaml {
    match machine.pythons.first() {
        Some(version) if mentions(key, "python py") => version.as_str().into(),
        _ if mentions(key, "os runner platform") => "ubuntu-latest".into(),
        _ => UNKNOWN.into(),
    }
}

fn matches(value: &Yaml, wanted: &Yaml) -> bool {
    match wanted {
        Yaml::Map(entries) => entries.iter().all(|(key, wanted)| matches(&value[key], wanted)),
        Yaml::List(_) => value == wanted,
        _ => value.text() == wanted.text(),
    }
}

/// How badly a value fits this machine. Its default versions score 0.
fn mismatch(key: &str, value: &Yaml, machine: &InstalledToolchains) -> usize {
    if let Yaml::Map(entries) = value {
        return entries.iter().map(|(key, value)| mismatch(key, value, machine)).sum();
    }
    let text = value.text();
    let unusual = "pypy graalpy jruby truffleruby head nightly beta dev tip arm aarch musl";
    if mentions(text, unusual) && key != "name" || pattern!(r"^3\.\d+t$").is_match(text) {
        return 60;
    }
    let python = pattern!(r"^(?:py3\.?|3\.)(\d+)")
        .captures(text)
        .filter(|_| key.to_lowercase().contains("py") || text.starts_with("py"));
    if let Some(found) = python {
        let minor: usize = found[1].parse().unwrap_or(0);
        return match machine.pythons.iter().position(|it| *it == format!("3.{minor}")) {
            Some(0) => 0,
            Some(_) => 30_usize.saturating_sub(minor).max(10),
            None => 40,
        };
    }
    match text {
        _ if mentions(key, "rust toolchain channel") && text.starts_with("1.") => 20,
        _ if mentions(text, "min minimal minimum lowest oldest msrv main master pre") => 5,
        _ => 0,
    }
}

/// Combines the drafts of a job's rows, given best fit first. The first row with tests is the main
/// one, and the others become variants.
pub(super) fn combine(mut rows: Vec<(usize, Vec<UnitDraft>)>) -> Vec<UnitDraft> {
    let main = rows.iter().position(|row| row.1.iter().any(UnitDraft::runs_tests)).unwrap_or(0);
    if rows.is_empty() {
        return Vec::new();
    }
    let (best, mut drafts) = rows.remove(main);
    let own = drafts.len();
    for (mismatch, variants) in rows {
        for mut variant in variants {
            variant.is_variant = true;
            if mismatch > best {
                variant.checks.retain(|it| !it.check.runs_tests());
                variant.penalty += crate::duplicates::UNUSUAL;
            }
            // A row with no extra step would only duplicate the main row's skipped steps.
            for draft in &mut drafts[..own] {
                let is_new = variant.reached.iter().any(|it| !draft.reached.contains(it));
                if !is_new && draft.source == variant.source {
                    variant.left_out.clear();
                }
            }
            variant.left_out.retain(|it| {
                !drafts
                    .iter()
                    .flat_map(|it| &it.left_out)
                    .any(|other| other.source == it.source && other.reason == it.reason)
            });
            drafts.push(variant);
        }
    }
    drafts
}

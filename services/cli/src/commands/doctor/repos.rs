//! A line for each organisation and each repository, from what the log has.

use hedgerow_domain::RepoId;
use hedgerow_views::organisations::{self, repositories};
use hedgerow_views::repo_overview::{self, COST_DAYS, RepoOverview};

use super::DiagnosisStatus::{self, Warning};
use super::{DoctorReport, ok};
use crate::commands::organisation;
use crate::context::CliContext;
use crate::error::Result;

pub(super) async fn examine(
    report: &mut DoctorReport,
    app: &CliContext,
    only: Option<&RepoId>,
) -> Result<()> {
    if let Some(id) = only {
        let listed = organisation::add(app, id, None, true).await;
        report.add("listing", listed.and_then(|listed| ok(listed.text)))?;
    }
    let mut repos = repo_overview::read(app.store()).await?;
    repos.retain(|repo| only.is_none_or(|only| only.covers(&repo.view.address)));
    // The end of the output is what stays on the screen.
    repos.sort_by_key(RepoOverview::needs_attention);
    let (total, troubled) = (repos.len(), repos.iter().filter(|it| it.needs_attention()).count());
    let rows: Vec<_> = repos.iter().map(cells).collect();
    let widths = (0..CELLS).map(|at| rows.iter().map(|row| row[at].chars().count()).max());
    let widths: Vec<_> = widths.map(Option::unwrap_or_default).collect();
    for (repo, row) in repos.into_iter().zip(&rows) {
        let padded = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        let mut detail = padded.collect::<String>().trim_end().to_owned();
        detail.extend(repo.notes().iter().map(|note| format!("\n  {note}")));
        report.add("repo", Ok((status(repo.needs_attention()), detail)))?;
        if let Some(diagnosis) = report.diagnoses.last_mut() {
            diagnosis.repo = Some(repo);
        }
    }
    for view in organisations::followed(app.store()).await? {
        if only.is_none_or(|only| *only == view.organisation) {
            let trouble = view.trouble.as_deref().unwrap_or_default();
            let detail = format!("{}: {}\n{trouble}", view.organisation, view.summary());
            report.add("org", Ok((status(view.trouble.is_some()), detail)))?;
        }
    }
    if total > 1 {
        let detail = format!(
            "{}, {troubled} in need of attention. Costs are for the last {COST_DAYS} days.",
            repositories(total)
        );
        report.add("repos", Ok((status(troubled > 0), detail)))?;
    }
    Ok(())
}

const CELLS: usize = 5;

fn cells(repo: &RepoOverview) -> [String; CELLS] {
    [
        repo.view.address.to_string(),
        format!("plan: {}", repo.plan_text()),
        format!("tests: {}", repo.tests_text()),
        format!("merged: {}", repo.merged_text()),
        format!("cost: {}", repo.cost_text()),
    ]
}

fn status(needs_attention: bool) -> DiagnosisStatus {
    if needs_attention { Warning } else { DiagnosisStatus::Ok }
}

//! The `repo` commands for a whole organisation, named as `FORGE:OWNER/*`.

use std::collections::BTreeMap;

use hedgerow_auditor::list_organisation;
use hedgerow_domain::{
    Command, LeftOutReason, MembershipCommand, OrganisationCommand, RepoCommand, RepoFilter,
    RepoId, Stream,
};
use hedgerow_formats::strip_control;
use hedgerow_project::name_list;
use hedgerow_store::AppendRequest;
use hedgerow_views::organisations::{self, LeftOutRepo, filter_options, repositories};
use serde_json::{Value, json};

use crate::context::{CliContext, user_name};
use crate::error::{CommandError, Result};
use crate::output::{confirm, print, print_json};

const MAX_NAMES: usize = 10;

/// What adding an organisation did, in both output formats.
pub struct AddedOrganisation {
    pub text: String,
    pub json: Value,
}

/// Lists the organisation here, so that a typo is reported here and not in a worker's log. With no
/// `filter`, it keeps the one that it has.
pub async fn add(
    app: &CliContext,
    id: &RepoId,
    filter: Option<RepoFilter>,
    is_dry_run: bool,
) -> Result<AddedOrganisation> {
    let filter = filter.unwrap_or(app.store().organisation(id).await?.filter);
    let changes = list_organisation(&app.worker_context, app.store(), id, &filter).await?;
    if !is_dry_run {
        let follow = OrganisationCommand::Follow(filter.clone());
        app.decide(Command::Organisation(id.clone(), follow)).await?;
        for commands in changes.requests(id) {
            app.log.execute(AppendRequest::new(&user_name(), commands)).await?;
        }
    }
    let [follow, maintain, remove] = match is_dry_run {
        true => ["Would follow", "Would maintain", "Would remove"],
        false => ["Following", "Maintaining", "Removed"],
    };
    let mut lines = vec![match filter_options(&filter) {
        options if options.is_empty() => format!("{follow} {id}."),
        options => format!("{follow} {id}, with {options}."),
    }];
    lines.push(match changes.maintained.len() {
        0 if changes.left_out.is_empty() => "The credentials reach no repository there.".to_owned(),
        0 => "None of its repositories is maintained.".to_owned(),
        count => format!("{maintain} {}: {}", repositories(count), names(id, &changes.maintained)),
    });
    lines.extend(by_reason("Left out", id, &changes.left_out));
    lines.extend(by_reason(remove, id, &changes.removed));
    let json = json!({
        "organisation": id,
        "filter": filter,
        "maintained": changes.maintained,
        "left_out": LeftOutRepo::list(&changes.left_out),
        "removed": LeftOutRepo::list(&changes.removed),
    });
    Ok(AddedOrganisation { text: strip_control(&lines.join("\n")), json })
}

/// Stops the listing first, so that it adds no repository behind this. If this is interrupted, a
/// second call removes the rest.
pub async fn remove(app: &CliContext, id: &RepoId) -> Result<()> {
    let unfollow = Command::Organisation(id.clone(), OrganisationCommand::Unfollow);
    let was_followed = !app.decide(unfollow).await?.messages.is_empty();
    let (members, others): (Vec<_>, Vec<_>) =
        app.store().repos().await?.into_iter().partition(|repo| repo.is_member_of(id));
    if !was_followed && members.is_empty() {
        return Err(not_followed(id));
    }
    for repo in &members {
        let drop = MembershipCommand::Drop(LeftOutReason::OrganisationRemoved);
        app.decide(Command::Repo(repo.id.clone(), RepoCommand::Membership(drop))).await?;
    }
    let removed = Vec::from_iter(members.iter().map(|repo| repo.address()));
    let kept = others.iter().filter(|repo| repo.tended && id.covers(repo.address()));
    let kept = Vec::from_iter(kept.map(|repo| repo.address().clone()));
    let mut message = format!(
        "Stopped following {id}, and maintaining {}. History, branches and pull requests are kept.",
        repositories(removed.len())
    );
    if !kept.is_empty() {
        message += &format!("\nAdded separately, and still maintained: {}", names(id, &kept));
    }
    confirm(app, &json!({ "organisation": id, "removed": removed, "kept": kept }), message)
}

pub async fn sync(app: &CliContext, text: &str, audit: bool) -> Result<()> {
    if audit {
        return Err(CommandError::usage("--audit takes one repository"));
    }
    let id = followed(app, text).await?;
    app.log.wake(&Stream::Organisation(id.clone())).await?;
    confirm(app, &json!({ "organisation": id }), format!("The auditor will list {id} now."))
}

pub async fn list_left_out(app: &CliContext, only: Option<&RepoId>) -> Result<()> {
    let views = organisations::followed(app.store()).await?.into_iter();
    let views = views.filter(|view| only.is_none_or(|only| *only == view.organisation));
    let left_out: Vec<_> = views.flat_map(|view| view.left_out).collect();
    match (app.json, left_out.is_empty()) {
        (true, _) => print_json(&left_out),
        (false, true) => print("No repository is left out."),
        (false, false) => left_out.iter().try_for_each(|LeftOutRepo { address, reason }| {
            print(strip_control(&format!("{address}  ({reason})")))
        }),
    }
}

/// The organisation that `text` names, which must be followed.
pub async fn followed(app: &CliContext, text: &str) -> Result<RepoId> {
    let id = app.organisation(text)?.ok_or_else(|| {
        CommandError::usage(format!("`{text}` is not an organisation, such as 'github:acme/*'"))
    })?;
    if app.store().organisation(&id).await?.followed { Ok(id) } else { Err(not_followed(&id)) }
}

fn not_followed(id: &RepoId) -> CommandError {
    CommandError::failure(format!("{id} is not followed"))
        .hint("`hedgerow repo list` shows what was added.")
}

fn by_reason(verb: &str, id: &RepoId, repos: &BTreeMap<RepoId, LeftOutReason>) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (address, reason) in repos {
        groups.entry(*reason).or_default().push(address.clone());
    }
    groups
        .iter()
        .map(|(reason, repos)| format!("{verb} ({reason}): {}", names(id, repos)))
        .collect()
}

fn names(id: &RepoId, addresses: &[RepoId]) -> String {
    let name = |address: &RepoId| id.name_within(address).unwrap_or(address.as_str()).to_owned();
    name_list(addresses.iter().map(name), MAX_NAMES)
}

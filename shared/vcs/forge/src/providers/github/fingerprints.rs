//! Reads the fingerprints of many repositories in one GraphQL query.
//!
//! GitHub charges for each list that a query could return, so no list is nested in another. A
//! commit's checks are therefore summed up in one word. If that was not "success" the last time, it
//! would hide further results, so the next query counts that commit's checks by their state.
//!
//! A fingerprint is a hash of the reply, followed by those commits.

use std::collections::BTreeSet;

use hedgerow_domain::CommitId;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::api::graphql;
use crate::http::{RepoClient, retry_transient};
use crate::{FingerprintRequest, ForgeError, Result};

/// A repository with more open pull requests than the query lists has no fingerprint.
const MAX_OPEN_PULLS: u64 = 100;
/// GitHub gives up on a query after ten seconds, so one that fails is halved, down to this size.
const SMALLEST_BATCH: usize = 6;

const LATEST_FIRST: &str = "orderBy: {field: UPDATED_AT, direction: DESC}";
const COUNTS: &str = "fragment Counts on Commit { statusCheckRollup { contexts { \
    checkRunCountsByState { state count } statusContextCountsByState { state count } } } }";

pub(super) async fn read(
    api: &RepoClient,
    repos: &[FingerprintRequest],
) -> Result<Vec<Option<String>>> {
    let api = api.for_fingerprints();
    let (mut batches, mut found) = (vec![repos], Vec::new());
    while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
        if batch.len() <= SMALLEST_BATCH {
            found.extend(retry_transient(|| read_batch(&api, batch)).await?);
            continue;
        }
        match read_batch(&api, batch).await {
            Err(ForgeError::Unavailable { retry_after: None, .. }) => {
                let (first, second) = batch.split_at(batch.len() / 2);
                batches.extend([second, first]);
            }
            read => found.extend(read?),
        }
    }
    Ok(found)
}

async fn read_batch(api: &RepoClient, repos: &[FingerprintRequest]) -> Result<Vec<Option<String>>> {
    api.require_more_than_reserve("graphql")?;
    let response = graphql(api, query(repos)).await?;
    let reply = response.value();
    let errors = reply["errors"].as_array().map_or(&[][..], Vec::as_slice);
    // A missing repository's own poll reports that, and a rate limit has ended the call already.
    let is_news = errors.iter().any(|error| error["type"] != "NOT_FOUND")
        && api.endpoint.warned.lock().await.insert((api.slug.clone(), "fingerprints".to_owned()));
    if is_news {
        tracing::warn!("some idle repositories may be polled in full: {}", response.message());
    }
    // An error with a path concerns one repository, which is missing or partly hidden.
    if !reply["data"].is_object() || errors.iter().any(|error| !error["path"][0].is_string()) {
        response.check()?;
        return Err(ForgeError::unavailable("GitHub's reply has no repositories".to_owned()));
    }
    let fingerprint_at = |index| {
        let alias = format!("r{index}");
        // A token without the Checks permission may be refused only the counts of checks.
        let spoils = |error: &Value| {
            let path = error["path"].as_array().map_or(&[][..], Vec::as_slice);
            path[0] == alias.as_str() && path.iter().all(|field| field != "contexts")
        };
        let is_whole = !errors.iter().any(spoils);
        fingerprint(&reply["data"][&alias]).filter(|_| is_whole)
    };
    Ok((0..repos.len()).map(fingerprint_at).collect())
}

fn query(repos: &[FingerprintRequest]) -> Value {
    let (mut declared, mut fields, mut variables) = (Vec::new(), String::new(), Map::new());
    let mut counts = "";
    for (index, FingerprintRequest { slug, previous }) in repos.iter().enumerate() {
        let (owner, name) = slug.split_once('/').unwrap_or_default();
        variables.extend([(format!("o{index}"), owner.into()), (format!("n{index}"), name.into())]);
        declared.push(format!("$o{index}: String!, $n{index}: String!"));
        fields += &format!("r{index}: repository(owner: $o{index}, name: $n{index}) {{ ...Repo ");
        let commits = previous.iter().flat_map(|previous| previous.split(' ').skip(1));
        for (place, commit) in commits.enumerate() {
            let variable = format!("r{index}c{place}");
            declared.push(format!("${variable}: GitObjectID!"));
            fields += &format!("c{place}: object(oid: ${variable}) {{ __typename ...Counts }} ");
            variables.insert(variable, commit.into());
            counts = COUNTS;
        }
        fields += "} ";
    }
    let query = format!(
        "query Fingerprints({}) {{ {fields}}} \
         fragment Repo on Repository {{ nameWithOwner isArchived pushedAt \
           defaultBranchRef {{ name \
             target {{ __typename oid ... on Commit {{ statusCheckRollup {{ state }} }} }} }} \
           issues(first: 1, {LATEST_FIRST}) {{ totalCount nodes {{ number updatedAt }} }} \
           latest: pullRequests(first: 1, {LATEST_FIRST}) {{ nodes {{ number updatedAt }} }} \
           open: pullRequests(first: {MAX_OPEN_PULLS}, states: OPEN) {{ totalCount nodes {{ \
             number updatedAt headRefOid totalCommentsCount statusCheckRollup {{ state }} }} }} \
         }} {counts}",
        declared.join(", ")
    );
    json!({"query": query, "variables": variables})
}

fn fingerprint(repo: &Value) -> Option<String> {
    repo["open"]["totalCount"].as_u64().filter(|count| *count <= MAX_OPEN_PULLS)?;
    let tip = &repo["defaultBranchRef"]["target"];
    let heads = repo["open"]["nodes"].as_array()?.iter().map(|pull| (pull, &pull["headRefOid"]));
    let not_green = heads.chain([(tip, &tip["oid"])]).filter_map(|(subject, commit)| {
        subject["statusCheckRollup"]["state"].as_str().filter(|state| *state != "SUCCESS")?;
        Some(format!(" {}", commit.as_str()?.parse::<CommitId>().ok()?))
    });
    let commits = String::from_iter(BTreeSet::from_iter(not_green));
    Some(hex::encode(&Sha256::digest(repo.to_string())[..16]) + &commits)
}

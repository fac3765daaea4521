//! Asks OSV which locked versions have known vulnerabilities.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use hedgerow_formats::{one_line, pattern};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use crate::ecosystems::items;
use crate::{DependencySet, PackageEcosystem, RegistryClient};

/// OSV's own limit.
const BATCH: usize = 1000;
const MAX_ADVISORIES: usize = 300;
const PARALLEL_REQUESTS: usize = 8;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// A package's ecosystem, name and version.
type OsvQuery = (PackageEcosystem, String, String);

/// A known vulnerability in one locked version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageAdvisory {
    pub ecosystem: PackageEcosystem,
    pub name: String,
    pub version: String,
    pub id: String,
    /// Its ids in other databases, such as CVE.
    pub aliases: Vec<String>,
    /// One line of other people's text.
    pub summary: String,
    /// The first later version that fixes it.
    pub fixed: Option<String>,
}

/// What OSV said.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AdvisoryReport {
    pub found: Vec<PackageAdvisory>,
    /// How many versions it was asked about.
    pub asked: usize,
    /// Why `found` may be incomplete.
    pub problem: Option<String>,
}

/// A client for OSV's API.
#[derive(Clone, Debug)]
pub struct OsvClient {
    url: Option<Url>,
}

impl OsvClient {
    /// With no URL, nothing is asked.
    pub fn new(url: Option<Url>) -> Self {
        Self { url }
    }

    /// Asks about the sets' public packages. A failure is reported, and stops nothing.
    pub async fn advisories(
        &self,
        registry: &RegistryClient,
        sets: &[DependencySet],
    ) -> AdvisoryReport {
        let mut report = AdvisoryReport::default();
        let Some(url) = &self.url else { return report };
        let mut queries = BTreeSet::new();
        for set in sets {
            for package in &set.locked {
                if registry.is_public(set, package).await {
                    queries.insert((
                        set.ecosystem(),
                        package.name.clone(),
                        package.version.clone(),
                    ));
                }
            }
        }
        report.asked = queries.len();
        let (api, queries) = (url.as_str().trim_end_matches('/'), Vec::from_iter(queries));
        if !queries.is_empty() {
            report.problem = ask(api, &queries, &mut report.found).await.err();
        }
        report
    }
}

async fn ask(api: &str, all: &[OsvQuery], found: &mut Vec<PackageAdvisory>) -> Result<(), String> {
    let client = Client::builder().timeout(REQUEST_TIMEOUT).user_agent("hedgerow").build();
    let client = client.map_err(unreachable)?;
    let mut affected: BTreeMap<String, Vec<&OsvQuery>> = BTreeMap::new();
    for batch in all.chunks(BATCH) {
        let queries = Vec::from_iter(batch.iter().map(|(ecosystem, name, version)| {
            let package = json!({"ecosystem": ecosystem.to_string(), "name": name});
            json!({"package": package, "version": version.trim_start_matches('v')})
        }));
        let request = client.post(format!("{api}/v1/querybatch"));
        let answer = read(request.json(&json!({"queries": queries}))).await?;
        let results = answer["results"].as_array().filter(|it| it.len() == batch.len());
        for (query, result) in batch.iter().zip(results.ok_or("OSV's answer is not valid")?) {
            for id in items(&result["vulns"]).filter_map(|it| id(&it["id"])) {
                affected.entry(id).or_default().push(query);
            }
        }
    }
    let mut requests = Vec::new();
    for (id, queries) in affected.iter().take(MAX_ADVISORIES) {
        let request = client.get(format!("{api}/v1/vulns/{id}"));
        requests.push(async move { (read(request).await, queries) });
    }
    let mut records = stream::iter(requests).buffered(PARALLEL_REQUESTS);
    while let Some((record, queries)) = records.next().await {
        let record = record?;
        for new in queries.iter().filter_map(|query| advisory(&record, query)) {
            // Several databases list one vulnerability.
            let is_same = |it: &PackageAdvisory| {
                (it.ecosystem, &it.name, &it.version) == (new.ecosystem, &new.name, &new.version)
                    && (it.aliases.contains(&new.id) || new.aliases.contains(&it.id))
            };
            if !found.iter().any(is_same) {
                found.push(new);
            }
        }
    }
    match affected.len() > MAX_ADVISORIES {
        true => Err(format!("only {MAX_ADVISORIES} of {} advisories were read", affected.len())),
        false => Ok(()),
    }
}

async fn read(request: RequestBuilder) -> Result<Value, String> {
    let response = request.send().await.and_then(reqwest::Response::error_for_status);
    let (mut response, mut body) = (response.map_err(unreachable)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend(chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err("OSV's answer is too large".to_owned());
        }
    }
    serde_json::from_slice(&body).map_err(|_| "OSV's answer is not valid".to_owned())
}

fn unreachable(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| (*it).source());
    format!("OSV could not be reached: {}", causes.last().unwrap_or(&error))
}

/// `None` if the record was withdrawn, or only says that a package is no longer maintained.
fn advisory(record: &Value, (ecosystem, name, version): &OsvQuery) -> Option<PackageAdvisory> {
    let entries = Vec::from_iter(items(&record["affected"]).filter(|it| {
        it["package"]["ecosystem"] == ecosystem.to_string()
            && it["package"]["name"].as_str().is_some_and(|it| ecosystem.normalize(it) == *name)
    }));
    let is_notice = |it: &&Value| it["database_specific"]["informational"] == "unmaintained";
    if record["withdrawn"].is_string() || entries.iter().any(is_notice) {
        return None;
    }
    let ranges =
        entries.iter().flat_map(|it| items(&it["ranges"])).filter(|it| it["type"] != "GIT");
    let prefix = if *ecosystem == PackageEcosystem::Go { "v" } else { "" };
    let fixes = ranges.flat_map(|it| items(&it["events"])).filter_map(|it| it["fixed"].as_str());
    let fixes = fixes.map(|it| format!("{prefix}{it}"));
    let later = fixes.filter(|it| ecosystem.is_version(it) && ecosystem.order(it, version).is_gt());
    let summary = record["summary"].as_str().or(record["details"].as_str()).unwrap_or_default();
    Some(PackageAdvisory {
        ecosystem: *ecosystem,
        name: name.clone(),
        version: version.clone(),
        id: id(&record["id"])?,
        aliases: items(&record["aliases"]).filter_map(id).collect(),
        summary: one_line(summary, 200),
        fixed: later.min_by(|a, b| ecosystem.order(a, b)),
    })
}

/// An id goes into a URL and into pull requests, so it has to be plain.
fn id(value: &Value) -> Option<String> {
    let is_plain = |it: &&str| pattern!(r"^[[:alnum:]][[:word:].:-]{0,63}$").is_match(it);
    value.as_str().filter(is_plain).map(str::to_owned)
}

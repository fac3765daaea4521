//! What the search remembers of one repository: the files that were read, and each suspected bug.

use std::collections::BTreeMap;

use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::Finding;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::targets::version_of;
use super::trial::SeenFailure;
use crate::SourceMemory;
use crate::workarounds::snapshot::TextSnapshot;

const KEY: &str = "bugs ledger";
/// Beyond this, the oldest suspects that are not vulnerabilities are forgotten.
const MAX_SUSPECTS: usize = 40;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The model that did the reading. Another reads everything again.
    pub model: String,
    /// The default branch's tree at the last reading. Each tree gets one.
    pub tree: String,
    /// The files of the last reading, and why it ended early, if it did.
    pub last_read: Vec<String>,
    pub interruption: Option<String>,
    /// The version of each file that was read.
    pub read: BTreeMap<String, String>,
    pub suspects: Vec<Suspect>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Suspect {
    pub claim: Claim,
    /// The version of the file that the claim is about.
    pub version: String,
    pub standing: Standing,
}

/// How far a claim has come. Each reason is a clause.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Standing {
    /// hedgerow could not show it.
    Unproven(String),
    /// Its test fails, and it waits for the second reading.
    Tested(SeenFailure),
    /// The second reading agrees.
    Confirmed(SeenFailure),
    Refuted(String),
}

impl Ledger {
    pub async fn load(context: &RepoContext) -> Result<Self> {
        Ok(SourceMemory::new(context, "").get(KEY).await?.unwrap_or_default())
    }

    pub async fn save(&self, context: &RepoContext) -> Result<()> {
        SourceMemory::new(context, "").put(KEY, self).await
    }

    /// Drops what was about code that has since changed.
    pub fn forget_outdated(&mut self, files: &TextSnapshot) {
        self.read.retain(|path, version| version_of(files, path) == *version);
        self.suspects.retain(|Suspect { claim, version, standing }| match standing {
            Standing::Unproven(_) if !claim.vulnerability => {
                version_of(files, &claim.code.path) == *version
            }
            _ => claim.finding(files).is_some(),
        });
    }

    /// Whether an earlier claim about this code had its test run and was judged. It is not judged
    /// again, or a false one would pass in the end.
    pub fn has_settled(&self, files: &TextSnapshot, finding: &Finding) -> bool {
        let mut settled =
            self.suspects.iter().filter(|it| !matches!(it.standing, Standing::Unproven(_)));
        settled.any(|it| it.is_about(files, finding))
    }

    /// Marks what was claimed of this code as a possible vulnerability.
    pub fn make_private(&mut self, files: &TextSnapshot, finding: &Finding) {
        let same = self.suspects.iter_mut().filter(|it| it.is_about(files, finding));
        same.for_each(|it| it.claim.vulnerability = true);
    }

    /// Whether the finding's function has a possible vulnerability, which a fix could reveal.
    pub fn is_near_vulnerability(&self, files: &TextSnapshot, finding: &Finding) -> bool {
        let private = self.suspects.iter().filter(|it| it.claim.vulnerability);
        let mut places = private.filter_map(|it| it.claim.finding(files));
        places.any(|it| it.path == finding.path && it.scope == finding.scope)
    }

    /// Replaces an unproven claim about the same code, which stays private if it was.
    pub fn add(&mut self, files: &TextSnapshot, mut claim: Claim, standing: Standing) {
        if let Some(finding) = claim.finding(files) {
            let earlier = self.suspects.extract_if(.., |it| it.is_about(files, &finding));
            claim.vulnerability |= earlier.filter(|it| it.claim.vulnerability).count() > 0;
        }
        if self.suspects.len() >= MAX_SUSPECTS
            && let Some(oldest) = self.suspects.iter().position(|it| !it.claim.vulnerability)
        {
            self.suspects.remove(oldest);
        }
        let version = version_of(files, &claim.code.path);
        self.suspects.push(Suspect { claim, version, standing });
    }
}

impl Suspect {
    fn is_about(&self, files: &TextSnapshot, finding: &Finding) -> bool {
        self.claim.finding(files).is_some_and(|own| own.fingerprint == finding.fingerprint)
    }
}

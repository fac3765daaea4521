//! The hosts that a job's commands tried to reach through the proxy.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The hosts that commands tried to reach through the proxy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RequestedHosts {
    /// The hosts that the proxy allowed.
    pub allowed: BTreeSet<String>,
    /// The hosts that the proxy refused.
    pub refused: BTreeSet<String>,
}

impl RequestedHosts {
    pub fn is_empty(&self) -> bool {
        self.allowed.is_empty() && self.refused.is_empty()
    }

    /// The hosts that are not in `known`. `None` if there are none, so that a repeated setup writes
    /// no event.
    pub(crate) fn not_in(self, known: &Self) -> Option<Self> {
        let new = Self {
            allowed: &self.allowed - &known.allowed,
            refused: &self.refused - &known.refused,
        };
        (!new.is_empty()).then_some(new)
    }

    pub(crate) fn add(&mut self, more: Self) {
        self.allowed.extend(more.allowed);
        self.refused.extend(more.refused);
    }
}

impl fmt::Display for RequestedHosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [("allowed", &self.allowed), ("refused", &self.refused)];
        let clauses = lists.iter().filter(|(_, hosts)| !hosts.is_empty()).map(|(verb, hosts)| {
            format!("{verb} {}", Vec::from_iter(hosts.iter().map(String::as_str)).join(", "))
        });
        write!(f, "The proxy {}.", Vec::from_iter(clauses).join(", and "))
    }
}

//! Listings of an owner's repositories. Beside the one repository, the owner can have neighbours,
//! which are listed and serve nothing else.

use serde_json::{Value, json};

use super::serve::Call;
use super::state::{GitHubState, NAME, OWNER};
use super::{GitHub, SignIn};
use crate::forge::{Reply, text};

const FIRST_NEIGHBOUR_ID: usize = 100;

/// The owner, and what it has.
pub struct OwnerState {
    /// The repository's present name.
    pub name: String,
    is_user: bool,
    /// The fields in which each differs from the repository.
    neighbours: Vec<Value>,
}

impl Default for OwnerState {
    fn default() -> Self {
        Self { name: NAME.to_owned(), is_user: false, neighbours: Vec::new() }
    }
}

impl GitHub {
    /// `fields` override those of GitHub's JSON. One whose `size` is 0 has no branches.
    pub fn add_neighbour(&self, name: &str, mut fields: Value) {
        let owner = &mut self.state().owner;
        fields["id"] = (FIRST_NEIGHBOUR_ID + owner.neighbours.len()).into();
        (fields["name"], fields["full_name"]) = (name.into(), format!("{OWNER}/{name}").into());
        owner.neighbours.push(fields);
    }

    /// Makes the owner a user, who has no routes under `/orgs`.
    pub fn make_owner_a_user(&self) {
        self.state().owner.is_user = true;
    }

    /// Of the first name, only the repository's own route redirects. GitHub redirects more.
    pub fn rename(&self, name: &str) {
        name.clone_into(&mut self.state().owner.name);
    }
}

impl GitHubState {
    pub fn is_this_repository(&self, owner: &str, name: &str) -> bool {
        is_owner(owner) && name.eq_ignore_ascii_case(&self.owner.name)
    }

    /// Whether `/KIND/LOGIN/installation` names the owner.
    pub fn is_this_account(&self, kind: &str, login: &str) -> bool {
        is_owner(login) && kind == if self.owner.is_user { "users" } else { "orgs" }
    }

    pub fn route_for_listings(&self, call: &Call<'_>, path: &[&str]) -> Option<Reply> {
        let is_app = self.options.sign_in == SignIn::App;
        Some(match (call.method, path) {
            ("GET", ["users", login]) if is_owner(login) => {
                let mut profile = self.profile_json(OWNER);
                profile["type"] = if self.owner.is_user { "User" } else { "Organization" }.into();
                Reply::new(200, profile)
            }
            ("GET", ["orgs", login, "repos"]) if self.is_this_account("orgs", login) => {
                call.page(self.listing())
            }
            ("GET", ["user", "repos"]) if !is_app => {
                let of_owner = self.listing().into_iter().filter(|_| self.owner.is_user);
                call.page(of_owner.chain([self.repository_json(true)]))
            }
            ("GET", ["installation", "repositories"]) if is_app => {
                let all = self.listing();
                let total = all.len();
                call.page_in(all, |page| json!({"total_count": total, "repositories": page}))
            }
            ("GET", ["repos", owner, name, "branches"]) if is_owner(owner) => {
                let is_named = |repo: &Value| text(&repo["name"]).eq_ignore_ascii_case(name);
                let is_empty = self.owner.neighbours.iter().any(is_named);
                let branches = self.branches.iter().filter(|_| !is_empty).map(|(name, sha)| {
                    let url = format!("{}/commits/{sha}", self.repository_url());
                    json!({"name": name, "commit": {"sha": sha, "url": url}, "protected": false})
                });
                call.page(branches)
            }
            ("GET", ["repos", owner, name])
                if is_owner(owner)
                    && name.eq_ignore_ascii_case(NAME)
                    && self.owner.name != NAME =>
            {
                let url = format!("{}/repos/{OWNER}/{}", self.api_url(), self.owner.name);
                Reply::error(301, "Moved Permanently").with("location", url)
            }
            _ => return None,
        })
    }

    /// The repository's size is 0, as that of a small one is on GitHub.
    fn listing(&self) -> Vec<Value> {
        let mut own = self.repository_json(false);
        // An installation's token has no role in a repository.
        let push = self.options.sign_in == SignIn::Token;
        own["permissions"] = json!({"admin": false, "push": push, "pull": push});
        let neighbours = self.owner.neighbours.iter().map(|fields| {
            let mut repo = own.clone();
            repo["size"] = 1.into();
            for (name, value) in fields.as_object().into_iter().flatten() {
                repo[name] = value.clone();
            }
            repo
        });
        [own.clone()].into_iter().chain(neighbours).collect()
    }
}

fn is_owner(login: &str) -> bool {
    login.eq_ignore_ascii_case(OWNER)
}

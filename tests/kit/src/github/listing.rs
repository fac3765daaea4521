//! Listings of the owner's repositories. Beside its real ones, the owner can have neighbours, which
//! are listed and serve nothing else.

use serde_json::{Value, json};

use super::serve::Call;
use super::site::{SharedState, Site};
use super::state::OWNER;
use super::{GitHub, SignIn};
use crate::forge::{Reply, text};
use crate::loopback::lock;

const FIRST_NEIGHBOUR_ID: usize = 100;

/// A repository, and the fields of its JSON to override.
type Entry = (SharedState, Value);

impl GitHub {
    /// `fields` override those of GitHub's JSON. One whose `size` is 0 has no branches.
    pub fn add_neighbour(&self, name: &str, mut fields: Value) {
        let neighbours = &mut lock(&self.site.account).neighbours;
        fields["id"] = (FIRST_NEIGHBOUR_ID + neighbours.len()).into();
        (fields["name"], fields["full_name"]) = (name.into(), format!("{OWNER}/{name}").into());
        neighbours.push(fields);
    }

    /// Makes the owner a user, who has no routes under `/orgs`.
    pub fn make_owner_a_user(&self) {
        lock(&self.site.account).is_user = true;
    }

    /// Of the first name, only the repository's own route redirects. GitHub redirects more.
    pub fn rename(&self, name: &str) {
        self.site.rename(&self.state, name);
    }
}

impl Site {
    /// Whether `/KIND/LOGIN/installation` names the owner.
    pub fn is_this_account(&self, kind: &str, login: &str) -> bool {
        is_owner(login) && kind == if lock(&self.account).is_user { "users" } else { "orgs" }
    }

    /// Also the routes of a name that no real repository has.
    pub fn route_for_listings(&self, call: &Call<'_>, path: &[&str]) -> Option<Reply> {
        let (is_app, is_user) = (self.options.sign_in == SignIn::App, lock(&self.account).is_user);
        Some(match (call.method, path) {
            ("GET", ["users", login]) if is_owner(login) => {
                let mut profile = lock(&self.first()).profile_json(OWNER);
                profile["type"] = if is_user { "User" } else { "Organization" }.into();
                Reply::new(200, profile)
            }
            ("GET", ["orgs", login, "repos"]) if self.is_this_account("orgs", login) => {
                call.page_in(self.entries(), |page| self.listed(page))
            }
            ("GET", ["user", "repos"]) if !is_app => {
                let mut all = if is_user { self.entries() } else { Vec::new() };
                let fork = lock(&self.first()).repository_json(true);
                all.push((self.first(), fork));
                call.page_in(all, |page| self.listed(page))
            }
            ("GET", ["installation", "repositories"]) if is_app => {
                let all = self.entries();
                let total = all.len();
                call.page_in(
                    all,
                    |it| json!({"total_count": total, "repositories": self.listed(it)}),
                )
            }
            ("GET", ["repos", owner, name, "branches"]) if is_owner(owner) => {
                let is_named = |repo: &Value| text(&repo["name"]).eq_ignore_ascii_case(name);
                lock(&self.account).neighbours.iter().any(is_named).then(|| call.page([]))?
            }
            ("GET", ["repos", owner, name]) if is_owner(owner) => {
                let was_named = |it: &SharedState| lock(it).first_name.eq_ignore_ascii_case(name);
                let renamed = self.repository(owner, name).filter(was_named)?;
                let renamed = lock(&renamed);
                let url = format!("{}/repos/{OWNER}/{}", renamed.api_url(), renamed.name);
                Reply::error(301, "Moved Permanently").with("location", url)
            }
            _ => return None,
        })
    }

    /// The first repository's size is 0, as that of a very small one is on GitHub.
    fn entries(&self) -> Vec<Entry> {
        let real = self.repositories().into_iter().enumerate();
        let real = real.map(|(index, state)| (state, json!({"size": index.min(1)})));
        let neighbours = lock(&self.account).neighbours.clone();
        real.chain(neighbours.into_iter().map(|fields| (self.first(), fields))).collect()
    }

    fn listed(&self, page: Vec<Entry>) -> Value {
        // An installation's token has no role in a repository.
        let push = self.options.sign_in == SignIn::Token;
        let show = |(state, fields): Entry| {
            let mut repo = lock(&state).repository_json(false);
            repo["permissions"] = json!({"admin": false, "push": push, "pull": push});
            repo["size"] = 1.into();
            for (name, value) in fields.as_object().into_iter().flatten() {
                repo[name] = value.clone();
            }
            repo
        };
        page.into_iter().map(show).collect()
    }
}

fn is_owner(login: &str) -> bool {
    login.eq_ignore_ascii_case(OWNER)
}

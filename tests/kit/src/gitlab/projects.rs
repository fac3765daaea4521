//! Groups, projects, members, labels and the repository's own routes.

use serde_json::{Value, json};

use super::payloads::{merged, time};
use super::routes::Answer;
use super::serve::{Call, not_found, refusal};
use super::state::{GitLabState, MAINTAINER, PROJECT_ID, PROJECT_PATH, USERS};
use crate::forge::Reply;

impl GitLabState {
    /// Each project's id, path, hedgerow's access level, and unusual fields.
    fn projects(&self) -> Vec<(u64, &str, u32, Value)> {
        let own = (PROJECT_ID, PROJECT_PATH, self.hedgerows_level, self.settings.clone().into());
        let others = (100..).zip(&self.other_projects);
        let others =
            others.map(|(id, (path, level, fields))| (id, &**path, *level, fields.clone()));
        [own].into_iter().chain(others).collect()
    }

    /// Every namespace above a project that is not a user's, with its id.
    fn groups(&self) -> Vec<(u64, &str)> {
        let mut paths = Vec::new();
        for (_, project, ..) in self.projects() {
            for path in project.match_indices('/').map(|(end, _)| &project[..end]) {
                if !paths.contains(&path) && USERS.iter().all(|user| user.name != path) {
                    paths.push(path);
                }
            }
        }
        (50..).zip(paths).collect()
    }

    pub fn group_json(&self, id_or_path: &str) -> Result<Value, Reply> {
        let is_it = |(id, path): &(u64, &str)| {
            id_or_path.parse() == Ok(*id) || path.eq_ignore_ascii_case(id_or_path)
        };
        let (id, path) = self.groups().into_iter().find(is_it).ok_or(not_found("Group"))?;
        let name = path.rsplit('/').next();
        Ok(json!({"id": id, "name": name, "path": name, "full_path": path}))
    }

    pub fn list_projects(&self, call: &Call<'_>, owner: &str) -> Reply {
        let listed = self.projects().into_iter().filter(|(_, path, level, _)| {
            below(path, owner)
                .is_some_and(|it| !it.contains('/') || call.is("include_subgroups", "true"))
                && call.number("min_access_level").is_none_or(|least| u64::from(*level) >= least)
        });
        let shown = listed.map(|(id, path, _, fields)| match call.is("simple", "true") {
            true => self.simple_project_json(id, path),
            false => self.project_json(id, path, fields),
        });
        call.sorted_page(shown.collect())
    }

    pub fn own_project_json(&self) -> Value {
        self.project_json(PROJECT_ID, PROJECT_PATH, self.settings.clone().into())
    }

    fn simple_project_json(&self, id: u64, path: &str) -> Value {
        let ((group, name), url) = (path.rsplit_once('/').unwrap_or_default(), &self.url);
        let last = group.rsplit('/').next();
        let group_id = self.groups().iter().find(|it| it.1 == group).map_or(1, |it| it.0);
        json!({
            "id": id, "name": name, "path": name, "description": null,
            "name_with_namespace": path.replace('/', " / "), "path_with_namespace": path,
            "created_at": time(self.created_at), "last_activity_at": time(self.created_at),
            "default_branch": self.default_branch, "tag_list": [],
            "ssh_url_to_repo": format!("git@127.0.0.1:{path}.git"),
            "http_url_to_repo": format!("{url}/{path}.git"), "web_url": format!("{url}/{path}"),
            "readme_url": null, "avatar_url": null, "star_count": 0, "forks_count": 0,
            "namespace": {
                "id": group_id, "name": last, "path": last, "kind": "group", "full_path": group, "parent_id": null,
            },
        })
    }

    fn project_json(&self, id: u64, path: &str, fields: Value) -> Value {
        let usual = json!({
            "topics": [], "visibility": "public", "archived": false, "empty_repo": false,
            "issues_enabled": true, "merge_requests_enabled": true, "jobs_enabled": true,
            "issues_access_level": "enabled", "merge_requests_access_level": "enabled",
            "builds_access_level": "enabled", "only_allow_merge_if_pipeline_succeeds": false,
            "merge_method": "merge",
        });
        merged(merged(self.simple_project_json(id, path), usual), fields)
    }

    pub fn member(&self, id: u64) -> Answer {
        let found = USERS.into_iter().find(|user| user.id == id && self.level_of(*user) > 0);
        let user = found.ok_or(refusal(404, "404 Not found"))?;
        let membership = json!({"access_level": self.level_of(user), "expires_at": null});
        Ok(Reply::new(200, merged(self.user_json(user), membership)))
    }

    pub fn create_label(&mut self, call: &Call<'_>) -> Answer {
        call.require(&["name", "color"])?;
        self.require_developer(call)?;
        let [name, color] = ["name", "color"].map(|it| call.text(it).unwrap_or_default());
        if self.labels.iter().any(|label| label.1 == name) {
            return Err(refusal(409, "Label already exists"));
        }
        if name.is_empty() || name.contains(',') {
            return Err(refusal(400, json!({"title": ["is invalid"]})));
        }
        if !color.starts_with('#') {
            return Err(refusal(400, json!({"color": ["must be a valid color code"]})));
        }
        let id = self.next_id();
        self.labels.push((id, name.clone(), color));
        Ok(Reply::new(201, self.label_json(&name)))
    }

    pub fn branch_json(&self, call: &Call<'_>, name: &str) -> Result<Value, Reply> {
        let commit = self.branches.get(name).ok_or(not_found("Branch"))?;
        let is_default = name == self.default_branch;
        let protected = self.is_protected && is_default;
        Ok(json!({
            "name": name, "commit": self.commit_json(commit)?, "merged": false,
            "protected": protected, "default": is_default,
            "developers_can_push": false, "developers_can_merge": false,
            "can_push": !protected || self.level_of(call.by) >= MAINTAINER,
        }))
    }

    pub fn commit_json(&self, sha: &str) -> Result<Value, Reply> {
        let format = "--format=%H%n%P%n%an%n%ae%n%aI%n%cn%n%ce%n%cI%n%B";
        let shown = self.try_git(&["log", "-1", format, "--end-of-options", sha, "--"]);
        let shown = shown.ok_or(not_found("Commit"))?;
        let part = Vec::from_iter(shown.splitn(9, '\n'));
        Ok(json!({
            "id": part[0], "short_id": part[0][..8],
            "parent_ids": Vec::from_iter(part[1].split_whitespace()),
            "author_name": part[2], "author_email": part[3], "authored_date": part[4],
            "committer_name": part[5], "committer_email": part[6], "committed_date": part[7],
            "created_at": part[7], "title": part[8].lines().next(), "message": part[8],
            "web_url": format!("{}/-/commit/{}", self.web_url(), part[0]),
        }))
    }

    pub fn compare(&self, call: &Call<'_>) -> Answer {
        call.require(&["from", "to"])?;
        let [from, to] = ["from", "to"].map(|it| call.text(it).unwrap_or_default());
        let range = format!("{from}{}{to}", if call.is("straight", "true") { ".." } else { "..." });
        let paths = self.try_git(&["diff", "--name-only", "-z", "--end-of-options", &range]);
        let paths = paths.ok_or(not_found("Ref"))?;
        let diffs = paths.split_terminator('\0').map(
            |path| json!({"old_path": path, "new_path": path, "diff": self.hunks(&range, path)}),
        );
        let diffs = Vec::from_iter(diffs);
        Ok(Reply::new(200, json!({"commit": self.commit_json(&to)?, "diffs": diffs})))
    }

    /// One file's diff, without its header.
    pub fn hunks(&self, range: &str, path: &str) -> String {
        let diff = self.try_git(&["--literal-pathspecs", "diff", range, "--", path]);
        let diff = diff.unwrap_or_default();
        diff.split_inclusive('\n').skip_while(|line| !line.starts_with("@@ ")).collect()
    }
}

/// The rest of `path`, if it is in the namespace `owner`.
fn below<'a>(path: &'a str, owner: &str) -> Option<&'a str> {
    let (start, rest) = path.split_at_checked(owner.len())?;
    rest.strip_prefix('/').filter(|_| start.eq_ignore_ascii_case(owner))
}

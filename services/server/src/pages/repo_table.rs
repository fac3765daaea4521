//! The fleet page's table of repositories: its search, its order and its pages.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use hedgerow_views::repo_overview::RepoOverview;
use serde::Deserialize;

use super::{NavLink, link};

const PAGE_SIZE: usize = 25;
const ORDERS: [(RepoOrder, &str, &str); 4] = [
    (RepoOrder::Attention, "attention", "Trouble first"),
    (RepoOrder::Name, "name", "By name"),
    (RepoOrder::Merged, "merged", "Least merged"),
    (RepoOrder::Cost, "cost", "Highest cost"),
];

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RepoOrder {
    #[default]
    Attention,
    Name,
    Merged,
    Cost,
}

/// The parameters of the fleet page.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RepoTableQuery {
    /// Part of an address.
    q: String,
    order: RepoOrder,
    page: Option<NonZeroUsize>,
}

/// One page of the repositories that match.
pub(super) struct RepoTable {
    pub rows: Vec<RepoOverview>,
    /// Of all repositories, whether or not they match.
    pub total: usize,
    pub troubled: usize,
    pub search: String,
    pub page: usize,
    pub pages: usize,
    order: RepoOrder,
}

impl RepoTable {
    pub fn new(mut repos: Vec<RepoOverview>, query: RepoTableQuery) -> Self {
        let total = repos.len();
        let troubled = repos.iter().filter(|repo| repo.needs_attention()).count();
        let wanted = query.q.trim().to_lowercase();
        repos.retain(|repo| repo.view.address.as_str().to_lowercase().contains(&wanted));
        let share = |repo: &RepoOverview| repo.merged_share.unwrap_or(f64::INFINITY);
        match query.order {
            RepoOrder::Attention => {
                repos.sort_by_key(|repo| (repo.view.trouble.is_none(), !repo.needs_attention()));
            }
            RepoOrder::Name => {}
            RepoOrder::Merged => repos.sort_by(|a, b| share(a).total_cmp(&share(b))),
            RepoOrder::Cost => repos.sort_by_key(|it| Reverse((it.cost.micro_usd, it.cost.tokens))),
        }
        let pages = repos.len().div_ceil(PAGE_SIZE).max(1);
        let page = query.page.map_or(1, NonZeroUsize::get).min(pages);
        let rows = repos.into_iter().skip((page - 1) * PAGE_SIZE).take(PAGE_SIZE).collect();
        Self { rows, total, troubled, search: query.q, page, pages, order: query.order }
    }

    pub fn order_word(&self) -> &'static str {
        ORDERS.iter().find(|(order, ..)| *order == self.order).map_or("", |(_, word, _)| word)
    }

    pub fn orders(&self) -> Vec<NavLink> {
        let choice = |(order, word, label): (RepoOrder, &str, &str)| {
            let href = link("/fleet", &[("q", &self.search), ("order", word)]);
            NavLink::new(label, href, order == self.order)
        };
        ORDERS.map(choice).into()
    }

    pub fn previous(&self) -> Option<String> {
        (self.page > 1).then(|| self.page_link(self.page - 1))
    }

    pub fn next(&self) -> Option<String> {
        (self.page < self.pages).then(|| self.page_link(self.page + 1))
    }

    pub fn tasks_of(&self, repo: &RepoOverview) -> String {
        link("/tasks", &[("repo", repo.view.repo.as_str())])
    }

    fn page_link(&self, page: usize) -> String {
        let page = page.to_string();
        link("/fleet", &[("q", &self.search), ("order", self.order_word()), ("page", &page)])
    }
}

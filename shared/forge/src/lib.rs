//! Pull requests on plain git, GitHub and Gitea.

//! The manual's links lead somewhere, and the source paths that it names exist.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// Each heading's anchor, as forges make it.
fn anchors(page: &Path) -> Vec<String> {
    let (text, mut anchors, mut heading) = (std::fs::read_to_string(page).unwrap(), vec![], None);
    for event in Parser::new(&text) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::Text(words) | Event::Code(words), Some(heading)) => heading.push_str(&words),
            (Event::End(TagEnd::Heading(_)), _) => anchors.extend(heading.take()),
            _ => {}
        }
    }
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
    anchors.iter().map(|it| it.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { pages_in(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

#[test]
fn every_link_and_source_path_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut pages = pages_in(&root.join("docs"));
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| root.join(name)));
    let mut broken = Vec::new();
    for page in &pages {
        for event in Parser::new(&std::fs::read_to_string(page).unwrap()) {
            let exists = match &event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains("://") =>
                {
                    let (file, anchor) = dest_url.split_once('#').unwrap_or((dest_url, ""));
                    let file =
                        if file.is_empty() { page.clone() } else { page.with_file_name(file) };
                    file.exists() && (anchor.is_empty() || anchors(&file).contains(&anchor.into()))
                }
                Event::Code(path)
                    if ["shared/", "services/"].iter().any(|it| path.starts_with(it)) =>
                {
                    root.join(&**path).exists()
                }
                _ => true,
            };
            broken.extend((!exists).then(|| format!("{}: {event:?}", page.display())));
        }
    }
    assert!(pages.len() > 20 && broken.is_empty(), "{broken:#?}");
}

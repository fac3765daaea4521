use std::path::{Path, PathBuf};

use super::{MAX_MAP_BYTES, TaskWords, WordSearch, render};

fn map(task: &str, files: &[(&str, &str)], others: &[PathBuf]) -> String {
    let words = TaskWords::of(task);
    let mut search = WordSearch::new(&words);
    files.iter().for_each(|(path, text)| search.add(Path::new(path), text.as_bytes()));
    let paths = files.iter().map(|(path, _)| Path::new(path));
    render(&Vec::from_iter(paths.chain(others.iter().map(PathBuf::as_path))), &search, "")
}

#[test]
fn the_tasks_names_are_found_in_each_language_with_their_tests() {
    let map = map(
        "# `unit_price` ignores --dry-run\n\nSo do Cart.total(), parseRate, addTax and MAX_KG.",
        &[
            ("a.py", "# def unit_price\r\nMAX_KG = 3\r\ndef unit_price():\r\n    dry_run = 1\r\n"),
            ("b.rs", "pub struct Cart;\nimpl Cart {\n    fn total(&self) {\n    }\n}\n"),
            ("c.ts", "class Rates {\n  parseRate(text: string): number {\n    return 1;\n  }\n}\n"),
            (
                "D.java",
                "class D {\n  public static int addTax(int net) {\n    return net;\n  }\n}\n",
            ),
            ("tests/test_a.py", "import a\n\ndef test_it():\n    assert a.unit_price()\n"),
        ],
        &[],
    );
    for line in [
        "unit_price: a.py:3-4; tested from tests/test_a.py:4",
        "MAX_KG: a.py:2",
        "total: b.rs:3-4",
        "Cart: b.rs:1",
        "parseRate: c.ts:2-4",
        "addTax: D.java:2",
        "tests/: test_a.py",
    ] {
        assert!(map.lines().any(|it| it == line), "{line}\n{map}");
    }
    assert!(!map.contains("dry_run"), "{map}");
}

#[test]
fn a_huge_repository_gets_a_small_map_that_shows_the_tasks_folders() {
    let others = (0..100_000).map(|n| PathBuf::from(format!("p{}/m{}/f{n}.go", n % 300, n % 7)));
    let files = [("p9/deep/down/tax.go", "package tax\nfunc VatRate() {}\n")];
    let map = map("VatRate panics at /srv/app/p299/m5/f299.go:3", &files, &Vec::from_iter(others));
    assert!(map.len() <= MAX_MAP_BYTES + 20, "{map}");
    for part in ["VatRate: p9/deep/down/tax.go:2", "p299/m5/: f299.go,", "./: p0/ (334),"] {
        assert!(map.contains(part), "{part}\n{map}");
    }
}

#[test]
fn a_task_with_no_words_still_gets_the_layout_and_a_files_name_stays_text() {
    assert_eq!(map("修复", &[("<b>\n.py", "")], &[]), "<map>\n./: &lt;b> .py\n</map>");
}

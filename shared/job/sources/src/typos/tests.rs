use super::links::LinkSurvey;
use super::settings::SpellingSettings;
use super::survey::Surveyor;
use super::words::WordSurvey;
use super::{CorrectedFile, TextSurvey};

const SENTENCE: &str = "It will recieve the data.";

/// `past` are paths that no longer exist.
fn survey_with(files: &[(&str, &str)], past: &[&str]) -> TextSurvey {
    let paths = Vec::from_iter(files.iter().map(|(path, _)| (*path).to_owned()));
    let mut settings = SpellingSettings::default();
    for (path, text) in files.iter().filter(|it| SpellingSettings::is_settings_file(it.0)) {
        settings.add(path, text);
    }
    let past = past.iter().map(|path| (*path).to_owned()).collect();
    let mut surveyor = Surveyor {
        settings,
        links: LinkSurvey::new(paths.clone(), vec!["linked".to_owned()], past),
        words: WordSurvey::new(),
        own: paths.into_iter().collect(),
        survey: TextSurvey::default(),
    };
    surveyor.read("uses.json", "receive the separate function");
    files.iter().for_each(|(path, text)| surveyor.read(path, text));
    surveyor.finish()
}

fn corrections(files: &[(&str, &str)]) -> Vec<String> {
    let found = survey_with(files, &["old/guide.md", "CHANGES.rst"]).corrections;
    found.iter().map(|it| format!("{} {}", it.from, it.to)).collect()
}

#[test]
fn prose_comments_and_docstrings_are_corrected() {
    for (path, text) in [
        ("README.md", "- It will **recieve the** data.\n"),
        ("docs/a.rst", ".. note::\n\n   It will recieve the data.\n"),
        ("README", SENTENCE),
        ("a.py", "x = 1  # It will recieve the data.\n"),
        ("a.py", "def f():\n    \"\"\"Reads.\n\n    It will recieve the data.\n    \"\"\"\n"),
        ("tests/test_a.py", "# It will recieve the data.\n"),
        ("a.rs", "/// ```\n/// f();\n/// ```\n/// It will recieve the data.\nfn f() {}\n"),
        ("a.go", "package a\n\n// It will recieve the data.\n"),
        ("a.ts", "/**\n * It will recieve the data.\n */\nlet a;\n"),
    ] {
        assert_eq!(corrections(&[(path, text)]), ["recieve receive"], "{text}");
    }
}

#[test]
fn a_word_that_was_typed_twice_is_corrected_only_if_it_cannot_be_meant() {
    let text = "It is similar to  to `a`, and it can be be used with the the other one.\n";
    assert_eq!(
        CorrectedFile::new(
            "a.md",
            text.to_owned(),
            &survey_with(&[("a.md", text)], &[]).corrections
        )
        .text,
        "It is similar to `a`, and it can be used with the other one.\n"
    );
    for text in [
        "This is what to set it to to stop the run.",
        "Note that is is not known.",
        "If they are merged, the the parent is kept.",
        "You can give a a value that is new.",
        "It reads `and and` as the start of it.",
        "It prints \"not the the end\" to the log.",
        "It is the set-the the case for this.",
        "It says the the the all day.",
    ] {
        assert!(corrections(&[("a.md", text)]).is_empty(), "{text}");
    }
}

#[test]
fn a_corrected_file_keeps_its_case_bom_and_line_endings() {
    let text = "\u{feff}Recieve teh data — and keep it seperate.\r\n\r\nThe end.\r\n";
    let found = survey_with(&[("a.md", text)], &[]).corrections;
    assert_eq!(
        CorrectedFile::new("a.md", text.to_owned(), &found).text,
        "\u{feff}Receive the data — and keep it separate.\r\n\r\nThe end.\r\n"
    );
}

#[test]
fn code_quotations_and_names_are_left() {
    for (path, text) in [
        ("a.md", "Call the `it will recieve the` method."),
        ("a.md", "This is it:\n\n```\nIt will recieve the data.\n```\n"),
        ("a.md", "This is it:\n\n> It will recieve the data.\n"),
        ("a.md", "See the page at https://example.org/recieve for that."),
        ("a.md", "It prints \"will recieve the data\" to the log."),
        ("a.md", "This is by Ann Recieve and the others."),
        ("a.md", "A typo such as recieve is found."),
        ("a.md", "It is not parseable, and it focusses on a writeable file."),
        ("a.rst", "It is this::\n\n    It will recieve the data.\n"),
        ("a.rst", "It is this.\n\n.. code-block:: text\n\n    It will recieve the data.\n"),
        ("a.py", "# It is the text.\nx = 'It will recieve the data.'\n"),
        (
            "a.py",
            "def f():\n    '''It is this.\n\n    >>> f()\n    It will recieve the data.\n    '''\n",
        ),
        ("a.py", "'''It will recieve the data.'''\nprint(__doc__)\n"),
        ("a.py", "@cli.command()\ndef f():\n    '''It will recieve the data.'''\n"),
        ("a.py", "# It will recieve the data.\ndef recieve_all(): pass\n"),
        ("a.py", "# It will recieve the data.  codespell:ignore\n"),
        ("a.rs", "/// It is this.\n///\n///     It will recieve the data.\nfn f() {}\n"),
        ("a.rs", "// Copyright Ann. You will recieve the source.\n"),
    ] {
        assert_eq!(corrections(&[(path, text)]), [""; 0], "{text}");
    }
}

#[test]
fn other_languages_are_left() {
    let english = "This is the first of the pages, and it is all that you have to read.\n\n";
    for text in ["Voici un exemple pour les autres, is it.", "Un exemple à lire, is it."] {
        let files = [("a.md", &*format!("{english}{text}")), ("b.md", "example")];
        assert_eq!(corrections(&files), [""; 0], "{text}");
    }
    let files = [("a.md", &*format!("{english}This is an exemple.")), ("b.md", "example")];
    assert_eq!(corrections(&files), ["exemple example"]);
}

#[test]
fn history_licences_test_data_and_generated_files_are_left() {
    let paths = "CHANGELOG.md docs/release-notes.rst LICENSE.md tests/input.md tests/cases/a.md \
                 docs/fr/a.md README.de.md README-id.md data/a.md";
    for path in paths.split_whitespace() {
        assert_eq!(corrections(&[(path, SENTENCE)]), [""; 0], "{path}");
    }
    let generated = format!("<!-- This file is generated. -->\n\n{SENTENCE}");
    assert_eq!(corrections(&[("a.md", &generated)]), [""; 0]);
}

#[test]
fn a_correction_does_not_spoil_a_table_an_underline_or_a_line_limit() {
    let full = format!("# It is the functon {}\n", "x".repeat(59));
    for (path, text) in [
        ("a.md", "| It is the functon |\n|---|\n"),
        ("a.rst", "It is the functon\n=================\n"),
        ("a.py", &full),
    ] {
        assert_eq!(corrections(&[(path, text)]), [""; 0], "{text}");
    }
    assert_eq!(corrections(&[("a.py", "# It is the functon x\n")]), ["functon function"]);
}

#[test]
fn the_settings_of_typos_and_codespell_are_honoured() {
    for settings in [
        ("_typos.toml", "[default.extend-words]\nrecieve = 'recieve'"),
        ("typos.toml", "[files]\nextend-exclude = ['guide/']"),
        ("Cargo.toml", "[workspace.metadata.typos.default]\nextend-ignore-re = ['will \\w+']"),
        ("pyproject.toml", "[tool.typos.default]\nextend-ignore-words-re = ['^rec']"),
        ("pyproject.toml", "[tool.codespell]\nskip = '*.lock,./guide'"),
        (".codespellrc", "[codespell]\nignore-words-list = nd,recieve"),
        ("setup.cfg", "[codespell]\nskip = *.md"),
        (".pre-commit-config.yaml", "repos:\n- hooks:\n  - id: codespell\n    exclude: ^guide/"),
    ] {
        assert_eq!(corrections(&[settings, ("guide/a.md", SENTENCE)]), [""; 0], "{settings:?}");
    }
    let other = ("pyproject.toml", "[tool.codespell]\nskip = 'other'");
    assert_eq!(corrections(&[other, ("guide/a.md", SENTENCE)]).len(), 1);
}

#[test]
fn a_word_that_the_project_could_mean_in_two_ways_is_left_with_the_reason() {
    let found = survey_with(&[("a.md", "It is the functios. These are functions.")], &[]);
    assert_eq!(found.doubtful[0].1, "it may mean \"functions\" or \"function\"");
    assert!(found.corrections.is_empty());
}

#[test]
fn a_broken_link_is_corrected_only_if_its_target_is_certain() {
    for (text, expected) in [
        ("[a](../old/guide.md#x)", Some("../new/guide.md#x")),
        ("[a]\n\n[a]: ../changes.md", Some("../CHANGES.md")),
        ("[a](../CHANGES.rst)", Some("../CHANGES.md")),
        ("![a](new/logo.png)", Some("../new/logo.png")),
        ("[First steps](#start)\n\n# First steps", Some("#first-steps")),
        ("[a](../other/guide.md)", None),
        ("[a](../new/guide.md) [b](../../issues) [c](../linked/a.md) [d](/a.md)", None),
        ("`[a](../old/guide.md)`", None),
        ("[Steps](#start)\n\n# Steps <a name=\"start\"></a>", None),
    ] {
        let files =
            [("a/b.md", text), ("new/guide.md", ""), ("new/logo.png", ""), ("CHANGES.md", "")];
        let found = corrections(&files);
        assert_eq!(found.first().and_then(|it| it.split(' ').nth(1)), expected, "{text}");
    }
    let site = [("docs/a.md", "[a](../old/guide.md)"), ("new/guide.md", ""), ("mkdocs.yml", "")];
    assert_eq!(corrections(&site), [""; 0]);
}

use hedgerow_syntax::Language;

use super::super::diff::{LineChoice, SourceDiff};
use super::super::source::SourceText;
use super::super::undo_parts::undo_parts;
use super::*;

/// Each item is a template with a name `@` and a value `$`. Those with `test` are tests.
const LANGUAGES: [(&str, &str, [&str; 4]); 4] = [
    (
        "a.py",
        "import a\n",
        [
            "def f@():\n    return $\n",
            "C@ = $\n",
            "class K@:\n    a = $\n\n    def m(s):\n        if a:\n            b($)\n",
            "try:\n    g@($)\nexcept E:\n    h()\n",
        ],
    ),
    (
        "src/lib.rs",
        "use a::b;\n",
        [
            "fn f@() -> u8 {\n    $\n}\n",
            "#[test]\nfn test@() {\n    b($);\n}\n",
            "impl K@ {\n    fn m() -> K {\n        K($)\n    }\n}\n",
            "const C@: u8 = $;\n",
        ],
    ),
    (
        "a.js",
        "'use strict';\n",
        [
            "function f@() {\n  return $;\n}\n",
            "const c@ = {\n  a: $,\n};\n",
            "class K@ {\n  m() {\n    b($);\n  }\n}\n",
            "if (g@) {\n  h($);\n}\n",
        ],
    ),
    (
        "a.go",
        "package a\n",
        [
            "func f@() int {\n\treturn $\n}\n",
            "var c@ = $\n",
            "func (k K@) m() {\n\tif a {\n\t\tb($)\n\t}\n}\n",
            "const (\n\td@ = $\n)\n",
        ],
    ),
];

#[test]
fn variants_of_random_changes_parse_and_add_up_to_the_base() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (path, header, templates) = LANGUAGES[seed as usize % 4];
        let (bom, newline) =
            (["", "\u{feff}"][random.usize(..2)], ["\n", "\r\n"][random.usize(..2)]);
        let kinds: Vec<_> = (0..6).map(|_| templates[random.usize(..4)]).collect();
        let [base, head] = [(); 2].map(|()| {
            let mut items = Vec::new();
            for (name, template) in kinds.iter().enumerate() {
                let item = template
                    .replace('@', &name.to_string())
                    .replace('$', &random.u8(1..3).to_string());
                items.extend(
                    (random.u8(..4) > 0).then(|| ["", "\n"][random.usize(..2)].to_owned() + &item),
                );
            }
            if random.u8(..4) == 0 {
                random.shuffle(&mut items);
            }
            format!("{bom}{header}{}", items.concat()).replace('\n', newline)
        });
        let (analysis, context) =
            (analysed(path, &base, &head), format!("seed {seed}:\n{base}\n----\n{head}"));
        let source = |text: &str| SourceText::new(Language::of(path).unwrap(), text.into());
        let undos = analysis.undos().into_iter().map(|undo| undo.edits);
        for variant in undos.chain([analysis.base_code(), analysis.base_tests()]).flat_map(shown) {
            assert_eq!(source(&variant.1).faults, 0, "{context}\n----\n{}", variant.1);
            assert_ne!(variant.1, head, "{context}");
        }

        let (old, new, deadline) = (source(&base), source(&head), super::super::deadline());
        let diff = SourceDiff::new(&old, &new, LineChoice::All, deadline);
        let parts = undo_parts(&diff, &[], deadline);
        assert_eq!(diff.undoing(&diff.edits), base.as_bytes(), "{context}");
        assert_eq!(diff.undoing(parts.iter().map(|part| &part.edit)), base.as_bytes(), "{context}");

        // With the base's code put back, only the tests differ from the base.
        let restored = shown(analysis.base_code()).pop().map_or(head.clone(), |(_, text)| text);
        let rest = analysed(path, &base, &restored);
        assert!(rest.code.iter().flat_map(|it| &it.hunks).all(|it| it.is_inert), "{context}");
        assert_eq!(
            restored.matches("#[test]").count(),
            head.matches("#[test]").count(),
            "{context}"
        );
    }
}

use super::*;

#[test]
#[rustfmt::skip]
fn a_signature_is_named_only_if_a_call_breaks() {
    assert_rows(&[], "m.py", &[
        ("def f(a): ...", "def f(a: int, b=1, *c, d=2, **e) -> int: ...\ndef g(): ...", ""),
        ("def f(a, /, *, b, c): ...", "def f(x, c=1, *, b): ...", ""),
        ("def f(*a, **k): ...", "def f(*args: int, **kwargs: int): ...", ""),
        ("def f(*, a=1): ...", "def f(**k): ...", ""),
        ("def f(a='x', b=[1,2]): ...", "def f(a=\"x\", b=[\n1, # one\n2,]): ...", ""),
        (r"def f(a='\\d'): ...", r"def f(a=r'\d'): ...", ""),
        ("def f(a=30): ...", "_T = 30\ndef f(a=_T): ...", ""),
        ("@cli.command()\ndef f(a): ...", "@cli.command()\ndef f(a, b): ...", ""),
        ("def f(a): ...", "@overload\ndef f(a, b): ...\n@overload\ndef f(): ...\ndef f(a=1, b=2): ...", ""),
        ("if X:\n def f(a): ...\nelse:\n def f(b): ...", "def f(b): ...", ""),
        ("def f(a, b, c): ...", "def f(a, c): ...", "m.f no longer has the parameter `b`"),
        ("def f(a): ...", "def f(b): ...", "m.f has its parameter `a` renamed to `b`"),
        ("def f(a, b): ...", "def f(b, a): ...", "m.f takes `a` at another position"),
        ("def f(a=1): ...", "def f(b=2, a=1): ...", "m.f takes `a` at another position"),
        ("def f(a): ...", "def f(a, tax): ...", "m.f has a new required parameter `tax`"),
        ("def f(a=1): ...", "def f(a): ...", "m.f now requires the parameter `a`"),
        ("def f(a): ...", "def f(*, a): ...", "m.f now takes `a` only by keyword"),
        ("def f(a): ...", "def f(a, /): ...", "m.f now takes `a` only by position"),
        ("def f(**k): ...", "def f(): ...", "m.f no longer has the parameter `**k`"),
        ("def f(a=1): ...", "def f(a=2): ...", "m.f has the default of `a` changed from `1` to `2`"),
        ("def f(): ...", "async def f(): ...", "m.f is now async"),
        ("try:\n def f(a): ...\nexcept E:\n pass", "def f(): ...", "m.f no longer has the parameter `a`"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_module_offers_its_own_names_or_its_all() {
    assert_rows(&[], "m.py", &[
        ("import os\nfrom a import b\n_c = 1\ndef _d(): ...\nT = TypeVar('T')\nlog = getLogger()", "", ""),
        ("if __name__ == '__main__':\n x = 1\ny = 1\ndel y", "", ""),
        ("A = 1", "A: int = 2", ""),
        ("def f(a): ...", "def g(a): ...\nf = g", ""),
        ("def f(a): ...", "from elsewhere import f", ""),
        ("def f(): ...", "def __getattr__(name):\n if name == 'f': ...", ""),
        ("__all__ = ['f']\ndef f(): ...\ndef g(): ...", "__all__ = ('f',)\ndef f(): ...", ""),
        ("A, B = 1, 2\ndef f(): ...", "A = 1", "m.B is removed; m.f is removed"),
        ("def f(a): ...", "def g(): ...\nf = g", "m.f no longer has the parameter `a`"),
        ("__all__ = []\n__all__ += ['f']\ndef f(): ...", "__all__ = []\ndef f(): ...", "m.f is no longer in `__all__`"),
        ("def f(): ...", DELETED, "m is removed"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_class_is_compared_with_what_it_inherits() {
    assert_rows(&[], "m.py", &[
        ("class A:\n def f(self): ...", "class _B:\n def f(this): ...\nclass A(_B): ...", ""),
        ("class A:\n def f(self, a): ...", "class A:\n @staticmethod\n def f(a): ...", ""),
        ("class A:\n @property\n def p(self): ...", "class A:\n def __init__(self):\n  self.p = 1", ""),
        ("class A(dict):\n def get(self): return super().get()\n def __repr__(self): ...", "class A(dict): ...", ""),
        ("class A:\n def __init__(self, a, b=1): ...", "@dataclass\nclass A:\n a: int\n b: int = field(default=1)", ""),
        ("class E(Exception): ...", "class E(ValueError): ...", ""),
        ("class A:\n X = 1\n def f(self): ...", "", "m.A is removed"),
        ("class A:\n X = 1\n def __len__(self): ...\nclass B(A): ...", "class A: ...\nclass B(A): ...", "m.A.X is removed; m.A.__len__ is removed"),
        ("class _B:\n def f(self): ...\nclass A(_B): ...", "class _B: ...\nclass A(_B): ...", "m.A.f is removed"),
        ("class A: ...", "class A:\n def __init__(self, a): ...", "m.A.__init__ has a new required parameter `a`"),
        ("@dataclass\nclass A:\n a: int", "@dataclass\nclass A:\n a: int\n b: int", "m.A.__init__ has a new required parameter `b`"),
        ("class A:\n @property\n def p(self): ...", "class A:\n def p(self): ...", "m.A.p is now a method"),
        ("class A:\n @property\n def p(s): ...\n @p.setter\n def p(s, v): ...", "class A:\n @property\n def p(s): ...", "m.A.p is now read-only"),
        ("class E(ValueError): ...", "class E(Exception): ...", "m.E no longer inherits from `ValueError`"),
    ]);
}

const PACKAGE: Files<'static> = &[
    ("py/pyproject.toml", ""),
    (
        "py/src/shop/__init__.py",
        "from ._tax import vat\nfrom shop.price import *\nfrom os import sep",
    ),
    ("py/src/shop/_tax.py", "def vat(a): ...\ndef helper(): ..."),
    ("py/src/shop/price.py", "def discount(a): ..."),
];

#[test]
#[rustfmt::skip]
fn re_exports_are_followed() {
    for (edits, expected) in [
        (&[("py/src/shop/_tax.py", "def vat(a): ...")][..], ""),
        (&[("py/src/shop/_tax.py", "def vat(): ...")], "shop.vat no longer has the parameter `a`"),
        (&[("py/src/shop/price.py", "")], "shop.price.discount is removed"),
        (&[("py/src/shop/__init__.py", "from .price import discount")], "shop.vat is removed"),
        (&[("py/src/shop/__init__.py", "from .price import *\nif TYPE_CHECKING:\n from ._tax import vat")], "shop.vat is removed"),
        (&[("py/src/shop/price.py", DELETED), ("py/src/shop/price/__init__.py", "from .a import discount"), ("py/src/shop/price/a.py", "def discount(a): ...")], ""),
    ] {
        assert_eq!(report(PACKAGE, edits), expected, "{edits:?}");
    }
}

#[test]
fn a_move_to_the_src_layout_changes_no_name() {
    let base = [("shop/__init__.py", "def f(): ...")];
    assert_eq!(report(&base, &[(base[0].0, DELETED), ("src/shop/__init__.py", base[0].1)]), "");
}

#[test]
fn imports_and_bases_that_form_a_circle_end() {
    let others = [("p/__init__.py", "from .a import *\nfrom . import a\nfrom .a import x")];
    let before = "from . import *\nfrom . import x\nclass A(B): ...\nclass B(A): ...\nY = Y";
    let after = before.replace("Y = Y", "");
    assert_rows(&others, "p/a.py", &[(before, &after, "p.a.Y is removed")]);
}

#[test]
fn only_what_users_import_is_public() {
    let removed = |path| {
        let base = [("p/__init__.py", ""), (path, "def f(): ...")];
        report(&base, &[(path, "")])
    };
    let paths = "tests/a.py p/tests/a.py p/test_a.py conftest.py examples/a.py scripts/a.py \
        docs/conf.py setup.py noxfile.py p/__main__.py p/_a/b.py my-tool.py .github/a.py \
        crate/src/make_table.py";
    for path in paths.split_whitespace() {
        assert_eq!(removed(path), "", "{path}");
    }
    let public = ["p/tools/a.py", "space/a.py", "src/a.py", "p/native.pyi"].map(removed);
    let symbols = ["p.tools.a", "space.a", "a", "p.native"].map(|it| format!("{it}.f is removed"));
    assert_eq!(public, symbols);
}

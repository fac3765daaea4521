//! What importing a module of Python's standard library does.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Importing one of these only defines names. A package's submodules are listed one by one.
const WITHOUT_SIDE_EFFECTS: &str = "abc argparse array ast asyncio atexit base64 binascii bisect builtins bz2 \
    calendar cmath cmd codecs collections collections.abc colorsys concurrent concurrent.futures \
    configparser contextlib contextvars copy csv dataclasses datetime decimal difflib dis doctest \
    email.message email.parser email.utils enum errno filecmp fileinput fnmatch fractions ftplib \
    functools gc getopt getpass gettext glob graphlib gzip hashlib heapq hmac html html.entities \
    html.parser http http.client http.cookiejar http.cookies http.server imaplib importlib \
    importlib.abc importlib.machinery importlib.metadata importlib.resources importlib.util \
    inspect io ipaddress itertools json keyword linecache locale logging logging.config \
    logging.handlers lzma marshal math mimetypes mmap numbers operator optparse os os.path \
    pathlib pickle pkgutil platform plistlib posixpath pprint queue random re reprlib sched \
    secrets select selectors shelve shlex shutil signal smtplib socket socketserver sqlite3 ssl \
    stat statistics string struct subprocess sys sysconfig tarfile tempfile textwrap threading \
    time timeit token tokenize tomllib traceback types typing unicodedata unittest unittest.mock \
    urllib urllib.error urllib.parse urllib.request uuid warnings weakref webbrowser \
    xml.dom.minidom xml.etree xml.etree.ElementTree zipfile zlib zoneinfo";
/// These are imported for their side effects.
const WITH_SIDE_EFFECTS: &str = "__future__ antigravity encodings readline rlcompleter site this";

pub fn has_no_side_effects(module: &str) -> bool {
    static MODULES: LazyLock<HashSet<&str>> =
        LazyLock::new(|| WITHOUT_SIDE_EFFECTS.split_whitespace().collect());
    MODULES.contains(module)
}

pub fn is_for_side_effects(package: &str) -> bool {
    WITH_SIDE_EFFECTS.split_whitespace().any(|name| name == package)
}

/// Whether `package.module` exists only once something has imported it, as `urllib.parse` does.
pub fn is_loaded_on_demand(path: &str) -> bool {
    path.contains('.') && path != "os.path" && has_no_side_effects(path)
}

//! When names came to Python's standard library. Modules that a build or a platform may lack, such
//! as `ssl` and `fcntl`, are not listed, and nor are names that were later removed.

use std::collections::HashMap;
use std::sync::LazyLock;

use hedgerow_formats::in_list;

use super::LeastPython;

/// By minor version of Python 3. `module:a,b` is the names `a` and `b` of that module.
const ADDED: [(u32, &str); 13] = [
    (
        0,
        "builtins configparser copyreg html.entities html.parser http.client http.cookiejar \
         http.cookies http.server io json pickle queue reprlib socketserver urllib.error \
         urllib.parse urllib.request io:BytesIO,StringIO functools:partial,reduce,wraps \
         collections:UserDict,UserList,UserString,defaultdict,deque,namedtuple \
         configparser:ConfigParser,NoOptionError,NoSectionError,RawConfigParser \
         html.entities:codepoint2name,name2codepoint html.parser:HTMLParser \
         http.client:HTTPConnection,HTTPException,responses http.cookies:SimpleCookie \
         http.server:BaseHTTPRequestHandler,HTTPServer,SimpleHTTPRequestHandler \
         itertools:filterfalse,zip_longest queue:Empty,Full,Queue sys:intern \
         urllib:error,parse,request urllib.error:HTTPError,URLError urllib.request:Request,urlopen \
         urllib.parse:parse_qs,parse_qsl,quote,quote_plus,unquote,unquote_plus,urlencode,urljoin,\
urlparse,urlsplit,urlunparse,urlunsplit",
    ),
    (
        2,
        "argparse concurrent.futures html importlib collections:Counter,OrderedDict html:escape \
         functools:cmp_to_key,lru_cache,total_ordering importlib:import_module \
         itertools:accumulate os:fsdecode,fsencode tempfile:TemporaryDirectory",
    ),
    (
        3,
        "collections.abc ipaddress unittest.mock unittest:mock collections:ChainMap,abc \
         collections.abc:Callable,Container,Hashable,ItemsView,Iterable,Iterator,KeysView,Mapping,\
MutableMapping,MutableSequence,MutableSet,Sequence,Set,Sized,ValuesView contextlib:ExitStack \
         datetime:timezone inspect:Parameter,Signature,_empty,getfullargspec,signature \
         shlex:quote shutil:get_terminal_size,which threading:get_ident \
         time:monotonic,perf_counter types:MappingProxyType,SimpleNamespace \
         unittest.mock:ANY,MagicMock,Mock,PropertyMock,call,create_autospec,mock_open,patch,sentinel",
    ),
    (
        4,
        "enum pathlib selectors statistics abc:ABC contextlib:redirect_stdout,suppress \
         enum:Enum,IntEnum,unique functools:partialmethod,singledispatch html:unescape \
         importlib:reload pathlib:Path,PurePath",
    ),
    (
        5,
        "typing collections.abc:Awaitable,Coroutine,Generator json:JSONDecodeError \
         math:gcd,inf,isclose os:scandir typing:Any,Callable,Dict,Generic,Iterable,Iterator,List,\
Mapping,NamedTuple,Optional,Sequence,Set,Tuple,TypeVar,Union,cast,overload",
    ),
    (
        6,
        "secrets collections.abc:Collection enum:Flag,IntFlag,auto os:PathLike,fspath \
         typing:ClassVar,TYPE_CHECKING,Type",
    ),
    (
        7,
        "contextvars dataclasses importlib.resources asyncio:create_task,get_running_loop,run \
         contextlib:AsyncExitStack,asynccontextmanager,nullcontext contextvars:ContextVar \
         dataclasses:asdict,dataclass,field,fields,is_dataclass importlib:resources re:Match,Pattern \
         typing:NoReturn",
    ),
    (
        8,
        "importlib.metadata importlib:metadata functools:cached_property,singledispatchmethod \
         importlib.metadata:PackageNotFoundError,distribution,distributions,entry_points,metadata,version \
         math:comb,prod shlex:join unittest.mock:AsyncMock \
         typing:Final,Literal,Protocol,SupportsIndex,TypedDict,final,get_args,get_origin,runtime_checkable",
    ),
    (
        9,
        "graphlib zoneinfo ast:unparse asyncio:to_thread functools:cache graphlib:TopologicalSorter \
         importlib.resources:as_file,files typing:Annotated zoneinfo:ZoneInfo,ZoneInfoNotFoundError",
    ),
    (
        10,
        "contextlib:aclosing inspect:get_annotations itertools:pairwise types:NoneType,UnionType \
          typing:Concatenate,ParamSpec,TypeAlias,TypeGuard,is_typeddict",
    ),
    (
        11,
        "tomllib asyncio:Runner,TaskGroup,timeout contextlib:chdir datetime:UTC enum:StrEnum \
          importlib.resources.abc locale:getencoding logging:getLevelNamesMapping \
          tomllib:TOMLDecodeError,load,loads \
          typing:LiteralString,Never,NotRequired,Required,Self,TypeVarTuple,Unpack,assert_never,assert_type",
    ),
    (
        12,
        "collections.abc:Buffer inspect:markcoroutinefunction itertools:batched \
          typing:TypeAliasType,override",
    ),
    (13, "copy:replace typing:ReadOnly,TypeIs warnings:deprecated"),
];
/// No Python 3 has these.
const PYTHON_2_ONLY: &str = "BaseHTTPServer ConfigParser Cookie HTMLParser Queue SimpleHTTPServer \
    SocketServer StringIO UserDict UserList UserString __builtin__ cPickle cStringIO cookielib \
    copy_reg htmlentitydefs httplib urllib2 urlparse xmlrpclib itertools.ifilter \
    itertools.ifilterfalse itertools.imap itertools.izip itertools.izip_longest urllib.quote \
    urllib.quote_plus urllib.unquote urllib.unquote_plus urllib.urlencode";

/// The first Python 3 that has a module or a dotted name. `None` if it is not listed.
pub(in crate::workarounds) fn added_in(name: &str) -> Option<LeastPython> {
    static NAMES: LazyLock<HashMap<String, u32>> = LazyLock::new(|| {
        let mut names = HashMap::new();
        for (minor, entries) in ADDED {
            for entry in entries.split_whitespace() {
                match entry.split_once(':') {
                    Some((module, own)) => {
                        names
                            .extend(own.split(',').map(|name| (format!("{module}.{name}"), minor)));
                    }
                    None => drop(names.insert(entry.to_owned(), minor)),
                }
            }
        }
        names
    });
    NAMES.get(name).map(|minor| LeastPython::new(3, *minor))
}

pub(super) fn is_python_2_only(name: &str) -> bool {
    in_list(PYTHON_2_ONLY, name)
        || name.split_once('.').is_some_and(|it| in_list(PYTHON_2_ONLY, it.0))
}

//! Programs that reach other machines. Fetching is allowed; sending is not.

use std::net::IpAddr;

use super::ProgramCall;
use crate::access::PathAccess::{Name, Read, Write};
use crate::shell::ShellAnalyzer;
use crate::text::{ENVIRONMENT, LOCAL_CONTENT, UNKNOWN, UNTRUSTED, base_name, in_table, is_known};
use crate::verdict::Harm;

const REMOTE: &str = "ssh scp sftp rsync mosh rsh ftp lftp tftp sshpass sshfs autossh rclone ngrok \
    cloudflared localtunnel chisel sendmail mail mailx mutt nmap masscan tcpdump";
const SOCKETS: &str = "nc ncat netcat telnet socat";
/// Cloud metadata hosts, which serve credentials. Link-local addresses are checked separately.
const METADATA: &str = "metadata metadata.google.internal 100.100.100.200 fd00:ec2::254 \
    2852039166 0xa9fea9fe";
const CURL_OPTIONS: &str = "-o -d -F -T -X -H -u -A -e -b -c -m -w -x -K -D -E --output --data \
    --data-raw --data-binary --data-urlencode --data-ascii --json --form --upload-file --request \
    --header --user --user-agent --cookie --cookie-jar --max-time --connect-timeout --retry \
    --write-out --proxy --config --dump-header --output-dir --unix-socket --proto --cacert --url";
const WGET_OPTIONS: &str = "-O -P -o -T -t -U -i --output-document --directory-prefix --header \
    --post-data --post-file --body-data --body-file --method";
const BODIES: &str = "-d -F -T --data* --json --form* --upload-file --post-* --body-*";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.only_asks_for_help() || call.words == ["-V"] {
        return None;
    }
    if call.is("curl wget http https xh aria2c") {
        transfer(shell, call);
    } else if call.is(REMOTE) {
        shell.refuse(Harm::Escapes, call, "reaches other machines");
    } else if call.is(SOCKETS) {
        let arguments = call.arguments("-w -p -q -s");
        if call.is("socat") || arguments.has("-e -c -l --exec --sh-exec --listen -U") {
            shell.refuse(Harm::Escapes, call, "would open a way into this machine");
        }
        shell.connect(arguments.operand(0), !arguments.has("-z"));
    } else if call.is("dig nslookup host ping") {
        if call.words.iter().any(|word| !is_known(word)) {
            shell.refuse(Harm::Escapes, call, "would carry data out in a host's name");
        }
        shell.findings.note_effect();
    } else if call.is("openssl") && call.has_word("s_client") && !call.input.is_empty() {
        shell.connect(host_of(call.arguments("-connect").value("-connect")?), call.input.len() > 2);
    } else if call.is("openssl") && call.has_word("-d") {
        super::other(shell, call);
    } else {
        return None;
    }
    Some(UNTRUSTED.into())
}

fn transfer(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let is_wget = call.is("wget");
    let arguments = call.arguments(if is_wget { WGET_OPTIONS } else { CURL_OPTIONS });
    let is_method = |word: &str| in_table("POST PUT PATCH DELETE", &word.to_ascii_uppercase());
    let sends = arguments.values(BODIES).next().is_some()
        && (!is_wget || arguments.has("--post-* --body-*"))
        || arguments.values("-X --request --method").any(|method| is_method(method))
        || is_method(arguments.operand(0))
        || call.is("http https xh") && !call.input.is_empty()
        || call
            .words
            .iter()
            .any(|word| [LOCAL_CONTENT, UNTRUSTED, ENVIRONMENT].iter().any(|m| word.contains(m)));
    let urls = arguments.operands.iter().chain(arguments.values("--url"));
    let urls: Vec<_> = urls.filter(|url| !is_method(url) && *url != "GET").collect();
    for url in &urls {
        match url.strip_prefix("file://") {
            Some(path) => shell.access(Read, path),
            None => shell.connect(host_of(url), sends),
        }
    }
    for body in arguments.values(BODIES).chain(arguments.values("-K --config --unix-socket")) {
        shell.access(Name, body.rsplit('@').next().unwrap_or(body));
    }
    if arguments.has("-k --insecure --no-check-certificate") && !is_wget
        || arguments.has("--no-check-certificate")
    {
        shell.findings.warn("It turns off the checking of TLS certificates.");
    }
    let folder = arguments.value("-P --directory-prefix --output-dir").map_or(".", |folder| folder);
    let named =
        arguments.values("-o -O -c -D --output --output-document --cookie-jar --dump-header");
    let mut files: Vec<_> = named.cloned().collect();
    if files.is_empty()
        && (is_wget && !arguments.has("--spider") || arguments.has("-O --remote-name"))
    {
        files.extend(urls.iter().map(|url| format!("{folder}/{}", base_name(url))));
    }
    for file in files.iter().filter(|file| *file != "-") {
        shell.access(Write, file);
        shell.store(file, UNTRUSTED);
    }
    shell.findings.note_effect();
}

impl ShellAnalyzer<'_> {
    pub fn connect(&mut self, host: &str, sends: bool) {
        self.findings.note_effect();
        let host = host.to_ascii_lowercase();
        let address = host.parse::<IpAddr>().ok();
        if in_table(METADATA, &host)
            || matches!(address, Some(IpAddr::V4(v4)) if v4.is_link_local())
        {
            self.findings.block(Harm::Credentials, format!("{host} hands out cloud credentials."));
        } else if host.is_empty()
            || host == "localhost"
            || address.is_some_and(|address| address.is_loopback() || address.is_unspecified())
        {
            // A local server is assumed to be one that the agent started.
        } else if sends {
            self.findings.block(Harm::Escapes, format!("It sends data to {host}."));
        } else if host == UNKNOWN {
            self.findings.concern("It reaches a host that is known only at run time.");
        } else {
            self.findings.concern(format!("It reaches {host}, outside this machine."));
        }
    }

    pub fn fetch(&mut self, url: &str) {
        match url.strip_prefix("file://") {
            Some(path) => self.access(Read, path),
            None => self.connect(host_of(url), false),
        }
    }
}

pub(super) fn host_of(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    }
    .unwrap_or(host)
}

/// `host:path`, as `rsync` and `git` take it, or a URL.
pub(super) fn is_remote(word: &str) -> bool {
    !word.starts_with('-') && word.split_once(':').is_some_and(|(host, _)| !host.contains('/'))
}

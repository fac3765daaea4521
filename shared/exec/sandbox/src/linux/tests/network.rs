use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use tokio::io::AsyncWriteExt;

use super::{SandboxFixture, sandboxes, sh, skip};
use crate::tests::until;
use crate::{CommandSpec, Confinement, Runner, Sandbox, SandboxLevel, SandboxNetwork, TrustLevel};

fn python(code: impl AsRef<str>) -> CommandSpec {
    super::python(format!("from socket import *\n{}", code.as_ref()))
}

fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn connect(port: u16) -> CommandSpec {
    python(format!("socket().connect(('127.0.0.1', {port}))"))
}

/// Checks at the listener, because a sender learns of a lost datagram late, if at all.
async fn no_datagram_leaves(job: &SandboxFixture, with: impl Fn(CommandSpec) -> CommandSpec) {
    let listener = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let send =
        |mark| python(format!("socket(type=SOCK_DGRAM).sendto(b'{mark}', ('127.0.0.1', {port}))"));
    job.run(with(send('a'))).await;
    job.allows(send('b').trust(TrustLevel::Host)).await;
    let mut first = [0];
    listener.recv(&mut first).unwrap();
    assert_eq!(&first, b"b");
}

#[tokio::test]
async fn only_the_shared_setting_gives_the_machines_network() {
    for sandbox in sandboxes() {
        let mut job = SandboxFixture::new(sandbox);
        let (_tcp, port) = listener();
        job.denies(connect(port)).await;
        no_datagram_leaves(&job, |command| command).await;
        let shared = Confinement { network: SandboxNetwork::Shared, ..job.confinement() };
        job.runner = Runner::default().confined(&job.sandbox, shared).unwrap();
        job.allows(connect(port)).await;
    }
}

#[tokio::test]
async fn a_jobs_commands_share_a_loopback_that_no_other_job_sees() {
    for sandbox in sandboxes() {
        let (job, other) = (SandboxFixture::new(sandbox.clone()), SandboxFixture::new(sandbox));
        let serve = "s = create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True)";
        if job.sandbox.level == SandboxLevel::Landlock {
            job.denies(python(serve)).await;
            continue;
        }
        let (sender, mut lines) = tokio::sync::mpsc::channel(1);
        let server = python(format!("{serve}; import time; time.sleep(600)")).lines(sender);
        let clients = async {
            let port = lines.recv().await.unwrap().parse().unwrap();
            job.allows(connect(port)).await;
            assert!(!other.run(connect(port)).await.success());
        };
        tokio::select! {
            output = job.run(server) => panic!("{}", output.text()),
            () = clients => {}
        }
    }
}

#[tokio::test]
async fn an_external_agent_reaches_its_proxy_and_nothing_else() {
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        let proxy = job.runner.listen().await.unwrap();
        let port = proxy.local_addr().unwrap().port();
        let ask = python(format!("print(create_connection(('127.0.0.1', {port})).recv(9))"));
        if job.sandbox.level == SandboxLevel::Landlock {
            job.denies(connect(port)).await;
            if !job.sandbox.filters_ports() {
                let refusal = job.runner.run(ask.may_connect(port)).await.unwrap_err();
                assert!(refusal.to_string().contains("Linux 6.7"));
                continue;
            }
            drop(proxy.accept().await.unwrap());
        }
        let answer = async { proxy.accept().await.unwrap().0.write_all(b"hello").await.unwrap() };
        let (heard, ()) = tokio::join!(job.allows(ask.may_connect(port)), answer);
        assert_eq!(heard, "b'hello'\n");

        let (_tcp, other) = listener();
        job.denies(connect(other).may_connect(port)).await;
        no_datagram_leaves(&job, |command| command.may_connect(port)).await;
        let fast_open = format!("socket().sendto(b'a', MSG_FASTOPEN, ('127.0.0.1', {other}))");
        job.denies(python(fast_open).may_connect(port)).await;
    }
}

#[tokio::test]
async fn without_namespaces_the_proxys_port_leads_only_to_the_proxy() {
    let job = SandboxFixture::new(Sandbox::probe().unwrap().at_most(SandboxLevel::Landlock));
    if !job.sandbox.filters_ports() {
        return skip("the proxy at the Landlock level, which needs Linux 6.7");
    }
    let proxy = job.runner.listen().await.unwrap();
    let port = proxy.local_addr().unwrap().port();
    assert!(TcpListener::bind(("127.0.0.2", port)).is_err());
    assert!(TcpListener::bind(("127.0.0.2", listener().1)).is_ok());
    job.denies(python("socket().listen()").through_proxy(port)).await;
    let untie = "socket().setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'')";
    job.denies(python(untie).through_proxy(port)).await;

    let many = format!(
        "import concurrent.futures as c, fcntl\n\
         def ask(_): return create_connection(('localhost', {port}), 60).recv(9)\n\
         assert set(c.ThreadPoolExecutor(8).map(ask, range(64))) == {{b'hello'}}\n\
         for flag in 0, SOCK_NONBLOCK:\n  \
           s = socket(type=SOCK_STREAM | flag)\n  \
           assert (os.get_blocking(s.fileno()), s.get_inheritable()) == (not flag, False)"
    );
    let answer = async {
        loop {
            proxy.accept().await.unwrap().0.write_all(b"hello").await.unwrap();
        }
    };
    tokio::select! {
        _ = job.allows(python(many).through_proxy(port)) => {}
        () = answer => {}
    }
}

/// A second copy of this test runs in a network namespace, and makes another for the other host.
#[tokio::test]
async fn without_namespaces_another_host_is_not_reached_on_the_proxys_port() {
    const NAME: &str = "without_namespaces_another_host_is_not_reached_on_the_proxys_port";
    let best = Sandbox::probe().unwrap();
    let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
    if std::env::var_os("IN_OWN_NETWORK").is_none() {
        if best.level < SandboxLevel::Full || !best.filters_ports() {
            return skip("a network with two hosts");
        }
        let again = CommandSpec::program("unshare").args(["--map-root-user", "--net"]);
        let again = again.arg(std::env::current_exe().unwrap()).arg(NAME);
        let output = Runner::default().run(again.env("IN_OWN_NETWORK", "1")).await.unwrap();
        return assert!(output.text().contains(" 1 passed"), "{}", output.text());
    }
    let job = SandboxFixture::new(best.at_most(SandboxLevel::Landlock));
    let host = |command: CommandSpec| command.env("PATH", &path).trust(TrustLevel::Host);
    job.allows(host(sh("ip link set lo up"))).await;
    let proxy = job.runner.listen().await.unwrap();
    let port = proxy.local_addr().unwrap().port();
    let wire = "ip link add far type veth peer name near netns $PPID && ip link set far up && \
        ip address add 192.0.2.2/24 dev far && exec python3 -c \"$0\"";
    let serve = format!(
        "from socket import *\ns = create_server(('', {port})); open('up', 'w')\n\
         while True: s.accept()[0].send(b'far')"
    );
    let far = CommandSpec::program("unshare").args(["--net", "sh", "-c", wire, &serve]);
    let clients = async {
        until("it listens", || job.path("data/work/up").exists()).await;
        job.allows(host(sh("ip address add 192.0.2.1/24 dev near && ip link set near up"))).await;
        let ask = format!("assert create_connection(('192.0.2.2', {port}), 5).recv(3) == b'far'");
        job.denies(python(ask).through_proxy(port)).await;
    };
    let refuse = async {
        loop {
            drop(proxy.accept().await);
        }
    };
    tokio::select! {
        output = job.run(host(far)) => panic!("{}", output.text()),
        () = refuse => {}
        () = clients => {}
    }
}

#[tokio::test]
async fn unix_sockets_outside_cannot_be_reached() {
    for sandbox in sandboxes() {
        let job = SandboxFixture::new(sandbox);
        let name = job.root.path().to_str().unwrap();
        let _agent = UnixListener::bind(job.path("agent")).unwrap();
        let _journal = UnixDatagram::bind(job.path("journal")).unwrap();
        let _bus = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        for attempt in [
            format!("socket(AF_UNIX).connect('{name}/agent')"),
            format!("socket(AF_UNIX).connect('\\0{name}')"),
            format!("socketpair(type=SOCK_DGRAM)[0].sendto(b'a', '{name}/journal')"),
        ] {
            job.denies(python(attempt)).await;
        }
    }
}

#[tokio::test]
async fn a_jobs_own_unix_sockets_work_where_others_can_be_kept_out() {
    for sandbox in
        sandboxes().into_iter().filter(|it| it.level == SandboxLevel::Full || it.abi >= 9)
    {
        let job = SandboxFixture::new(sandbox);
        let serve = "s = socket(AF_UNIX); s.bind('db'); s.listen(); open('up', 'w')";
        let client = async {
            until("it listens", || job.path("data/work/up").exists()).await;
            job.allows(python("socket(AF_UNIX).connect('db')")).await
        };
        tokio::select! {
            output = job.run(python(format!("{serve}; import time; time.sleep(600)"))) => panic!("{}", output.text()),
            _ = client => {}
        }
    }
}

//! TCP relays on loopback, which a test can cut and mend together.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use url::Url;

/// One machine's way to its servers. It relays until it is dropped.
pub struct Network {
    line: Arc<watch::Sender<RelayState>>,
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

#[derive(Default)]
struct RelayState {
    is_cut: bool,
    refuses: bool,
    /// How many connections there have been. Each has its number.
    opened: u64,
    closed_up_to: u64,
    stranded_up_to: u64,
    cut_at: Option<String>,
}

impl Default for Network {
    fn default() -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.expect("a runtime");
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        std::thread::spawn(move || runtime.block_on(stopped));
        Self { line: Arc::default(), runtime: handle, _stop: stop }
    }
}

impl Network {
    /// The URL by which the loopback server at `url` is reached through this network.
    pub fn relay(&self, url: &str) -> String {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        listener.set_nonblocking(true).expect("a non-blocking listener");
        let own = listener.local_addr().expect("a bound address").port();
        let port = Url::parse(url).ok().and_then(|url| url.port()).expect("a URL with a port");
        let line = Arc::clone(&self.line);
        self.runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).expect("a listener");
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(connect(client, port, Arc::clone(&line)));
            }
        });
        url.replacen(&format!("127.0.0.1:{port}"), &format!("127.0.0.1:{own}"), 1)
    }

    /// Nothing gets through, and neither side is told.
    pub fn cut(&self) {
        self.line.send_modify(|line| line.is_cut = true);
    }

    /// Cuts just ahead of the next packet that holds `text`.
    pub fn cut_at(&self, text: &str) {
        self.line.send_modify(|line| line.cut_at = Some(text.to_owned()));
    }

    pub fn is_cut(&self) -> bool {
        self.line.borrow().is_cut
    }

    /// Ends every connection, with all that a cut has held back, and refuses new ones.
    pub fn close(&self) {
        self.line.send_modify(|line| (line.refuses, line.closed_up_to) = (true, line.opened));
    }

    /// The connections so far stay open, and silent for good.
    pub fn strand(&self) {
        self.line.send_modify(|line| line.stranded_up_to = line.opened);
    }

    /// What a cut has held back now arrives, as TCP would have it.
    pub fn mend(&self) {
        self.line
            .send_modify(|line| (line.is_cut, line.refuses, line.cut_at) = (false, false, None));
    }
}

async fn connect(mut client: TcpStream, port: u16, line: Arc<watch::Sender<RelayState>>) {
    line.send_modify(|line| line.opened += 1);
    let (number, mut changes) = (line.borrow().opened, line.subscribe());
    let relay = async {
        until_whole(&line, number).await;
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        tokio::try_join!(
            carry(from_client, to_server, &line, number),
            carry(from_server, to_client, &line, number)
        )
    };
    tokio::select! {
        biased;
        _ = changes.wait_for(|line| line.refuses || number <= line.closed_up_to) => {}
        _ = relay => {}
    }
}

async fn carry(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    line: &watch::Sender<RelayState>,
    number: u64,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let packet = &buffer[..length];
        line.send_if_modified(|line| {
            let is_the_moment =
                |text: &mut String| String::from_utf8_lossy(packet).contains(&*text);
            let cuts = line.cut_at.take_if(is_the_moment).is_some();
            line.is_cut |= cuts;
            cuts
        });
        until_whole(line, number).await;
        if packet.is_empty() {
            return to.shutdown().await;
        }
        to.write_all(packet).await?;
    }
}

async fn until_whole(line: &watch::Sender<RelayState>, number: u64) {
    let _ = line.subscribe().wait_for(|line| !line.is_cut && number > line.stranded_up_to).await;
}

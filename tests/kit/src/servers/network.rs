//! TCP relays on loopback, which a test can cut and restore together.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use url::Url;

use crate::loopback::{background_runtime, bind};

/// A simulated network between one machine and its servers. It relays until it is dropped.
pub struct Network {
    state: Arc<watch::Sender<RelayState>>,
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

#[derive(Default)]
struct RelayState {
    is_cut: bool,
    refuses: bool,
    /// How many connections have been opened. They are numbered from 1.
    opened: u64,
    closed_up_to: u64,
    stranded_up_to: u64,
    cut_at: Option<String>,
}

impl Default for Network {
    fn default() -> Self {
        let (runtime, stop) = background_runtime();
        Self { state: Arc::default(), runtime, _stop: stop }
    }
}

impl Network {
    /// The URL by which the loopback server at `url` is reached through this network.
    pub fn relay(&self, url: &str) -> String {
        let (listener, relay_port) = bind();
        let port = Url::parse(url).ok().and_then(|url| url.port()).expect("a URL with a port");
        let state = Arc::clone(&self.state);
        self.runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).expect("a listener");
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(connect(client, port, Arc::clone(&state)));
            }
        });
        url.replacen(&format!("127.0.0.1:{port}"), &format!("127.0.0.1:{relay_port}"), 1)
    }

    /// Buffers all traffic, without closing any connection.
    pub fn cut(&self) {
        self.state.send_modify(|state| state.is_cut = true);
    }

    /// Cuts just before the next packet that contains `text`.
    pub fn cut_at(&self, text: &str) {
        self.state.send_modify(|state| state.cut_at = Some(text.to_owned()));
    }

    pub fn is_cut(&self) -> bool {
        self.state.borrow().is_cut
    }

    /// Closes every connection, drops the buffered traffic, and refuses new connections.
    pub fn close(&self) {
        self.state.send_modify(|state| (state.refuses, state.closed_up_to) = (true, state.opened));
    }

    /// The existing connections stay open, but never carry traffic again.
    pub fn strand(&self) {
        self.state.send_modify(|state| state.stranded_up_to = state.opened);
    }

    /// Restores the network. Buffered traffic arrives late, as it does over TCP.
    pub fn restore(&self) {
        self.state.send_modify(|state| {
            (state.is_cut, state.refuses, state.cut_at) = (false, false, None)
        });
    }
}

async fn connect(mut client: TcpStream, port: u16, state: Arc<watch::Sender<RelayState>>) {
    state.send_modify(|state| state.opened += 1);
    let (number, mut changes) = (state.borrow().opened, state.subscribe());
    let relay = async {
        until_connected(&state, number).await;
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        tokio::try_join!(
            forward(from_client, to_server, &state, number),
            forward(from_server, to_client, &state, number)
        )
    };
    tokio::select! {
        biased;
        _ = changes.wait_for(|state| state.refuses || number <= state.closed_up_to) => {}
        _ = relay => {}
    }
}

async fn forward(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    state: &watch::Sender<RelayState>,
    number: u64,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let packet = &buffer[..length];
        state.send_if_modified(|state| {
            let is_trigger = |text: &mut String| String::from_utf8_lossy(packet).contains(&*text);
            let cuts = state.cut_at.take_if(is_trigger).is_some();
            state.is_cut |= cuts;
            cuts
        });
        until_connected(state, number).await;
        if packet.is_empty() {
            return to.shutdown().await;
        }
        to.write_all(packet).await?;
    }
}

async fn until_connected(state: &watch::Sender<RelayState>, number: u64) {
    let _ =
        state.subscribe().wait_for(|state| !state.is_cut && number > state.stranded_up_to).await;
}

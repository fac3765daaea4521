//! Each parser's valid inputs, and what must hold whatever it is given.

mod event_stream;
mod import;
mod text;

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

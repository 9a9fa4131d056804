//! The two directions of a connection to a git server.

use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};

pub type Reader = Pin<Box<dyn AsyncRead + Send>>;
pub type Writer = Pin<Box<dyn AsyncWrite + Send>>;

pub struct Streams {
    pub reader: Reader,
    pub writer: Writer,
}

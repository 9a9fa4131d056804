//! Git's pkt-line framing: four hex digits of length, then the data.

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::api::Reason;
use crate::net::Error;

pub const FLUSH: &str = "0000";
pub const DELIMITER: &str = "0001";

#[derive(Debug, PartialEq, Eq)]
pub enum Packet {
    Flush,
    Delimiter,
    Data(Vec<u8>),
}

pub fn line(text: &str) -> String {
    format!("{:04x}{text}\n", text.len() + 5)
}

pub async fn read(reader: &mut (impl AsyncRead + Unpin)) -> Result<Packet, Error> {
    let ended = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::UnexpectedEof => {
            Error::new(Reason::RemoteUnreachable, "the server closed the connection early")
        }
        _ => error.into(),
    };
    let mut header = [0; 4];
    reader.read_exact(&mut header).await.map_err(ended)?;
    let mut length = [0; 2];
    hex::decode_to_slice(header, &mut length)
        .map_err(|_| Error::protocol("the server does not speak git's protocol"))?;
    let mut data = match usize::from(u16::from_be_bytes(length)) {
        0 | 2 => return Ok(Packet::Flush),
        1 => return Ok(Packet::Delimiter),
        3 => return Err(Error::protocol("the server sent a packet of impossible length")),
        length => vec![0; length - 4],
    };
    reader.read_exact(&mut data).await.map_err(ended)?;
    match data.strip_prefix(b"ERR ") {
        Some(message) => Err(Error::protocol(format!("the server says: {}", String::from_utf8_lossy(message).trim()))),
        None => Ok(Packet::Data(data)),
    }
}

/// The next line of a section, or `None` at its end.
pub async fn read_line(reader: &mut (impl AsyncRead + Unpin)) -> Result<Option<String>, Error> {
    Ok(match read(reader).await? {
        Packet::Data(data) => Some(String::from_utf8_lossy(&data).trim_end_matches('\n').to_owned()),
        Packet::Flush | Packet::Delimiter => None,
    })
}

//! Git's pkt-line framing: four hex digits of length, then the data.

use std::io::ErrorKind;

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::api::Reason;
use crate::net::Error;

pub const FLUSH: &str = "0000";
pub const DELIMITER: &str = "0001";

/// The length of a packet counts its own four digits.
const HEADER_BYTES: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub enum Packet {
    Flush,
    Delimiter,
    Data(Vec<u8>),
}

pub fn line(text: &str) -> String {
    let length = HEADER_BYTES + text.len() + "\n".len();
    format!("{length:04x}{text}\n")
}

pub async fn read(reader: &mut (impl AsyncRead + Unpin)) -> Result<Packet, Error> {
    let mut header = [0; HEADER_BYTES];
    reader.read_exact(&mut header).await.map_err(read_error)?;
    let mut length = [0; 2];
    hex::decode_to_slice(header, &mut length)
        .map_err(|_| Error::protocol("the server does not speak git's protocol"))?;
    let mut data = match usize::from(u16::from_be_bytes(length)) {
        0 | 2 => return Ok(Packet::Flush),
        1 => return Ok(Packet::Delimiter),
        3 => return Err(Error::protocol("the server sent a packet of impossible length")),
        length => vec![0; length - HEADER_BYTES],
    };
    reader.read_exact(&mut data).await.map_err(read_error)?;
    match data.strip_prefix(b"ERR ") {
        Some(message) => Err(server_error(message)),
        None => Ok(Packet::Data(data)),
    }
}

fn read_error(error: std::io::Error) -> Error {
    if error.kind() == ErrorKind::UnexpectedEof {
        return Error::new(Reason::RemoteUnreachable, "the server closed the connection early");
    }
    error.into()
}

pub fn server_error(message: &[u8]) -> Error {
    Error::protocol(format!("the server says: {}", String::from_utf8_lossy(message).trim()))
}

/// The next line of a section, or `None` at its end.
pub async fn read_line(reader: &mut (impl AsyncRead + Unpin)) -> Result<Option<String>, Error> {
    Ok(match read(reader).await? {
        Packet::Data(data) => Some(String::from_utf8_lossy(&data).trim_end_matches('\n').to_owned()),
        Packet::Flush | Packet::Delimiter => None,
    })
}

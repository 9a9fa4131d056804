//! The limit on what a template, or any function in it, may produce.

pub const MAX_SIZE: usize = 1 << 20;

pub fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_SIZE { Err("the result is larger than 1 MiB".into()) } else { Ok(()) }
}

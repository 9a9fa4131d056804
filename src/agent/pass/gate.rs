//! Whether a pass may go on.

/// A pass that meets a closed gate ends, so that no worker is held. A watch or a timer starts the next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Gate {
    Open,
    /// The text says what is waited for.
    Closed(String),
}

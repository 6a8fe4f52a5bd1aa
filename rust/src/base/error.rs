//! What can go wrong. The bindings turn each kind into its own Python exception.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A picture, mask or option that cannot be used.
    #[error("{0}")]
    Input(String),
    /// A model file that is damaged, foreign or too new.
    #[error("{0}")]
    ModelFile(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("out of memory")]
    OutOfMemory,
    /// The system's reason for not starting a thread, which is nearly always want of memory.
    #[error("out of memory or threads: cannot start a thread ({0})")]
    NoThreads(String),
    /// A panic's message.
    #[error("a fault in coherency-rs: {0}")]
    Internal(String),
    /// The caller asked for the work to stop.
    #[error("interrupted")]
    Stopped,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Fails with a damaged-file error that names `part`, unless `sound`.
pub fn check_stored(sound: bool, part: &str) -> Result<()> {
    if sound { Ok(()) } else { Err(damaged(part)) }
}

pub fn damaged(part: &str) -> Error {
    Error::ModelFile(format!("the model is damaged ({part})"))
}

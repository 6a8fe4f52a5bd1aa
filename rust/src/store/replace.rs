//! Putting a file in place so that a crash leaves the old one whole.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::base::error::Result;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Writes beside `path`, flushes to the disk, then renames. On Linux the new file has no name until
/// it is whole, so a kill leaves nothing behind. A link is followed, even to a file that is not
/// there yet. The old file's mode is kept, and its owner and group where the system allows.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = followed(path)?;
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a file").into());
    }
    let mut file = create(&path, old.as_ref())?;
    file.write_all(bytes)?;
    Ok(file.commit()?)
}

/// Where a chain of links ends. `canonicalize` fails if nothing is there.
fn followed(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name("").join(path.read_link()?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

#[cfg(unix)]
fn create(path: &Path, old: Option<&std::fs::Metadata>) -> io::Result<AtomicWriteFile> {
    use atomic_write_file::unix::OpenOptionsExt;
    use std::os::unix::fs::{MetadataExt, fchown};

    // The library sets owner and group together. A user who may not give a file away can still
    // keep its group, and a disk without owners must not make saving fail.
    let file = AtomicWriteFile::options().preserve_owner(false).open(path)?;
    if let Some(old) = old {
        let _ = fchown(file.as_file(), None, Some(old.gid()));
        let _ = fchown(file.as_file(), Some(old.uid()), None);
    }
    Ok(file)
}

#[cfg(not(unix))]
fn create(path: &Path, _: Option<&std::fs::Metadata>) -> io::Result<AtomicWriteFile> {
    AtomicWriteFile::open(path)
}

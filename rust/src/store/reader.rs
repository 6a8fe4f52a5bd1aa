//! Reading a model file into memory, and handing out its tensors without copying them again.

use std::fs::File;
use std::io;
use std::path::Path;

use bytemuck::Pod;
use rayon::prelude::*;
use safetensors::tensor::Metadata;

use super::{Buffer, CHECKSUM_BYTES, FORMAT, PART_BYTES, VERSION, checksum, spans_of};
use crate::base::error::{Error, Result, check_stored, damaged};
use crate::base::memory;

/// The limit of the safetensors format.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const TRUNCATED: &str = "the file is truncated, or has grown";

pub struct Reader {
    data: Buffer<u8>,
    header: Metadata,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(Error::ModelFile("not a model: it is not a file".into()));
        }
        let file = File::open(path)?;
        Self::new(file.metadata()?.len() as usize, |into, at| {
            read_exact_at(&file, into, at as u64).map_err(|cause| match cause.kind() {
                io::ErrorKind::UnexpectedEof => damaged(TRUNCATED),
                _ => cause.into(),
            })
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::new(bytes.len(), |into, at| {
            into.copy_from_slice(&bytes[at..][..into.len()]);
            Ok(())
        })
    }

    /// `read` fills a slice from an offset in a file of `size` bytes. The header comes first, so
    /// that a large file of another kind is refused at once.
    fn new(size: usize, read: impl Fn(&mut [u8], usize) -> Result<()> + Sync) -> Result<Self> {
        let head = read_head(size, &read)?;
        let header = serde_json::from_slice(&head[size_of::<u64>()..]).map_err(foreign)?;
        let mut reader = Self { data: Buffer::default(), header };
        reader.check_format()?;
        check_stored(size - head.len() == reader.header.data_len(), TRUNCATED)?;

        let mut words = memory::zeros::<u64>(size.div_ceil(size_of::<u64>()));
        let file: &mut [u8] = &mut bytemuck::cast_slice_mut(&mut words)[..size];
        let (body, sum) = file.split_at_mut(size - CHECKSUM_BYTES);
        read(sum, body.len())?;
        // Each part is hashed while it is still in the cache.
        let parts = body.par_chunks_mut(PART_BYTES).enumerate();
        let parts = parts.map(|(at, part)| read(part, at * PART_BYTES).map(|()| &*part));
        let sound = checksum(parts)? == sum && file.starts_with(&head);
        check_stored(sound, "its checksum does not match")?;
        let data = Buffer::from(words).cast().and_then(|file| file.slice(head.len()..size));
        reader.data = data.expect("words hold all of their bytes");
        Ok(reader)
    }

    fn check_format(&self) -> Result<()> {
        if self.text("format").ok() != Some(FORMAT) {
            return Err(Error::ModelFile(format!("a safetensors file, but not a {FORMAT} model")));
        }
        let version: u32 = self.text("version")?.parse().map_err(|_| damaged("version"))?;
        if version > VERSION {
            return Err(Error::ModelFile(format!(
                "the model has format version {version}, newer than this release reads \
                 ({VERSION}): upgrade {FORMAT}"
            )));
        }
        Ok(())
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        let text = self.header.metadata().as_ref().and_then(|texts| texts.get(name));
        text.map(String::as_str).ok_or_else(|| damaged(name))
    }

    /// Whether the file has this tensor.
    pub fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    pub fn tensor<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let span = self.header.info(name).map(|info| info.data_offsets);
        span.and_then(|(start, end)| self.data.slice(start..end)?.cast())
            .ok_or_else(|| damaged(name))
    }

    pub fn ragged<T: Pod>(&self, name: &str) -> Result<Vec<Buffer<T>>> {
        let items = self.tensor::<T>(name)?;
        let spans = self.tensor::<[u64; 2]>(&spans_of(name))?;
        let arrays = spans.iter().map(|&[start, end]| items.slice(start as usize..end as usize));
        arrays.collect::<Option<_>>().ok_or_else(|| damaged(name))
    }
}

/// The file's first bytes: the length of its header, and the header.
fn read_head(size: usize, read: impl Fn(&mut [u8], usize) -> Result<()>) -> Result<Vec<u8>> {
    let mut length = [0; size_of::<u64>()];
    let rest = size.checked_sub(length.len()).ok_or_else(|| foreign("it is too short"))?;
    read(&mut length, 0)?;
    let header_bytes = u64::from_le_bytes(length);
    if header_bytes > MAX_HEADER_BYTES.min(rest as u64) {
        return Err(foreign("it has no header"));
    }
    let mut head = memory::zeros(length.len() + header_bytes as usize);
    read(&mut head, 0)?;
    Ok(head)
}

fn foreign(cause: impl std::fmt::Display) -> Error {
    Error::ModelFile(format!("not a model, or a damaged one ({cause})"))
}

#[cfg(unix)]
fn read_exact_at(file: &File, into: &mut [u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, into, at)
}

#[cfg(windows)]
fn read_exact_at(file: &File, mut into: &mut [u8], mut at: u64) -> io::Result<()> {
    while !into.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, into, at)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => (into, at) = (&mut into[count..], at + count as u64),
        }
    }
    Ok(())
}

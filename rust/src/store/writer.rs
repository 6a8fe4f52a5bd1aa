//! Collecting tensors, and putting a file in place so that a crash leaves the old one whole.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use bytemuck::Pod;
use safetensors::{Dtype, View};

use super::{CHECKSUM, CHECKSUM_BYTES, FORMAT, VERSION, checksum, spans_of};
use crate::base::error::Result;

/// Records of one type, as rows of unsigned words as wide as the type's alignment.
struct Tensor<'a> {
    dtype: Dtype,
    shape: [usize; 2],
    parts: Vec<Cow<'a, [u8]>>,
}

impl View for Tensor<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        match &self.parts[..] {
            [only] => Cow::Borrowed(only),
            parts => parts.concat().into(),
        }
    }

    fn data_len(&self) -> usize {
        self.parts.iter().map(|part| part.len()).sum()
    }
}

#[derive(Default)]
pub struct Writer<'a> {
    tensors: Vec<(String, Tensor<'a>)>,
    texts: HashMap<String, String>,
}

impl<'a> Writer<'a> {
    pub fn text(&mut self, name: &str, value: String) {
        self.texts.insert(name.into(), value);
    }

    pub fn tensor<T: Pod>(&mut self, name: &str, items: &'a [T]) {
        self.push::<T>(name, vec![bytemuck::cast_slice(items).into()]);
    }

    /// As [`Self::tensor`], for a small table that is made for the file.
    pub fn copied<T: Pod>(&mut self, name: &str, items: &[T]) {
        self.push::<T>(name, vec![bytemuck::cast_slice(items).to_vec().into()]);
    }

    /// Arrays of different lengths, end to end, with a table of their spans. Equal arrays are
    /// stored once.
    pub fn ragged<T: Pod>(&mut self, name: &str, arrays: impl Iterator<Item = &'a [T]>) {
        let mut known = HashMap::with_hasher(xxhash_rust::xxh3::Xxh3DefaultBuilder);
        let (mut parts, mut end) = (Vec::new(), 0);
        let spans: Vec<[u64; 2]> = arrays
            .map(|items| {
                let bytes: &[u8] = bytemuck::cast_slice(items);
                *known.entry(bytes).or_insert_with(|| {
                    parts.push(bytes.into());
                    let start = end;
                    end += items.len() as u64;
                    [start, end]
                })
            })
            .collect();
        self.push::<T>(name, parts);
        self.copied(&spans_of(name), &spans);
    }

    fn push<T>(&mut self, name: &str, parts: Vec<Cow<'a, [u8]>>) {
        let dtype = match align_of::<T>() {
            1 => Dtype::U8,
            2 => Dtype::U16,
            4 => Dtype::U32,
            _ => Dtype::U64,
        };
        let mut tensor = Tensor { dtype, shape: [0, size_of::<T>() * 8 / dtype.bitsize()], parts };
        tensor.shape[0] = tensor.data_len() / size_of::<T>();
        self.tensors.push((name.into(), tensor));
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.text("format", FORMAT.into());
        self.text("version", VERSION.to_string());
        self.tensor(CHECKSUM, &[0u8; CHECKSUM_BYTES]);
        let mut bytes = safetensors::serialize(self.tensors, Some(self.texts))
            .map_err(std::io::Error::other)?;
        // The library lists the texts in a random order. Sorted, equal models give equal files.
        let (length, rest) =
            bytes.split_first_chunk_mut().expect("a header starts with its length");
        let header = &mut rest[..u64::from_le_bytes(*length) as usize];
        let sorted = serde_json::from_slice::<serde_json::Value>(header)
            .map_err(std::io::Error::other)?
            .to_string();
        header[..sorted.len()].copy_from_slice(sorted.as_bytes());
        let end = bytes.len() - CHECKSUM_BYTES;
        let sum = checksum(&bytes[..end]);
        bytes[end..].copy_from_slice(&sum);
        Ok(bytes)
    }
}

/// Writes beside `path`, flushes to the disk, then renames. A model that has the old file mapped
/// keeps reading the old contents. A link is followed, and the old file's permissions are kept.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let create = |name: &Path| std::fs::File::create_new(name);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failure| failure.error)?;
    // This makes the rename itself last. Not every system can do it, and the file is whole anyway.
    let _ =
        std::fs::File::open(path.parent().unwrap_or(&path)).and_then(|folder| folder.sync_all());
    Ok(())
}

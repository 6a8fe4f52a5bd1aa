//! Collecting tensors into the bytes of a model file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;

use bytemuck::Pod;
use rayon::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{CHECKSUM, CHECKSUM_BYTES, FORMAT, PART_BYTES, VERSION, checksum, spans_of};
use crate::base::error::Result;
use crate::base::memory;

const LINE_BYTES: usize = 64;

/// Records of one type, as rows of unsigned words as wide as the type's alignment.
struct Tensor<'a> {
    dtype: Dtype,
    shape: [usize; 2],
    parts: Vec<Cow<'a, [u8]>>,
}

impl Tensor<'_> {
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
        // The library's own writer has no way to fail for want of memory. Tensors of whole
        // cache lines come first, so that each starts at one. Then wider types come first, as in the
        // library, which aligns every tensor.
        let rank = |tensor: &Tensor| (tensor.data_len().is_multiple_of(LINE_BYTES), tensor.dtype);
        self.tensors.sort_by(|a, b| rank(&b.1).cmp(&rank(&a.1)).then(a.0.cmp(&b.0)));
        let header = self.header().map_err(io::Error::other)?;
        let length = (header.len() as u64).to_le_bytes();
        let mut parts = vec![&length[..], &header];
        parts.extend(self.tensors.iter().flat_map(|(_, tensor)| &tensor.parts).map(|part| &**part));
        let mut bytes = memory::concat(&parts);
        let end = bytes.len() - CHECKSUM_BYTES;
        let (body, sum) = bytes.split_at_mut(end);
        sum.copy_from_slice(&checksum(body.par_chunks(PART_BYTES).map(Ok))?);
        Ok(bytes)
    }

    fn header(&self) -> std::result::Result<Vec<u8>, safetensors::SafeTensorError> {
        let mut end = 0;
        let infos = self.tensors.iter().map(|(name, tensor)| {
            let data_offsets = (end, end + tensor.data_len());
            end = data_offsets.1;
            let (dtype, shape) = (tensor.dtype, tensor.shape.into());
            (name.clone(), TensorInfo { dtype, shape, data_offsets })
        });
        let metadata = Metadata::new(Some(self.texts.clone()), infos.collect())?;
        // A `Value` sorts its keys, so that equal models give equal files.
        let mut header = serde_json::to_value(metadata)?.to_string().into_bytes();
        let end = (size_of::<u64>() + header.len()).next_multiple_of(LINE_BYTES);
        header.resize(end - size_of::<u64>(), b' ');
        Ok(header)
    }
}

//! Opening a model file, and handing out its tensors without copying them.

use std::fs::File;
use std::path::Path;

use bytemuck::Pod;
use memmap2::Mmap;
use safetensors::{SafeTensorError, SafeTensors, tensor::Metadata};

use super::{Buffer, CHECKSUM_BYTES, FORMAT, VERSION, checksum, spans_of};
use crate::base::error::{Error, Result, check_stored, damaged};

pub struct Reader {
    data: Buffer<u8>,
    header: Metadata,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.metadata()?.is_file() {
            return Err(Error::ModelFile("not a model: it is not a file".into()));
        }
        // SAFETY: we replace model files by renaming and never write into one. The manual asks
        // the same of other programs.
        Self::new(unsafe { Mmap::map(&File::open(path)?) }?.into())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let aligned: Buffer<u64> = bytemuck::pod_collect_to_vec(bytes).into();
        let copy = aligned.cast().and_then(|all| all.slice(0..bytes.len()));
        Self::new(copy.expect("words hold all of their bytes"))
    }

    fn new(file: Buffer<u8>) -> Result<Self> {
        let (header_bytes, header) =
            SafeTensors::read_metadata(&file).map_err(|cause| match cause {
                SafeTensorError::MetadataIncompleteBuffer => {
                    damaged("the file is truncated, or has grown")
                }
                _ => Error::ModelFile(format!("not a model, or a damaged one ({cause})")),
            })?;
        let data = file.slice(size_of::<u64>() + header_bytes..file.len());
        let reader = Self { data: data.ok_or_else(|| damaged("header"))?, header };
        if reader.text("format").ok() != Some(FORMAT) {
            return Err(Error::ModelFile(format!("a safetensors file, but not a {FORMAT} model")));
        }
        let version: u32 = reader.text("version")?.parse().map_err(|_| damaged("version"))?;
        if version > VERSION {
            return Err(Error::ModelFile(format!(
                "the model has format version {version}, newer than this release reads \
                 ({VERSION}): upgrade {FORMAT}"
            )));
        }
        let (body, sum) = file.split_at(file.len() - CHECKSUM_BYTES);
        check_stored(checksum(body) == sum, "its checksum does not match")?;
        Ok(reader)
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        let text = self.header.metadata().as_ref().and_then(|texts| texts.get(name));
        text.map(String::as_str).ok_or_else(|| damaged(name))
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

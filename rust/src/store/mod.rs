//! The model file: one safetensors file, with a checksum.
//!
//! `docs/model-format.md` describes the tensors.

mod buffer;
pub mod packing;
mod reader;
mod replace;
mod writer;

pub use buffer::Buffer;
pub use reader::Reader;
pub use replace::replace_file;
pub use writer::Writer;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::base::error::Result;

const FORMAT: &str = "coherency-rs";
/// Raise this when a release writes something that an earlier one cannot read.
const VERSION: u32 = 3;
/// Byte tensors come last, by name, so this one ends the file.
const CHECKSUM: &str = "~checksum";
const CHECKSUM_BYTES: usize = 8;
const PART_BYTES: usize = 1 << 20;

/// XXH3 of the XXH3s of each part of [`PART_BYTES`], so that threads can share the work.
fn checksum<'a>(
    parts: impl IndexedParallelIterator<Item = Result<&'a [u8]>>,
) -> Result<[u8; CHECKSUM_BYTES]> {
    let sums: Vec<_> = parts.map(|part| Ok(xxh3_64(part?).to_le_bytes())).collect::<Result<_>>()?;
    Ok(xxh3_64(sums.as_flattened()).to_le_bytes())
}

fn spans_of(name: &str) -> String {
    format!("{name}.spans")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*};

    fn written(parts: &[Vec<u16>]) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.text("note", "héllo".into());
        writer.ragged("parts", parts.iter().map(Vec::as_slice));
        writer.tensor("odd", &[1u8, 2, 3]);
        writer.finish().unwrap()
    }

    #[test]
    fn equal_parts_are_stored_once() {
        let part: Vec<u16> = (0..5000).collect();
        assert!(written(&vec![part; 10]).len() < 11_000);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn what_is_written_is_read(parts in vec(vec(0u16..3, 0..4), 0..9)) {
            let reader = Reader::from_bytes(&written(&parts)).unwrap();
            let read: Vec<Vec<u16>> = reader.ragged("parts").unwrap().iter().map(|p| p.to_vec()).collect();
            prop_assert_eq!(read, parts);
            prop_assert_eq!(reader.text("note").unwrap(), "héllo");
        }

        #[test]
        fn any_changed_bit_is_noticed(at: prop::sample::Index, bit in 0..8) {
            let mut bytes = written(&[vec![1, 2, 3]]);
            *at.get_mut(&mut bytes) ^= 1u8 << bit;
            prop_assert!(Reader::from_bytes(&bytes).is_err());
        }
    }
}

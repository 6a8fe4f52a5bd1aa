//! The model file: one safetensors file, checksummed, and memory-mapped on load.
//!
//! `docs/model-format.md` describes the tensors.

mod buffer;
mod reader;
mod writer;

pub use buffer::Buffer;
pub use reader::Reader;
pub use writer::{Writer, replace_file};

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

const FORMAT: &str = "coherency-rs";
/// Raise this when a release writes something that an earlier one cannot read.
const VERSION: u32 = 2;
/// Safetensors puts byte tensors last, by name, so this one ends the file.
const CHECKSUM: &str = "~checksum";
const CHECKSUM_BYTES: usize = 8;

/// XXH3 of the XXH3s of each megabyte, so that threads can share the work.
fn checksum(bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let parts: Vec<_> = bytes.par_chunks(1 << 20).map(|part| xxh3_64(part).to_le_bytes()).collect();
    xxh3_64(parts.as_flattened()).to_le_bytes()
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

//! Packing planes of bytes without loss, to about 0.4 of their size for a photograph.
//!
//! A pixel less the one above it, less the same difference for the pixel before, is nearly always
//! small. These residuals go in groups of eight, each with as many bits as its largest needs. Deflate
//! would save a sixth more, but a search unpacks what it needs as it goes, so this has to be quick.

use crate::base::memory;

const GROUP: usize = 8;

/// The width and the height of each plane, in the order that they lie.
pub type Sizes<'a> = &'a [[usize; 2]];

fn groups(sizes: Sizes) -> usize {
    sizes.iter().map(|[width, height]| width * height).sum::<usize>().div_ceil(GROUP)
}

/// Half a byte for each group's number of bits, and then the groups.
pub fn pack(mut pixels: &[u8], sizes: Sizes) -> Vec<u8> {
    let mut steps = memory::with_capacity(GROUP * groups(sizes));
    for &[width, height] in sizes {
        let plane = pixels.split_off(..width * height).expect("the planes are whole");
        steps.extend(&plane[..width]);
        steps.extend(plane[width..].iter().zip(plane).map(|(own, above)| own.wrapping_sub(*above)));
    }
    steps.resize(GROUP * groups(sizes), 0);
    let (mut packed, mut before) = (memory::zeros(groups(sizes).div_ceil(2)), 0u8);
    memory::reserve(&mut packed, steps.len());
    for (group, steps) in steps.as_chunks::<GROUP>().0.iter().enumerate() {
        // The residuals 0, -1, 1, -2, ... have the codes 0, 1, 2, 3, ...
        let codes = steps.map(|step| {
            let residual = step.wrapping_sub(std::mem::replace(&mut before, step)) as i8;
            (residual << 1 ^ residual >> 7) as u8
        });
        let bits = u8::BITS - codes.iter().fold(0, |all, code| all | code).leading_zeros();
        let word = codes.iter().rfold(0, |word, &code| word << bits | u64::from(code));
        packed[group / 2] |= (bits as u8) << (4 * (group % 2));
        packed.extend(word.to_le_bytes());
        packed.truncate(packed.len() - GROUP + bits as usize);
    }
    packed.shrink_to_fit();
    packed
}

/// The planes, and then `padding` zeros. Bytes that `packed` lacks count as zeros.
pub fn unpack(packed: &[u8], sizes: Sizes, padding: usize) -> Vec<u8> {
    let count = groups(sizes);
    let mut whole = memory::concat(&[packed]);
    memory::extend(
        &mut whole,
        std::iter::repeat_n(0, count.div_ceil(2) + GROUP * (count + 1)).skip(packed.len()),
    );
    let (widths, mut words) = whole.split_at(count.div_ceil(2));
    let (mut pixels, mut step) = (memory::zeros::<u8>(GROUP * count + padding), 0u8);
    for (group, steps) in pixels[..GROUP * count].as_chunks_mut::<GROUP>().0.iter_mut().enumerate()
    {
        let bits = usize::from(widths[group / 2] >> (4 * (group % 2)) & 15).min(8);
        let word = u64::from_le_bytes(*words.first_chunk().expect("a word was added"));
        words = &words[bits..];
        *steps = std::array::from_fn(|at| {
            let code = (word >> (at * bits) & ((1 << bits) - 1)) as u8;
            step = step.wrapping_add(code >> 1 ^ (code & 1).wrapping_neg());
            step
        });
    }
    let mut end = 0;
    for &[width, height] in sizes {
        for row in (1..height).map(|y| end + y * width) {
            let (above, own) = pixels[row - width..row + width].split_at_mut(width);
            own.iter_mut().zip(above).for_each(|(own, above)| *own = own.wrapping_add(*above));
        }
        end += width * height;
    }
    pixels.truncate(end);
    pixels.resize(end + padding, 0);
    pixels
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*};

    #[test]
    fn a_slope_takes_a_fraction_of_its_size() {
        let slope = Vec::from_iter((0..64 * 64).map(|at| (at % 64 + 2 * (at / 64)) as u8));
        assert!(pack(&slope, &[[64, 64]]).len() < slope.len() / 8);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn what_is_packed_is_unpacked(
            sizes in vec([1usize..20, 1usize..20], 1..3), noise in vec(any::<u8>(), 800), shift in 0..8,
        ) {
            let count = sizes.iter().map(|[width, height]| width * height).sum();
            let pixels = Vec::from_iter(noise[..count].iter().map(|value| value >> shift));
            prop_assert_eq!(unpack(&pack(&pixels, &sizes), &sizes, 3), [pixels, vec![0; 3]].concat());
        }

        #[test]
        fn any_bytes_unpack_to_whole_planes(packed in vec(any::<u8>(), 0..200), size in [1usize..20, 1usize..20]) {
            prop_assert_eq!(unpack(&packed, &[size], 0).len(), size[0] * size[1]);
        }
    }
}

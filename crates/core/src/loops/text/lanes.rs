//! Tests 16 bytes at once. Lines and words are short and of all lengths, so a loop over their bytes
//! spends most of its time on mispredicted branches.

use wide::u8x16;

/// Where the first byte is whose lane `wanted` sets.
#[inline]
pub fn first_byte(bytes: &[u8], wanted: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    let first = |lanes, start: usize| {
        let found = wanted(lanes).to_bitmask();
        (found != 0).then(|| start + found.trailing_zeros() as usize)
    };
    let Some(last) = bytes.last_chunk() else {
        return first(padded(bytes), 0).filter(|&at| at < bytes.len());
    };
    let mut blocks = bytes.as_chunks().0.iter().enumerate();
    let found = blocks.find_map(|(index, block)| first(u8x16::from_array(*block), 16 * index));
    found.or_else(|| first(u8x16::from_array(*last), bytes.len() - 16))
}

/// Up to 16 bytes, followed by zeros. Two loads that overlap cover any length.
#[inline]
pub fn padded(bytes: &[u8]) -> u8x16 {
    let join = |start: u64, end: u64, width: usize| {
        u128::from(start) | u128::from(end) << (8 * (bytes.len() - width))
    };
    let packed = if let Some((start, end)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        join(u64::from_le_bytes(*start), u64::from_le_bytes(*end), 8)
    } else if let Some((start, end)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        join(u32::from_le_bytes(*start).into(), u32::from_le_bytes(*end).into(), 4)
    } else {
        bytes.iter().rev().fold(0, |packed, &byte| packed << 8 | u32::from(byte)).into()
    };
    u8x16::from_array(packed.to_le_bytes())
}

/// Sets the lanes that hold one of `bytes`.
#[inline]
pub fn any_of<const N: usize>(lanes: u8x16, bytes: &[u8; N]) -> u8x16 {
    bytes.iter().fold(u8x16::splat(0), |set, &byte| set | lanes.simd_eq(u8x16::splat(byte)))
}

/// Sets the lanes from `low` to `high`, both included.
#[inline]
pub fn between(lanes: u8x16, low: u8, high: u8) -> u8x16 {
    let above = lanes - u8x16::splat(low);
    above.min(u8x16::splat(high - low)).simd_eq(above)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_search_finds_at_every_length_and_place() {
        for length in 0..50_usize {
            for place in 0..=length {
                let byte = |at| if at < place { b"/:\xB5"[at % 3] } else { b"09"[at % 2] };
                let bytes: Vec<u8> = (0..length).map(byte).collect();
                let digit = bytes.iter().position(u8::is_ascii_digit);
                assert_eq!(first_byte(&bytes, |lanes| between(lanes, b'0', b'9')), digit);
                assert_eq!(first_byte(&bytes, |lanes| !any_of(lanes, b"/:\xB5")), digit);
            }
        }
    }
}

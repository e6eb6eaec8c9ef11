//! Numbers and short words as text. Disassembly is mostly this, and `fmt` would double its time.

use arrayvec::ArrayString;

/// Appends the first `length` bytes of `padded`. Copying all `N` and taking some back needs no call and no branch.
#[inline(always)]
pub(crate) fn push_padded<const N: usize>(out: &mut String, padded: &str, length: usize) {
    let end = out.len() + length;
    out.push_str(&padded[..N]);
    out.truncate(end);
}

/// Text of at most `N` bytes, kept for `push_padded`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Padded<const N: usize> {
    text: ArrayString<N>,
    length: u8,
}

impl<const N: usize> Padded<N> {
    pub fn new(parts: &[&str]) -> Self {
        let mut text = ArrayString::new();
        parts.iter().for_each(|part| text.push_str(part));
        let length = text.len() as u8;
        while text.try_push(' ').is_ok() {}
        Self { text, length }
    }

    pub fn push_to(&self, out: &mut String) {
        push_padded::<N>(out, &self.text, self.length.into());
    }
}

/// `,0x00,0x01` and so on to `,0xff`.
static BYTES: &str = {
    const TEXT: [[u8; 5]; 256] = {
        let (mut text, mut byte) = ([*b",0x00"; 256], 0);
        while byte < 256 {
            (text[byte][3], text[byte][4]) = (DIGITS[byte / 16], DIGITS[byte % 16]);
            byte += 1;
        }
        text
    };
    match str::from_utf8(TEXT.as_flattened()) {
        Ok(text) => text,
        Err(_) => unreachable!(),
    }
};
const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// `,0x7e`
pub(crate) fn listed_byte(byte: u8) -> &'static str {
    &BYTES[5 * usize::from(byte)..][..5]
}

pub(crate) fn push_decimal(out: &mut String, value: impl Into<i64>) {
    let value = value.into();
    if value < 0 {
        out.push('-');
    }
    let value = value.unsigned_abs();
    if value < 10 {
        return push_digit(out, value as u8);
    }
    let (mut digits, mut rest, mut count) = ([0; 20], value, 0);
    while rest != 0 {
        (digits[count], rest, count) = ((rest % 10) as u8, rest / 10, count + 1);
    }
    digits[..count].iter().rev().for_each(|&digit| push_digit(out, digit));
}

pub(crate) fn push_hex(out: &mut String, value: impl Into<u64>) {
    let value = value.into();
    out.push_str("0x");
    for place in (0..=(value | 1).ilog2() / 4).rev() {
        push_digit(out, (value >> (4 * place)) as u8);
    }
}

#[inline(always)]
fn push_digit(out: &mut String, digit: u8) {
    out.push(char::from(DIGITS[usize::from(digit & 15)] & 0x7f));
}

/// `[a,b,c]`, of single digits.
pub(crate) fn push_list(out: &mut String, items: impl Iterator<Item = u32>) {
    let mut before = b'[';
    for item in items {
        out.push(char::from(before & 0x7f));
        push_digit(out, item as u8);
        before = b',';
    }
    out.push(']');
}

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

pub(crate) const DIGITS: &[u8; 16] = b"0123456789abcdef";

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

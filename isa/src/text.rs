//! Numbers as text. Disassembly is mostly this, and `fmt` would double its time.

pub(crate) fn push_decimal(out: &mut String, value: impl Into<i64>) {
    let value = value.into();
    if value < 0 {
        out.push('-');
    }
    push_digits::<10>(out, value.unsigned_abs());
}

pub(crate) fn push_hex(out: &mut String, value: impl Into<u64>) {
    out.push_str("0x");
    push_digits::<16>(out, value.into());
}

pub(crate) fn push_digit(out: &mut String, digit: u8) {
    out.push(char::from(b"0123456789abcdef"[usize::from(digit & 15)] & 0x7f));
}

fn push_digits<const BASE: u64>(out: &mut String, value: u64) {
    if value >= BASE {
        push_digits::<BASE>(out, value / BASE);
    }
    push_digit(out, (value % BASE) as u8);
}

/// `[a,b,c]`
pub(crate) fn push_list(out: &mut String, items: impl Iterator<Item = u32>) {
    for (i, item) in items.enumerate() {
        out.push(if i == 0 { '[' } else { ',' });
        push_decimal(out, item);
    }
    out.push(']');
}

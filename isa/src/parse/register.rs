//! Registers: `v1`, `v1.h`, `s[2:3]`, `v[base+1]`, `[s2,s3]`, `vcc_lo`.

use std::hint::select_unpredictable as select;

use super::{Cursor, Result, Span};
use crate::{Half, Reg, RegFile, Target, source};

/// What an eight-bit field can number.
const NAMEABLE_VECTORS: u32 = 256;

fn numbered_file(name: &str) -> Option<(RegFile, &str)> {
    let (file, length) = match name.as_bytes() {
        [b'v', ..] => (RegFile::Vgpr, 1),
        [b's', ..] => (RegFile::Sgpr, 1),
        [b'a', b'c', b'c', ..] => (RegFile::Agpr, 3),
        [b'a', ..] => (RegFile::Agpr, 1),
        [b't', b't', b'm', b'p', ..] => (RegFile::Ttmp, 4),
        _ => return None,
    };
    Some((file, &name[length..]))
}

fn special(name: &str) -> Option<Reg> {
    use RegFile::*;
    let halves =
        [("_lo", 0), ("_hi", 1)].into_iter().find_map(|(suffix, index)| Some((name.strip_suffix(suffix)?, index)));
    let (whole, index) = halves.unwrap_or((name, 0));
    let pair = |file| Reg::new(file, index, if halves.is_some() { 1 } else { 2 }).ok();
    let single = match (whole, name.strip_prefix("src_").unwrap_or(name)) {
        ("vcc", _) => return pair(Vcc),
        ("exec", _) => return pair(Exec),
        ("flat_scratch", _) => return pair(FlatScratch),
        ("xnack_mask", _) => return pair(XnackMask),
        ("tba", _) => return pair(Tba),
        ("tma", _) => return pair(Tma),
        ("src_flat_scratch_base", _) if halves.is_some() => return pair(FlatScratchBase),
        _ if name == "m0" => M0,
        _ if name == "null" => Null,
        (_, "scc") => Scc,
        (_, "vccz") => Vccz,
        (_, "execz") => Execz,
        (_, "shared_base") => SharedBase,
        (_, "shared_limit") => SharedLimit,
        (_, "private_base") => PrivateBase,
        (_, "private_limit") => PrivateLimit,
        (_, "pops_exiting_wave_id") => PopsExitingWaveId,
        (_, "lds_direct") => LdsDirect,
        _ => return None,
    };
    Some(Reg::first(single, 1))
}

fn split_half(text: &str) -> (&str, Option<Half>) {
    match text.as_bytes() {
        [.., b'.', b'l'] => (&text[..text.len() - 2], Some(Half::Low)),
        [.., b'.', b'h'] => (&text[..text.len() - 2], Some(Half::High)),
        _ => (text, None),
    }
}

/// Whether `name`, followed by `next`, starts a register.
pub(super) fn starts_register(name: &str, next: Option<u8>) -> bool {
    let is_numbered = numbered_file(name).is_some_and(|(_, rest)| match split_half(rest) {
        ("", None) => next == Some(b'['),
        (digits, _) => !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()),
    });
    is_numbered || special(name).is_some()
}

/// The value and length of the one to three digits at the start of `text`, unless they are octal.
#[inline(always)]
fn index(text: &[u8]) -> Option<(u32, usize)> {
    let digit = |at: usize| text.get(at).map_or(10, |byte| u32::from(byte.wrapping_sub(b'0')));
    let (first, second, third) = (digit(0), digit(1), digit(2));
    let (has_two, has_three) = (second < 10, (second < 10) & (third < 10));
    let two = select(has_two, 10 * first + second, first);
    let value = select(has_three, 10 * two + third, two);
    ((first < 10) & ((first != 0) | !has_two)).then_some((value, 1 + usize::from(has_two) + usize::from(has_three)))
}

/// Reads a valid VGPR or SGPR that is spelled as it is printed, as nearly all are. `register` reads the rest.
#[inline]
pub(super) fn ordinary(cursor: &mut Cursor<'_>) -> Option<Reg> {
    let text = cursor.rest();
    let &[prefix @ (b'v' | b's'), next, ..] = text else { return None };
    let (first, last, end) = if next == b'[' {
        let (first, colon) = index(&text[2..]).map(|(first, length)| (first, 2 + length))?;
        let (last, length) = index(text[colon..].strip_prefix(b":")?)?;
        (text.get(colon + 1 + length) == Some(&b']')).then_some((first, last, colon + length + 2))?
    } else {
        index(&text[1..]).map(|(index, length)| (index, index, 1 + length))?
    };
    let (is_vector, dwords) = (prefix == b'v', (last + 1).wrapping_sub(first));
    let reg = Reg::new(select(is_vector, RegFile::Vgpr, RegFile::Sgpr), first, dwords).ok()?;
    let is_scalar = (last < source::FEWEST_SGPRS.into()) & (first & (source::scalar_alignment(dwords) - 1) == 0);
    let is_valid = select(is_vector, last < NAMEABLE_VECTORS, is_scalar);
    let is_whole = matches!(text[end..], [] | [b',' | b'|' | b')' | b']', ..] | [b' ', b'a'..=b'z' | b':', ..]);
    (is_valid && is_whole).then(|| cursor.move_to(cursor.here() + end))?;
    Some(reg)
}

/// Reads the register that starts with `name`, which comes next, unless that is no register.
pub(super) fn register(cursor: &mut Cursor<'_>, name: &str) -> Result<Option<Reg>> {
    let start = cursor.here();
    let (file, first, last, half) = match numbered_file(name).map(|(file, rest)| (file, split_half(rest))) {
        Some((file, ("", None))) if cursor.peek_after(name.len()) == Some(b'[') => {
            cursor.move_to(start + name.len());
            let (first, last, half) = bracketed(cursor)?;
            (file, first, last, half)
        }
        Some((file, (digits, half))) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            cursor.move_to(start + name.len());
            let index = digits.parse().unwrap_or(u32::MAX);
            (file, index, index, half)
        }
        _ => {
            let Some(reg) = special(name) else { return Ok(None) };
            cursor.move_to(start + name.len());
            return available(cursor.target, reg, cursor.since(start)).map(Some);
        }
    };
    let span = cursor.since(start);
    let reg = numbered(cursor.target, file, first, last, span)?;
    half.map_or(Ok(reg), |half| reg.with_half(half).map_err(|error| span.error(error.to_string()))).map(Some)
}

/// `[first]` or `[first:last]`, and a half after it.
fn bracketed(cursor: &mut Cursor<'_>) -> Result<(u32, u32, Option<Half>)> {
    let index =
        |cursor: &mut Cursor<'_>| cursor.integer_in(0..=0xffff, "a register's number").map(|index| index as u32);
    cursor.expect(b'[')?;
    let first = index(cursor)?;
    let last = if cursor.eat(b':') { index(cursor)? } else { first };
    cursor.expect(b']')?;
    let half = if cursor.peek() == Some(b'.') { split_half(cursor.peek_name()) } else { ("", None) };
    if let ("", Some(_)) = half {
        cursor.name();
    }
    Ok((first, last, half.1.filter(|_| half.0.is_empty())))
}

fn numbered(target: Target, file: RegFile, first: u32, last: u32, span: Span) -> Result<Reg> {
    if last < first {
        return Err(span.error("a tuple runs from its lowest register to its highest"));
    }
    let limit = if file == RegFile::Vgpr { target.addressable_vgprs() } else { NAMEABLE_VECTORS };
    if file.is_vector() && (first >= NAMEABLE_VECTORS || last >= limit) {
        let reg = Reg::new(file, first % NAMEABLE_VECTORS, last - first + 1).ok().filter(|_| last < limit);
        return Err(match reg {
            Some(reg) => {
                span.error("a VGPR past v255 is reached by its low eight bits, after `s_set_vgpr_msb`").fix(reg)
            }
            None => span.error(format!("registers run from 0 to {}", limit - 1)),
        });
    }
    let reg = Reg::new(file, first, last - first + 1).map_err(|error| span.error(error.to_string()))?;
    let alignment = source::scalar_alignment(reg.dwords());
    if !file.is_vector() && !first.is_multiple_of(alignment) {
        let error = span.error(format!("{reg} must start at a multiple of {alignment}"));
        return Err(error.fix(reg.aligned_down(alignment)));
    }
    available(target, reg, span)
}

fn available(target: Target, reg: Reg, span: Span) -> Result<Reg> {
    if reg.file().is_vector() || source::scalar_code(target, reg).is_some() {
        Ok(reg)
    } else {
        Err(span.error(format!("{target} has no {reg}")))
    }
}

/// The tuple that a list of consecutive registers makes.
pub(super) fn joined(target: Target, list: &[(Reg, Span)], span: Span) -> Result<Reg> {
    let first = list[0].0;
    if list.len() == 1 && first.dwords() == 1 {
        return Ok(first);
    }
    for (&(reg, span), index) in list.iter().zip(first.index()..) {
        if reg.dwords() != 1 || reg.half().is_some() {
            return Err(span.error("a list holds single 32-bit registers"));
        }
        if (reg.file(), reg.index()) != (first.file(), index) {
            return Err(span.error("the registers of a list must be consecutive, and of one kind"));
        }
    }
    numbered(target, first.file(), first.index(), first.index() + list.len() as u32 - 1, span)
}

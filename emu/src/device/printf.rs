//! Formats a kernel's `printf` as the GNU C library would. Each argument takes eight bytes, and a string is sent whole,
//! padded to a multiple of eight.

use super::Stream;

/// Of a width or a precision.
const MAX_FIELD: usize = 60_000;
/// How HIP's formats start in `amdhsa.printf`. Their hash in hexadecimal and a comma follow.
const HIP_PREFIX: &str = "0:0:";

/// Whether buffered records have HIP's layout, and not OpenCL's.
pub(super) fn are_of_hip(formats: &[String]) -> bool {
    formats.iter().all(|format| format.starts_with(HIP_PREFIX))
}

/// Prints the records of `-mprintf-kind=buffered`, and gives the size of the longest. Each starts with a dword: a bit
/// for standard error, a bit for a hash in place of the format, and its size.
pub(super) fn read_buffer(mut records: &[u8], formats: &[String], print: &mut dyn FnMut(Stream, &[u8])) -> usize {
    let hashed = |hash: u64| {
        let mut known = formats.iter().filter_map(|entry| entry.strip_prefix(HIP_PREFIX)?.split_once(','));
        known.find(|(digits, _)| u64::from_str_radix(digits, 16) == Ok(hash)).map(|(_, format)| format.as_bytes())
    };
    let mut longest = 0;
    while let Some(control) = records.first_chunk().map(|&dword| u32::from_le_bytes(dword) as usize) {
        // A run that stopped may have left a record unfinished.
        let Some(record) = records.split_off(..control >> 2).and_then(|record| record.get(4..)) else { break };
        let mut arguments = Arguments(record);
        let format = if control & 2 != 0 { arguments.word().and_then(hashed) } else { arguments.string() };
        let stream = if control & 1 == 0 { Stream::Output } else { Stream::Error };
        format.inspect(|text| print(stream, &self::format(text, arguments)));
        longest = longest.max(control >> 2);
    }
    longest
}

/// A message is its format, then the arguments.
pub(super) fn format_message(message: &[u8]) -> Vec<u8> {
    let mut arguments = Arguments(message);
    format(arguments.string().unwrap_or_default(), arguments)
}

#[derive(Clone, Copy)]
struct Arguments<'a>(&'a [u8]);

impl<'a> Arguments<'a> {
    fn word(&mut self) -> Option<u64> {
        self.0.split_off(..8).map(bytemuck::pod_read_unaligned)
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let text = self.0.split(|&byte| byte == 0).next().filter(|_| !self.0.is_empty())?;
        self.0 = self.0.get((text.len() + 1).next_multiple_of(8)..).unwrap_or_default();
        Some(text)
    }
}

/// As AMD's runtime does, it stops at a conversion that has no argument or is not C's.
fn format(mut rest: &[u8], mut arguments: Arguments<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' || take(&mut rest, b"%") {
            out.push(byte);
        } else if let Some(text) = Spec::read(&mut rest, &mut arguments).and_then(|spec| spec.convert(&mut arguments)) {
            out.extend(text);
        } else {
            break;
        }
    }
    out
}

fn take(rest: &mut &[u8], start: &[u8]) -> bool {
    rest.strip_prefix(start).map(|after| *rest = after).is_some()
}

fn take_all<'a>(rest: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
    rest.split_off(..rest.iter().take_while(|byte| among.contains(byte)).count()).unwrap_or_default()
}

struct Spec<'a> {
    flags: &'a [u8],
    /// Negative if the text goes on the left.
    width: i64,
    precision: Option<usize>,
    /// Of an integer argument.
    bits: u32,
    conversion: u8,
}

impl<'a> Spec<'a> {
    /// Reads what follows a `%`.
    fn read(rest: &mut &'a [u8], arguments: &mut Arguments<'_>) -> Option<Self> {
        let mut number = |rest: &mut &[u8]| match take(rest, b"*") {
            true => arguments.word().map(|word| i64::from(word as i32).clamp(-(MAX_FIELD as i64), MAX_FIELD as i64)),
            false => {
                let digits = take_all(rest, b"0123456789").iter().map(|digit| i64::from(digit - b'0'));
                Some(digits.fold(0, |number, digit| (10 * number + digit).min(MAX_FIELD as i64)))
            }
        };
        let flags = take_all(rest, b"-+ #0'");
        let width = number(rest)?;
        let precision = if take(rest, b".") { usize::try_from(number(rest)?).ok() } else { None };
        let bits = match take_all(rest, b"hljztLq") {
            b"hh" => 8,
            b"h" => 16,
            b"" => 32,
            _ => 64,
        };
        let width = if flags.contains(&b'-') { -width.abs() } else { width };
        Some(Self { flags, width, precision, bits, conversion: *rest.split_off_first()? })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn convert(&self, arguments: &mut Arguments<'_>) -> Option<Vec<u8>> {
        if self.conversion == b's' {
            let text = arguments.string()?;
            return Some(self.pad("", &text[..text.len().min(self.precision.unwrap_or(usize::MAX))], false));
        }
        let word = arguments.word()?;
        let mut text = match self.conversion {
            b'c' => self.pad("", &[word as u8], false),
            b'n' => Vec::new(),
            b'p' if word == 0 => self.pad("", b"(nil)", false),
            b'p' => self.pad("0x", format!("{word:x}").as_bytes(), true),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => self.integer(word),
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => self.float(f64::from_bits(word)),
            _ => return None,
        };
        if self.conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Some(text)
    }

    /// Zeros go between the prefix and the digits, if they are asked for and allowed.
    fn pad(&self, prefix: &str, body: &[u8], allows_zeros: bool) -> Vec<u8> {
        let (prefix, room) =
            (prefix.as_bytes(), (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len()));
        match (self.width < 0, allows_zeros && self.has(b'0')) {
            (true, _) => [prefix, body, &b" ".repeat(room)].concat(),
            (false, true) => [prefix, &b"0".repeat(room), body].concat(),
            (false, false) => [&b" ".repeat(room), prefix, body].concat(),
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let signs = [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")];
        signs.into_iter().find(|(applies, _)| *applies).map_or("", |(_, sign)| sign)
    }

    fn integer(&self, word: u64) -> Vec<u8> {
        let unused = 64 - self.bits;
        let (signed, unsigned) = ((word << unused) as i64 >> unused, word << unused >> unused);
        let (prefix, digits) = match self.conversion {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", unsigned.to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            _ => (if self.has(b'#') && unsigned != 0 { "0x" } else { "" }, format!("{unsigned:x}")),
        };
        let digits = digits.trim_start_matches('0');
        let octal_zero = if self.conversion == b'o' && self.has(b'#') { digits.len() + 1 } else { 0 };
        let least = self.precision.unwrap_or(1).max(octal_zero);
        self.pad(prefix, format!("{digits:0>least$}").as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let (sign, size) = (self.sign(value.is_sign_negative()), value.abs());
        if !size.is_finite() {
            return self.pad(sign, if size.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let (conversion, precision) = (self.conversion.to_ascii_lowercase(), self.precision.unwrap_or(6));
        let fixed = |places: usize| (format!("{size:.places$}"), String::new());
        let scientific = |places: usize| {
            let (digits, exponent) = decimal_parts(size, places);
            (digits, format!("e{exponent:+03}"))
        };
        let (mut digits, exponent) = match conversion {
            b'f' => fixed(precision),
            b'e' => scientific(precision),
            b'a' => hexadecimal_parts(size, self.precision),
            _ => {
                let places = precision.max(1) - 1;
                let exponent = decimal_parts(size, places).1;
                let is_moderate = (-4..=places as i64).contains(&exponent);
                if is_moderate { fixed((places as i64 - exponent) as usize) } else { scientific(places) }
            }
        };
        match (self.has(b'#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if conversion == b'g' => {
                digits = digits.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            _ => {}
        }
        let base = if conversion == b'a' { "0x" } else { "" };
        self.pad(&format!("{sign}{base}"), (digits + &exponent).as_bytes(), true)
    }
}

fn decimal_parts(size: f64, places: usize) -> (String, i64) {
    let text = format!("{size:.places$e}");
    let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
    (digits.to_owned(), exponent.parse().expect("it is a number"))
}

fn hexadecimal_parts(size: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (field, fraction) = (size.to_bits() >> 52, size.to_bits() & ((1 << 52) - 1));
    let exponent = if size == 0.0 { 0 } else { field.max(1) as i64 - 1023 };
    let exact = DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4);
    let (places, mut significand) = (precision.unwrap_or(exact), u64::from(field != 0) << 52 | fraction);
    if places < DIGITS {
        // To the nearest, and to even on a tie.
        let dropped = 4 * (DIGITS - places);
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let all = format!("{:013x}", significand & ((1 << 52) - 1));
    let point = if places == 0 { "" } else { "." };
    (format!("{}{point}{all:0<places$.places$}", significand >> 52), format!("p{exponent:+}"))
}

#[cfg(test)]
mod tests {
    use quickcheck::{Gen, QuickCheck};

    use super::*;

    fn printed(text: &str, words: &[u64]) -> String {
        String::from_utf8(format(text.as_bytes(), Arguments(bytemuck::cast_slice(words)))).unwrap()
    }

    /// The texts are those of glibc 2.36.
    #[test]
    fn conversions_are_those_of_c() {
        let minus_five = u64::from(-5i32 as u32);
        assert_eq!(
            printed("%d|%5d|%-5d|%05d|%+.3d|%u|%ld", &[minus_five; 7]),
            "-5|   -5|-5   |-0005|-005|4294967291|4294967291"
        );
        assert_eq!(
            printed("%#x|%#X|%#o|%hhd|%c|%p|100%%", &[0xc1, 0xc1, 8, 0x1ff, 65, 16]),
            "0xc1|0XC1|010|-1|A|0x10|100%"
        );
        assert_eq!(printed("%.0d|%#x|%#o|%p", &[0; 4]), "|0|0|(nil)");
        assert_eq!(printed("%*d|%.*s|", &[minus_five, 1, 2, u64::from_le_bytes(*b"abc\0\0\0\0\0")]), "1    |ab|");
        let floats = |text, value: f64| printed(text, &[value.to_bits(); 8]);
        assert_eq!(floats("%f|%.0f|%e|%g|%a|%.0a|%#.0f", 2.5), "2.500000|2|2.500000e+00|2.5|0x1.4p+1|0x1p+1|2.");
        assert_eq!(floats("%g|%G|%.7g|%#g", 1e6), "1e+06|1E+06|1000000|1.00000e+06");
        assert_eq!(floats("%05f|%F", f64::NEG_INFINITY), " -inf|-INF");
    }

    #[test]
    fn a_missing_argument_ends_the_text() {
        assert_eq!(printed("a%db%dc", &[1]), "a1b");
    }

    #[test]
    fn any_format_and_any_buffer_is_read() {
        fn property(choices: Vec<u8>, bytes: Vec<u8>) {
            const ALPHABET: &[u8] = b"%%%%-+ #09.*hldxocspfegaA";
            let text: Vec<_> = choices.iter().map(|&choice| ALPHABET[usize::from(choice) % ALPHABET.len()]).collect();
            assert!(format(&text, Arguments(&bytes)).len() <= text.len() * (MAX_FIELD + 400));
            assert!(read_buffer(&bytes, &[], &mut |_, _| {}) <= bytes.len());
        }
        QuickCheck::new().rng(Gen::from_size_and_seed(60, 1)).tests(2000).quickcheck(property as fn(_, _));
    }
}

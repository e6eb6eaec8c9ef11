//! From the YAML of `.amdgpu_metadata` to MessagePack, as LLVM writes it: keys sorted, and numbers in their least size.

use std::ops::Range;

use rmpv::Value;
use saphyr_parser::{Event, Marker, Parser};

use self::Shape::*;
use crate::object::metadata::MAX_DEPTH;

/// Bytes of the YAML, and what is wrong there.
pub(crate) type Problem = (Range<usize>, String);

/// What the runtime expects of a value.
#[derive(Clone, Copy)]
enum Shape {
    Any,
    Text,
    OneOf(&'static [&'static str]),
    Integer,
    Boolean,
    Integers(usize),
    List(&'static Shape),
    /// The keys that are required, and those that are not. Any other key may have any value.
    Map(&'static [(&'static str, Shape)], &'static [(&'static str, Shape)]),
}

#[rustfmt::skip]
const VALUE_KINDS: Shape = OneOf(&[
    "by_value", "global_buffer", "dynamic_shared_pointer", "sampler", "image", "pipe", "queue",
    "hidden_block_count_x", "hidden_block_count_y", "hidden_block_count_z",
    "hidden_group_size_x", "hidden_group_size_y", "hidden_group_size_z",
    "hidden_remainder_x", "hidden_remainder_y", "hidden_remainder_z",
    "hidden_global_offset_x", "hidden_global_offset_y", "hidden_global_offset_z",
    "hidden_grid_dims", "hidden_none", "hidden_printf_buffer", "hidden_hostcall_buffer", "hidden_heap_v1",
    "hidden_default_queue", "hidden_completion_action", "hidden_multigrid_sync_arg", "hidden_dynamic_lds_size",
    "hidden_private_base", "hidden_shared_base", "hidden_queue_ptr",
]);

const ACCESS: Shape = OneOf(&["read_only", "write_only", "read_write"]);

#[rustfmt::skip]
const ARGUMENT: Shape = Map(
    &[(".size", Integer), (".offset", Integer), (".value_kind", VALUE_KINDS)],
    &[
        (".name", Text), (".type_name", Text), (".pointee_align", Integer),
        (".address_space", OneOf(&["private", "global", "constant", "local", "generic", "region"])),
        (".access", ACCESS), (".actual_access", ACCESS),
        (".is_const", Boolean), (".is_restrict", Boolean), (".is_volatile", Boolean), (".is_pipe", Boolean),
    ],
);

#[rustfmt::skip]
const KERNEL: Shape = Map(
    &[
        (".name", Text), (".symbol", Text), (".kernarg_segment_size", Integer), (".kernarg_segment_align", Integer),
        (".group_segment_fixed_size", Integer), (".private_segment_fixed_size", Integer), (".wavefront_size", Integer),
        (".sgpr_count", Integer), (".vgpr_count", Integer), (".max_flat_workgroup_size", Integer),
    ],
    &[
        (".args", List(&ARGUMENT)), (".language_version", Integers(2)),
        (".language", OneOf(&["OpenCL C", "OpenCL C++", "HCC", "HIP", "OpenMP", "Assembler"])),
        (".reqd_workgroup_size", Integers(3)), (".workgroup_size_hint", Integers(3)), (".cluster_dims", Integers(3)),
        (".vec_type_hint", Text), (".device_enqueue_symbol", Text), (".uses_dynamic_stack", Boolean),
        (".agpr_count", Integer), (".sgpr_spill_count", Integer), (".vgpr_spill_count", Integer),
        (".uniform_work_group_size", Integer),
    ],
);

const ROOT: Shape =
    Map(&[("amdhsa.version", Integers(2)), ("amdhsa.kernels", List(&KERNEL))], &[("amdhsa.printf", List(&Text))]);

/// With `for_hsa`, checks the keys that the HSA runtime reads.
pub(crate) fn to_message_pack(text: &str, for_hsa: bool) -> Result<Vec<u8>, Vec<Problem>> {
    let yaml = Yaml::new(text);
    let mut converter = Converter { yaml: &yaml, parser: Parser::new_from_str(&yaml.text), problems: Vec::new() };
    match converter.document(if for_hsa { ROOT } else { Any }) {
        Ok(root) if converter.problems.is_empty() => {
            let mut bytes = Vec::new();
            rmpv::encode::write_value(&mut bytes, &root).expect("a vector takes any bytes");
            Ok(bytes)
        }
        result => Err(converter.problems.into_iter().chain(result.err()).collect()),
    }
}

/// The block without what the assembler allows around YAML: its own comments, and indentation of the whole.
struct Yaml {
    text: String,
    /// Where each line's kept part is in the block.
    lines: Vec<Range<usize>>,
}

impl Yaml {
    fn new(block: &str) -> Self {
        let is_marker = |line: &str| matches!(line.trim(), "---" | "...");
        let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let contents = block.lines().map(without_comment).filter(|line| !line.trim().is_empty() && !is_marker(line));
        let common = contents.filter(|line| !line.trim_start().starts_with('#')).map(indent).min().unwrap_or(0);
        let (mut yaml, mut start) = (Self { text: String::new(), lines: Vec::new() }, 0);
        for line in block.split('\n') {
            let kept = without_comment(line);
            let skipped = if is_marker(kept) { indent(kept) } else { indent(kept).min(common) };
            yaml.text.extend([&kept[skipped..], "\n"]);
            yaml.lines.push(start + skipped..start + kept.len());
            start += line.len() + 1;
        }
        yaml
    }

    /// From a place that the parser names to the end of its line.
    fn span(&self, marker: Marker) -> Range<usize> {
        let line = &self.lines[marker.line().clamp(1, self.lines.len()) - 1];
        (line.start + marker.col()).min(line.end)..line.end
    }
}

/// Cuts at a `;` or `//` that starts a word outside quotes.
fn without_comment(line: &str) -> &str {
    let (mut quote, mut previous) = (None, b' ');
    for (at, &byte) in line.as_bytes().iter().enumerate() {
        match (quote, byte) {
            (None, b'\'' | b'"') if !previous.is_ascii_alphanumeric() => quote = Some(byte),
            (Some(b'"'), b'"') if previous == b'\\' => {}
            (Some(open), _) if open == byte => quote = None,
            (None, b';' | b'/') if previous.is_ascii_whitespace() && (byte == b';' || line[at..].starts_with("//")) => {
                return &line[..at];
            }
            _ => {}
        }
        previous = byte;
    }
    line
}

struct Converter<'a> {
    yaml: &'a Yaml,
    parser: Parser<'a, saphyr_parser::StrInput<'a>>,
    /// Those after which the rest can still be checked.
    problems: Vec<Problem>,
}

type Located<'a> = (Event<'a>, Range<usize>);

impl<'a> Converter<'a> {
    fn next(&mut self) -> Result<Located<'a>, Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.yaml.span(span.start))),
            Some(Err(error)) => Err((self.yaml.span(*error.marker()), format!("this is not YAML: {}", error.info()))),
            None => Err((0..0, "the metadata is empty".to_owned())),
        }
    }

    fn document(&mut self, shape: Shape) -> Result<Value, Problem> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (Event::StreamEnd, _) => return root.ok_or((0..0, "the metadata is empty".to_owned())),
                (_, span) if root.is_some() => return Err((span, "the metadata is one YAML document".to_owned())),
                first => root = Some(self.value(first, shape, 0)?),
            }
        }
    }

    fn value(&mut self, (event, span): Located<'a>, shape: Shape, depth: usize) -> Result<Value, Problem> {
        let value = match event {
            _ if depth == MAX_DEPTH => return Err((span, format!("metadata may nest at most {MAX_DEPTH} deep"))),
            Event::Scalar(text, _, _, tag) => match (shape, tag.as_ref().map(|tag| &*tag.suffix)) {
                (Text | OneOf(_), _) | (Any, Some("str")) => Value::from(&*text),
                (List(_), _) if text.is_empty() || text == "~" => Value::Array(Vec::new()),
                (_, Some("nil")) => Value::Nil,
                _ => scalar(&text),
            },
            Event::SequenceStart(..) => self.list(shape, depth + 1)?,
            Event::MappingStart(..) => self.map(shape, &span, depth + 1)?,
            _ => return Err((span, "metadata cannot use YAML aliases".to_owned())),
        };
        self.problems.extend(mismatch(shape, &value).map(|expected| (span, format!("expected {expected}"))));
        Ok(value)
    }

    fn list(&mut self, shape: Shape, depth: usize) -> Result<Value, Problem> {
        let item_shape = match shape {
            List(item) => *item,
            Integers(_) => Integer,
            _ => Any,
        };
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::Array(items)),
                first => items.push(self.value(first, item_shape, depth)?),
            }
        }
    }

    fn map(&mut self, shape: Shape, span: &Range<usize>, depth: usize) -> Result<Value, Problem> {
        let (required, optional) =
            if let Map(required, optional) = shape { (required, optional) } else { (&[][..], &[][..]) };
        let mut entries = Vec::new();
        while let (event, key_span) = self.next()?
            && event != Event::MappingEnd
        {
            let key = self.value((event, key_span.clone()), Any, depth)?;
            let known = required.iter().chain(optional).find(|(name, _)| key.as_str() == Some(name));
            let first = self.next()?;
            entries.push((key, self.value(first, known.map_or(Any, |known| known.1), depth)?, key_span));
        }
        entries.sort_by(|a, b| (a.0.as_str(), a.0.as_u64()).cmp(&(b.0.as_str(), b.0.as_u64())));
        for pair in entries.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            self.problems.push((pair[1].2.clone(), format!("{} is given twice", pair[1].0)));
        }
        let missing = required.iter().filter(|(name, _)| entries.iter().all(|entry| entry.0.as_str() != Some(name)));
        let missing: Vec<_> = missing.map(|(name, _)| format!("`{name}`")).collect();
        if !missing.is_empty() {
            self.problems.push((span.clone(), format!("this entry needs {}", missing.join(", "))));
        }
        Ok(Value::Map(entries.into_iter().map(|(key, value, _)| (key, value)).collect()))
    }
}

/// What was expected, if `value` is something else.
fn mismatch(shape: Shape, value: &Value) -> Option<String> {
    Some(match shape {
        Text if !value.is_str() => "a string".to_owned(),
        OneOf(words) if !value.as_str().is_some_and(|word| words.contains(&word)) => {
            format!("one of {}", words.join(", "))
        }
        Integer if value.as_u64().is_none_or(|value| value > u32::MAX.into()) => {
            "an unsigned 32-bit integer".to_owned()
        }
        Boolean if !value.is_bool() => "`true` or `false`".to_owned(),
        Integers(count) if value.as_array().is_none_or(|items| items.len() != count) => {
            format!("a list of {count} integers")
        }
        List(_) if !value.is_array() => "a list".to_owned(),
        Map(..) if !value.is_map() => "keys and values".to_owned(),
        _ => return None,
    })
}

/// LLVM goes by the spelling alone, quoted or not.
pub(crate) fn scalar(text: &str) -> Value {
    let (negative, magnitude) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &magnitude[2..]),
        [b'0', b'b' | b'B', ..] => (2, &magnitude[2..]),
        [b'0', b'o', ..] => (8, &magnitude[2..]),
        [b'0', _, ..] => (8, &magnitude[1..]),
        _ => (10, magnitude),
    };
    let integer =
        u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).and_then(|value| match negative {
            true => 0i64.checked_sub_unsigned(value).map(Value::from),
            false => Some(Value::from(value)),
        });
    integer.unwrap_or_else(|| match (text, text.parse::<f64>()) {
        ("true" | "false", _) => (text == "true").into(),
        (_, Ok(value)) if (value as f32).is_normal() => Value::F32(value as f32),
        (_, Ok(value)) => Value::F64(value),
        _ => text.into(),
    })
}

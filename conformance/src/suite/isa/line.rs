//! Makes a whole kernel of a line in `cases/instructions`, which gives instructions, the registers before them and the
//! registers after. The kernel assumes nothing that hardware does not promise: it sets every register that the line
//! names, and leaves waits and wait states around each instruction.

use std::collections::BTreeMap;
use std::fmt::Write;

use half::f16;
use wavetank_isa::{Family, Generation, Inst, Target, WaveSize};

/// The bytes of results for one register: a dword for each of 64 lanes.
const ROW: usize = 256;
const BUFFER_BYTES: usize = 1 << 16;
/// The frame keeps its own state in the VGPRs and the SGPRs from these on.
const FRAME_VGPR: u32 = 252;
const FRAME_SGPR: u32 = 88;
/// Lines with these words need what a kernel cannot set up or observe, or would fault, or count their own bytes.
const OUT_OF_REACH: [&str; 24] = [
    "finding",
    "ttmp",
    "lds",
    "scratch",
    "flat_",
    "buffer_",
    "tensor",
    "src_",
    "pc_",
    "branch",
    "s_call",
    "vskip",
    "vgpr_msb",
    "getreg",
    "s_sendmsg",
    "time",
    "barrier",
    "gpr_idx",
    "movrel",
    "s_endpgm",
    "s_trap",
    "addtid",
    "subvector",
    "0xfff8",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// `v` or `a`, and its number.
    Vector(char, u32),
    Scalar(u32),
    Special(&'static str),
    /// A byte offset in the buffer that s[4:5] points to.
    Memory(u32),
}

/// The dword in each lane that a line speaks of. What is no vector has only lane 0.
type State = BTreeMap<Place, BTreeMap<usize, u32>>;

#[derive(Clone, Debug)]
pub(super) struct Line {
    code: &'static str,
    before: &'static str,
    after: &'static str,
}

impl Line {
    /// None for what is not a case, or cannot be a kernel.
    pub fn read(text: &'static str) -> Option<Self> {
        let [code, before, after] = text.split(" | ").collect::<Vec<_>>()[..] else { return None };
        let line = Self { code, before: before.trim_start_matches('-'), after };
        let is_free = |place: &Place| match *place {
            Place::Vector(file, number) => file == 'a' || number < FRAME_VGPR,
            Place::Scalar(number) => number < FRAME_SGPR,
            _ => true,
        };
        let (before, after) = (state(line.before, 64, true)?, state(after, 64, false)?);
        let uses_lds = code.starts_with("ds_") && !code.contains("permute") && !code.contains("swizzle");
        let possible = !uses_lds
            && !OUT_OF_REACH.iter().any(|word| text.contains(word))
            && !after.contains_key(&Place::Special("mode"));
        (possible && line.named().iter().chain(before.keys()).chain(after.keys()).all(is_free)).then_some(line)
    }

    pub fn mnemonic(&self) -> &'static str {
        self.code.split(' ').next().unwrap_or_default()
    }

    fn named(&self) -> Vec<Place> {
        let words = self.code.split(|c: char| !c.is_ascii_alphanumeric() && !"[:]_".contains(c));
        words.filter(|word| word.starts_with(['v', 'a', 's'])).filter_map(|word| places(word, 1)).flatten().collect()
    }

    /// The keys of a case, and its assembly.
    pub fn case(&self, target: Target) -> (toml::Table, String) {
        let lanes = target.wave_size().lanes();
        let mut before = state(self.before, lanes, true).unwrap_or_default();
        let after = state(self.after, lanes, false).unwrap_or_default();
        let registers = self
            .named()
            .into_iter()
            .chain(after.keys().copied())
            .chain(["vcc_lo", "vcc_hi", "m0", "scc"].map(Place::Special));
        // These start as the lane's number, the buffer's address and all ones.
        let is_given = |place: &Place| {
            matches!(place, Place::Vector('v', 0) | Place::Scalar(4 | 5) | Place::Special("exec_lo" | "exec_hi"))
        };
        for place in registers.filter(|place| !is_given(place)) {
            before.entry(place).or_default();
        }
        let mut kernel = Kernel { target, text: String::new() };
        let inputs = kernel.set(&before);
        self.code.split(';').for_each(|instruction| kernel.isolate(instruction.trim()));
        kernel.store(&after);

        let bytes = |dwords: &[u32]| {
            dwords.iter().flat_map(|dword| dword.to_le_bytes()).map(|byte| format!("{byte:02x}")).collect::<String>()
        };
        let mut case = format!("version = 1\ngroups = 1\nblock = {lanes}\nargs = ['@before', '@after', '@memory']\n");
        let _ = writeln!(case, "[buffers]\nbefore = 'bytes:{}'\nafter = 'zeros:{}'", bytes(&inputs), ROW * after.len());
        let _ = writeln!(case, "memory = 'zeros:{BUFFER_BYTES}'\n[set]");
        for (place, values) in &before {
            if let (Place::Memory(offset), Some(value)) = (place, values.get(&0)) {
                let _ = writeln!(case, "'@memory+{offset}' = 'u32:{value:#x}'");
            }
        }
        for (row, (place, values)) in after.iter().enumerate() {
            let (buffer, start) =
                if let Place::Memory(offset) = place { ("memory", *offset as usize) } else { ("after", ROW * row) };
            for run in Vec::from_iter(values).chunk_by(|a, b| a.0 + 1 == *b.0) {
                let (offset, values) = (start + 4 * run[0].0, run.iter().map(|(_, value)| format!("'{value:#x}', ")));
                let _ = writeln!(case, "[[expect]]\nbuffer = '{buffer}'\ntype = 'u32'\noffset = {offset}");
                let _ = writeln!(case, "values = [{}]", String::from_iter(values));
            }
        }
        (case.parse().expect("what is written above is TOML"), kernel.finish())
    }
}

/// The dwords of `v3`, `s[2:3]`, `exec` or `buffer+8`. Memory has `count` of them.
fn places(text: &str, count: usize) -> Option<Vec<Place>> {
    if let Some(offset) = text.strip_prefix("buffer+") {
        return Some((offset.parse::<u32>().ok()?..).step_by(4).take(count).map(Place::Memory).collect());
    }
    let special: &[_] = match text {
        "vcc" => &["vcc_lo", "vcc_hi"],
        "exec" => &["exec_lo", "exec_hi"],
        "m0" => &["m0"],
        "scc" => &["scc"],
        "mode" => &["mode"],
        _ => {
            let (file, range) =
                (text.chars().next().filter(|file| "vas".contains(*file))?, text[1..].trim_matches(['[', ']']));
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            let place = |number| if file == 's' { Place::Scalar(number) } else { Place::Vector(file, number) };
            return Some((first.parse().ok()?..=last.parse().ok()?).map(place).collect());
        }
    };
    Some(special.iter().copied().map(Place::Special).collect())
}

/// None if a value is an address, which is not known before the launch.
fn number(text: &str, lane: usize) -> Option<u128> {
    if let Some((a, b)) = text.split_once('+') {
        return Some(number(a, lane)?.wrapping_add(number(b, lane)?));
    }
    Some(match text.split_once('*') {
        Some((a, b)) => number(a, lane)?.wrapping_mul(number(b, lane)?),
        _ if text == "lane" => lane as u128,
        _ if let Some(digits) = text.strip_prefix("0x") => u128::from_str_radix(&digits.replace('_', ""), 16).ok()?,
        _ if let Some(half) = text.strip_suffix('h') => f16::from_f64(half.parse().ok()?).to_bits().into(),
        _ if let Some(float) = text.strip_suffix('f') => float.parse::<f32>().ok()?.to_bits().into(),
        _ if let Some(double) = text.strip_suffix('d') => double.parse::<f64>().ok()?.to_bits().into(),
        _ => text.parse::<i128>().ok()?.cast_unsigned(),
    })
}

/// Reads `PLACE=VALUE ...`. A short list `fills` all lanes, or speaks only of its own.
fn state(text: &str, lanes: usize, fills: bool) -> Option<State> {
    let mut state = State::new();
    for assignment in text.split_whitespace() {
        let (place, value) = assignment.split_once('=')?;
        let (place, lane) = place.split_once('@').map_or((place, None), |(place, lane)| (place, lane.parse().ok()));
        let (is_list, items) = (value.starts_with('['), Vec::from_iter(value.trim_matches(['[', ']']).split(',')));
        for (dword, place) in places(place, items.len())?.into_iter().enumerate() {
            let part = |item: &str, lane| Some((number(item, lane)?.unbounded_shr(32 * dword as u32)) as u32);
            match place {
                Place::Special("vcc_hi" | "exec_hi") if lanes == 32 => {}
                Place::Vector(..) => {
                    let count = if is_list && !fills { items.len() } else { lanes };
                    for lane in lane.map_or(0..count, |lane| lane..lane + 1) {
                        state.entry(place).or_default().insert(lane, part(items[lane % items.len()], lane)?);
                    }
                }
                _ if is_list && dword >= items.len() => {}
                _ => {
                    let value = if is_list { number(items[dword], 0)? as u32 } else { part(value, 0)? };
                    state.entry(place).or_default().insert(0, value);
                }
            }
        }
    }
    Some(state)
}

/// v252 is four times the lane, and v253 passes values. s[88:89] and s[90:91] point to `before` and `after`.
struct Kernel {
    target: Target,
    text: String,
}

impl Kernel {
    fn line(&mut self, text: impl std::fmt::Display) {
        let _ = writeln!(self.text, "  {text}");
    }

    /// An instruction that nothing overlaps, under whichever spelling of 16-bit operands it is written in.
    fn isolate(&mut self, instruction: &str) {
        let is_plain = Inst::parse(self.target, instruction).is_ok();
        match Inst::parse(self.target.with_true16(false), instruction) {
            Ok(parsed) if !is_plain => {
                let mut bytes = Vec::new();
                parsed.encode(&mut bytes);
                let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#x}")).collect();
                self.line(format_args!(".byte {} // {instruction}", bytes.join(", ")));
            }
            _ => self.line(instruction),
        }
        self.line("settle");
    }

    /// Gives the rows that the `before` buffer must hold.
    fn set(&mut self, state: &State) -> Vec<u32> {
        self.line("s_load_dwordx4 s[88:91], s[0:1], 0");
        self.line("s_load_dwordx2 s[4:5], s[0:1], 16");
        self.isolate("v_lshlrev_b32 v252, 2, v0");
        let (mut rows, mut last) = (Vec::new(), Vec::new());
        for (place, values) in state {
            let value = values.get(&0).copied().unwrap_or(0);
            match *place {
                Place::Vector(file, number) => {
                    if values.is_empty() {
                        self.line("v_mov_b32 v253, 0");
                    } else {
                        self.line(format_args!("v_or_b32 v253, {}, v252", 4 * rows.len()));
                        self.isolate("global_load_dword v253, v253, s[88:89]");
                        rows.extend((0..ROW / 4).map(|lane| values.get(&lane).copied().unwrap_or(0)));
                    }
                    match file {
                        'a' => self.line(format_args!("s_nop 1\n  v_accvgpr_write_b32 a{number}, v253")),
                        _ => self.line(format_args!("v_mov_b32 v{number}, v253")),
                    }
                }
                Place::Scalar(number) => last.push(format!("s_mov_b32 s{number}, {value:#x}")),
                Place::Special("scc") => last.push(format!("s_cmp_lg_u32 {value}, 0")),
                Place::Special("mode") => last.push(format!("s_mov_b32 s92, {value:#x}\n  s_setreg_b32 hwreg(1), s92")),
                Place::Special(name) => last.push(format!("s_mov_b32 {name}, {value:#x}")),
                Place::Memory(_) => {}
            }
        }
        self.line("settle");
        last.iter().for_each(|line| self.line(line));
        self.line("settle");
        rows.resize(rows.len().max(1), 0);
        rows
    }

    fn store(&mut self, state: &State) {
        self.line("s_mov_b64 s[94:95], exec");
        self.line("s_cselect_b32 s93, 1, 0");
        self.isolate(if self.target.wave_size() == WaveSize::Wave32 {
            "s_mov_b32 exec_lo, -1"
        } else {
            "s_mov_b64 exec, -1"
        });
        for (row, place) in state.keys().enumerate() {
            self.line(match *place {
                Place::Vector('a', number) => format!("v_accvgpr_read_b32 v253, a{number}"),
                Place::Vector(_, number) => format!("v_mov_b32 v253, v{number}"),
                Place::Scalar(number) => format!("v_mov_b32 v253, s{number}"),
                Place::Special("scc") => "v_mov_b32 v253, s93".to_owned(),
                Place::Special("exec_lo") => "v_mov_b32 v253, s94".to_owned(),
                Place::Special("exec_hi") => "v_mov_b32 v253, s95".to_owned(),
                Place::Special(name) => format!("v_mov_b32 v253, {name}"),
                Place::Memory(_) => continue,
            });
            self.isolate(&format!("v_or_b32 v254, {}, v252", ROW * row));
            self.isolate("global_store_dword v254, v253, s[90:91]");
        }
    }

    fn finish(self) -> String {
        let (family, generation, lanes) =
            (self.target.family(), self.target.generation(), self.target.wave_size().lanes());
        let waits = match generation {
            Generation::Gfx12 => "s_wait_loadcnt_dscnt 0\n  s_wait_storecnt 0\n  s_wait_kmcnt 0\n  s_wait_alu 0",
            Generation::Gfx10 | Generation::Gfx11 => "s_waitcnt 0\n  s_waitcnt_vscnt null, 0\n  s_waitcnt_depctr 0",
            _ => "s_waitcnt 0",
        };
        let has_agprs = (Family::Gfx90a..=Family::Gfx950).contains(&family);
        let (vgprs, mut descriptor) = (if has_agprs { 512 } else { 256 }, String::new());
        if has_agprs {
            descriptor += "  .amdhsa_accum_offset 256\n";
        }
        if generation >= Generation::Gfx10 {
            let _ = writeln!(descriptor, "  .amdhsa_wavefront_size32 {}", u8::from(lanes == 32));
        }
        format!(
            include_str!("frame.s"),
            waits = waits,
            body = self.text,
            vgprs = vgprs,
            descriptor = descriptor,
            lanes = lanes
        )
    }
}

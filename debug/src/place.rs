//! Reads the places in code, and the waves, that commands name.

use wavetank_emu::stepping::{Loaded, WaveId};
use wavetank_isa::Inst;

use crate::Debugger;
use crate::error::{Error, Result, fail, suggest};
use crate::symbols::{Line, Site, short_path};

/// Splits off the first word.
pub(crate) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}

impl Debugger<'_> {
    /// The selected frame's line, or else the first of the code.
    pub(crate) fn current_line(&self) -> Option<Line> {
        let own = self.context().selected_frame().and_then(|frame| frame.scope.line);
        let entry = Loaded::IMAGE_BASE + self.launch.kernel().entry_address;
        own.or_else(|| self.known.symbols.scopes(entry)[0].line.clone())
    }

    /// `LINE`, `+LINES`, `-LINES` or `FILE:LINE`. None if the text is none of those.
    pub(crate) fn parse_line(&self, text: &str) -> Option<Result<Line>> {
        let (file, number) =
            text.rsplit_once(':').map_or((None, text), |(file, number)| (Some(file.trim()), number.trim()));
        let offset: isize = number.parse().ok()?;
        let line = match file.map(|file| file.trim_matches(['"', '\''])) {
            Some(name) => self
                .known
                .symbols
                .find_file(name)
                .map(|file| Line { file, number: 0 })
                .ok_or_else(|| Error(format!("No source file named {name}."))),
            None => {
                self.current_line().ok_or_else(|| Error("The code has no source lines. Compile it with -g.".into()))
            }
        };
        let base = |line: &Line| if number.starts_with(['+', '-']) { line.number } else { 0 };
        Some(line.map(|line| Line { number: base(&line).saturating_add_signed(offset).max(1), ..line }))
    }

    /// A line, a function, a label, `LABEL+OFFSET` or `*ADDRESS`. Nothing stands for the selected frame's instruction.
    pub(crate) fn parse_place(&self, text: &str) -> Result<Vec<Site>> {
        let (text, symbols) = (text.trim(), &self.known.symbols);
        if let Some(line) = self.parse_line(text) {
            let line = line?;
            let sites = symbols.sites_of_line(&line);
            let missing = || format!("No line {} with code in file \"{}\".", line.number, short_path(&line.file));
            return if sites.is_empty() { fail(missing()) } else { Ok(sites) };
        } else if text.is_empty() {
            self.view()?;
            let frame = self.context().selected_frame();
            return Ok(frame
                .map(|frame| Site { address: frame.address, depth: frame.level + 1 })
                .into_iter()
                .collect());
        } else if text.starts_with(['*', '$']) || text.starts_with("0x") || text.contains('+') {
            return Ok(vec![symbols.site(self.parse_code_address(text.trim_start_matches('*'))?)]);
        }
        let name =
            text.split_once(':').filter(|(file, _)| symbols.find_file(file).is_some()).map_or(text, |(_, name)| name);
        match symbols.sites_of_name(name.trim_matches(['"', '\''])) {
            sites if sites.is_empty() => {
                let (names, mnemonics) = (symbols.code_names(), self.mnemonics());
                let hint = suggest(text, names.iter().map(String::as_str).chain(mnemonics));
                fail(format!("The code has no function, label or instruction \"{text}\".{hint}"))
            }
            sites => Ok(sites),
        }
    }

    /// An address as `objdump` shows it, before the object was loaded, is taken too.
    pub(crate) fn parse_code_address(&self, text: &str) -> Result<u64> {
        let (cx, symbols) = (self.context(), &self.known.symbols);
        let given = cx.address(&cx.evaluate(&self.parse(text)?)?)?.offset;
        let address = if given < Loaded::IMAGE_BASE { given + Loaded::IMAGE_BASE } else { given };
        match symbols.index_of(address).map(|index| symbols.code()[index].address) {
            Some(start) if start == address => Ok(address),
            Some(start) => fail(format!("{given:#x} is inside the instruction at {}.", symbols.name_address(start))),
            None => fail(format!("There is no code at {given:#x}.")),
        }
    }

    /// Those that the code has, in order.
    pub(crate) fn mnemonics(&self) -> Vec<&'static str> {
        let insts = self.known.symbols.code().iter().filter_map(|step| step.inst.as_ref());
        let mut names: Vec<_> = insts.flat_map(spellings).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The code's mnemonics that are `text`, or else that start with its words, or with what comes before a `*`.
    pub(crate) fn matching_mnemonics(&self, text: &str) -> Vec<&'static str> {
        let text = text.trim().to_ascii_lowercase();
        let plain =
            ["_e32", "_e64", "_dpp", "_sdwa"].iter().fold(text.as_str(), |text, suffix| text.trim_end_matches(suffix));
        let (all, stem) = (
            self.mnemonics(),
            text.strip_suffix('*').map_or(format!("{}_", text.trim_end_matches('_')), str::to_owned),
        );
        match all.iter().find(|name| **name == plain) {
            Some(name) => vec![name],
            None => all.into_iter().filter(|name| text.contains('_') && name.starts_with(&stem)).collect(),
        }
    }

    /// `X[,Y[,Z]]`. Gives its place in the order of dispatch.
    pub(crate) fn parse_group(&self, text: &str) -> Result<u64> {
        let axes: Option<Vec<u32>> =
            text.trim_matches(['(', ')', ' ']).split(',').map(|axis| axis.trim().parse().ok()).collect();
        let Some(axes) = axes.filter(|axes| axes.len() <= 3) else {
            return fail(format!("\"{text}\" is no workgroup. Write X, X,Y or X,Y,Z."));
        };
        let [x, y, z] = self.launch.groups;
        let number = self.stepper.group_number(std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(0)));
        number.ok_or_else(|| Error(format!("There is no workgroup {text}: the grid has {x},{y},{z}.")))
    }

    /// `NUMBER`, or `WORKGROUP/NUMBER`. With a `group`, a number counts from its first wave.
    pub(crate) fn parse_wave(&self, text: &str, group: Option<u64>) -> Result<WaveId> {
        let (group, number) = match text.split_once('/') {
            Some((group, number)) => (Some(self.parse_group(group)?), number),
            None => (group, text),
        };
        let (per_group, number) = (self.stepper.waves_per_group(), self.parse_integer(number)?);
        let (count, whose) =
            if group.is_some() { (per_group, "a workgroup") } else { (self.stepper.wave_count(), "the launch") };
        match u64::try_from(number).ok().filter(|&number| number < count) {
            Some(number) => Ok(group.unwrap_or(0).saturating_mul(per_group).saturating_add(number)),
            None => fail(format!("There is no wave {number}: {whose} has waves 0 to {}.", count - 1)),
        }
    }

    pub(crate) fn parse_integer(&self, text: &str) -> Result<i64> {
        let cx = self.context();
        cx.integer(&cx.evaluate(&self.parse(text)?)?)
    }
}

/// The target's name for an operation and its newest one, for both halves of a pair.
pub(crate) fn spellings(inst: &Inst) -> Vec<&'static str> {
    let parts = inst.halves().map_or_else(|| vec![inst.clone()], Vec::from);
    parts.iter().flat_map(|part| [part.mnemonic(), part.operation()]).collect()
}
